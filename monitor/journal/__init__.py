"""The state folder: samples, events, alarms and each unit's checkpoint, in one SQLite database."""

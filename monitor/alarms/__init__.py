"""From verdicts to alarms and events. Nothing here reads a clock, a socket or a disk."""

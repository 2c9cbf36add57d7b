"""The daemon: samples in over ZeroMQ, through each unit's stream and alarms, into the journal, events out."""

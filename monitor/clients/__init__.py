"""Clients of a daemon: `Publisher`, `Subscriber` and `Operator`. None of them loads the engine."""

"""Swarm optimisers that minimise a function over a box, within a budget of evaluations."""

"""Learning to name faults, from as little as one run of each."""

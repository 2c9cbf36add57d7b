"""Measurements behind `faultwatch bench`."""

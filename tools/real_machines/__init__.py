"""Compares our simulated times with those of real machines."""

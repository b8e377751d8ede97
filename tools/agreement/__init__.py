"""Compares our simulated times with those of SimGrid 3.32."""

"""A runner for MPICH's test suite."""

//! Reports, traces, recordings and sweeps.

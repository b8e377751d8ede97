//! The flags that describe the simulated machine.

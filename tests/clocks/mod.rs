//! The program's own clocks and sleeps.

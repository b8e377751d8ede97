//! One rank at run time: connections, progress and the compute clock.

//! Ranks with several threads.

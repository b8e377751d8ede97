//! Living inside the program's process: its threads, clocks, allocator and floating-point state.

pub mod environment;
pub mod folding;
pub(crate) mod ledger;
pub mod logging;
pub mod observation;
pub(crate) mod other_process;
pub mod preload;
pub(crate) mod python;
pub mod real_time;
pub mod recycler;
pub mod stopwatch;
pub mod thread_sanitizer;
pub mod thread_states;
pub mod threads;
pub(crate) mod watchpoint;

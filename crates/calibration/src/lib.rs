//! Fits a cluster file to the results of point-to-point benchmarks.
//!
//! `read` collects [`Results`], `consistency` compares them, `fit` finds the figures and `document`
//! writes them. `check` then runs each benchmark on the new file, and `plot` draws that.
#![forbid(unsafe_code)]

mod check;
mod consistency;
mod document;
mod fit;
mod plot;
mod read;
mod results;
#[cfg(test)]
mod tests;

pub use self::check::Comparison;
pub use self::document::Calibration;
pub use self::results::{CalibrationError, Kernel, Results, Scope};

/// The C program that `smpi calibrate --probe` prints.
pub const PROBE: &str = include_str!("probe.c");

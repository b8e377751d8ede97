//! Point-to-point communication.

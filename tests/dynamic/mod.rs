//! Processes that are started or connected during a job.

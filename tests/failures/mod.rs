//! How a job ends when something goes wrong.

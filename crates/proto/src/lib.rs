//! Frames, their codec, and QUIC between the processes of a job.

//! Serves the coordinator to the ranks over QUIC.

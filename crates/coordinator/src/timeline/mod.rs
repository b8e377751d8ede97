//! Plays the journals of all ranks through one discrete-event simulation.

//! Predefined and derived datatypes.

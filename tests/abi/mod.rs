//! The header, the exported symbols and errors at the C boundary.

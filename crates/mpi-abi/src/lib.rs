//! The C boundary: handles, argument checks and headers.

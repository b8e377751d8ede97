//! The ABI and other languages.

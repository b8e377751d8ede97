//! How a file is recognised as a recording.

pub const RECORDING_SIGNATURE: [u8; 8] = *b"\x89SMPI\r\n\x1a";

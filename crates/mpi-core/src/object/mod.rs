//! The logic of communicators, attributes, info objects and the user's error codes.

mod attribute;
mod error_codes;
mod info;
mod membership;
mod set_algebra;

pub use attribute::{Attributes, Key, Value};
pub use error_codes::ErrorCodes;
pub use info::Info;
pub use membership::{Choice, Membership};
pub use set_algebra::Comparison;

//! Collectives. One handler serves a call's blocking, nonblocking and persistent forms.

mod blocks;
mod movement;
mod operation;
mod reduction;
mod role;

pub use self::blocks::{Blocks, Equal, Listed, Typed, Varied};
pub use self::movement::*;
pub use self::operation::{Form, Operation, output_of};
pub use self::reduction::*;

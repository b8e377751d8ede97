//! One-sided communication: which calls an epoch permits, and what an operation asks of its target.

mod epoch;
mod exposed;
mod operation;

pub use self::epoch::{AccessEpoch, Epochs, HeldLock};
pub use self::exposed::Exposed;
pub use self::operation::{Action, Operation, close_reply, open_reply};

//! What an origin asks of a target, and the reply.

use serde::{Deserialize, Serialize};

use crate::datatype::Layout;
use crate::operator::Operator;
use crate::{Error, ErrorClass, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Action {
    Put,
    Get,
    Accumulate(Operator),
    GetAccumulate(Operator),
    /// The data is the new value, and then the one to compare with.
    CompareAndSwap,
}

impl Action {
    /// Whether the reply holds the target's data, as it was before.
    pub fn fetches(self) -> bool {
        !matches!(self, Self::Put | Self::Accumulate(_))
    }

    /// Whether several origins may apply it to one place at once, so that their order matters.
    pub fn is_atomic(self) -> bool {
        !matches!(self, Self::Put | Self::Get)
    }

    pub fn operator(self) -> Option<Operator> {
        match self {
            Self::Accumulate(operator) | Self::GetAccumulate(operator) => Some(operator),
            _ => None,
        }
    }

    /// Whether it leaves the target's `old` data as it is, whatever the datatype.
    pub fn only_reads(self, data: &[u8], old: &[u8]) -> bool {
        match self {
            Self::Get | Self::GetAccumulate(Operator::NoOp) => true,
            Self::CompareAndSwap => !data.ends_with(old),
            _ => false,
        }
    }
}

/// Travels with the origin's packed data.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Operation {
    pub action: Action,
    /// Bytes from the window's base.
    pub offset: i64,
    pub layout: Layout,
}

/// A reply ends in the error's class, or in 0. What it fetched, or the cause, comes before.
pub fn close_reply(outcome: Result<Vec<u8>>) -> Vec<u8> {
    let (mut reply, class) = match outcome {
        Ok(fetched) => (fetched, 0),
        Err(error) => (error.cause.as_bytes().to_vec(), error.class as u8),
    };
    reply.push(class);
    reply
}

pub fn open_reply(reply: &[u8]) -> Result<&[u8]> {
    let refusal = |class: u8, cause: &[u8]| -> Error {
        let class = ErrorClass::from_code(class.into()).unwrap_or(ErrorClass::Intern);
        class.because(String::from_utf8_lossy(cause))
    };
    match reply.split_last() {
        Some((0, fetched)) => Ok(fetched),
        Some((&class, cause)) => Err(refusal(class, cause)),
        None => Err(ErrorClass::Win.because("the target has freed the window")),
    }
}

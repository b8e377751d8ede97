//! Events. We raise none, as the standard permits, so no name, index or handle can be valid.

use super::refusal;
use crate::api::prelude::*;

pub fn no_such_name() -> Result<()> {
    Err(refusal(constants::T_ERR_INVALID_NAME))
}

pub fn no_such_index() -> Result<()> {
    Err(refusal(constants::T_ERR_INVALID_INDEX))
}

pub fn no_such_handle() -> Result<()> {
    Err(refusal(constants::T_ERR_INVALID_HANDLE))
}

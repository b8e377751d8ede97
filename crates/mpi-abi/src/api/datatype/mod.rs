//! Datatypes.

mod create;
mod pack;
mod query;

pub use self::create::*;
pub use self::pack::*;
pub use self::query::*;

//! Datatypes.

mod create;
mod object;
mod pack;
mod query;

pub use self::create::*;
pub use self::object::Datatype;
pub use self::pack::*;
pub use self::query::*;

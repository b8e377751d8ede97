//! Files. Each rank reads and writes the real file itself; only agreement crosses the network.

mod access;
mod manage;
mod object;
mod position;
mod representation;
mod storage;
mod together;

pub use self::access::*;
pub use self::manage::*;
pub use self::object::File;
pub use self::position::*;
pub use self::representation::register_datarep;

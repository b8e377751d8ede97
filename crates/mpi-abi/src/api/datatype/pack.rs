//! Packing by the program itself, as it travels in messages or in external32.

use smpi_mpi_core::datatype::{Predefined, external32};

use super::Datatype;
use crate::buffer::Buffer;
use crate::prelude::*;

/// The program's packed bytes: an address, a size and a position that moves on.
pub struct Cursor {
    address: Address,
    size: usize,
    position: Out<usize>,
}

impl Cursor {
    /// Gives `action` the next `bytes`, and moves past them.
    fn advance(&self, bytes: u64, action: impl FnOnce(&Buffer) -> Result<()>) -> Result<()> {
        let (position, size, bytes) = (self.position.get()?, self.size, bytes as usize);
        ensure!(
            position + bytes <= size,
            Truncate,
            "{bytes} bytes from position {position} do not fit in a packed buffer of {size}"
        );
        if bytes > 0 {
            self.address.real("the packed buffer")?;
        }
        let packed = Predefined::Packed.into();
        action(&Buffer::displaced(
            self.address,
            position as i64,
            bytes,
            packed,
        )?)?;
        self.position.set(position + bytes);
        Ok(())
    }
}

impl Param for Cursor {
    const WIDTH: usize = 3;

    fn from_args(args: Args) -> Result<Self> {
        Ok(Self {
            address: args.get(0)?,
            size: args.get(1)?,
            position: args.get(2)?,
        })
    }
}

/// The name of the one representation that the external calls take.
pub struct External32;

impl Param for External32 {
    fn from_args(args: Args) -> Result<Self> {
        let name: String = args.get(0)?;
        ensure!(
            name == "external32",
            UnsupportedDatarep,
            "the data representation is {name:?}, but must be \"external32\""
        );
        Ok(Self)
    }
}

pub fn pack(data: Buffer, cursor: Cursor, _: Comm) -> Result<()> {
    cursor.advance(data.layout().size(), |packed| data.copy_to(packed))
}

pub fn unpack(cursor: Cursor, data: Buffer, _: Comm) -> Result<()> {
    cursor.advance(data.layout().size(), |packed| packed.copy_to(&data))
}

pub fn pack_size(count: u64, datatype: Datatype, _: Comm, size: Out<u64>) -> Result<()> {
    size.set(datatype.layout_of(count)?.size());
    Ok(())
}

pub fn pack_external(_: External32, data: Buffer, cursor: Cursor) -> Result<()> {
    cursor.advance(data.layout().external_size(), |external| {
        external.unpack(&external32::encode(data.layout(), &data.pack()))
    })
}

pub fn unpack_external(_: External32, cursor: Cursor, data: Buffer) -> Result<()> {
    cursor.advance(data.layout().external_size(), |external| {
        data.unpack(&external32::decode(data.layout(), &external.pack()))
    })
}

pub fn pack_external_size(
    _: External32,
    count: u64,
    datatype: Datatype,
    size: Out<u64>,
) -> Result<()> {
    size.set(datatype.layout_of(count)?.external_size());
    Ok(())
}

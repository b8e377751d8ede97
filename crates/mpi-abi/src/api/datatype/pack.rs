//! Packing by the program itself, as it travels in messages or in external32.

use smpi_mpi_core::datatype::Predefined;

use crate::api::prelude::*;
use crate::param::ProgramBuffer;

/// The program's packed bytes: an address, a size and a position that moves on.
pub struct Cursor {
    address: Address,
    size: usize,
    position: Out<usize>,
}

impl Cursor {
    /// Gives `action` the next `bytes`, and moves past them.
    fn advance<B: ProgramBuffer>(
        &self,
        bytes: u64,
        action: impl FnOnce(B) -> Result<()>,
    ) -> Result<()> {
        let (position, size, bytes) = (self.position.get()?, self.size, bytes as usize);
        ensure!(
            position + bytes <= size,
            Truncate,
            "{bytes} bytes from position {position} do not fit in a packed buffer of {size}"
        );
        if bytes > 0 {
            self.address.real("the packed buffer")?;
        }
        // SAFETY: these bytes lie within the size that the caller gave.
        action(unsafe {
            self.address
                .buffer(position as i64, bytes, Predefined::Packed.into())
        }?)?;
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
    cursor.advance(data.layout().size(), |mut packed| {
        data.repack_into(&mut packed)
    })
}

pub fn unpack(cursor: Cursor, mut data: BufferMut, _: Comm) -> Result<()> {
    cursor.advance(data.size() as u64, |packed: Buffer| {
        packed.repack_into(&mut data)
    })
}

pub fn pack_size(count: u64, datatype: Datatype, _: Comm, size: Out<u64>) -> Result<()> {
    size.set(datatype.layout_of(count)?.size());
    Ok(())
}

pub fn pack_external(_: External32, data: Buffer, cursor: Cursor) -> Result<()> {
    cursor.advance(data.layout().external_size(), |mut external: BufferMut| {
        external.unpack(&data.pack_external32()?)
    })
}

pub fn unpack_external(_: External32, cursor: Cursor, mut data: BufferMut) -> Result<()> {
    cursor.advance(
        data.as_buffer().layout().external_size(),
        |external: Buffer| data.unpack_external32(&external.pack()?).map(drop),
    )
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

//! Data representations: how values are written in a file.

use std::sync::{Arc, Mutex};

use smpi_mpi_core::datatype::{self as core, Layout, Predefined, external32};

use crate::buffer::Buffer;
use crate::handle::lock;
use crate::prelude::*;

#[derive(Clone)]
pub enum Representation {
    Native,
    /// Ours is the same as the native one.
    Internal,
    External32,
    Registered(Arc<Registered>),
}

pub struct Registered {
    name: String,
    read: Callback,
    write: Callback,
    extent: Callback,
    extra_state: i64,
}

static REGISTERED: Mutex<Vec<Representation>> = Mutex::new(Vec::new());

fn find(name: &str, registered: &[Representation]) -> Option<Representation> {
    use Representation::{External32, Internal, Native};
    let mut all = [Native, Internal, External32].iter().chain(registered);
    all.find(|known| known.name() == name).cloned()
}

pub fn register_datarep(
    name: String,
    read: Callback,
    write: Callback,
    extent: Callback,
    extra_state: i64,
) -> Result<()> {
    let limit = constants::MAX_DATAREP_STRING as usize - 1;
    ensure!(
        (1..=limit).contains(&name.len()),
        Arg,
        "the name must have 1 to {limit} characters"
    );
    let mut registered = lock(&REGISTERED);
    ensure!(
        find(&name, &registered).is_none(),
        DupDatarep,
        "{name:?} is already defined"
    );
    let extent = extent.required()?;
    registered.push(Representation::Registered(Arc::new(Registered {
        name,
        read,
        write,
        extent,
        extra_state,
    })));
    Ok(())
}

fn conversion_failed(error: Error) -> Error {
    ErrorClass::Conversion.because(&error.cause)
}

impl Registered {
    fn size_of(&self, scalar: Predefined) -> Result<u64> {
        let mut arguments = [scalar.code().into(), 0, self.extra_state];
        // SAFETY: an extent function takes no buffer.
        unsafe { self.extent.call(&mut arguments) }.map_err(conversion_failed)?;
        let (name, extent) = (scalar.name(), arguments[1]);
        ensure!(
            extent > 0,
            Conversion,
            "{:?} gives {name} an extent of {extent}",
            self.name
        );
        Ok(extent as u64)
    }

    /// The scalars of `layout` that fit in `room` bytes of file, and the bytes that they take.
    fn measure(&self, layout: &Layout, room: u64) -> Result<(u64, u64)> {
        let (mut scalars, mut bytes) = (0, 0);
        for (scalar, count) in layout.signature() {
            let size = self.size_of(scalar)?;
            let fitting = count.min((room - bytes) / size);
            (scalars, bytes) = (scalars + fitting, bytes + fitting * size);
            if fitting < count {
                break;
            }
        }
        Ok((scalars, bytes))
    }

    /// Converts as many of the buffer's scalars as `stored` holds, and returns their native size.
    fn convert(&self, function: Callback, buffer: &Buffer, stored: &mut [u8]) -> Result<usize> {
        let (scalars, _) = self.measure(buffer.layout(), stored.len() as u64)?;
        let most = if function.is_large() {
            i64::MAX
        } else {
            i32::MAX.into()
        };
        ensure!(
            scalars as i64 <= most,
            Count,
            "{scalars} values need the conversion functions of MPI_Register_datarep_c"
        );
        let (memory, stored) = (
            buffer.base() as i64,
            stored.as_mut_ptr().expose_provenance() as i64,
        );
        let outcome = buffer.datatype().with_handle(|datatype| {
            let mut arguments = [
                memory,
                datatype,
                scalars as i64,
                stored,
                0,
                self.extra_state,
            ];
            // SAFETY: both sides have room for that many scalars.
            unsafe { function.call(&mut arguments) }
        });
        outcome.map_err(conversion_failed)?;
        Ok(buffer.datatype().bytes_of_elements(scalars).unwrap_or(0) as usize)
    }
}

impl Representation {
    pub fn named(name: &str) -> Result<Self> {
        // Programs for ROMIO, the usual implementation, also write the built-in names in capitals.
        let found =
            find(name, &lock(&REGISTERED)).or_else(|| find(&name.to_ascii_lowercase(), &[]));
        found.ok_or_else(|| {
            let cause =
                format!("{name:?} is not native, internal, external32 or a registered name");
            ErrorClass::UnsupportedDatarep.because(cause)
        })
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Native => "native",
            Self::Internal => "internal",
            Self::External32 => "external32",
            Self::Registered(registered) => &registered.name,
        }
    }

    pub fn is_native(&self) -> bool {
        matches!(self, Self::Native | Self::Internal)
    }

    /// The bytes that this data takes in a file.
    pub fn size_of(&self, layout: &Layout) -> Result<u64> {
        Ok(match self {
            Self::Native | Self::Internal => layout.size(),
            Self::External32 => layout.external_size(),
            Self::Registered(registered) => registered.measure(layout, i64::MAX as u64)?.1,
        })
    }

    pub fn in_file(&self, datatype: &core::Datatype) -> Result<core::Datatype> {
        match self.is_native() {
            true => Ok(datatype.clone()),
            false => datatype.in_file(|predefined| self.size_of(predefined.layout())),
        }
    }

    pub fn encode(&self, buffer: &Buffer) -> Result<Vec<u8>> {
        match self {
            Self::External32 => Ok(external32::encode(buffer.layout(), &buffer.pack())),
            Self::Registered(it) if !it.write.is(constants::CONVERSION_FN_NULL) => {
                let mut stored = vec![0; self.size_of(buffer.layout())? as usize];
                it.convert(it.write, buffer, &mut stored)?;
                Ok(stored)
            }
            _ => Ok(buffer.pack()),
        }
    }

    /// Returns the bytes of the buffer that it filled.
    pub fn decode(&self, mut stored: Vec<u8>, buffer: &Buffer) -> Result<usize> {
        let packed = match self {
            Self::External32 => external32::decode(buffer.layout(), &stored),
            Self::Registered(it) if !it.read.is(constants::CONVERSION_FN_NULL) => {
                return it.convert(it.read, buffer, &mut stored);
            }
            _ => stored,
        };
        buffer.unpack(&packed)?;
        Ok(packed.len())
    }
}

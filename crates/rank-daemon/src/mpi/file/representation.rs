//! Data representations: how values are written in a file.

use std::sync::{Arc, Mutex};

use smpi_mpi_core::datatype::{self as core, Layout, Predefined};
use smpi_mpi_core::{Error, ErrorClass, Result, allocation, ensure};

use crate::mpi::{Buffer, BufferMut, lock};

/// In bytes.
const LONGEST_NAME: usize = 127;

#[derive(Clone)]
pub enum Representation {
    Native,
    /// Ours is the same as the native one.
    Internal,
    External32,
    Registered(Arc<Datarep>),
}

type Read = dyn Fn(&mut BufferMut, u64, &mut [u8]) -> Result<()> + Send + Sync;
type Write = dyn Fn(&Buffer, u64, &mut [u8]) -> Result<()> + Send + Sync;
type Extent = dyn Fn(Predefined) -> Result<i64> + Send + Sync;

/// A representation of the program's own.
///
/// A conversion gets the buffer, how many of its scalars to convert, and their bytes in the file.
/// Without one, the bytes are copied as they are.
pub struct Datarep {
    pub name: String,
    pub read: Option<Box<Read>>,
    pub write: Option<Box<Write>>,
    /// The bytes that a scalar takes in a file.
    pub extent: Box<Extent>,
    /// The most scalars that one conversion can be given.
    pub max_scalars: u64,
}

static REGISTERED: Mutex<Vec<Representation>> = Mutex::new(Vec::new());

fn find(name: &str, registered: &[Representation]) -> Option<Representation> {
    use Representation::{External32, Internal, Native};
    let mut all = [Native, Internal, External32].iter().chain(registered);
    all.find(|known| known.name() == name).cloned()
}

fn conversion_failed(error: Error) -> Error {
    ErrorClass::Conversion.because(&error.cause)
}

impl Datarep {
    /// Fails unless a new representation can have this name.
    pub fn check_name(name: &str) -> Result<()> {
        Self::check_name_among(name, &lock(&REGISTERED))
    }

    pub fn register(self) -> Result<()> {
        let mut registered = lock(&REGISTERED);
        Self::check_name_among(&self.name, &registered)?;
        registered.push(Representation::Registered(Arc::new(self)));
        Ok(())
    }

    fn check_name_among(name: &str, registered: &[Representation]) -> Result<()> {
        ensure!(
            (1..=LONGEST_NAME).contains(&name.len()),
            Arg,
            "the name must have 1 to {LONGEST_NAME} characters"
        );
        ensure!(
            find(name, registered).is_none(),
            DupDatarep,
            "{name:?} is already defined"
        );
        Ok(())
    }

    fn size_of(&self, scalar: Predefined) -> Result<u64> {
        let (name, extent) = (
            scalar.name(),
            (self.extent)(scalar).map_err(conversion_failed)?,
        );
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

    /// How many of the buffer's scalars one conversion takes, given `stored` bytes of file.
    fn scalars_to_convert(&self, buffer: &Buffer, stored: usize) -> Result<u64> {
        let (scalars, _) = self.measure(buffer.layout(), stored as u64)?;
        ensure!(
            scalars <= self.max_scalars,
            Count,
            "{scalars} values need the conversion functions of MPI_Register_datarep_c"
        );
        Ok(scalars)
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
            Self::External32 => buffer.pack_external32(),
            Self::Registered(datarep) if let Some(write) = &datarep.write => {
                let mut stored = allocation::filled(0, self.size_of(buffer.layout())? as usize)?;
                let scalars = datarep.scalars_to_convert(buffer, stored.len())?;
                write(buffer, scalars, &mut stored).map_err(conversion_failed)?;
                Ok(stored)
            }
            _ => buffer.pack(),
        }
    }

    /// Returns the bytes of the buffer that it filled.
    pub fn decode(&self, stored: &mut [u8], buffer: &mut BufferMut) -> Result<usize> {
        match self {
            Self::External32 => buffer.unpack_external32(stored),
            Self::Registered(datarep) if let Some(read) = &datarep.read => {
                let scalars = datarep.scalars_to_convert(buffer.as_buffer(), stored.len())?;
                read(buffer, scalars, stored).map_err(conversion_failed)?;
                let filled = buffer.as_buffer().datatype().bytes_of_elements(scalars);
                Ok(filled.unwrap_or(0) as usize)
            }
            _ => buffer.unpack(stored).map(|()| stored.len()),
        }
    }
}

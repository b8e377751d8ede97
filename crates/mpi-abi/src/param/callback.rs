//! The program's functions. Each remembers the ABI in which it was handed over.

use std::ffi::c_int;
use std::mem;

use smpi_mpi_core::{ErrorClass, Result, ensure};
use smpi_rank_daemon::environment::run_as_program;
use smpi_rank_daemon::mpi::Status;

use super::{Args, Param};
use crate::abi::Abi;
use crate::table::{Class, Kind, Passing, Signature};

const MOST_ARGUMENTS: usize = 8;

#[derive(Clone, Copy)]
pub struct Callback {
    address: usize,
    signature: &'static Signature,
    abi: &'static Abi,
}

impl Callback {
    /// Whether the caller passed this constant, such as `COMM_DUP_FN`, in place of a function.
    pub fn is(&self, sentinel: i32) -> bool {
        self.address == sentinel as usize
    }

    /// Refuses a null pointer.
    pub fn required(self) -> Result<Self> {
        ensure!(
            !self.is(0),
            Arg,
            "the {} is a null pointer",
            self.signature.name
        );
        Ok(self)
    }

    pub fn is_fortran(&self) -> bool {
        self.abi.is_fortran()
    }

    /// The largest count that it can be given: a `_c` form takes `MPI_Count`, and others `int`.
    pub fn max_count(&self) -> usize {
        match self.signature.name.ends_with("_c") {
            true => i64::MAX as usize,
            false => i32::MAX as usize,
        }
    }

    /// Takes one value of the standard ABI for each parameter in `table/shared/callbacks.txt`, and
    /// updates the `out` and `inout` ones. A buffer is given by its address. A code other than
    /// `MPI_SUCCESS` becomes an error that carries it.
    ///
    /// # Safety
    /// Each buffer must be as large as the other arguments tell the function that it is.
    pub unsafe fn call(&self, values: &mut [i64]) -> Result<()> {
        let (parameters, abi) = (self.signature.parameters, self.abi);
        assert_eq!(values.len(), parameters.len(), "{}", self.signature.name);
        self.required()?;

        // A 32-bit value is the low half of its cell: every supported machine is little-endian.
        let mut cells = [0_i64; MOST_ARGUMENTS];
        let mut words = [0_usize; MOST_ARGUMENTS];
        let in_cell = |index: usize| {
            let parameter = &parameters[index];
            parameter.passing != Passing::Value && !matches!(parameter.class, Class::Memory)
        };
        for (index, cell) in cells.iter_mut().enumerate().take(values.len()) {
            *cell = match parameters[index].class {
                Class::Memory => values[index],
                _ => abi.export(parameters[index].kind, values[index]),
            };
            words[index] = match in_cell(index)
                || self.is_fortran() && self.signature.fortran_adds_reference(&parameters[index])
            {
                true => (&raw mut *cell).expose_provenance(),
                false => *cell as usize,
            };
        }
        let mut ierror: c_int = 0;
        words[values.len()] = (&raw mut ierror).expose_provenance();

        // SAFETY: the user passed this address as a function of this signature. It ignores
        // surplus words, and these travel the same way whether or not it is variadic.
        let code = run_as_program(|| unsafe {
            type Function = unsafe extern "C-unwind" fn(usize, ...) -> c_int;
            let [a, b, c, d, e, f, g, h] = words;
            mem::transmute::<usize, Function>(self.address)(a, b, c, d, e, f, g, h)
        });

        for index in (0..values.len()).filter(|&index| in_cell(index)) {
            let value = match abi.is_narrow(&parameters[index]) {
                true => (cells[index] as i32).into(),
                false => cells[index],
            };
            values[index] = abi.import(parameters[index].kind, value);
        }
        self.outcome(if self.is_fortran() { ierror } else { code })
    }

    /// Calls a generalized request's query function, which edits the status.
    pub fn query(&self, extra_state: usize, status: &mut Status) -> Result<()> {
        assert_eq!(self.signature.parameters[1].kind, Kind::Status);
        let mut raw = self.abi.encode_status(status);
        let address = (&raw mut raw).expose_provenance();
        // SAFETY: `raw` is as large as any ABI's status.
        let outcome = unsafe { self.call(&mut [extra_state as i64, address as i64]) };
        *status = self.abi.decode_status(&raw);
        outcome
    }

    fn outcome(&self, code: c_int) -> Result<()> {
        if code == 0 || self.signature.returns.is_none() {
            return Ok(());
        }
        let standard = self.abi.import(Kind::ErrorCode, code.into()) as i32;
        let class = ErrorClass::from_code(standard).unwrap_or(ErrorClass::Other);
        let cause = format!("the program's {} returned {code}", self.signature.name);
        Err(class.because(cause).with_code(standard))
    }
}

impl Param for Callback {
    fn from_args(args: Args) -> Result<Self> {
        let Class::Callback(signature) = args.parameter().class else {
            panic!("`{}` is no callback", args.parameter().name);
        };
        Ok(Self {
            address: args.value() as usize,
            signature,
            abi: args.abi,
        })
    }
}

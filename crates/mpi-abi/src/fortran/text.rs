//! Fortran's strings, which are padded with blanks, as C's, which are terminated.

use std::slice;

use crate::constants;
use crate::table::{Class, Kind, Parameter, Passing, Signature};

/// No string that we hand out is longer.
const LONGEST_OUTPUT: usize = constants::MAX_LIBRARY_VERSION_STRING as usize;

pub fn is_text(parameter: &Parameter) -> bool {
    matches!(parameter.class, Class::Memory)
        && !matches!(parameter.kind, Kind::Buffer | Kind::Status)
}

/// The C forms of one call's strings.
#[derive(Default)]
pub struct Texts {
    inputs: Vec<Vec<u8>>,
    lists: Vec<Vec<usize>>,
    output: Option<Output>,
}

struct Output {
    /// Has no terminator until the call writes one.
    written: Vec<u8>,
    address: usize,
    length: usize,
    /// An argument that gives the room and takes the length, in C with the terminator.
    size: Option<(*mut i32, Vec<i32>)>,
}

impl Texts {
    fn keep(&mut self, text: &[u8]) -> usize {
        self.inputs.push([text, &[0]].concat());
        self.inputs[self.inputs.len() - 1]
            .as_ptr()
            .expose_provenance()
    }

    fn keep_list(&mut self, mut list: Vec<usize>) -> usize {
        list.push(0);
        self.lists.push(list);
        self.lists[self.lists.len() - 1]
            .as_ptr()
            .expose_provenance()
    }

    fn keep_all<'a>(&mut self, texts: impl Iterator<Item = &'a [u8]>) -> usize {
        let list = texts.map(|text| self.keep(text)).collect();
        self.keep_list(list)
    }

    /// Returns the word for the parameter that follows those in `earlier`.
    ///
    /// # Safety
    /// `address` is the string or array of strings that the standard asks for, each of `length`.
    pub unsafe fn restate(
        &mut self,
        signature: &Signature,
        earlier: &mut [usize],
        address: usize,
        length: usize,
    ) -> usize {
        let parameters = &signature.parameters[..=earlier.len()];
        let parameter = &parameters[earlier.len()];
        // SAFETY: the caller's promise; a list is read only up to the blank string that ends it.
        let element = |index: usize| unsafe {
            slice::from_raw_parts((address + index * length) as *const u8, length)
        };
        let list = |first: usize, step: usize| {
            let texts = (first..)
                .step_by(step)
                .map(|index| element(index).trim_ascii());
            texts.take_while(|text| !text.is_empty())
        };
        // MPI_Comm_spawn_multiple's first argument counts its programs.
        let programs = (parameters[0].name == "count").then(|| (earlier[0] as i32).max(0) as usize);
        match (parameter.kind, programs) {
            (Kind::Argv, None) => self.keep_all(list(0, 1)),
            (Kind::Argv, Some(programs)) => {
                self.keep_all((0..programs).map(|index| element(index).trim_ascii()))
            }
            (Kind::Argvs, Some(programs)) => {
                let lists = (0..programs)
                    .map(|program| self.keep_all(list(program, programs)))
                    .collect();
                self.keep_list(lists)
            }
            _ if parameter.passing == Passing::Out => {
                let written = vec![b' '; LONGEST_OUTPUT];
                let output = self.output.insert(Output {
                    written,
                    address,
                    length,
                    size: None,
                });
                if let ([.., before, _], [.., word]) = (parameters, earlier)
                    && before.passing == Passing::InOut
                {
                    let place = *word as *mut i32;
                    // SAFETY: the caller passed an integer there.
                    let room = unsafe { place.read_unaligned() };
                    let (_, size) = output
                        .size
                        .insert((place, vec![room.saturating_add(room.signum())]));
                    *word = size.as_mut_ptr().expose_provenance();
                }
                output.written.as_mut_ptr().expose_provenance()
            }
            // Leading blanks count only in the names of objects and in error strings.
            _ if signature.name.ends_with("_set_name")
                || signature.name.ends_with("_error_string") =>
            {
                self.keep(element(0).trim_ascii_end())
            }
            _ => self.keep(element(0).trim_ascii()),
        }
    }

    /// # Safety
    /// The arguments given to `restate` must still be there.
    pub unsafe fn write_back(self) {
        let Some(Output {
            written,
            address,
            length,
            size,
        }) = self.output
        else {
            return;
        };
        if let Some(end) = written.iter().position(|&byte| byte == 0) {
            // SAFETY: the caller's promise.
            let target = unsafe { slice::from_raw_parts_mut(address as *mut u8, length) };
            let kept = end.min(length);
            target[..kept].copy_from_slice(&written[..kept]);
            target[kept..].fill(b' ');
        }
        if let Some((place, size)) = size {
            // SAFETY: the caller's promise.
            unsafe { place.write_unaligned(size[0] - size[0].signum()) };
        }
    }
}

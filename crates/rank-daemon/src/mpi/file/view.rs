//! Views and file pointers.

use std::sync::Arc;

use smpi_mpi_core::datatype::{Predefined, View};
use smpi_mpi_core::{ErrorClass, Result, ensure};

use super::agreement::{agree, agree_on, on_one_rank};
use super::representation::Representation;
use super::{Amode, File};
use crate::mpi::lifecycle::enter;
use crate::mpi::{Datatype, Info};

/// Which bytes of a file a rank sees, and how values are written there.
#[derive(Clone)]
pub struct FileView {
    /// In bytes. To set a view, `None` is where the shared pointer stands.
    pub displacement: Option<i64>,
    pub etype: Datatype,
    pub filetype: Datatype,
    pub representation: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Whence {
    Start,
    Current,
    End,
}

/// A view that has been checked and set.
pub(super) struct CurrentView {
    pub layout: View,
    pub representation: Representation,
    etype: Datatype,
    filetype: Datatype,
}

impl Default for CurrentView {
    fn default() -> Self {
        Self {
            layout: View::default(),
            representation: Representation::Native,
            etype: Predefined::Byte.into(),
            filetype: Predefined::Byte.into(),
        }
    }
}

impl File {
    /// Collective. Both file pointers go back to 0.
    pub fn set_view(&self, view: FileView, hints: &Info) -> Result<()> {
        let _call = enter("MPI_File_set_view")?;
        let starts_at_pointer = view.displacement.is_none();
        let mut view = agree(self.comm(), self.check_view(view))?;
        let shared = on_one_rank(self.comm(), 0, || Ok(self.replace_shared(0)))?;
        if starts_at_pointer {
            view.layout.displacement = self.byte_offset(shared)?;
        }
        let mut state = self.state();
        (state.view, state.pointer) = (Arc::new(view), 0);
        state.hints.merge(hints);
        Ok(())
    }

    /// Derived datatypes come back as new objects.
    pub fn view(&self) -> FileView {
        let view = self.current_view();
        FileView {
            displacement: Some(view.layout.displacement),
            etype: Datatype::committed(&view.etype),
            filetype: Datatype::committed(&view.filetype),
            representation: view.representation.name().to_owned(),
        }
    }

    /// The extent that a datatype has in this file.
    pub fn type_extent(&self, datatype: &Datatype) -> Result<i64> {
        Ok(self
            .current_view()
            .representation
            .in_file(datatype)?
            .extent())
    }

    /// Where in the file the etype at this offset starts.
    pub fn byte_offset(&self, offset: i64) -> Result<i64> {
        self.current_view().layout.byte_offset(offset)
    }

    /// The individual file pointer, in etypes.
    pub fn position(&self) -> Result<i64> {
        self.ensure_seekable()?;
        Ok(self.state().pointer)
    }

    pub fn shared_position(&self) -> Result<i64> {
        let _call = enter("MPI_File_get_position_shared")?;
        Ok(self.advance_shared(0))
    }

    pub fn seek(&self, offset: i64, whence: Whence) -> Result<()> {
        let target = self.seek_target(offset, whence, || self.state().pointer)?;
        self.state().pointer = target;
        Ok(())
    }

    /// Collective.
    pub fn seek_shared(&self, offset: i64, whence: Whence) -> Result<()> {
        let _call = enter("MPI_File_seek_shared")?;
        agree_on(self.comm(), Ok(()), "offset", offset)?;
        let seek = || {
            let target = self.seek_target(offset, whence, || self.advance_shared(0))?;
            Ok(self.replace_shared(target))
        };
        on_one_rank(self.comm(), 0, seek).map(drop)
    }

    pub(super) fn current_view(&self) -> Arc<CurrentView> {
        self.state().view.clone()
    }

    /// Moves the shared pointer, and returns where it was.
    pub(super) fn advance_shared(&self, etypes: i64) -> i64 {
        self.comm()
            .daemon()
            .fetch_add(self.comm().context(), etypes)
    }

    /// Sets the shared pointer, and returns where it was.
    fn replace_shared(&self, offset: i64) -> i64 {
        self.comm().daemon().swap(self.comm().context(), offset)
    }

    fn check_view(&self, view: FileView) -> Result<CurrentView> {
        ensure!(
            view.displacement.is_some() || self.amode().has(Amode::SEQUENTIAL),
            Arg,
            "MPI_DISPLACEMENT_CURRENT needs a file opened with MPI_MODE_SEQUENTIAL"
        );
        view.etype.ensure_committed()?;
        view.filetype.ensure_committed()?;
        let representation = Representation::named(&view.representation)?;
        let layout = View::new(
            view.displacement.unwrap_or(0),
            &representation.in_file(&view.etype)?,
            representation.in_file(&view.filetype)?,
            self.amode().can_write(),
        )?;
        Ok(CurrentView {
            layout,
            representation,
            etype: view.etype,
            filetype: view.filetype,
        })
    }

    fn seek_target(
        &self,
        offset: i64,
        whence: Whence,
        current: impl FnOnce() -> i64,
    ) -> Result<i64> {
        self.ensure_seekable()?;
        let origin = match whence {
            Whence::Start => 0,
            Whence::Current => current(),
            Whence::End => self.current_view().layout.end_of(self.size()?)?,
        };
        let target = origin.checked_add(offset).filter(|&target| target >= 0);
        target.ok_or_else(|| {
            ErrorClass::Arg.because(format!("{offset} etypes from {origin} is outside the view"))
        })
    }
}

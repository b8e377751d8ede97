//! Error handlers, classes and codes.

use std::cell::RefCell;

use smpi_rank_daemon::mpi::{ErrhandlerKind, UserErrhandler, error_codes};

use super::prelude::*;
use crate::param::ERRHANDLERS;

thread_local! {
    static LATEST: RefCell<(i32, String)> = const { RefCell::new((0, String::new())) };
}

/// A code cannot carry the function and the value, so they are kept for `MPI_Error_string`.
pub fn remember(code: i32, description: &str) {
    // The variable is gone if the thread is exiting.
    LATEST
        .try_with(|latest| latest.replace((code, description.to_owned())))
        .ok();
}

/// The description of this thread's latest error, if it had this code.
fn recall(code: i32) -> Option<String> {
    let latest = LATEST.try_with(|latest| latest.borrow().clone()).ok()?;
    (latest.0 == code && code != constants::SUCCESS).then_some(latest.1)
}

fn create(kind: ErrhandlerKind, function: Callback, errhandler: Out<Errhandler>) -> Result<()> {
    let function = function.required()?;
    let null = match kind {
        ErrhandlerKind::Comm => constants::COMM_NULL,
        ErrhandlerKind::File => constants::FILE_NULL,
        ErrhandlerKind::Session => constants::SESSION_NULL,
        ErrhandlerKind::Win => constants::WIN_NULL,
    };
    let (handle, user) = ERRHANDLERS.create(|registration| {
        UserErrhandler::new(kind, move |slot, code| {
            let _lives_as_long_as_the_handler = &registration;
            let mut arguments = [slot.owner().get().unwrap_or(null).into(), code.into()];
            // SAFETY: an error handler takes no buffer.
            unsafe { function.call(&mut arguments) }.map_or(code, |()| arguments[1] as i32)
        })
    });
    user.foreign_id().set(handle);
    errhandler.set(Errhandler::User(user));
    Ok(())
}

pub fn comm_create_errhandler(function: Callback, errhandler: Out<Errhandler>) -> Result<()> {
    create(ErrhandlerKind::Comm, function, errhandler)
}

pub fn file_create_errhandler(function: Callback, errhandler: Out<Errhandler>) -> Result<()> {
    create(ErrhandlerKind::File, function, errhandler)
}

pub fn session_create_errhandler(function: Callback, errhandler: Out<Errhandler>) -> Result<()> {
    create(ErrhandlerKind::Session, function, errhandler)
}

pub fn win_create_errhandler(function: Callback, errhandler: Out<Errhandler>) -> Result<()> {
    create(ErrhandlerKind::Win, function, errhandler)
}

pub fn set_errhandler(slot: ErrhandlerSlot, errhandler: Errhandler) -> Result<()> {
    slot.set(errhandler)
}

pub fn get_errhandler(slot: ErrhandlerSlot, errhandler: Out<Errhandler>) -> Result<()> {
    errhandler.set(slot.get());
    Ok(())
}

pub fn call_errhandler(slot: ErrhandlerSlot, code: i32) -> Result<()> {
    slot.call(code);
    Ok(())
}

pub fn errhandler_free(errhandler: Out<Errhandler>) -> Result<()> {
    if let Errhandler::User(user) = errhandler.get()?
        && let Some(handle) = user.foreign_id().get()
    {
        ERRHANDLERS.release(handle);
    }
    errhandler.set_null(HandleKind::Errhandler);
    Ok(())
}

/// Other MPIs have classes that the standard lacks, such as those of fault tolerance.
fn vendor_of_class(abi: &Abi, code: i32) -> Option<&str> {
    let theirs = abi.export(Kind::ErrorCode, code.into());
    abi.vendor.filter(|_| (1..128).contains(&theirs))
}

pub fn error_class(abi: &'static Abi, code: i32, class: Out<i32>) -> Result<()> {
    let known = error_codes().class_of(code);
    class.set(known.or_else(|unknown| vendor_of_class(abi, code).map(|_| code).ok_or(unknown))?);
    Ok(())
}

pub fn error_string(
    abi: &'static Abi,
    code: i32,
    string: TextOut,
    length: Out<usize>,
) -> Result<()> {
    let mut text = error_codes().describe(code).or_else(|unknown| {
        let vendor = vendor_of_class(abi, code).ok_or(unknown)?;
        Result::<_>::Ok(format!("an error class of {vendor}'s own"))
    })?;
    if let Some(latest) = recall(code).filter(|_| ErrorClass::from_code(code).is_some()) {
        text = latest;
    }
    length.set(string.set(&text)?);
    Ok(())
}

pub fn add_error_class(class: Out<i32>) -> Result<()> {
    class.set(error_codes().add_class());
    Ok(())
}

pub fn add_error_code(class: i32, code: Out<i32>) -> Result<()> {
    code.set(error_codes().add_code(class)?);
    Ok(())
}

pub fn add_error_string(code: i32, string: String) -> Result<()> {
    error_codes().set_string(code, string)
}

pub fn remove_error_class(class: i32) -> Result<()> {
    error_codes().remove_class(class)
}

pub fn remove_error_code(code: i32) -> Result<()> {
    error_codes().remove_code(code)
}

pub fn remove_error_string(code: i32) -> Result<()> {
    error_codes().remove_string(code)
}

//! Error handlers, classes and codes.

use std::sync::Mutex;

use smpi_mpi_core::object::ErrorCodes;

use crate::blame;
use crate::dialect::Dialect;
use crate::handle::lock;
use crate::prelude::*;
use crate::table::Kind;

static CODES: Mutex<ErrorCodes> = Mutex::new(ErrorCodes::new());

pub fn last_used_code() -> i32 {
    lock(&CODES).last_used()
}

fn create(serves: HandleKind, function: Callback, errhandler: Out<Errhandler>) -> Result<()> {
    errhandler.set(Errhandler::new(serves, function.required()?));
    Ok(())
}

pub fn comm_create_errhandler(function: Callback, errhandler: Out<Errhandler>) -> Result<()> {
    create(HandleKind::Comm, function, errhandler)
}

pub fn file_create_errhandler(function: Callback, errhandler: Out<Errhandler>) -> Result<()> {
    create(HandleKind::File, function, errhandler)
}

pub fn session_create_errhandler(function: Callback, errhandler: Out<Errhandler>) -> Result<()> {
    create(HandleKind::Session, function, errhandler)
}

pub fn win_create_errhandler(function: Callback, errhandler: Out<Errhandler>) -> Result<()> {
    create(HandleKind::Win, function, errhandler)
}

pub fn set_errhandler(object: Blame, errhandler: Errhandler) -> Result<()> {
    object.set_errhandler(errhandler)
}

pub fn get_errhandler(object: Blame, errhandler: Out<Errhandler>) -> Result<()> {
    errhandler.set(object.errhandler());
    Ok(())
}

pub fn call_errhandler(object: Blame, code: i32) -> Result<()> {
    let meaning = lock(&CODES).describe(code).unwrap_or_default();
    object.invoke(code, &format!("the program raised error {code}: {meaning}"));
    Ok(())
}

pub fn errhandler_free(errhandler: Out<Errhandler>) -> Result<()> {
    errhandler.get()?.release();
    errhandler.set_null(HandleKind::Errhandler);
    Ok(())
}

/// Other MPIs have classes that the standard lacks, such as those of fault tolerance.
fn vendor_of_class(dialect: &Dialect, code: i32) -> Option<&str> {
    let theirs = dialect.export(Kind::ErrorCode, code.into());
    dialect.vendor.filter(|_| (1..128).contains(&theirs))
}

pub fn error_class(dialect: &'static Dialect, code: i32, class: Out<i32>) -> Result<()> {
    let known = lock(&CODES).class_of(code);
    class
        .set(known.or_else(|unknown| vendor_of_class(dialect, code).map(|_| code).ok_or(unknown))?);
    Ok(())
}

pub fn error_string(
    dialect: &'static Dialect,
    code: i32,
    string: TextOut,
    length: Out<usize>,
) -> Result<()> {
    let mut text = lock(&CODES).describe(code).or_else(|unknown| {
        let vendor = vendor_of_class(dialect, code).ok_or(unknown)?;
        Result::<_>::Ok(format!("an error class of {vendor}'s own"))
    })?;
    if let Some(latest) = blame::recall(code).filter(|_| ErrorClass::from_code(code).is_some()) {
        text = latest;
    }
    length.set(string.set(&text)?);
    Ok(())
}

pub fn add_error_class(class: Out<i32>) -> Result<()> {
    class.set(lock(&CODES).add_class());
    Ok(())
}

pub fn add_error_code(class: i32, code: Out<i32>) -> Result<()> {
    code.set(lock(&CODES).add_code(class)?);
    Ok(())
}

pub fn add_error_string(code: i32, string: String) -> Result<()> {
    let (length, limit) = (string.len(), constants::MAX_ERROR_STRING as usize);
    ensure!(
        length < limit,
        Arg,
        "the string has {length} bytes, but must have fewer than {limit}"
    );
    lock(&CODES).set_string(code, string)
}

pub fn remove_error_class(class: i32) -> Result<()> {
    lock(&CODES).remove_class(class)
}

pub fn remove_error_code(code: i32) -> Result<()> {
    lock(&CODES).remove_code(code)
}

pub fn remove_error_string(code: i32) -> Result<()> {
    lock(&CODES).remove_string(code)
}

//! Info objects.

use smpi_rank_daemon::mpi::environment;

use super::prelude::*;
use crate::handle::InfoObject;
use crate::param::{BoundedText, NegotiatedText};

pub fn info_create(info: Out<Info>) -> Result<()> {
    info.set(Info::default());
    Ok(())
}

pub fn info_create_env(count: usize, arguments: TextArray, info: Out<Info>) -> Result<()> {
    let arguments = (count > 0).then(|| arguments.to_vec()).transpose()?;
    info.set(environment::info_for(arguments));
    Ok(())
}

pub fn info_dup(info: InfoObject, duplicate: Out<Info>) -> Result<()> {
    duplicate.set(lock(&info.0).clone());
    Ok(())
}

pub fn info_free(info: Out<Handle<InfoObject>>) -> Result<()> {
    info.take().map(drop)
}

pub fn info_set(info: Handle<InfoObject>, key: String, value: String) -> Result<()> {
    info.with(|info| lock(&info.0).set(&key, &value))?
}

pub fn info_delete(info: Handle<InfoObject>, key: String) -> Result<()> {
    info.with(|info| lock(&info.0).delete(&key))?
}

fn look_up(info: &InfoObject, key: &str, found: &Out<bool>) -> Result<Option<String>> {
    Info::check_key(key)?;
    let value = lock(&info.0).get(key).map(str::to_owned);
    found.set(value.is_some());
    Ok(value)
}

pub fn info_get(info: InfoObject, key: String, value: BoundedText, found: Out<bool>) -> Result<()> {
    if let Some(text) = look_up(&info, &key, &found)? {
        value.set(&text)?;
    }
    Ok(())
}

pub fn info_get_string(
    info: InfoObject,
    key: String,
    value: NegotiatedText,
    found: Out<bool>,
) -> Result<()> {
    match look_up(&info, &key, &found)? {
        Some(text) => value.set(&text),
        None => Ok(()),
    }
}

pub fn info_get_valuelen(
    info: InfoObject,
    key: String,
    length: Out<usize>,
    found: Out<bool>,
) -> Result<()> {
    if let Some(text) = look_up(&info, &key, &found)? {
        length.set(text.len());
    }
    Ok(())
}

pub fn info_get_nkeys(info: InfoObject, count: Out<usize>) -> Result<()> {
    count.set(lock(&info.0).len());
    Ok(())
}

pub fn info_get_nthkey(info: InfoObject, index: usize, key: TextOut) -> Result<()> {
    key.set(lock(&info.0).nth_key(index)?).map(drop)
}

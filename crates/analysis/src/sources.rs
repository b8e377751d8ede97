//! Finds where a call is in the program: its file and line, or else the function that makes it.

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;

use addr2line::Loader;
use cpp_demangle::DemangleOptions;
use elf::ElfStream;
use elf::endian::AnyEndian;
use smpi_mpi_core::journal::{Definition, Entry, Site};

/// Each executable or library is read once. One that cannot be read names nothing.
#[derive(Default)]
pub struct Sources {
    lines: HashMap<String, Option<Loader>>,
    /// Every rank asks for the same places.
    found: HashMap<(String, u64), Option<String>>,
}

impl Sources {
    pub fn annotate(&mut self, entries: &mut [Entry]) {
        for entry in entries {
            if let Entry::Define(definition) = entry
                && let Definition::Site { site, .. } = &mut **definition
            {
                self.locate(site);
            }
        }
    }

    pub fn locate(&mut self, site: &mut Site) {
        site.source = match site.source.take() {
            Some(source) => Some(from_here(&source)),
            // The return address may already belong to the next line.
            None => (site.address.checked_sub(1)).and_then(|at| self.find(&site.object, at)),
        };
    }

    /// For an address as the file itself counts it.
    pub fn find(&mut self, object: &str, address: u64) -> Option<String> {
        let found = self.found.entry((object.into(), address));
        let line = || {
            let loader = self.lines.entry(object.into());
            let loader = loader.or_insert_with(|| Loader::new(object).ok());
            let place = loader.as_ref()?.find_location(address).ok()??;
            Some(format!("{}:{}", from_here(place.file?), place.line?))
        };
        let find = || { line }().or_else(|| function_at(object, address));
        found.or_insert_with(find).clone()
    }
}

fn from_here(path: &str) -> String {
    let (path, here) = (Path::new(path), std::env::current_dir().unwrap_or_default());
    let path = path.strip_prefix(here).unwrap_or(path);
    path.display().to_string()
}

/// A stripped library lists only what it exports, so the nearest symbol need not hold the address.
pub fn function_at(object: &str, address: u64) -> Option<String> {
    let mut file = ElfStream::<AnyEndian, _>::open_stream(File::open(object).ok()?).ok()?;
    let (symbols, names) = match file.symbol_table().ok()?.is_some() {
        true => file.symbol_table().ok()??,
        false => file.dynamic_symbol_table().ok()??,
    };
    let symbol = symbols.iter().find(|symbol| {
        symbol.st_symtype() == elf::abi::STT_FUNC
            && address.wrapping_sub(symbol.st_value) < symbol.st_size
    })?;
    Some(demangle(names.get(symbol.st_name as usize).ok()?))
}

fn demangle(name: &str) -> String {
    let rust = rustc_demangle::try_demangle(name).ok();
    let options = DemangleOptions::new().no_params().no_return_type();
    let cpp = || {
        (cpp_demangle::Symbol::new(name).ok())?
            .demangle_with_options(&options)
            .ok()
    };
    let fortran = || Some(name.strip_prefix("__")?.replacen("_MOD_", "::", 1));
    (rust.map(|name| format!("{name:#}")))
        .or_else(|| name.starts_with("_Z").then(cpp)?)
        .or_else(|| name.contains("_MOD_").then(fortran)?)
        .unwrap_or_else(|| name.into())
}

/// A source as its file and line. A function has no line.
pub fn split_source(source: &str) -> (&str, Option<u32>) {
    let parts = source.rsplit_once(':');
    let parts = parts.and_then(|(file, line)| Some((file, Some(line.parse().ok()?))));
    parts.unwrap_or((source, None))
}

/// Such as `at halo.c:12` or `in main`, for a terminal.
pub fn describe_source(source: &str) -> String {
    let preposition = split_source(source).1.map_or("in", |_| "at");
    format!("{preposition} {}", source.replace(char::is_control, "?"))
}

/// Without the folders.
pub fn short_source(source: &str) -> &str {
    match split_source(source) {
        (_, Some(_)) => source.rsplit('/').next().unwrap_or(source),
        (function, None) => function,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_given_as_their_languages_write_them() {
        for (symbol, name) in [
            ("_ZN4mesh5Brick7forwardEi", "mesh::Brick::forward"),
            ("__solver_MOD_step", "solver::step"),
            ("_ZN4ring4main17h0123456789abcdefE", "ring::main"),
            ("i", "i"),
        ] {
            assert_eq!(demangle(symbol), name);
        }
    }
}

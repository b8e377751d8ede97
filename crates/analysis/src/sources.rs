//! Finds the file and line of a call in the program's debug information.

use std::collections::HashMap;
use std::path::Path;

use addr2line::Loader;
use smpi_mpi_core::journal::{Definition, Entry, Site};

/// Each executable or library is read once. One that cannot be read names no lines.
#[derive(Default)]
pub struct Sources(HashMap<String, Option<Loader>>);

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
        site.source = site.source.take().or_else(|| self.find(site));
    }

    fn find(&mut self, site: &Site) -> Option<String> {
        let loader = self.0.entry(site.object.clone());
        let loader = loader.or_insert_with(|| Loader::new(&site.object).ok());
        // The return address may already belong to the next line.
        let place = loader
            .as_ref()?
            .find_location(site.address.checked_sub(1)?)
            .ok()??;
        let (file, here) = (Path::new(place.file?), std::env::current_dir().ok()?);
        let file = file.strip_prefix(here).unwrap_or(file);
        Some(format!("{}:{}", file.display(), place.line?))
    }
}

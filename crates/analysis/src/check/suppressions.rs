//! The findings that the user does not want to hear of.

use anyhow::{Context, Result};
use smpi_coordinator::network::suggestion;
use smpi_mpi_core::check::Class;

use super::{Finding, Side};

/// Each rule has a class, and a part of a side's function, source or library. `None` matches all.
#[derive(Default)]
pub struct Suppressions(Vec<(Option<Class>, Option<String>)>);

pub fn parse_class(text: &str) -> Result<Class, String> {
    let (name, names) = (
        text.trim().to_lowercase().replace('_', "-"),
        Class::ALL.iter().map(|it| it.name()),
    );
    let class = Class::ALL.iter().find(|class| class.name() == name);
    class.copied().ok_or_else(|| {
        let hint = suggestion(&name, names.clone()).unwrap_or_default();
        format!(
            "`{text}` is none of the classes {}{hint}",
            Vec::from_iter(names).join(", ")
        )
    })
}

impl Suppressions {
    pub fn allow(&mut self, class: Class) {
        self.0.push((Some(class), None));
    }

    pub fn read(&mut self, name: &str, text: &str) -> Result<()> {
        for (number, line) in (1..).zip(text.replace("\r\n", "\n").split(['\n', '\r'])) {
            let line = line.split('#').next().unwrap_or(line).trim();
            if line.is_empty() {
                continue;
            }
            let (class, part) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
            let class = (class != "*").then(|| parse_class(class).map_err(anyhow::Error::msg));
            let class = class
                .transpose()
                .with_context(|| format!("{name}:{number}"))?;
            let part = part.trim().trim_matches(['"', '\'', '*']).to_lowercase();
            self.0
                .push((class, Some(part).filter(|part| !part.is_empty())));
        }
        Ok(())
    }

    pub fn silences(&self, finding: &Finding) -> bool {
        let names = |side: &Side| {
            [
                &side.function,
                side.source.as_deref().unwrap_or(""),
                &side.object,
            ]
            .map(str::to_lowercase)
        };
        let mentions = |part: &String| {
            finding
                .sides
                .iter()
                .flat_map(names)
                .any(|name| name.contains(part))
        };
        (self.0.iter()).any(|(class, part)| {
            class.is_none_or(|it| it == finding.class) && part.as_ref().is_none_or(mentions)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_silences_its_class_in_its_library_however_it_is_typed() {
        let leak_in = |object: &str| {
            let object = object.into();
            Finding::new(
                Class::Leak,
                "",
                vec![Side {
                    object,
                    ..Side::default()
                }],
            )
        };
        for text in [
            "leak libhdf5",
            "# ours\r\n\r\n  LEAK\t\"*libHDF5*\"  # theirs\r\n",
            "buffer\r* hdf5",
        ] {
            let mut rules = Suppressions::default();
            rules.read("rules", text).unwrap();
            assert!(
                rules.silences(&leak_in("/lib/libhdf5.so")) && !rules.silences(&leak_in("app")),
                "{text:?}"
            );
        }
        let error = Suppressions::default()
            .read("rules", "\nleaks x")
            .unwrap_err();
        assert!(format!("{error:#}").starts_with("rules:2: `leaks` is none"));
    }
}

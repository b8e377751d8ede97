//! The value of `--net`: a cluster file, ours or the user's.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use smpi_coordinator::network::suggestion;

pub struct Preset {
    pub name: &'static str,
    aliases: &'static [&'static str],
    /// A cluster file, whose first line says what it describes.
    pub(crate) text: &'static str,
}

macro_rules! presets {
    ($($name:literal $(| $alias:literal)*,)*) => {
        &[$(Preset {
            name: $name,
            aliases: &[$($alias),*],
            text: include_str!(concat!("../presets/", $name, ".toml")),
        }),*]
    };
}

pub const PRESETS: &[Preset] = presets![
    "1gbe" | "1g" | "gigabit",
    "10gbe" | "10g" | "ethernet",
    "25gbe" | "25g",
    "100gbe" | "100g",
    "infiniband" | "ib",
    "cloud",
    "wan",
];

impl Preset {
    pub fn named(name: &str) -> Option<&'static Self> {
        PRESETS.iter().find(|preset| {
            let mut names = preset.aliases.iter().chain([&preset.name]);
            names.any(|known| known.eq_ignore_ascii_case(name.trim()))
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Net {
    /// No simulation.
    RealTime,
    /// By its own name, not an alias.
    Preset(String),
    File(PathBuf),
}

impl Net {
    /// The name under which a recording keeps the text, so that a later change to a preset does
    /// not change a replay.
    pub(crate) fn stored_name(&self) -> PathBuf {
        match self {
            Self::File(path) => path.clone(),
            name => format!("preset:{name}").into(),
        }
    }

    pub(crate) fn long_help() -> String {
        let line = |preset: &Preset| {
            let about = preset.text.lines().next().unwrap_or_default();
            format!("\n- {}: {}", preset.name, about.trim_start_matches("# "))
        };
        format!(
            "A cluster file, or one of these [default: an ideal network]{}\n- none: No simulation, but a plain MPI in real time.",
            PRESETS.iter().map(line).collect::<String>()
        )
    }
}

impl FromStr for Net {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let names = PRESETS.iter().map(|preset| preset.name).chain(["none"]);
        match Preset::named(text) {
            Some(preset) => Ok(Self::Preset(preset.name.into())),
            None if text.trim().eq_ignore_ascii_case("none") => Ok(Self::RealTime),
            None if text.contains(['.', '/']) => Ok(Self::File(text.into())),
            None => Err(format!(
                "`{text}` is neither a cluster file, such as ours.toml, nor one of {}{}",
                names.clone().collect::<Vec<_>>().join(", "),
                suggestion(text, names).unwrap_or_default()
            )),
        }
    }
}

impl fmt::Display for Net {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::RealTime => f.pad("none"),
            Self::Preset(name) => f.pad(name),
            Self::File(path) => path.display().fmt(f),
        }
    }
}

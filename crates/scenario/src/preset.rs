//! The networks that `--net` names. `docs/networks.md` gives the source of each figure.

use clap::builder::{PossibleValue, PossibleValuesParser};
use smpi_mpi_core::time::Span;

use crate::units::Bandwidth;

pub struct Preset {
    pub name: &'static str,
    aliases: &'static [&'static str],
    about: &'static str,
    pub latency: Span,
    pub bandwidth: Bandwidth,
}

pub(super) const DEFAULT: Preset = Preset::new(
    "10gbe",
    &["10g", "ethernet"],
    "Ethernet, over TCP",
    25_000,
    10.0,
);

pub const PRESETS: [Preset; 6] = [
    Preset::new(
        "1gbe",
        &["1g", "gigabit"],
        "Ethernet, over TCP",
        100_000,
        1.0,
    ),
    DEFAULT,
    Preset::new(
        "100gbe",
        &["100g"],
        "Ethernet, bypassing the kernel",
        2_000,
        100.0,
    ),
    Preset::new("infiniband", &["ib"], "InfiniBand HDR", 1_200, 190.0),
    Preset::new(
        "cloud",
        &[],
        "A cloud's network for clusters",
        15_000,
        100.0,
    ),
    Preset::new(
        "wan",
        &[],
        "Between regions of one continent",
        25_000_000,
        8.0,
    ),
];

impl Preset {
    const fn new(
        name: &'static str,
        aliases: &'static [&'static str],
        about: &'static str,
        nanos: u64,
        gigabits: f64,
    ) -> Self {
        Self {
            name,
            aliases,
            about,
            latency: Span::from_nanos(nanos),
            bandwidth: Bandwidth(gigabits * 1.25e8),
        }
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        PRESETS
            .iter()
            .find(|preset| preset.value().matches(name, true))
    }

    fn value(&self) -> PossibleValue {
        let help = format!("{}: {}, {}", self.about, self.bandwidth, self.latency);
        PossibleValue::new(self.name)
            .aliases(self.aliases)
            .help(help)
    }
}

pub(super) fn names() -> PossibleValuesParser {
    let none = PossibleValue::new("none").help("No simulation");
    PossibleValuesParser::new(PRESETS.iter().map(Preset::value).chain([none]))
}

//! The flags that say how many ranks of a program go on which machine.

use std::str::FromStr;

use anyhow::{Result, bail};

use super::flag_values::parse_ranks;

#[derive(Debug, Default, clap::Args)]
pub struct PlacementFlags {
    /// The real machines for this program, such as a:4,b:4
    #[arg(long, short = 'H', alias = "host", value_name = "LIST")]
    pub hosts: Vec<String>,

    /// Ranks for each machine, in place of its slots
    #[arg(long, short = 'N', alias = "npernode", value_name = "RANKS", value_parser = parse_ranks)]
    ppn: Option<usize>,

    /// slot, node, seq or ppr:RANKS:node, as for Open MPI
    #[arg(long, value_name = "POLICY")]
    map_by: Option<Mapping>,

    /// Start no rank on this machine
    #[arg(long)]
    nolocal: bool,

    /// Refuse to start more ranks than there are slots
    #[arg(long)]
    nooversubscribe: bool,
}

/// The order in which ranks take the slots of a list of machines.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Order {
    /// All the slots of one machine, and then those of the next.
    #[default]
    BySlot,
    /// One slot of each machine in turn.
    ByNode,
    /// One rank for each entry of the list, whatever its slots.
    Sequential,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Mapping {
    pub order: Order,
    pub ranks_per_machine: Option<usize>,
    pub excludes_local: bool,
    pub forbids_oversubscription: bool,
    /// It asks for so many ranks on each socket or core, and we do not count those.
    pub counts_by_hardware: bool,
    /// What it says about sockets, cores and binding, which has no effect.
    pub ignored: Vec<String>,
}

impl PlacementFlags {
    /// Whether `--map-by ppr:N:node` gives the number of this program's ranks.
    pub fn has_ppr(&self) -> bool {
        (self.map_by.as_ref()).is_some_and(|mapping| mapping.ranks_per_machine.is_some())
    }

    /// `None` if no flag gives one.
    pub fn mapping(&self) -> Result<Option<Mapping>> {
        if self.map_by.is_none() && self.ppn.is_none() && !self.nolocal && !self.nooversubscribe {
            return Ok(None);
        }
        let mut mapping = self.map_by.clone().unwrap_or_default();
        match (self.ppn, mapping.ranks_per_machine) {
            (Some(ppn), Some(ppr)) if ppn != ppr => {
                bail!("-ppn asks for {ppn} ranks on each machine, and --map-by for {ppr}")
            }
            (ppn, ppr) => mapping.ranks_per_machine = ppn.or(ppr),
        }
        mapping.excludes_local |= self.nolocal;
        mapping.forbids_oversubscription |= self.nooversubscribe;
        Ok(Some(mapping))
    }
}

/// Reads the value of `--map-by`: a policy, and then modifiers between colons or commas.
impl FromStr for Mapping {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut mapping = Self::default();
        let text = text.to_lowercase();
        let mut words = text.split([':', ',']).map(str::trim);
        while let Some(word) = words.next() {
            match word.split('=').next().unwrap_or_default() {
                "" | "slot" | "oversubscribe" => {}
                "node" => mapping.order = Order::ByNode,
                "seq" | "sequential" => mapping.order = Order::Sequential,
                "nolocal" => mapping.excludes_local = true,
                "nooversubscribe" => mapping.forbids_oversubscription = true,
                "ppr" => {
                    let (Some(ranks), Some(unit)) = (words.next(), words.next()) else {
                        return Err("expected ppr:RANKS:node".into());
                    };
                    let ranks = parse_ranks(ranks)?;
                    if unit == "node" {
                        mapping.ranks_per_machine = Some(ranks);
                    } else {
                        mapping.counts_by_hardware = true;
                        mapping.ignored.push(format!("ppr:{ranks}:{unit}"));
                    }
                }
                "rankfile" | "file" => {
                    return Err("a file of ranks is not supported: use -n with -hostfile".into());
                }
                _ => mapping.ignored.push(word.into()),
            }
        }
        Ok(mapping)
    }
}

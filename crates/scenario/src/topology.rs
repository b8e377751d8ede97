//! The value of `--topology`.

use std::fmt;
use std::str::FromStr;

use smpi_coordinator::network::{Dragonfly, MAX_HOSTS, Tier, Topology};

const MAX_SIZES: usize = 20;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Kind {
    #[default]
    Star,
    FatTree,
    Torus,
    Dragonfly,
}

const KINDS: [(&str, Kind); 4] = [
    ("star", Kind::Star),
    ("fat-tree", Kind::FatTree),
    ("torus", Kind::Torus),
    ("dragonfly", Kind::Dragonfly),
];

/// Written `KIND[:SIZES][,oversubscription=N]`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TopologyFlag {
    kind: Kind,
    /// Empty when they are to fit the job.
    sizes: Vec<u32>,
    oversubscription: Option<f64>,
}

impl FromStr for TopologyFlag {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.to_lowercase().replace(' ', "").replace('×', "x");
        let (shape, oversubscription) = match text.split_once(",oversubscription=") {
            Some((shape, ratio)) => match ratio.trim_end_matches(":1").parse() {
                Ok(ratio @ 1.0..=1e6) => (shape, Some(ratio)),
                _ => {
                    return Err(format!(
                        "the oversubscription `{ratio}` is not a ratio from 1 up, such as 4 or 4:1"
                    ));
                }
            },
            None => (&*text, None),
        };
        let (name, sizes) = shape.split_once(':').unwrap_or((shape, ""));
        let known = KINDS
            .iter()
            .find(|(known, _)| known.replace('-', "") == name.replace(['-', '_'], ""));
        let usage = "expected star, torus[:4x4x2], dragonfly[:GROUPSxROUTERSxHOSTS] or fat-tree[:HOSTSxLEAVES][,oversubscription=N]";
        let &(_, kind) = known.ok_or(usage)?;
        let size = |size: &str| size.parse().ok().filter(|&size| size > 0).ok_or(usage);
        let sizes = sizes
            .split_terminator('x')
            .map(size)
            .collect::<Result<Vec<u32>, _>>()?;
        match (kind, sizes.len()) {
            (Kind::Star | Kind::Torus | Kind::Dragonfly, _) if oversubscription.is_some() => {
                Err("only a fat tree has an oversubscription".into())
            }
            (_, 0)
            | (Kind::Torus, ..=MAX_SIZES)
            | (Kind::FatTree, 2..=MAX_SIZES)
            | (Kind::Dragonfly, 3) => Ok(Self {
                kind,
                sizes,
                oversubscription,
            }),
            _ => Err(usage.into()),
        }
    }
}

impl fmt::Display for TopologyFlag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(KINDS[self.kind as usize].0)?;
        for (index, size) in self.sizes.iter().enumerate() {
            write!(f, "{}{size}", if index == 0 { ':' } else { 'x' })?;
        }
        self.oversubscription
            .map_or(Ok(()), |ratio| write!(f, ",oversubscription={ratio}"))
    }
}

impl TopologyFlag {
    /// The same with its sizes: where none are given, even ones with room for `hosts`.
    pub fn fitted(&self, hosts: u32) -> Self {
        let sizes = match self.kind {
            _ if !self.sizes.is_empty() => self.sizes.clone(),
            Kind::Star => Vec::new(),
            Kind::FatTree => even_sizes(hosts, 2),
            Kind::Torus | Kind::Dragonfly => even_sizes(hosts, 3),
        };
        Self { sizes, ..*self }
    }

    pub fn build(&self, hosts: u32) -> Topology {
        let sizes = self.fitted(hosts).sizes;
        match self.kind {
            // Spawned processes get hosts of their own too.
            Kind::Star => Topology::Flat(MAX_HOSTS),
            Kind::Torus => Topology::Torus(sizes),
            Kind::Dragonfly => Topology::Dragonfly(Dragonfly {
                groups: sizes[0],
                chassis: 1,
                routers: sizes[1],
                hosts: sizes[2],
                widths: [1; 3],
            }),
            Kind::FatTree => {
                let tier = |(level, &children): (usize, &u32)| {
                    // A switch has as much bandwidth up as down, but for the leaves.
                    let uplinks = match level {
                        0 => 1.0,
                        1 => f64::from(sizes[0]) / self.oversubscription.unwrap_or(1.0),
                        _ => f64::from(sizes[level - 1]),
                    };
                    Tier {
                        children,
                        parents: uplinks.ceil() as u32,
                        cables: 1,
                        width: uplinks / uplinks.ceil(),
                    }
                };
                Topology::FatTree(sizes.iter().enumerate().map(tier).collect())
            }
        }
    }
}

/// Powers of two, largest first, whose product is the first that reaches `hosts`.
fn even_sizes(hosts: u32, count: u32) -> Vec<u32> {
    let bits = hosts.next_power_of_two().ilog2();
    (0..count)
        .rev()
        .map(|index| 1 << ((bits + index) / count))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn missing_sizes_fit_the_job() {
        let cases = [
            ("torus", 16, "torus:4x2x2"),
            (
                "Fat_Tree,oversubscription=4:1",
                20,
                "fat-tree:8x4,oversubscription=4",
            ),
            ("dragonfly", 1, "dragonfly:1x1x1"),
        ];
        for (text, hosts, fitted) in cases {
            assert_eq!(
                text.parse::<TopologyFlag>()
                    .unwrap()
                    .fitted(hosts)
                    .to_string(),
                fitted
            );
        }
    }

    #[test]
    fn malformed_topologies_are_refused() {
        for text in [
            "ring",
            "torus:4x0",
            "dragonfly:2x2",
            "star:4",
            "torus,oversubscription=2",
            "fat-tree,oversubscription=0.5",
        ] {
            assert!(text.parse::<TopologyFlag>().is_err(), "{text}");
        }
    }
}

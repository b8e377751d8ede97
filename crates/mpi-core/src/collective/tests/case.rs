//! Random collectives, with the results that their plain definitions give.

use std::ops::Range;
use std::sync::Arc;

use rand::Rng;
use rand_chacha::ChaCha8Rng;

use crate::collective::{Collective, Operands};
use crate::reducer::Reducer;

pub const KINDS: [&str; 18] = [
    "barrier",
    "bcast",
    "gather",
    "gatherv",
    "scatter",
    "scatterv",
    "allgather",
    "allgatherv",
    "alltoall",
    "alltoallv",
    "reduce",
    "allreduce",
    "reduce_scatter",
    "reduce_scatter_block",
    "scan",
    "exscan",
    "neighbor_allgather",
    "neighbor_alltoall",
];

const ELEMENT: usize = 4;

/// Adds, or else composes maps x → ax + b, which is associative but not commutative.
pub fn reducer(commutative: bool, calls_user: bool) -> Reducer {
    let combine = move |left: &[u8], right: &mut [u8]| {
        assert!(left.len() == right.len() && left.len().is_multiple_of(ELEMENT));
        for (left, right) in left.chunks(ELEMENT).zip(right.chunks_mut(ELEMENT)) {
            let parts = |x: &[u8]| [0, 2].map(|at| u16::from_le_bytes([x[at], x[at + 1]]));
            let ([a, b], [c, d]) = (parts(left), parts(right));
            let result = if commutative {
                [a.wrapping_add(c), b.wrapping_add(d)]
            } else {
                [
                    (a | 1).wrapping_mul(c | 1),
                    (a | 1).wrapping_mul(d).wrapping_add(b),
                ]
            };
            right.copy_from_slice(result.map(u16::to_le_bytes).as_flattened());
        }
    };
    Reducer {
        combine: Arc::new(combine),
        commutative,
        calls_user,
    }
}

#[derive(Debug)]
pub struct Part {
    pub call: Collective,
    pub input: Vec<u8>,
    pub output: Vec<u8>,
}

pub struct Case {
    pub split: Option<usize>,
    pub hosts: Vec<u32>,
    pub reducer: Reducer,
    pub parts: Vec<Part>,
}

impl Case {
    pub fn random(kind: &str, size: usize, split: Option<usize>, rng: &mut ChaCha8Rng) -> Self {
        let host_count = rng.random_range(1..=size as u32);
        let mut hosts: Vec<_> = (0..size).map(|_| rng.random_range(0..host_count)).collect();
        // Some algorithms are chosen only if all hosts hold the same number of ranks.
        if rng.random() {
            hosts = (0..size as u32).map(|rank| rank % host_count).collect();
        }
        if rng.random() {
            hosts.sort_unstable();
        }
        let reducer = reducer(rng.random(), rng.random());
        let maker = Maker {
            size,
            split,
            root: rng.random_range(0..size),
            reducer: &reducer,
        };
        let parts = match kind {
            _ if kind.starts_with("neighbor") => maker.neighbors(kind.ends_with("gather"), rng),
            _ if kind.contains("reduce") || kind.contains("scan") => maker.reduction(kind, rng),
            _ => maker.movement(kind, rng),
        };
        Self {
            split,
            hosts,
            reducer,
            parts,
        }
    }
}

fn noise(len: usize, rng: &mut ChaCha8Rng) -> Vec<u8> {
    let mut bytes = vec![0; len];
    rng.fill(&mut bytes[..]);
    bytes
}

struct Maker<'a> {
    size: usize,
    split: Option<usize>,
    root: usize,
    reducer: &'a Reducer,
}

impl Maker<'_> {
    fn local(&self, rank: usize) -> Range<usize> {
        match self.split {
            None => 0..self.size,
            Some(split) if rank < split => 0..split,
            Some(split) => split..self.size,
        }
    }

    fn remote(&self, rank: usize) -> Range<usize> {
        self.local(if self.local(rank).start == 0 {
            self.size - 1
        } else {
            0
        })
    }

    /// Makes each rank's part, unless it is in the group of an intercommunicator's root.
    fn parts(&self, part: impl Fn(usize) -> (Collective, Vec<u8>, Vec<u8>)) -> Vec<Part> {
        let part = |rank| match part(rank) {
            (call, ..)
                if call.root().is_some_and(|root| root != rank)
                    && !self.remote(rank).contains(&self.root) =>
            {
                Part {
                    call: Collective::Bystander,
                    input: vec![],
                    output: vec![],
                }
            }
            (call, input, output) => Part {
                call,
                input,
                output,
            },
        };
        (0..self.size).map(part).collect()
    }

    fn movement(&self, kind: &str, rng: &mut ChaCha8Rng) -> Vec<Part> {
        let root = self.root;
        let common = rng.random_range(0..if kind == "bcast" { 200 } else { 6 });
        let mut block = |_| {
            let len = if kind.ends_with('v') {
                rng.random_range(0..4)
            } else {
                common
            };
            noise(len, rng)
        };
        let matrix: Vec<Vec<_>> = (0..self.size)
            .map(|_| (0..self.size).map(&mut block).collect())
            .collect();
        let bytes = common as u64;
        self.parts(|me| {
            let from_each = |to: usize| self.remote(me).map(|from| &matrix[from][to][..]).collect();
            let to_each: Vec<_> = self.remote(me).map(|to| &matrix[me][to][..]).collect();
            let one = |from: usize, to: usize| vec![&matrix[from][to][..]];
            let is_own_peer = self.split.is_none() && kind != "bcast";
            let (sent, received): (Vec<_>, Vec<_>) = match kind.trim_end_matches('v') {
                "barrier" => (vec![], vec![]),
                "bcast" if me == root => (one(root, 0), vec![]),
                "bcast" => (vec![], one(root, 0)),
                "gather" if me == root && !is_own_peer => (vec![], from_each(root)),
                "gather" if me == root => (one(me, root), from_each(root)),
                "gather" => (one(me, root), vec![]),
                "scatter" if me == root && !is_own_peer => (to_each, vec![]),
                "scatter" if me == root => (to_each, one(root, me)),
                "scatter" => (vec![], one(root, me)),
                "allgather" => (one(me, 0), from_each(0)),
                _ => (to_each, from_each(me)),
            };
            let [send, receive] = [&sent, &received]
                .map(|blocks| Vec::from_iter(blocks.iter().map(|block| block.len() as u64)));
            let call = match kind {
                "barrier" => Collective::Barrier,
                "bcast" => Collective::Bcast { root, bytes },
                "gather" => Collective::Gather { root, bytes },
                "gatherv" => Collective::Gatherv {
                    root,
                    sizes: if me == root { receive } else { send },
                },
                "scatter" => Collective::Scatter { root, bytes },
                "scatterv" => Collective::Scatterv {
                    root,
                    sizes: if me == root { send } else { receive },
                },
                "allgather" => Collective::Allgather { bytes },
                "allgatherv" => Collective::Allgatherv {
                    send: send[0],
                    receive,
                },
                "alltoall" => Collective::Alltoall { bytes },
                _ => Collective::Alltoallv { send, receive },
            };
            (call, sent.concat(), received.concat())
        })
    }

    fn reduction(&self, kind: &str, rng: &mut ChaCha8Rng) -> Vec<Part> {
        let root = self.root;
        let count = match kind {
            "reduce_scatter_block" if self.split.is_some() => {
                self.local(0).len() * self.remote(0).len()
            }
            "reduce_scatter_block" => rng.random_range(0..3) * self.size,
            _ => rng.random_range(0..3 * self.size),
        };
        let operands = Operands {
            commutative: self.reducer.commutative,
            derived: rng.random(),
            ..Operands::plain(count as u64, ELEMENT as u64)
        };
        let mut counts = vec![0; self.size];
        for rank in (0..self.size).filter(|&rank| self.local(rank).start == rank) {
            let group = self.local(rank);
            for element in 0..count {
                let evenly = group.start + element % group.len();
                let anywhere = rng.random_range(group.clone());
                counts[if kind == "reduce_scatter" {
                    anywhere
                } else {
                    evenly
                }] += 1;
            }
        }
        let vectors: Vec<_> = (0..self.size)
            .map(|_| noise(count * ELEMENT, rng))
            .collect();
        let fold = |ranks: Range<usize>| {
            let step = |left: Vec<u8>, mut right: Vec<u8>| {
                (self.reducer.combine)(&left, &mut right);
                right
            };
            vectors[ranks]
                .iter()
                .cloned()
                .reduce(step)
                .unwrap_or_default()
        };
        self.parts(|me| {
            let all = fold(self.remote(me));
            let start = counts[self.local(me).start..me].iter().sum::<u64>() as usize * ELEMENT;
            let share = all[start..][..counts[me] as usize * ELEMENT].to_vec();
            let (call, output) = match kind {
                "reduce" => (
                    Collective::Reduce { root, operands },
                    if me == root { all } else { vec![] },
                ),
                "allreduce" => (Collective::Allreduce { operands }, all),
                "reduce_scatter" => {
                    let counts = counts[self.local(me)].to_vec();
                    (Collective::ReduceScatter { operands, counts }, share)
                }
                "reduce_scatter_block" => (Collective::ReduceScatterBlock { operands }, share),
                "scan" => (Collective::Scan { operands }, fold(0..me + 1)),
                _ => (Collective::Exscan { operands }, fold(0..me)),
            };
            (call, vectors[me].clone(), output)
        })
    }

    /// On a graph with loops and repeated edges.
    fn neighbors(&self, one_block: bool, rng: &mut ChaCha8Rng) -> Vec<Part> {
        let own: Vec<_> = (0..self.size).map(|rank| noise(rank % 4, rng)).collect();
        let mut edge = |index: usize| {
            let [from, to] = [(); 2].map(|()| rng.random_range(0..self.size));
            (
                from,
                to,
                if one_block {
                    own[from].clone()
                } else {
                    noise(index % 4, rng)
                },
            )
        };
        let edges: Vec<_> = (0..3 * self.size).map(&mut edge).collect();
        self.parts(|me| {
            let (mut send, mut receive, mut input, mut output) = (vec![], vec![], vec![], vec![]);
            for (from, to, block) in &edges {
                if *from == me {
                    if !one_block || send.is_empty() {
                        input.extend(block);
                    }
                    send.push((*to, block.len() as u64));
                }
                if *to == me {
                    output.extend(block);
                    receive.push((*from, block.len() as u64));
                }
            }
            (
                Collective::Neighbors {
                    send,
                    receive,
                    one_block,
                },
                input,
                output,
            )
        })
    }
}

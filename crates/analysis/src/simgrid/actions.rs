//! Turns one rank's actions into records.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::str::SplitWhitespace;

use anyhow::{Context, Result, bail, ensure};
use smpi_mpi_core::collective::{Collective, Operands};
use smpi_mpi_core::journal::{
    Definition, Entry, Goal, Lane, RequestId, Requests, Site, SiteId, TeamId,
};
use smpi_mpi_core::message::{ContextId, Pattern, SendMode};
use smpi_mpi_core::time::Span;
use smpi_mpi_core::{Group, ProcessId};

use crate::recording::Record;

/// A trace counts flops and a journal time, so flops become time on a host of this speed.
const FLOPS_PER_SECOND: f64 = 1e9;
pub const HOST_SPEED_SETTING: &str = "smpi/host-speed:1Gf";
/// SimGrid's charge for a first `MPI_Test`.
const TEST_TIME: Span = Span::from_micros(100);
/// Keeps the sum over a million ranks of counts times sizes within 64 bits.
const MAX_COUNT: f64 = (1u64 << 38) as f64;
const WORLD: ContextId = ContextId(0);
/// How newer versions write `MPI_PROC_NULL`. Version 3.32 writes it like `MPI_ANY_SOURCE`.
const NO_PROCESS: i64 = -666;

/// The bytes of each of SimGrid's type codes, as its `MPI_Type_size` gives them. Zero is no type.
const TYPE_SIZES: [u8; 60] = [
    8, 4, 1, 2, 8, 4, 1, 8, 1, 1, 2, 4, 8, 8, 16, 4, 1, 1, 2, 4, 8, 1, 2, 4, 8, 8, 16, 32, 8, 8, 8,
    16, 16, 8, 8, 8, 16, 16, 4, 4, 8, 16, 8, 16, 16, 4, 2, 4, 8, 16, 32, 0, 0, 0, 0, 0, 0, 1, 0, 8,
];

/// The source, destination and tag by which a `wait` names a request.
type Key = (i64, i64, i64);

pub(super) struct Translator {
    rank: usize,
    size: usize,
    default_type: u64,
    location: Option<String>,
    sites: HashMap<Site, SiteId>,
    last_request: RequestId,
    lanes: i64,
    pending: BTreeMap<Key, VecDeque<RequestId>>,
    records: Vec<Record>,
}

struct Fields<'a> {
    words: SplitWhitespace<'a>,
    ranks: usize,
    default_type: u64,
}

impl Fields<'_> {
    fn number(&mut self, what: &str) -> Result<Option<f64>> {
        let parse = |word: &str| {
            let number = word.parse().ok().filter(|number: &f64| number.is_finite());
            number.with_context(|| format!("{what} should be a number, not {word:.40?}"))
        };
        self.words.next().map(parse).transpose()
    }

    fn needed(&mut self, what: &str) -> Result<f64> {
        self.number(what)?
            .with_context(|| format!("{what} is missing"))
    }

    fn amount(&mut self, what: &str) -> Result<f64> {
        let amount = self.needed(what)?;
        ensure!(amount >= 0.0, "{what} cannot be {amount}");
        Ok(amount)
    }

    fn count(&mut self) -> Result<u64> {
        let count = self.amount("a count")?;
        ensure!(
            count <= MAX_COUNT,
            "a count can be at most {MAX_COUNT}, not {count}"
        );
        Ok(count as u64)
    }

    fn counts(&mut self) -> Result<Vec<u64>> {
        (0..self.ranks).map(|_| self.count()).collect()
    }

    fn rank(&self, number: f64) -> Result<i64> {
        ensure!(
            number < self.ranks as f64,
            "there is no rank {number} among the trace's {}",
            self.ranks
        );
        Ok(number as i64)
    }

    fn peer(&mut self) -> Result<i64> {
        let peer = self.needed("a rank")?;
        self.rank(peer)
    }

    fn tag(&mut self) -> Result<i64> {
        Ok(self.needed("the tag")? as i64)
    }

    fn root(&mut self) -> Result<usize> {
        let root = self.number("the root")?.unwrap_or(0.0);
        (self.rank(root)?.try_into().ok()).with_context(|| format!("the root cannot be {root}"))
    }

    fn type_size(&mut self) -> Result<u64> {
        let Some(code) = self.number("a datatype")? else {
            return Ok(self.default_type);
        };
        ensure!(
            code >= 0.0,
            "the trace does not say how large a derived datatype ({code}) is"
        );
        let size = TYPE_SIZES.get(code as usize).filter(|size| **size > 0);
        Ok(u64::from(*size.with_context(|| {
            format!("{code} is no datatype of SimGrid's")
        })?))
    }

    fn type_sizes(&mut self) -> Result<(u64, u64)> {
        Ok((self.type_size()?, self.type_size()?))
    }
}

fn times(counts: Vec<u64>, size: u64) -> Vec<u64> {
    counts.into_iter().map(|count| count * size).collect()
}

impl Translator {
    pub fn new(rank: usize, size: usize) -> Self {
        let id = TeamId::default();
        let world = [
            Definition::Team {
                id,
                context: WORLD,
                members: Group::consecutive(ProcessId(0), size),
                split: None,
            },
            Definition::TeamName {
                id,
                name: "MPI_COMM_WORLD".into(),
            },
        ];
        Self {
            rank,
            size,
            default_type: 1,
            location: None,
            sites: HashMap::new(),
            last_request: RequestId(0),
            lanes: 0,
            pending: BTreeMap::new(),
            records: world
                .map(|it| Record::Entry(Entry::Define(Box::new(it))))
                .into(),
        }
    }

    pub fn take_records(&mut self) -> Vec<Record> {
        std::mem::take(&mut self.records)
    }

    pub fn finish(mut self) -> Vec<Record> {
        self.enter("finalize");
        self.wait_for_all();
        self.records.push(Record::Finalize);
        self.records
    }

    /// `line` starts with the action.
    pub fn translate(&mut self, line: &str) -> Result<()> {
        let mut fields = Fields {
            words: line.split_whitespace(),
            ranks: self.size,
            default_type: self.default_type,
        };
        let action = fields.words.next().unwrap_or_default().to_lowercase();
        match action.as_str() {
            "init" => self.default_type = fields.words.next().map_or(1, |_| 8),
            "finalize" | "comm_size" | "comm_split" | "comm_dup" => return Ok(()),
            "compute" => self.compute(fields.amount("the number of flops")?),
            "location" => {
                let file = fields.words.next().context("the file is missing")?;
                self.location = Some(format!("{file}:{}", fields.amount("the line")?));
            }
            _ => {
                self.enter(&action);
                self.call(&action, &mut fields)?;
            }
        }
        match fields.words.next() {
            Some(word) => bail!(
                "{word:.40?} is more than `{action}` takes on {} ranks",
                self.size
            ),
            None => Ok(()),
        }
    }

    fn call(&mut self, action: &str, fields: &mut Fields) -> Result<()> {
        let me = self.rank as i64;
        match action {
            "sleep" => self.push(Entry::Sleep(Span::from_seconds(fields.amount("the time")?))),
            "send" | "ssend" | "bsend" | "isend" | "issend" | "ibsend" => {
                let (to, tag) = (fields.peer()?, fields.tag()?);
                let bytes = fields.count()? * fields.type_size()?;
                let mode = match action.trim_start_matches('i') {
                    "ssend" => SendMode::Synchronous,
                    "bsend" => SendMode::Buffered,
                    _ => SendMode::Standard,
                };
                let request = self.send(to, tag, bytes, mode, !action.starts_with('i'));
                self.wait_or_keep(action, (me, to, tag), request);
            }
            "recv" | "irecv" => {
                let (from, tag) = (fields.peer()?, fields.tag()?);
                // The sender says how much there is.
                fields.needed("a count")?;
                fields.words.next();
                let request = self.receive(from, tag);
                self.wait_or_keep(action, (from, me, tag), request);
            }
            "sendrecv" => {
                let (count, to, _, from) = (
                    fields.count()?,
                    fields.peer()?,
                    fields.count()?,
                    fields.peer()?,
                );
                let bytes = count * fields.type_sizes()?.0;
                if (to, from) != (me, me) {
                    let receive = self.receive(from, 0);
                    let send = self.send(to, 0, bytes, SendMode::Standard, false);
                    self.wait([receive, send].into());
                }
            }
            "wait" | "test" => {
                let key = (fields.peer()?, fields.peer()?, fields.tag()?);
                let requests = self.pending.entry(key).or_default();
                let oldest: Requests = requests.front().copied().into_iter().collect();
                requests.pop_front_if(|_| action == "wait");
                if requests.is_empty() {
                    self.pending.remove(&key);
                }
                match action {
                    "wait" => self.wait(oldest),
                    _ => self
                        .records
                        .push(Record::Polled(Goal::All(oldest), TEST_TIME)),
                }
            }
            "waitall" => {
                fields.words.next();
                self.wait_for_all();
            }
            _ => {
                let (call, flops) = self.collective(action, fields)?;
                let request = self.new_request();
                self.lanes += 1;
                self.push(Entry::Collective {
                    request,
                    team: TeamId::default(),
                    lane: Lane(self.lanes),
                    blocking: true,
                    call: Box::new(call),
                });
                self.wait([request].as_slice().into());
                self.compute(flops);
            }
        }
        Ok(())
    }

    /// With the flops that follow it.
    fn collective(&self, action: &str, fields: &mut Fields) -> Result<(Collective, f64)> {
        let mut flops = 0.0;
        let call = match action {
            "barrier" => Collective::Barrier,
            "bcast" => {
                let (count, root) = (fields.count()?, fields.root()?);
                let bytes = count * fields.type_size()?;
                Collective::Bcast { root, bytes }
            }
            "reduce" | "allreduce" | "scan" | "exscan" => {
                let count = fields.count()?;
                flops = fields.amount("the number of flops")?;
                let root = (action == "reduce").then(|| fields.root()).transpose()?;
                let operands = Operands::plain(count, fields.type_size()?);
                match (root, action) {
                    (Some(root), _) => Collective::Reduce { root, operands },
                    (None, "allreduce") => Collective::Allreduce { operands },
                    (None, "scan") => Collective::Scan { operands },
                    (None, _) => Collective::Exscan { operands },
                }
            }
            "gather" | "scatter" | "allgather" | "alltoall" => {
                let counts = (fields.count()?, fields.count()?);
                let root = (!action.starts_with("all"))
                    .then(|| fields.root())
                    .transpose()?;
                let sizes = fields.type_sizes()?;
                let (sent, received) = (counts.0 * sizes.0, counts.1 * sizes.1);
                let (at_root, gathers) = (root == Some(self.rank), action.ends_with("gather"));
                let bytes = if root.is_none() || at_root == gathers {
                    received
                } else {
                    sent
                };
                match (root, gathers) {
                    (Some(root), true) => Collective::Gather { root, bytes },
                    (Some(root), false) => Collective::Scatter { root, bytes },
                    (None, true) => Collective::Allgather { bytes },
                    (None, false) => Collective::Alltoall { bytes },
                }
            }
            "gatherv" => {
                let (own, all, root) = (fields.count()?, fields.counts()?, fields.root()?);
                let (own_size, size) = fields.type_sizes()?;
                let sizes = self.sizes_seen(root, own * own_size, times(all, size));
                Collective::Gatherv { root, sizes }
            }
            "scatterv" => {
                let (all, own, root) = (fields.counts()?, fields.count()?, fields.root()?);
                let (size, own_size) = fields.type_sizes()?;
                let sizes = self.sizes_seen(root, own * own_size, times(all, size));
                Collective::Scatterv { root, sizes }
            }
            "allgatherv" => {
                let (_, all) = (fields.count()?, fields.counts()?);
                let receive = times(all, fields.type_sizes()?.1);
                let send = receive[self.rank];
                Collective::Allgatherv { send, receive }
            }
            "alltoallv" => {
                let (_, send) = (fields.count()?, fields.counts()?);
                let (_, receive) = (fields.count()?, fields.counts()?);
                let sizes = fields.type_sizes()?;
                let (send, receive) = (times(send, sizes.0), times(receive, sizes.1));
                Collective::Alltoallv { send, receive }
            }
            "reducescatter" => {
                let counts = fields.counts()?;
                flops = fields.amount("the number of flops")?;
                let operands = Operands::plain(counts.iter().sum(), fields.type_size()?);
                Collective::ReduceScatter { operands, counts }
            }
            _ => bail!("the action {action:.40?} cannot be replayed"),
        };
        Ok((call, flops))
    }

    fn sizes_seen(&self, root: usize, own: u64, all: Vec<u64>) -> Vec<u64> {
        if root == self.rank { all } else { vec![own] }
    }

    fn enter(&mut self, action: &str) {
        let mut letters = action.chars();
        let initial = letters.next().unwrap_or_default().to_uppercase();
        let site = Site {
            function: match action {
                "sleep" => action.into(),
                "reducescatter" => "MPI_Reduce_scatter".into(),
                _ => format!("MPI_{initial}{}", letters.as_str()),
            },
            source: self.location.clone(),
            ..Site::default()
        };
        let new = SiteId(self.sites.len() as u32 + 1);
        let id = *self.sites.entry(site.clone()).or_insert(new);
        if id == new {
            self.push(Entry::Define(Box::new(Definition::Site { id, site })));
        }
        self.push(Entry::Site(id));
    }

    fn compute(&mut self, flops: f64) {
        if flops > 0.0 {
            self.push(Entry::Compute(Span::from_seconds(flops / FLOPS_PER_SECOND)));
        }
    }

    /// A negative rank is `MPI_PROC_NULL`.
    fn send(&mut self, to: i64, tag: i64, bytes: u64, mode: SendMode, blocking: bool) -> RequestId {
        let request = self.new_request();
        if let Ok(to) = to.try_into().map(ProcessId) {
            self.push(Entry::Send {
                request,
                to,
                context: WORLD,
                tag,
                bytes,
                mode,
                blocking,
            });
        }
        request
    }

    /// Negative numbers are wildcards.
    fn receive(&mut self, from: i64, tag: i64) -> RequestId {
        let request = self.new_request();
        let pattern = Pattern {
            context: WORLD,
            source: from.try_into().ok().map(ProcessId),
            tag: (tag >= 0).then_some(tag),
        };
        if from != NO_PROCESS {
            let open = false;
            self.push(Entry::Receive {
                request,
                pattern,
                open,
            });
        }
        request
    }

    fn wait_or_keep(&mut self, action: &str, key: Key, request: RequestId) {
        match action.starts_with('i') {
            true => self.pending.entry(key).or_default().push_back(request),
            false => self.wait([request].as_slice().into()),
        }
    }

    fn wait_for_all(&mut self) {
        let pending = std::mem::take(&mut self.pending);
        self.wait(pending.into_values().flatten().collect());
    }

    fn wait(&mut self, requests: Requests) {
        self.push(Entry::Wait {
            goal: Goal::All(requests),
            patience: None,
            question: None,
        });
    }

    fn new_request(&mut self) -> RequestId {
        self.last_request.0 += 1;
        self.last_request
    }

    fn push(&mut self, entry: Entry) {
        self.records.push(Record::Entry(entry));
    }
}

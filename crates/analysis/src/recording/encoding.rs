//! The bytes of a record. Stored files depend on every number and on the order of every list of
//! fields here: add to the tables, and change nothing in them.

use smallvec::SmallVec;
use smpi_mpi_core::collective::{Collective, LocalWork, Operands};
use smpi_mpi_core::group::MAX_PROCESSES;
use smpi_mpi_core::journal::{
    Definition, Entry, Goal, Lane, Probe, RequestId, Requests, Site, SiteId, TeamId, Work,
};
use smpi_mpi_core::message::{ContextId, Pattern, SendMode};
use smpi_mpi_core::registry::Lock;
use smpi_mpi_core::time::Span;
use smpi_mpi_core::{Group, ProcessId};

use super::{ReceiveResult, Record};

/// Writes one block. Requests and lanes count up, so each is stored as its distance from the last.
#[derive(Default)]
pub struct Encoder {
    pub bytes: Vec<u8>,
    last: Last,
}

#[derive(Default)]
struct Last {
    request: i64,
    lane: i64,
}

struct Decoder<'a> {
    bytes: &'a [u8],
    last: Last,
}

impl Encoder {
    /// # Panics
    /// If the record holds an entry that asks something.
    pub fn push(&mut self, record: &Record) {
        record.put(self);
    }
}

/// `None` if the bytes are not a whole number of records.
pub fn decode(bytes: &[u8]) -> Option<Vec<Record>> {
    let last = Last::default();
    let (mut input, mut records) = (Decoder { bytes, last }, Vec::new());
    while !input.bytes.is_empty() {
        records.push(Record::take(&mut input)?);
    }
    Some(records)
}

trait Stored: Sized {
    fn put(&self, output: &mut Encoder);
    fn take(input: &mut Decoder) -> Option<Self>;
}

/// An amount, which is finite and not negative.
impl Stored for f64 {
    fn put(&self, output: &mut Encoder) {
        self.to_bits().put(output);
    }

    fn take(input: &mut Decoder) -> Option<Self> {
        Some(Self::from_bits(u64::take(input)?)).filter(|it| (0.0..Self::INFINITY).contains(it))
    }
}

/// Each row is a number, the fields that follow it, and the value's shape as a pattern.
macro_rules! variants {
    ($([$($generic:ident)?] $type:ty {
        $($number:literal $($field:ident)* => {$($shape:tt)*})*
    })*) => {$(
        impl<$($generic: Stored)?> Stored for $type {
            fn put(&self, output: &mut Encoder) {
                #[allow(unreachable_patterns)]
                match self {
                    $($($shape)* => {
                        output.bytes.push($number);
                        $($field.put(output);)*
                    })*
                    _ => unreachable!("this {} has no stored form", stringify!($type)),
                }
            }

            fn take(input: &mut Decoder) -> Option<Self> {
                match input.bytes.split_off_first()? {
                    $($number => {
                        $(let $field = Stored::take(input)?;)*
                        Some($($shape)*)
                    })*
                    _ => None,
                }
            }
        }
    )*};
}

/// The same for types of one shape, which need no number.
macro_rules! structures {
    ($($type:ty: $($field:ident)* => {$($shape:tt)*})*) => {$(
        impl Stored for $type {
            fn put(&self, output: &mut Encoder) {
                let $($shape)* = self;
                $($field.put(output);)*
            }

            fn take(input: &mut Decoder) -> Option<Self> {
                $(let $field = Stored::take(input)?;)*
                Some($($shape)*)
            }
        }
    )*};
}

variants! {
    [] Record {
        1 span => { Self::Entry(Entry::Compute(span)) }
        2 span => { Self::Entry(Entry::Sleep(span)) }
        3 site => { Self::Entry(Entry::Site(site)) }
        4 definition => { Self::Entry(Entry::Define(definition)) }
        5 request to context tag bytes mode blocking => {
            Self::Entry(Entry::Send { request, to, context, tag, bytes, mode, blocking })
        }
        6 request pattern => { Self::Entry(Entry::Receive { request, pattern, open: false }) }
        7 request => { Self::Entry(Entry::ReceiveClaimed(request)) }
        8 request team lane blocking call => {
            Self::Entry(Entry::Collective { request, team, lane, blocking, call })
        }
        9 request to bytes reply_bytes => {
            Self::Entry(Entry::Access { request, to, bytes, reply_bytes })
        }
        10 goal => { Self::Entry(Entry::Wait { goal, patience: None, question: None }) }
        11 request result => { Self::ReceiveResult(request, result) }
        12 => { Self::Reading }
        13 goal span => { Self::Polled(goal, span) }
        14 request => { Self::Cancel(request) }
        15 window lock turn => { Self::Lock { window, lock, turn } }
        16 window lock => { Self::Unlock { window, lock } }
        17 first count => { Self::Spawn { first, count } }
        18 => { Self::Finalize }
        19 => { Self::Choice }
        20 connection => { Self::Connection(connection) }
        21 work => { Self::Entry(Entry::LocalWork(work)) }
        22 => { Self::Concurrent }
        23 goal span => { Self::Probed(goal, span) }
        24 is_on => { Self::Entry(Entry::Profiling(is_on)) }
        25 work => { Self::Entry(Entry::Declared(work)) }
    }
    [] Work {
        1 flops => { Self::Flops(flops) }
        2 span => { Self::OnMachine(span) }
        3 span => { Self::OnHost(span) }
    }
    [] Definition {
        1 id site => { Self::Site { id, site } }
        2 id context members split => { Self::Team { id, context, members, split } }
        3 id name => { Self::TeamName { id, name } }
        4 id => { Self::TeamEnd(id) }
    }
    [] Goal {
        1 requests => { Self::All(requests) }
        2 requests => { Self::Any(requests) }
        3 probe => { Self::Probe(probe) }
    }
    [] ReceiveResult {
        1 source tag => { Self::Matched(source, tag) }
        2 => { Self::Cancelled }
        3 => { Self::Later }
    }
    [] SendMode {
        1 => { Self::Standard }
        2 => { Self::Buffered }
        3 => { Self::Synchronous }
    }
    [] Collective {
        1 => { Self::Barrier }
        2 root bytes => { Self::Bcast { root, bytes } }
        3 root bytes => { Self::Gather { root, bytes } }
        4 root sizes => { Self::Gatherv { root, sizes } }
        5 root bytes => { Self::Scatter { root, bytes } }
        6 root sizes => { Self::Scatterv { root, sizes } }
        7 bytes => { Self::Allgather { bytes } }
        8 send receive => { Self::Allgatherv { send, receive } }
        9 bytes => { Self::Alltoall { bytes } }
        10 send receive => { Self::Alltoallv { send, receive } }
        11 root operands => { Self::Reduce { root, operands } }
        12 operands => { Self::Allreduce { operands } }
        13 operands counts => { Self::ReduceScatter { operands, counts } }
        14 operands => { Self::ReduceScatterBlock { operands } }
        15 operands => { Self::Scan { operands } }
        16 operands => { Self::Exscan { operands } }
        17 send receive one_block => { Self::Neighbors { send, receive, one_block } }
        18 => { Self::Bystander }
    }
    [] bool {
        0 => { false }
        1 => { true }
    }
    [T] Option<T> {
        0 => { None }
        1 value => { Some(value) }
    }
}

structures! {
    Span: picos => { Self(picos) }
    ContextId: number => { Self(number) }
    ProcessId: number => { Self(number) }
    SiteId: number => { Self(number) }
    TeamId: number => { Self(number) }
    Pattern: context source tag => { Self { context, source, tag } }
    Probe: pattern claim => { Self { pattern, claim } }
    Lock: target exclusive => { Self { target, exclusive } }
    Operands: count element commutative derived => { Self { count, element, commutative, derived } }
    LocalWork: copied reduced => { Self { copied, reduced } }
    (usize, u64): first second => { (first, second) }
}

/// Types that are stored as another one.
macro_rules! conversions {
    ($($type:ty as $form:ty: |$value:ident, $output:pat_param| $put:expr, |$stored:pat_param, $input:pat_param| $take:expr;)*) => {$(
        impl Stored for $type {
            fn put(&self, output: &mut Encoder) {
                let ($value, $output) = (self, &mut output.last);
                let stored: $form = $put;
                stored.put(output);
            }

            fn take(input: &mut Decoder) -> Option<Self> {
                let $stored = <$form>::take(input)?;
                let $input = &mut input.last;
                $take
            }
        }
    )*};
}

conversions! {
    u32 as u64: |value, _| u64::from(*value), |number, _| number.try_into().ok();
    usize as u64: |value, _| *value as u64, |number, _| number.try_into().ok();
    i64 as u64:
        |value, _| (value << 1 ^ value >> 63) as u64,
        |number, _| Some((number >> 1) as i64 ^ -((number & 1) as i64));
    RequestId as i64:
        |request, last| step_to(&mut last.request, request.0 as i64),
        |step, last| Some(Self(step_by(&mut last.request, step) as u64));
    Lane as i64:
        |lane, last| step_to(&mut last.lane, lane.0),
        |step, last| Some(Self(step_by(&mut last.lane, step)));
    Group as Vec<(usize, u64)>: |group, _| runs_of(group), |runs, _| group_of(&runs);
}

fn step_to(last: &mut i64, value: i64) -> i64 {
    value.wrapping_sub(std::mem::replace(last, value))
}

fn step_by(last: &mut i64, step: i64) -> i64 {
    *last = last.wrapping_add(step);
    *last
}

fn runs_of(group: &Group) -> Vec<(usize, u64)> {
    let mut runs: Vec<(usize, u64)> = Vec::new();
    for process in group.iter() {
        match runs.last_mut() {
            Some((first, len)) if *first + *len as usize == process.index() => *len += 1,
            _ => runs.push((process.index(), 1)),
        }
    }
    runs
}

fn group_of(runs: &[(usize, u64)]) -> Option<Group> {
    let mut size = 0;
    for &(first, len) in runs {
        let end = first.checked_add(len as usize)?;
        size = Some(size + (len as usize).min(MAX_PROCESSES + 1))
            .filter(|size| end.max(*size) <= MAX_PROCESSES)?;
    }
    let members = |&(first, len): &(usize, u64)| first as u32..first as u32 + len as u32;
    Some(runs.iter().flat_map(members).map(ProcessId).collect())
}

/// Seven bits a byte, the lowest first.
impl Stored for u64 {
    fn put(&self, output: &mut Encoder) {
        let mut rest = *self;
        while rest >= 0x80 {
            output.bytes.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        output.bytes.push(rest as u8);
    }

    fn take(input: &mut Decoder) -> Option<Self> {
        let mut number = 0;
        for shift in (0..Self::BITS).step_by(7) {
            let byte = *input.bytes.split_off_first()?;
            number |= Self::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        None
    }
}

impl Stored for String {
    fn put(&self, output: &mut Encoder) {
        self.len().put(output);
        output.bytes.extend_from_slice(self.as_bytes());
    }

    fn take(input: &mut Decoder) -> Option<Self> {
        let len = usize::take(input)?;
        Self::from_utf8(input.bytes.split_off(..len)?.to_vec()).ok()
    }
}

/// An address means nothing once the program is gone.
impl Stored for Site {
    fn put(&self, output: &mut Encoder) {
        self.function.put(output);
        self.source.put(output);
    }

    fn take(input: &mut Decoder) -> Option<Self> {
        Some(Self {
            function: Stored::take(input)?,
            source: Stored::take(input)?,
            ..Self::default()
        })
    }
}

impl<T: Stored> Stored for Box<T> {
    fn put(&self, output: &mut Encoder) {
        T::put(self, output);
    }

    fn take(input: &mut Decoder) -> Option<Self> {
        T::take(input).map(Self::new)
    }
}

impl<T: Stored> Stored for Vec<T> {
    fn put(&self, output: &mut Encoder) {
        put_list(self, output);
    }

    fn take(input: &mut Decoder) -> Option<Self> {
        take_list(input)
    }
}

impl Stored for Requests {
    fn put(&self, output: &mut Encoder) {
        put_list(self, output);
    }

    fn take(input: &mut Decoder) -> Option<Self> {
        take_list::<RequestId, SmallVec<_>>(input)
    }
}

fn put_list(items: &[impl Stored], output: &mut Encoder) {
    items.len().put(output);
    items.iter().for_each(|item| item.put(output));
}

fn take_list<T: Stored, List: FromIterator<T>>(input: &mut Decoder) -> Option<List> {
    (0..usize::take(input)?).map(|_| T::take(input)).collect()
}

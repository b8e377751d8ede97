//! Compares the ranks' collective calls on each communicator, turn by turn.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use smpi_mpi_core::check::{Blocks, Class, CollectiveCall, Signature};
use smpi_mpi_core::message::ContextId;

use super::knowledge::Caller;
use super::{Finding, Findings};

struct Member {
    caller: Caller,
    call: CollectiveCall,
}

#[derive(Default)]
pub(super) struct Collectives {
    /// How many each rank has called.
    turns: FxHashMap<(ContextId, usize), u64>,
    open: FxHashMap<(ContextId, u64), Vec<Member>>,
    /// Once the ranks are out of step, all their later calls differ too.
    out_of_step: FxHashSet<ContextId>,
}

/// The forms with large counts or with hints are the same call.
fn kind(caller: &Caller) -> &str {
    (caller.site.function.trim_end_matches("_c")).trim_end_matches("_with_info")
}

fn mismatch(
    message: &str,
    members: [&Member; 2],
    role: impl Fn(&CollectiveCall) -> String,
) -> Finding {
    let sides = members.map(|member| member.caller.side(role(&member.call)));
    Finding::new(Class::CollectiveMismatch, message, sides.into())
}

impl Collectives {
    pub fn add(&mut self, caller: Caller, call: CollectiveCall, findings: &mut Findings) {
        let (context, size) = (call.context, call.size);
        if self.out_of_step.contains(&context) {
            return;
        }
        let turns = self.turns.entry((context, call.rank)).or_default();
        *turns += 1;
        let (key, new) = ((context, *turns), Member { caller, call });
        let members = self.open.entry(key).or_default();
        if let Some(first) = members
            .first()
            .filter(|first| kind(&first.caller) != kind(&new.caller))
        {
            let message = "the ranks of a communicator call different collectives at the same turn";
            findings.add(mismatch(message, [first, &new], |_| String::new()));
            self.out_of_step.insert(context);
            self.open.retain(|(other, _), _| *other != context);
            return;
        }
        members.push(new);
        if members.len() == size {
            compare(&self.open.remove(&key).unwrap_or_default())
                .into_iter()
                .for_each(|it| findings.add(it));
        }
    }

    /// If the job has ended well, a call that some members never made is a mistake too.
    pub fn finish(&mut self, has_ended_well: bool, findings: &mut Findings) {
        let mut open = Vec::from_iter(self.open.drain());
        open.sort_by_key(|(key, _)| *key);
        open.dedup_by_key(|((context, _), _)| *context);
        for (_, members) in open {
            let first = &members[0];
            let absent = has_ended_well.then(|| {
                let message = format!(
                    "only {} of a communicator's {} ranks call a collective",
                    members.len(),
                    first.call.size
                );
                Finding::new(
                    Class::CollectiveMismatch,
                    message,
                    vec![first.caller.side("")],
                )
            });
            compare(&members)
                .or(absent)
                .into_iter()
                .for_each(|it| findings.add(it));
        }
    }
}

/// The first two that have a value, and differ in it.
fn differing<'a, T: PartialEq>(
    members: &'a [Member],
    value: impl Fn(&'a CollectiveCall) -> Option<T>,
) -> Option<[&'a Member; 2]> {
    let mut values = members
        .iter()
        .filter_map(|member| Some((member, value(&member.call)?)));
    let (first, expected) = values.next()?;
    values
        .find(|(_, own)| *own != expected)
        .map(|(other, _)| [first, other])
}

fn compare(members: &[Member]) -> Option<Finding> {
    if let Some(pair) = differing(members, |call| call.root) {
        let role = |call: &CollectiveCall| format!("has root {}", call.root.unwrap_or(0));
        return Some(mismatch(
            "the ranks of a collective name different roots",
            pair,
            role,
        ));
    }
    if let Some(pair) = differing(members, |call| call.operator.as_ref()) {
        let role =
            |call: &CollectiveCall| format!("applies {}", call.operator.as_deref().unwrap_or(""));
        return Some(mismatch(
            "the ranks of a reduction apply different operators",
            pair,
            role,
        ));
    }
    if let Some(pair) = differing(members, |call| call.argument.as_ref()) {
        let argument = |call: &CollectiveCall| call.argument.clone().unwrap_or_default();
        let name = argument(&pair[0].call).0;
        let message = format!("the ranks of a collective give different {name}");
        let role = |call: &CollectiveCall| format!("gives {:.200}", argument(call).1);
        return Some(mismatch(&message, pair, role));
    }
    compare_edges(members).or_else(|| compare_types(members))
}

fn block_for<'a>(blocks: &'a Blocks, peer: &CollectiveCall) -> Option<&'a Signature> {
    match blocks {
        Blocks::None | Blocks::PerEdge(_) => None,
        Blocks::Equal(block) => Some(block),
        Blocks::PerPeer(blocks) => {
            blocks.get(peer.rank - peer.split.filter(|split| peer.rank >= *split).unwrap_or(0))
        }
    }
}

fn compare_blocks(
    (sender, sent): (&Member, &Signature),
    (receiver, expected): (&Member, &Signature),
) -> Option<Finding> {
    let (class, difference) = match sent.fits(expected) || expected.fits(sent) {
        _ if expected.equals(sent) => return None,
        true => (Class::CollectiveMismatch, "counts"),
        false => (Class::TypeMismatch, "types"),
    };
    let sides = vec![
        sender.caller.side(format!("sends {sent}")),
        receiver.caller.side(format!("expects {expected}")),
    ];
    let message = format!("the ranks of a collective give different {difference}");
    Some(Finding::new(class, message, sides))
}

fn compare_edges(members: &[Member]) -> Option<Finding> {
    // For each source and destination, the blocks that the one and the other name.
    let mut edges = BTreeMap::<[usize; 2], [Vec<&Signature>; 2]>::new();
    for Member { call, .. } in members {
        for (end, blocks) in [&call.sends, &call.receives].into_iter().enumerate() {
            let Blocks::PerEdge(blocks) = blocks else {
                return None;
            };
            for (other, block) in blocks {
                let mut ends = [*other; 2];
                ends[end] = call.rank;
                edges.entry(ends).or_default()[end].push(block);
            }
        }
    }
    let by_rank = FxHashMap::from_iter(members.iter().map(|it| (it.call.rank, it)));
    edges.iter().find_map(|([from, to], [sent, expected])| {
        let (sender, receiver) = (*by_rank.get(from)?, *by_rank.get(to)?);
        if sent.len() != expected.len() {
            let message = format!("the ranks differ in the edges from rank {from} to rank {to}");
            let side = |end: &Member, count| end.caller.side(format!("names {count}"));
            let sides = vec![side(sender, sent.len()), side(receiver, expected.len())];
            return Some(Finding::new(Class::CollectiveMismatch, message, sides));
        }
        let mut pairs = sent.iter().zip(expected);
        pairs.find_map(|(sent, expected)| compare_blocks((sender, sent), (receiver, expected)))
    })
}

fn compare_types(members: &[Member]) -> Option<Finding> {
    let group = |member: &Member| member.call.split.map(|split| member.call.rank < split);
    let are_peers = |a: &Member, b: &Member| group(a).is_none() || group(a) != group(b);
    let compare = |sender: &Member, receiver: &Member| {
        let sent = block_for(&sender.call.sends, &receiver.call)
            .filter(|_| are_peers(sender, receiver))?;
        let expected = block_for(&receiver.call.receives, &sender.call)?;
        compare_blocks((sender, sent), (receiver, expected))
    };
    // Of the ranks that have the same block for all, one of each group stands for the others.
    let representatives = |blocks: fn(&Member) -> &Blocks| {
        let mut groups = FxHashSet::default();
        members.iter().filter(move |member| match blocks(member) {
            Blocks::None | Blocks::PerEdge(_) => false,
            Blocks::Equal(_) => groups.insert(group(member)),
            Blocks::PerPeer(_) => true,
        })
    };
    let mut senders = representatives(|member| &member.call.sends);
    let mut receivers = representatives(|member| &member.call.receives);
    (senders.find_map(|sender| {
        members
            .iter()
            .find_map(|receiver| compare(sender, receiver))
    }))
    .or_else(|| {
        receivers.find_map(|receiver| members.iter().find_map(|sender| compare(sender, receiver)))
    })
}

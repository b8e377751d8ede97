//! Pairs the call sites of two versions of a program, whose lines may have moved.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use smpi_mpi_core::time::Span;

use crate::findings::{Call, Findings};
use crate::sources::{short_source, split_source};

/// Each pair is before and after.
pub(super) struct Change {
    /// It is the computing that follows the call, and not the call itself.
    pub is_computing: bool,
    pub sites: [Option<Call>; 2],
    /// Of the average rank.
    pub time: [Span; 2],
    pub calls: [u64; 2],
    pub bytes: [u64; 2],
}

impl Change {
    pub fn latest(&self) -> &Call {
        self.sites
            .iter()
            .flatten()
            .next_back()
            .expect("one run has the site")
    }

    pub fn label(&self) -> String {
        let call = self.latest();
        let remark = match &self.sites {
            [None, _] => ", new".into(),
            [_, None] => ", gone".into(),
            [Some(before), _] => match before.source.as_deref().map(split_source) {
                Some((_, Some(line))) if line_of(call) != line => format!(", was line {line}"),
                _ => String::new(),
            },
        };
        match self.is_computing {
            true => format!("computing after {call}"),
            false => format!("{call}{remark}"),
        }
    }
}

fn line_of(call: &Call) -> u32 {
    (call.source.as_deref())
        .and_then(|it| split_source(it).1)
        .unwrap_or(0)
}

/// What tells the sites of one function in one file apart.
#[derive(Clone, Copy)]
struct Traits {
    line: u32,
    calls: u64,
    bytes: u64,
    id: usize,
}

fn distance(a: Traits, b: Traits) -> f64 {
    let relative = |a: u64, b: u64| a.abs_diff(b) as f64 / a.max(b).max(1) as f64;
    let moved = f64::from(a.line.abs_diff(b.line));
    relative(a.calls, b.calls) + relative(a.bytes, b.bytes) + 0.5 * moved / (moved + 10.0)
}

/// Pairs as many as it can, in the order of their lines, with the least distance in all.
fn align(before: &[Traits], after: &[Traits]) -> Vec<[Option<usize>; 2]> {
    const UNPAIRED: f64 = 10.0;
    let mut cost = vec![vec![0.0; after.len() + 1]; before.len() + 1];
    let options = |cost: &[Vec<f64>], i: usize, j: usize| {
        let both = (i > 0 && j > 0).then(|| {
            (
                cost[i - 1][j - 1] + distance(before[i - 1], after[j - 1]),
                1,
                1,
            )
        });
        let gone = (i > 0).then(|| (cost[i - 1][j] + UNPAIRED, 1, 0));
        let new = (j > 0).then(|| (cost[i][j - 1] + UNPAIRED, 0, 1));
        [both, gone, new]
            .into_iter()
            .flatten()
            .min_by(|a, b| a.0.total_cmp(&b.0))
    };
    for i in 0..=before.len() {
        for j in 0..=after.len() {
            cost[i][j] = options(&cost, i, j).map_or(0.0, |best| best.0);
        }
    }
    let (mut pairs, mut i, mut j) = (Vec::new(), before.len(), after.len());
    while let Some((_, from_before, from_after)) = options(&cost, i, j) {
        (i, j) = (i - from_before, j - from_after);
        pairs.push([
            (from_before > 0).then(|| before[i].id),
            (from_after > 0).then(|| after[j].id),
        ]);
    }
    pairs
}

/// By the call that it follows. A call that only this run has does not split a stretch of work.
fn work_after(run: &Findings, in_both: BTreeSet<usize>) -> BTreeMap<usize, Span> {
    let places = || {
        (run.work.iter().flatten())
            .map(|((from, until), span)| (from.0 as usize, until.0 as usize, *span))
    };
    let earlier = BTreeMap::from_iter(
        places()
            .filter(|it| it.0 != it.1)
            .map(|(from, until, _)| (until, from)),
    );
    let mut work = BTreeMap::new();
    // A sleep's own row has its time.
    for (from, _, span) in
        places().filter(|it| it.0 != it.1 || run.calls[it.0].call.function != "sleep")
    {
        let mut before = std::iter::successors(Some(from), |call| earlier.get(call).copied())
            .take(run.calls.len());
        *work
            .entry(before.find(|call| in_both.contains(call)).unwrap_or(from))
            .or_default() += span;
    }
    work
}

/// The largest changes in time come first.
pub(super) fn changes(runs: &[Findings; 2]) -> Vec<Change> {
    let mut groups = BTreeMap::<_, [Vec<Traits>; 2]>::new();
    for (side, run) in runs.iter().enumerate() {
        for (id, site) in run.calls.iter().enumerate().skip(1) {
            let file = (site.call.source.as_deref()).map(|it| split_source(short_source(it)).0);
            groups.entry((&site.call.function, file)).or_default()[side].push(Traits {
                line: line_of(&site.call),
                calls: site.usage.calls,
                bytes: site.usage.sent.total().bytes,
                id,
            });
        }
    }
    let mut pairs = vec![[Some(0); 2]];
    for mut group in groups.into_values() {
        (group.iter_mut()).for_each(|sites| sites.sort_by_key(|site| site.line));
        pairs.extend(align(&group[0], &group[1]));
    }
    let in_both = |side: usize| {
        pairs
            .iter()
            .filter_map(|ids| ids[1 - side].and(ids[side]))
            .collect()
    };
    let work_after = [0, 1].map(|side| work_after(&runs[side], in_both(side)));
    let mut changes = Vec::new();
    for ids in pairs {
        let sites = [0, 1].map(|side| ids[side].map(|id| &runs[side].calls[id]));
        let usage = sites.map(|site| site.map(|it| it.usage.clone()).unwrap_or_default());
        let work = |side: usize| work_after[side].get(&ids[side]?).copied();
        let in_call = Change {
            is_computing: false,
            sites: sites.map(|site| site.map(|it| it.call.clone())),
            time: [0, 1].map(|side| runs[side].mean(usage[side].time.total())),
            calls: usage.each_ref().map(|it| it.calls),
            bytes: usage.each_ref().map(|it| it.sent.total().bytes),
        };
        changes.push(Change {
            is_computing: true,
            sites: in_call.sites.clone(),
            time: [0, 1].map(|side| runs[side].mean(work(side).unwrap_or_default())),
            calls: [0; 2],
            bytes: [0; 2],
        });
        changes.push(in_call);
    }
    changes.retain(|it| {
        it.time[0] != it.time[1] || it.calls[0] != it.calls[1] || it.bytes[0] != it.bytes[1]
    });
    changes.sort_by_key(|it| Reverse(it.time[0].0.abs_diff(it.time[1].0)));
    changes
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sites(traits: &[(u32, u64)]) -> Vec<Traits> {
        let site = |(id, &(line, bytes))| Traits {
            line,
            calls: 10,
            bytes,
            id,
        };
        traits.iter().enumerate().map(site).collect()
    }

    #[test]
    fn a_new_site_that_takes_an_old_line_is_told_from_the_site_that_moved() {
        let pairs = align(
            &sites(&[(10, 800), (20, 8)]),
            &sites(&[(10, 64), (11, 800), (21, 8)]),
        );
        assert_eq!(
            pairs,
            [[Some(1), Some(2)], [Some(0), Some(1)], [None, Some(0)]]
        );
    }
}

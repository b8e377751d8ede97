//! Which bytes some buffers have in common.

use std::ops::Range;

use crate::mpi::buffer::Region;

/// Of a scattered buffer, only so many blocks are compared.
const MOST_BLOCKS: usize = 4096;

pub(super) fn span_of(region: &Region) -> Range<usize> {
    let span = region.layout().span();
    region.start()..region.start() + span.end.abs_diff(span.start) as usize
}

/// The addresses of its first blocks.
pub(super) fn blocks_of(region: &Region) -> impl Iterator<Item = Range<usize>> {
    let blocks = region.layout().blocks(0..region.layout().size());
    blocks.take(MOST_BLOCKS).map(|(offset, length)| {
        let start = region.base().wrapping_add(offset as usize);
        start..start + length as usize
    })
}

pub(super) fn common(a: &Range<usize>, b: &Range<usize>) -> Option<Range<usize>> {
    Some(a.start.max(b.start)..a.end.min(b.end)).filter(|both| !both.is_empty())
}

/// Each list is sorted by its starts.
pub(super) fn meet(mut ours: &[Range<usize>], mut theirs: &[Range<usize>]) -> bool {
    while let ([a, our_rest @ ..], [b, their_rest @ ..]) = (ours, theirs) {
        match a.end <= b.end {
            _ if common(a, b).is_some() => return true,
            true => ours = our_rest,
            false => theirs = their_rest,
        }
    }
    false
}

/// What is wrong, if one operation writes a byte that it also reads or writes elsewhere.
/// Each region comes with whether it is written.
pub(super) fn within_operation<'a>(
    regions: impl Iterator<Item = (&'a Region, bool)> + Clone,
) -> Option<&'static str> {
    let is_plain = |(region, writes): (&Region, bool)| !writes || region.layout().is_ascending();
    let spans = regions.clone().map(|(it, writes)| (span_of(it), writes));
    if regions.clone().all(is_plain) && (spans.clone().count() < 2 || clash(spans).is_none()) {
        return None;
    }
    let blocks = regions.flat_map(|(it, writes)| blocks_of(it).map(move |block| (block, writes)));
    clash(blocks.take(4 * MOST_BLOCKS))
}

fn clash(ranges: impl Iterator<Item = (Range<usize>, bool)>) -> Option<&'static str> {
    let mut ranges = Vec::from_iter(ranges);
    ranges.sort_unstable_by_key(|(range, _)| range.start);
    // How far the reads and the writes so far reach.
    let mut ends = [0; 2];
    for (range, writes) in ranges {
        if writes && range.start < ends[1] {
            return Some("the receive buffer's datatype or displacements name a byte twice");
        }
        if range.start < ends[usize::from(!writes)] {
            return Some("the send buffer and the receive buffer overlap");
        }
        let end = &mut ends[usize::from(writes)];
        *end = range.end.max(*end);
    }
    None
}

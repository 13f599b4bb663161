//! Saying what many accesses to one resource come to, in as few as that takes.

use std::sync::Arc;

use crate::range::{Access, Range};
use crate::set::RangeSet;

/// What a resource has been used for: ranges, each with its set if it has one.
pub type Footprint = Vec<(Range, Option<Arc<RangeSet>>, Access)>;

/// Joins the ranges of one kind that touch, and leaves out repeats and what lies inside a write. The writes come first, then the
/// reads, then the sets.
pub fn join_footprint(mut all: Footprint) -> Footprint {
    all.sort_by_key(|(range, set, access)| {
        (
            set.is_some(),
            *access == Access::Read,
            *range,
            set.as_ref().map(Arc::as_ptr),
        )
    });
    all.dedup_by(|next, first| match (&first.1, &next.1) {
        _ if first.2 != next.2 => false,
        (None, None) => first.0.take_in(next.0),
        (Some(own), Some(theirs)) => first.0 == next.0 && own.is(theirs),
        _ => false,
    });
    let mut rest = all.split_off(
        all.partition_point(|(_, set, access)| set.is_none() && *access == Access::Write),
    );
    rest.retain(|(range, ..)| {
        let write = all.get(all.partition_point(|(write, ..)| write.end < range.end));
        !write.is_some_and(|(write, ..)| write.contains(*range))
    });
    all.append(&mut rest);
    all
}

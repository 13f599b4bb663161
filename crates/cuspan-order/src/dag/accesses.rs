//! Which steps have used which bytes of one resource.

use std::sync::Arc;

use smallvec::SmallVec;

use super::front::{Front, Step};
use crate::range::{Access, Range};
use crate::set::{Extent, RangeSet};
use crate::tree::{Entry, Tree};

/// A search begins with the accesses of so many steps, and goes back this many times as far until it has all that matters.
const FIRST_WINDOW: u64 = 16;
const WIDENING: u64 = 8;

/// The step's chain, and the address of its set or 0. Of two accesses with one range and tag, the later stands for both.
type Tag = (u32, usize);

/// A step, and the bytes that it has used.
struct Accessed {
    step: Step,
    range: Range,
    set: Option<Arc<RangeSet>>,
}

impl Accessed {
    fn extent(&self) -> Extent<'_> {
        Extent {
            range: self.range,
            set: self.set.as_ref(),
        }
    }

    /// An entry that is found by `key`.
    fn into_entry(self, key: Range) -> Entry<Tag, Self> {
        let set = self.set.as_ref().map_or(0, |set| Arc::as_ptr(set).addr());
        Entry {
            range: key,
            tag: (self.step.chain, set),
            version: version(self.step),
            value: self,
        }
    }
}

/// The latest accesses to blocks of columns, all in the same rows of one matrix. Their hulls all
/// overlap, so they are found by their columns instead.
struct Band {
    pitch: usize,
    /// The hull of the first.
    rows: Range,
    /// The hull of all.
    hull: Range,
    by_columns: Tree<Tag, Accessed>,
}

/// The reads, or the writes.
#[derive(Default)]
struct OneKind {
    by_hull: Tree<Tag, Accessed>,
    band: Option<Box<Band>>,
    /// The steps that have made them.
    makers: Front,
}

impl OneKind {
    fn len(&self) -> usize {
        self.by_hull.len() + self.band.as_ref().map_or(0, |band| band.by_columns.len())
    }

    /// Visits the accesses after the version `since` that may overlap `extent`.
    fn for_each_near(&self, extent: Extent<'_>, since: u64, mut visit: impl FnMut(&Accessed)) {
        self.by_hull
            .for_each(extent.range, since, |_, _, accessed| visit(accessed));
        if let Some(band) = &self.band
            && band.hull.overlaps(extent.range)
        {
            let columns = match extent.columns() {
                Some(columns) if columns.pitch == band.pitch => columns.range,
                _ => Range::ALL,
            };
            band.by_columns
                .for_each(columns, since, |_, _, accessed| visit(accessed));
        }
    }

    /// Moves the band's accesses to the others, if `extent` begins a new band or cuts across this one.
    fn end_band_for(&mut self, extent: Extent<'_>) {
        let ends = |band: &mut Box<Band>| match extent.columns() {
            Some(columns) => columns.pitch != band.pitch || !band.rows.overlaps(extent.range),
            None => band.hull.overlaps(extent.range),
        };
        if let Some(band) = self.band.take_if(ends) {
            for Entry { value, .. } in band.by_columns.into_entries() {
                let hull = value.range;
                self.by_hull.insert(value.into_entry(hull));
            }
        }
    }

    /// Drops the accesses that a write of `range` stands in for. The write comes after `follows`.
    fn remove_inside(&mut self, range: Range, follows: &Front) {
        let mut replaced: SmallVec<[(Range, Tag); 4]> = SmallVec::new();
        self.by_hull.for_each_inside(range, |hull, tag, earlier| {
            if follows.has(earlier.step) {
                replaced.push((hull, tag));
            }
        });
        for (hull, tag) in replaced {
            self.by_hull.remove(hull, tag);
        }
    }

    fn add(&mut self, accessed: Accessed) {
        self.makers.add(accessed.step);
        let hull = accessed.range;
        if let Some(columns) = accessed.extent().columns() {
            let band = self.band.get_or_insert_with(|| {
                Box::new(Band {
                    pitch: columns.pitch,
                    rows: hull,
                    hull,
                    by_columns: Tree::default(),
                })
            });
            band.hull = band.hull.hull(hull);
            band.by_columns.insert(accessed.into_entry(columns.range));
        } else {
            let entry = accessed.into_entry(hull);
            self.by_hull.remove(hull, entry.tag);
            self.by_hull.insert(entry);
        }
    }
}

#[derive(Default)]
pub(super) struct Accesses {
    /// By [`Access`].
    kinds: [OneKind; 2],
}

impl Accesses {
    /// The steps that conflict with a new access. It may leave out one for which `is_implied`, given those that it has found.
    pub(super) fn conflicts(
        &self,
        extent: Extent<'_>,
        access: Access,
        is_implied: impl Fn(Step, &Front) -> bool,
    ) -> Front {
        let mut found = Front::default();
        // A read conflicts only with the writes.
        for kind in &self.kinds[usize::from(access == Access::Read)..] {
            let makers = kind.makers.steps();
            let latest: u64 = makers.iter().map(|step| version(*step)).max().unwrap_or(0);
            let mut window = if kind.len() as u64 > FIRST_WINDOW {
                FIRST_WINDOW
            } else {
                latest
            };
            loop {
                let since = latest.saturating_sub(window);
                kind.for_each_near(extent, since, |earlier| {
                    if !found.has(earlier.step) && extent.first_common(earlier.extent()).is_some() {
                        found.add(earlier.step);
                    }
                });
                let is_settled = |step: &Step| {
                    found
                        .latest_of(step.chain)
                        .is_some_and(|it| version(it) > since)
                        || is_implied(*step, &found)
                };
                if since == 0 || makers.iter().all(is_settled) {
                    break;
                }
                window *= WIDENING;
            }
        }
        found
    }

    /// `follows` is what the step comes after.
    pub(super) fn add(&mut self, extent: Extent<'_>, access: Access, step: Step, follows: &Front) {
        for kind in &mut self.kinds {
            kind.end_band_for(extent);
            if access == Access::Write && extent.set.is_none() {
                kind.remove_inside(extent.range, follows);
            }
        }
        self.kinds[access as usize].add(Accessed {
            step,
            range: extent.range,
            set: extent.set.cloned(),
        });
    }
}

fn version(step: Step) -> u64 {
    u64::from(step.index) + 1
}

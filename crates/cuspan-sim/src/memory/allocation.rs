//! One allocation, from its birth to its free, and the findings about its accesses.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use cuspan_sys::driver::CUmemLocationType;

use super::names::Names;
use super::traffic;
use super::{Mapping, Unwritten};
use crate::checker::{Mode, Point, Shadow, Stamp, Use};
use crate::driver::Handle;
use crate::engine::Turn;
use crate::finding::{FindingKind, report_of};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Plain,
    /// From the pool with this id.
    Pooled(u64),
    /// A variable of a module.
    Global,
    /// Address space, with memory only where that is mapped.
    Reserved,
    Managed,
    Pinned,
    Registered,
}

impl Kind {
    /// Whether it lives on one GPU, so that others need peer access.
    pub(crate) fn is_on_gpu(self) -> bool {
        matches!(
            self,
            Self::Plain | Self::Pooled(_) | Self::Global | Self::Reserved
        )
    }

    /// Whether `cuMemFree` takes it.
    pub(crate) fn is_device_allocation(self) -> bool {
        matches!(self, Self::Plain | Self::Pooled(_) | Self::Managed)
    }

    pub(crate) fn is_on_host(self) -> bool {
        matches!(self, Self::Pinned | Self::Registered)
    }
}

/// What was said about one page of managed memory. Locations are ordinals, or -1 for the host.
#[derive(Clone, Copy, Default)]
pub(crate) struct Advice {
    pub(crate) read_mostly: bool,
    pub(crate) preferred: Option<i32>,
    /// With the type of location that the program named.
    pub(crate) prefetched: Option<(i32, CUmemLocationType)>,
    /// A bit for each location, the host's first.
    pub(crate) accessed_by: u32,
}

pub(crate) struct Allocation {
    pub(crate) base: usize,
    pub(crate) len: usize,
    pub(crate) kind: Kind,
    pub(crate) gpu: usize,
    /// Null for pool memory, which outlives contexts.
    pub(crate) context: Handle,
    pub(crate) born: Stamp,
    /// Set when the free is called.
    pub(crate) freed: OnceCell<Stamp>,
    /// Set when the free has run.
    gone: Cell<bool>,
    shadow: RefCell<Shadow>,
    /// It stays empty unless the allocation [has known contents](Self::has_known_contents).
    pub(crate) unwritten: RefCell<Unwritten>,
    /// Whether it is pinned memory that only passes data from one GPU to another, and that the host never touches.
    pub(crate) is_relay: Cell<bool>,
    pub(crate) names: RefCell<Names>,
    /// Those of a reservation, in order.
    pub(crate) mappings: RefCell<Vec<Mapping>>,
    pub(crate) advice: RefCell<Vec<Advice>>,
    /// The last value that a stream was told to write at each address, for streams that wait for it.
    pub(crate) signals: RefCell<BTreeMap<usize, (u32, Point)>>,
}

impl Allocation {
    pub(crate) fn new(
        bytes: Range<usize>,
        kind: Kind,
        gpu: usize,
        context: Handle,
        born: Stamp,
    ) -> Self {
        let mut unwritten = Unwritten::default();
        if matches!(kind, Kind::Plain | Kind::Pooled(_)) {
            unwritten.add(bytes.clone());
        }
        Self {
            unwritten: unwritten.into(),
            is_relay: false.into(),
            base: bytes.start,
            len: bytes.len(),
            kind,
            gpu,
            context,
            born,
            freed: OnceCell::new(),
            gone: false.into(),
            shadow: RefCell::default(),
            names: RefCell::default(),
            mappings: RefCell::default(),
            advice: RefCell::default(),
            signals: RefCell::default(),
        }
    }

    /// Whether the simulator sees every write of it. The host's writes go unseen.
    pub(crate) fn has_known_contents(&self) -> bool {
        self.kind.is_on_gpu() || self.is_relay.get()
    }

    /// Reports the first of these bytes that nothing has written. `verb` is what the operation does with them.
    pub(crate) fn check_written(
        &self,
        turn: &Turn<'_>,
        verb: &str,
        mut ranges: impl Iterator<Item = Range<usize>>,
    ) {
        let unwritten = self.unwritten.borrow();
        if !unwritten.is_empty()
            && let Some(bytes) = ranges.find_map(|range| unwritten.within(range).next())
        {
            let bytes = self.describe_at(&bytes, turn.number());
            let text = format!(
                "{} {verb} {bytes}, and nothing has written them",
                turn.stamp
            );
            report_of(FindingKind::Uninitialised, text, &[&turn.stamp]);
        }
    }

    pub(crate) fn is_live(&self) -> bool {
        self.freed.get().is_none()
    }

    pub(crate) fn holds(&self, address: usize, len: usize) -> bool {
        let offset = address.wrapping_sub(self.base);
        offset <= self.len && len <= self.len - offset
    }

    /// Words for a range of addresses in or near the allocation.
    pub(crate) fn describe(&self, addresses: &Range<usize>) -> String {
        self.describe_at(addresses, u64::MAX)
    }

    /// The same, by the name that operation `number` knew them by.
    pub(crate) fn describe_at(&self, addresses: &Range<usize>, number: u64) -> String {
        let (from, to) = (addresses.start - self.base, addresses.end - self.base);
        format!(
            "bytes {from}..{to} of {}",
            self.words(
                addresses.start.min(self.base + self.len.saturating_sub(1)),
                number
            )
        )
    }

    fn words(&self, address: usize, number: u64) -> String {
        let kind = match self.kind {
            Kind::Plain => "allocation",
            Kind::Pooled(_) => "pool allocation",
            Kind::Global => "module variable",
            Kind::Reserved => "reservation",
            Kind::Managed => "managed allocation",
            Kind::Pinned => "pinned allocation",
            Kind::Registered => "registered range",
        };
        let gpu = if self.kind.is_on_gpu() {
            format!(" on GPU {}", self.gpu)
        } else {
            String::new()
        };
        let name = self
            .names
            .borrow()
            .at(address, number)
            .map(|name| format!(" (buffer {name:?})"));
        format!(
            "the {}-byte {kind} at {:#x}{gpu}{}",
            self.len,
            self.base,
            name.unwrap_or_default()
        )
    }

    /// Checks and records an operation's accesses, and reports the first that is wrong.
    pub(crate) fn access(
        &self,
        turn: &Turn<'_>,
        mode: Mode,
        ranges: impl Iterator<Item = Range<usize>>,
    ) {
        let used = Use {
            by: turn.stamp.clone(),
            mode,
        };
        let mut shadow = self.shadow.borrow_mut();
        let mut reported = false;
        for addresses in ranges {
            if self.kind.is_on_host() {
                traffic::count(mode, addresses.len());
            }
            if mode.writes() {
                self.unwritten.borrow_mut().remove(&addresses);
            }
            if let Some((kind, why, other)) = self.outside_lifetime(turn) {
                let text = format!(
                    "{} {mode} {}, {why} {other}",
                    used.by,
                    self.describe_at(&addresses, turn.number())
                );
                return report_of(kind, text, &[&used.by, other]);
            }
            if !reported && let Some(race) = shadow.conflict(addresses.clone(), mode, turn.point) {
                let (
                    bytes,
                    Use {
                        by: other,
                        mode: theirs,
                    },
                ) = (self.describe_at(&race.bytes, turn.number()), race.earlier);
                let text = format!(
                    "{} {mode} {bytes}, and is not ordered with {other}",
                    used.by
                );
                report_of(
                    FindingKind::Race,
                    format!("{text}, which {theirs} them"),
                    &[&used.by, &other],
                );
                reported = true;
            }
            shadow.record(addresses, &used, turn.point, turn.horizon);
        }
    }

    fn outside_lifetime(&self, turn: &Turn<'_>) -> Option<(FindingKind, &'static str, &Stamp)> {
        match self.freed.get() {
            Some(free) if free.mark.number < turn.point.mark.number => {
                Some((FindingKind::UseAfterFree, "after", free))
            }
            Some(free) if self.gone.get() => {
                Some((FindingKind::FreeRace, "and is not ordered before", free))
            }
            _ if !turn.point.follows(&self.born.mark) => {
                Some((FindingKind::Race, "and is not ordered after", &self.born))
            }
            _ => None,
        }
    }

    /// Reports an access to these addresses that `end`, which takes their memory away, does not follow.
    pub(crate) fn check_unused(&self, addresses: Range<usize>, end: &Stamp, point: &Point) -> bool {
        let Some(race) = self.shadow.borrow().conflict(addresses, Mode::Write, point) else {
            return true;
        };
        let Use { by, mode } = race.earlier;
        let text = format!(
            "{by} {mode} {}, and is not ordered before {end}",
            self.describe_at(&race.bytes, by.mark.number)
        );
        report_of(FindingKind::FreeRace, text, &[&by, end]);
        false
    }

    /// Runs the free, which has to follow the allocation and every access.
    pub(crate) fn end(&self, free: &Stamp, point: &Point) {
        self.freed.get_or_init(|| free.clone());
        self.gone.set(true);
        self.signals.take();
        let is_unused = self.check_unused(self.base..self.base + self.len, free, point);
        self.shadow.take();
        self.unwritten.take();
        if is_unused && !point.follows(&self.born.mark) {
            report_of(
                FindingKind::FreeRace,
                format!(
                    "{free} frees {self}, and is not ordered after {}",
                    self.born
                ),
                &[free, &self.born],
            );
        }
    }
}

impl fmt::Display for Allocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.words(self.base, u64::MAX))
    }
}

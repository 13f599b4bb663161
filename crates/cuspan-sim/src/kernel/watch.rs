//! Judging each access of a running kernel.

use std::collections::BTreeMap;
use std::ops::Range;

use cuspan_sys::driver::CUresult;

use super::Launch;
use super::hazards::{Cells, Deed, Hazards, Site, Space};
use super::touched::{Touched, covers};
use crate::checker::Mode;
use crate::code;
use crate::driver::Sim;
use crate::driver::attributes::SHARED_OPT_IN;
use crate::engine::Turn;
use crate::finding::FindingKind;
use crate::memory::{JUNK, NOT_MAPPED};

/// How many allocations are found by a scan, before a search takes over.
const SCANNED: usize = 8;

/// What ends a kernel early.
pub(super) struct Fault {
    pub(super) kind: FindingKind,
    pub(super) code: CUresult,
    /// What the thread did, as in "traps".
    pub(super) deed: String,
    /// Where the hook of a wrong access would have returned to.
    pub(super) from: Option<usize>,
}

impl Fault {
    pub(super) fn new(kind: FindingKind, code: CUresult, deed: String) -> Box<Self> {
        Box::new(Self {
            kind,
            code,
            deed,
            from: None,
        })
    }
}

pub(super) struct Watch<'a> {
    sim: &'a Sim,
    pub(super) turn: &'a Turn<'a>,
    launch: &'a Launch,
    /// The running thread's stack.
    pub(super) stack: Range<usize>,
    /// Static shared memory before and after the dynamic part, and what the launch has of that.
    shared: [Range<usize>; 3],
    /// From the first byte of any of that to the last.
    all_shared: Range<usize>,
    shared_cells: Cells,
    pub(super) hazards: Hazards,
    /// Where the kernel's code begins.
    code: usize,
    touched: Vec<Touched<'a>>,
    /// Indices into `touched` past the scanned ones, by address.
    others: BTreeMap<usize, usize>,
}

/// What a hook says of an access.
#[derive(Clone, Copy)]
pub(super) struct Access {
    pub(super) mode: Mode,
    pub(super) is_volatile: bool,
    /// Where its hook returns to.
    pub(super) from: usize,
}

/// Where an access lies.
#[derive(Clone, Copy)]
enum Place {
    /// In the thread's stack, the launch's arguments or the module's constants.
    Private,
    Shared,
    /// In this one of the touched allocations.
    Global(usize),
}

/// The outcome of an access that is no fault.
struct Verdict {
    keeps_contract: bool,
    /// For a read, whether anything had written any of its bytes.
    finds_a_value: bool,
}

impl<'a> Watch<'a> {
    pub(super) fn new(sim: &'a Sim, turn: &'a Turn<'a>, launch: &'a Launch) -> Self {
        let (all, dynamic) = launch.module.library.shared();
        let shared = [
            all.start..dynamic,
            dynamic + SHARED_OPT_IN..all.end,
            dynamic..dynamic + launch.shape.dynamic_shared,
        ];
        let used = if launch.kernel().static_shared > 0 {
            &shared[..]
        } else {
            &shared[2..]
        };
        for range in used {
            // SAFETY: the range is in this thread's block of the library's thread-locals.
            unsafe { (range.start as *mut u8).write_bytes(JUNK, range.len()) };
        }
        Self {
            sim,
            turn,
            launch,
            stack: 0..0,
            shared,
            all_shared: all,
            shared_cells: Cells::default(),
            hazards: Hazards::new(launch.shape.threads()),
            code: launch.module.library.image.start,
            touched: Vec::with_capacity(4),
            others: BTreeMap::new(),
        }
    }

    /// Gives whether the access keeps the launch's contract. One that does not goes ahead, as on hardware.
    #[inline(always)]
    pub(super) fn access(
        &mut self,
        bytes: &Range<usize>,
        access: Access,
    ) -> Result<bool, Box<Fault>> {
        let place = self.locate(bytes, access.mode)?;
        let verdict = self.record(place, bytes, access);
        // An overrun is the finding, whatever it happens to read.
        if verdict.keeps_contract && !verdict.finds_a_value {
            self.hazards
                .note_unwritten_read(bytes, self.site(access, place));
        }
        Ok(verdict.keeps_contract)
    }

    /// The same for both sides of a `memcpy`, the source first. Between allocations it is no use of the
    /// bytes, so those that nothing has written stay so in the target.
    pub(super) fn copy(
        &mut self,
        target: &Range<usize>,
        source: &Range<usize>,
        from: usize,
    ) -> Result<[bool; 2], Box<Fault>> {
        let [read, write] = [Mode::Read, Mode::Write].map(|mode| Access {
            mode,
            is_volatile: false,
            from,
        });
        let places = [
            self.locate(source, read.mode)?,
            self.locate(target, write.mode)?,
        ];
        let (source_index, target_index) = match places {
            [Place::Global(source), Place::Global(target)]
                if self.touched[target].allocation.has_known_contents() =>
            {
                (source, target)
            }
            _ => return Ok([self.access(source, read)?, self.access(target, write)?]),
        };
        let site = self.site(read, places[0]);
        let touched = &mut self.touched[source_index];
        let may_read = touched.add(self.launch, source, read.mode);
        let is_written_now = touched
            .cells
            .as_mut()
            .is_some_and(|cells| self.hazards.access(cells, Space::Global, source, site));
        let source_allocation = touched.allocation;
        let may_write = self.record(places[1], target, write).keeps_contract;
        if !is_written_now {
            let in_target = |address: usize| target.start + (address - source.start);
            for part in source_allocation.unwritten.borrow().within(source.clone()) {
                self.touched[target_index]
                    .copied_unwritten
                    .add(in_target(part.start)..in_target(part.end));
            }
        }
        Ok([may_read, may_write])
    }

    #[inline(always)]
    fn locate(&mut self, bytes: &Range<usize>, mode: Mode) -> Result<Place, Box<Fault>> {
        if bytes.start.wrapping_sub(self.all_shared.start) < self.all_shared.len()
            && self.shared.iter().any(|own| covers(own, bytes))
        {
            return Ok(Place::Shared);
        }
        let mut scanned = self.touched.iter().take(SCANNED);
        if let Some(index) = scanned.position(|touched| covers(&touched.addresses, bytes)) {
            return Ok(Place::Global(index));
        }
        if covers(&self.stack, bytes) {
            return Ok(Place::Private);
        }
        Ok(self
            .look_up(bytes, mode)?
            .map_or(Place::Private, Place::Global))
    }

    #[inline(always)]
    fn site(&self, access: Access, place: Place) -> Site {
        // Blocks signal each other through volatile words. Within a block, `volatile` is no substitute for a barrier.
        let is_signal = access.is_volatile && matches!(place, Place::Global(_));
        let deed = match access.mode {
            Mode::Read if !is_signal => Deed::Read,
            Mode::Write if !is_signal => Deed::Write,
            Mode::Read | Mode::AtomicRead => Deed::AtomicRead,
            Mode::Write | Mode::Atomic => Deed::AtomicUpdate,
        };
        Site::new(access.from.wrapping_sub(self.code), deed)
    }

    #[inline(always)]
    fn record(&mut self, place: Place, bytes: &Range<usize>, access: Access) -> Verdict {
        let site = self.site(access, place);
        let only_writes = access.mode == Mode::Write;
        match place {
            Place::Private => Verdict {
                keeps_contract: true,
                finds_a_value: true,
            },
            Place::Shared => Verdict {
                keeps_contract: true,
                finds_a_value: self.hazards.access(
                    &mut self.shared_cells,
                    Space::Shared,
                    bytes,
                    site,
                ) || only_writes,
            },
            Place::Global(index) => {
                let touched = &mut self.touched[index];
                let keeps_contract = touched.add(self.launch, bytes, access.mode);
                let is_written_now = match &mut touched.cells {
                    Some(cells) => self.hazards.access(cells, Space::Global, bytes, site),
                    // A write that breaks the contract is not kept, so a read after it proves nothing.
                    None => touched.has_been_written(),
                };
                Verdict {
                    keeps_contract,
                    finds_a_value: only_writes || is_written_now || touched.had_any_written(bytes),
                }
            }
        }
    }

    /// The words for some bytes of global or shared memory.
    fn describe(sim: &Sim, launch: &Launch, number: u64, bytes: &Range<usize>) -> String {
        if covers(&launch.module.library.shared().0, bytes) {
            return launch.module.library.describe_shared(bytes);
        }
        let Some(allocation) = sim.space.find_at(bytes.start, number) else {
            return format!("{} bytes at {:#x}", bytes.len(), bytes.start);
        };
        let as_argument = launch
            .contract
            .as_ref()
            .and_then(|it| it.describe(bytes, allocation));
        as_argument.unwrap_or_else(|| allocation.describe_at(bytes, number))
    }

    /// The words for an access that does not keep the contract.
    pub(super) fn breach(&self, bytes: &Range<usize>, mode: Mode) -> Option<String> {
        let allocation = self.sim.space.find_at(bytes.start, self.turn.number())?;
        Some(
            self.launch
                .contract
                .as_ref()?
                .breach(bytes, mode, allocation, self.turn.number()),
        )
    }

    pub(super) fn set_condition(&self, handle: u64, value: u32) -> Result<(), Box<Fault>> {
        let found = self
            .sim
            .conditions
            .get(&handle)
            .and_then(|condition| condition.upgrade());
        found
            .filter(|it| it.context == self.launch.module.context)
            .map(|it| it.value.set(value))
            .ok_or_else(|| {
                let deed = format!("sets {handle:#x}, which is no conditional of its context");
                Fault::new(FindingKind::KernelFault, code::ILLEGAL_ADDRESS, deed)
            })
    }

    /// The index of the allocation that `bytes` are in, or None for the module's own constants.
    #[inline(never)]
    fn look_up(&mut self, bytes: &Range<usize>, mode: Mode) -> Result<Option<usize>, Box<Fault>> {
        let known = self
            .others
            .range(..=bytes.start)
            .next_back()
            .map(|(_, index)| *index);
        if let Some(index) = known.filter(|index| covers(&self.touched[*index].addresses, bytes)) {
            return Ok(Some(index));
        }
        let fault = |kind, deed| Err(Fault::new(kind, code::ILLEGAL_ADDRESS, deed));
        let (module, number) = (&self.launch.module, self.turn.number());
        let Some(found) = self.sim.space.find_at(bytes.start, number) else {
            let own: &Range<usize> = if mode.writes() {
                &module.library.data
            } else {
                &module.library.image
            };
            if covers(own, bytes) || covers(&self.launch.argument_block(), bytes) {
                return Ok(None);
            }
            let dynamic = &self.shared[2];
            let place = match bytes
                .start
                .checked_sub(dynamic.start)
                .filter(|offset| *offset < SHARED_OPT_IN)
            {
                Some(offset) => {
                    format!(
                        "offset {offset} of {} bytes of dynamic shared memory",
                        dynamic.len()
                    )
                }
                None => format!("{:#x}, in no allocation", bytes.start),
            };
            return fault(
                FindingKind::OutOfBounds,
                format!("{mode} {} bytes at {place}", bytes.len()),
            );
        };
        let deed = || format!("{mode} {}", found.describe_at(bytes, number));
        let overrun = || {
            let words = self
                .launch
                .contract
                .as_ref()
                .and_then(|contract| contract.overrun(bytes, found));
            words.map(|words| format!(", {words}")).unwrap_or_default()
        };
        if !found.holds(bytes.start, bytes.len()) {
            return fault(FindingKind::OutOfBounds, deed() + &overrun());
        }
        if !found.has(bytes.start, bytes.len(), found.gpu, number) {
            return fault(FindingKind::OutOfBounds, deed() + NOT_MAPPED + &overrun());
        }
        if !self.sim.can_reach(module.context, found, bytes, number) {
            return fault(FindingKind::NoPeerAccess, deed());
        }
        let lost = self.sim.machine.loses(found.kind)
            && self.sim.is_granted(module.context, found, bytes, number);
        let addresses = found.usable(bytes.start, module.gpu, number);
        if self.touched.len() >= SCANNED {
            self.others.insert(addresses.start, self.touched.len());
        }
        self.touched
            .push(Touched::new(found, addresses, self.launch, lost));
        Ok(Some(self.touched.len() - 1))
    }

    /// Reports the launch's hazards, and hands what it touched to the checker.
    pub(super) fn finish(mut self) {
        let describe =
            |bytes: &Range<usize>| Self::describe(self.sim, self.launch, self.turn.number(), bytes);
        self.hazards
            .report(self.launch, &self.turn.stamp, &describe);
        for touched in self.touched {
            touched.finish(self.turn);
        }
    }
}

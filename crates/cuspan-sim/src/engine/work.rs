//! The kinds of work, and running one operation.

use std::any::Any;
use std::cell::Cell;
use std::rc::Rc;
use std::sync::atomic::{AtomicU32, Ordering};

use cuspan_sys::driver::CUstreamWaitValue_flags as Test;

use super::collective::Exchange;
use super::queue::Operation;
use super::schedule::CHANGED;
use super::{Callback, Condition, Conditional, Fill, Product, Transfer};
use crate::checker::{Point, Stamp};
use crate::driver::Sim;
use crate::kernel::Launch;
use crate::memory::Allocation;

/// Events measure these made-up costs, so that an elapsed time is positive and repeatable.
const MILLISECONDS_PER_OPERATION: f64 = 0.002;
const BYTES_PER_MILLISECOND: f64 = 1e7;

#[derive(Clone)]
pub(crate) enum Work {
    /// Only takes a place in the order.
    Nothing,
    /// The same, and it keeps something until then.
    Keep(#[expect(dead_code, reason = "it is only dropped")] Rc<dyn Any>),
    Timestamp(Rc<Cell<f64>>),
    Transfer(Rc<Transfer>),
    Fill(Rc<Fill>),
    /// A fill that the host may be watching for.
    Signal(Rc<Fill>),
    Gate(Gate),
    Launch(Rc<Launch>),
    Product(Rc<Product>),
    Collective(Rc<Exchange>),
    Callback(Callback),
    Free(Rc<Allocation>),
    Conditional(Rc<Conditional>),
    /// Gives these their default values.
    Defaults(Rc<[Rc<Condition>]>),
}

impl Work {
    /// Whether the program can wait for it without calling the driver.
    pub(super) fn is_urgent(&self) -> bool {
        matches!(self, Self::Callback(_) | Self::Signal(_))
    }

    pub(super) fn held_bytes(&self) -> usize {
        if let Self::Transfer(transfer) = self {
            transfer.snapshot.as_ref().map_or(0, Vec::len)
        } else {
            0
        }
    }
}

/// Holds a stream up until a word of memory passes a test.
#[derive(Clone, Copy)]
pub(crate) struct Gate {
    pub(crate) address: usize,
    pub(crate) value: u32,
    pub(crate) test: Test,
}

impl Gate {
    pub(crate) fn opens_for(&self, word: u32) -> bool {
        match self.test {
            Test::CU_STREAM_WAIT_VALUE_EQ => word == self.value,
            Test::CU_STREAM_WAIT_VALUE_AND => word & self.value != 0,
            Test::CU_STREAM_WAIT_VALUE_NOR => !(word | self.value) != 0,
            _ => word.wrapping_sub(self.value).cast_signed() >= 0,
        }
    }
}

/// An operation that is running.
pub(crate) struct Turn<'a> {
    pub(crate) stamp: Stamp,
    pub(crate) point: &'a Point,
    /// No operation numbered below this is still queued.
    pub(crate) horizon: u64,
}

impl Turn<'_> {
    pub(crate) fn number(&self) -> u64 {
        self.point.mark.number
    }
}

impl Sim {
    pub(super) fn is_closed(&self, gate: &Gate, point: &Point) -> bool {
        let found = self.space.find_at(gate.address, point.mark.number);
        if self.fault.is_some()
            || !found.is_some_and(|found| found.has(gate.address, 4, found.gpu, point.mark.number))
        {
            return false;
        }
        // SAFETY: the word is in an allocation, and its alignment was checked when the wait was queued.
        !gate.opens_for(unsafe { AtomicU32::from_ptr(gate.address as _) }.load(Ordering::Acquire))
    }

    pub(super) fn run(&mut self, operation: Operation) {
        let Operation {
            what, point, work, ..
        } = &operation;
        let stamp = Stamp {
            mark: point.mark.clone(),
            what,
        };
        self.run_work(
            work,
            &Turn {
                stamp,
                point,
                horizon: self.engine.horizon,
            },
        );
    }

    pub(super) fn run_work(&mut self, work: &Work, turn: &Turn<'_>) {
        if self.fault.is_some() {
            return;
        }
        self.engine.time += MILLISECONDS_PER_OPERATION;
        match work {
            Work::Nothing | Work::Keep(_) | Work::Gate(_) | Work::Callback(_) => {}
            Work::Timestamp(time) => time.set(self.engine.time),
            Work::Transfer(transfer) => {
                self.engine.time += transfer.bytes() as f64 / BYTES_PER_MILLISECOND;
                self.transfer(transfer, turn);
            }
            Work::Fill(fill) => self.fill(fill, turn),
            Work::Product(product) => self.multiply(product, turn),
            Work::Collective(exchange) => self.complete_exchange(exchange, turn.point),
            Work::Signal(fill) => self.signal(fill, turn),
            Work::Free(allocation) => self.end_allocation(allocation, &turn.stamp, turn.point),
            Work::Conditional(conditional) => self.run_conditional(conditional, turn),
            Work::Defaults(all) => all
                .iter()
                .for_each(|it| it.value.set(it.default.unwrap_or(it.value.get()))),
            Work::Launch(launch) => {
                self.fault = launch.run(self, turn).err();
                if self.fault.is_some() {
                    CHANGED.notify_all();
                }
            }
        }
    }
}

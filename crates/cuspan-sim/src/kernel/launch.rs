//! One launch: its shape and arguments, and running it.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::rc::Rc;

use smallvec::SmallVec;

use super::run::Run;
use super::threads;
use super::watch::Watch;
use super::{Kernel, Module};
use crate::code::Answer;
use crate::driver::Sim;
use crate::engine::Turn;
use crate::finding::{FindingKind, report};

#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub(crate) grid: [u32; 3],
    pub(crate) block: [u32; 3],
    pub(crate) dynamic_shared: usize,
}

impl Shape {
    pub(crate) fn threads(&self) -> u32 {
        self.block.iter().product()
    }
}

/// Aligned for the widest vector that the host's code may load from it.
#[derive(Clone, Copy)]
#[repr(C, align(32))]
struct Chunk([MaybeUninit<u8>; 32]);

pub(crate) struct Launch {
    pub(crate) module: Rc<Module>,
    index: usize,
    pub(super) shape: Shape,
    arguments: Vec<Chunk>,
}

impl Launch {
    /// Copies the arguments.
    ///
    /// # Safety
    /// Each must point to a value of its parameter's size.
    pub(crate) unsafe fn new(module: Rc<Module>, index: usize, shape: Shape, given: &[*mut c_void]) -> Self {
        let parameters = &module.kernels[index].parameters;
        let len = parameters.last().map_or(0, |last| last.end).div_ceil(size_of::<Chunk>());
        let mut arguments = vec![Chunk([MaybeUninit::uninit(); 32]); len];
        for (bytes, value) in parameters.iter().zip(given) {
            // SAFETY: the value has that size, and the block has room for every parameter.
            unsafe {
                arguments.as_mut_ptr().cast::<c_void>().add(bytes.start).copy_from(*value, bytes.len())
            };
        }
        Self { module, index, shape, arguments }
    }

    pub(super) fn kernel(&self) -> &Kernel {
        &self.module.kernels[self.index]
    }

    pub(super) fn argument_block(&self) -> std::ops::Range<usize> {
        let block = self.arguments.as_ptr_range();
        block.start as usize..block.end as usize
    }

    /// Fails with the code of a fault that ruins the GPU state.
    pub(crate) fn run(&self, sim: &mut Sim, turn: &Turn<'_>) -> Answer {
        if let Some(unload) = self.module.unloaded.get().filter(|unload| unload.mark.number < turn.number()) {
            report(FindingKind::UseAfterFree, format!("{} runs after {unload}", turn.stamp));
            return Ok(());
        }
        let first = self.argument_block().start;
        let arguments: SmallVec<[_; 16]> =
            self.kernel().parameters.iter().map(|bytes| first + bytes.start).collect();
        let mut stacks = std::mem::take(&mut sim.stacks);
        let run = Run::new(self, &arguments, Watch::new(sim, turn, self));
        threads::run_grid(&run, &mut stacks);
        let answer = run.finish();
        sim.stacks = stacks;
        answer
    }
}

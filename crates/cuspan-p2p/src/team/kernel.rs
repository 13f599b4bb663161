//! Loading and launching the kernels of reduce.cu.

use std::sync::Arc;

use cuspan_core::interop::{self, Scope};
use cuspan_core::{ByValue, Kernel, Module, ObjectCode, Result, Stream, internal};
use smallvec::SmallVec;

use super::MOST_RANKS;
use crate::kernels::Bound;
use crate::reduction::{Number, Reducible, Reduction};

/// How many bytes a thread loads at once, where all addresses are multiples of that.
const PACK: usize = 16;

pub(super) type Addresses = SmallVec<[u64; MOST_RANKS]>;

/// A reduction, with the type that it is over.
#[derive(Clone, Copy)]
pub(super) struct Arithmetic {
    number: Number,
    element_size: usize,
    reduction: Reduction,
}

impl Arithmetic {
    pub(super) fn of<T: Reducible>(reduction: Reduction) -> Self {
        Self {
            number: T::NUMBER,
            element_size: size_of::<T>(),
            reduction,
        }
    }
}

/// `Job` in reduce.cu.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Job {
    sources: [u64; MOST_RANKS],
    targets: [u64; MOST_RANKS],
    packs: u64,
    len: u64,
    source_count: u32,
    target_count: u32,
    reduction: u32,
    unused: u32,
}

/// A context's kernels, one for each [`Number`].
pub(super) struct ReduceKernels(Vec<Kernel>);

impl ReduceKernels {
    /// The first call for a context waits for that context's work.
    pub(super) fn load(stream: &Stream) -> Result<Arc<Self>> {
        interop::attachment(stream.context(), |context| {
            let code = ObjectCode::from_bytes(&include_bytes!("reduce.ptx")[..])?;
            let action = || format!("load a team's kernels on {}", context.device());
            internal::when_unblocked(&[context], action, || {
                let module = Module::load_in(&code, context)?;
                let mut kernels: Vec<Kernel> = Vec::new();
                for name in Number::NAMES {
                    kernels.push(module.kernel(&format!("reduce_{name}"))?);
                }
                Ok(Self(kernels))
            })
        })
    }

    /// Reduces `bytes` at each of `sources`, and writes the result to each of `targets`.
    ///
    /// # Safety
    /// The scope must have those bytes on its one stream, whose GPU must be able to reach them. They must be aligned for
    /// the elements. A target may be one of the sources, and must not overlap them in any other way.
    pub(super) unsafe fn launch(
        &self,
        scope: Scope<'_>,
        targets: &[u64],
        sources: &[u64],
        bytes: usize,
        arithmetic: Arithmetic,
        bound: Bound,
    ) -> Result<()> {
        let mut addresses = sources.iter().chain(targets);
        let are_aligned = addresses.all(|address| address.is_multiple_of(PACK as u64));
        let packs = if are_aligned { bytes / PACK } else { 0 };
        let elements_left = (bytes - packs * PACK) / arithmetic.element_size;
        let mut job = Job {
            packs: packs as u64,
            len: (bytes / arithmetic.element_size) as u64,
            source_count: sources.len() as u32,
            target_count: targets.len() as u32,
            reduction: arithmetic.reduction as u32,
            ..Job::default()
        };
        job.sources[..sources.len()].copy_from_slice(sources);
        job.targets[..targets.len()].copy_from_slice(targets);

        let kernel = &self.0[arithmetic.number as usize];
        let config = bound.config(packs.max(elements_left));
        // SAFETY: the caller's promise, and the kernel touches nothing else.
        unsafe { internal::launch_in(scope, kernel, config, (ByValue(job),)) }
    }
}

//! Filling with a pattern of more than four bytes, which the driver cannot do, by a kernel of our own.

use std::ptr;
use std::sync::Arc;

use once_cell::sync::OnceCell;

use crate::code::{Function, Kernel, Module, ObjectCode};
use crate::driver::{self, Doing, Geometry};
use crate::error::Result;
use crate::runtime::capture::NodeSpec;
use crate::runtime::graphed::{Calls, Deferral};
use crate::runtime::idle::OptionalSetUp;
use crate::runtime::{Context, Operation, Region, Stream, Use};

/// What a thread stores at once.
const WORD: usize = 16;
const LONGEST_PERIOD: usize = 4;
/// A multiple of every period.
const BLOCK: usize = 384;
/// Enough to fill any GPU several times. With more words than threads, each thread writes several.
const MOST_BLOCKS: usize = 2048;

/// `Job` in fill.cu.
#[repr(C)]
struct Job {
    base: u64,
    start: u64,
    end: u64,
    period: u64,
    pattern: [u8; LONGEST_PERIOD * WORD],
}

/// A context's kernel. Loading it waits for the whole context, so it may have to be put off.
struct Loader {
    context: Context,
    kernel: OnceCell<Kernel>,
    set_up: OptionalSetUp,
}

impl Loader {
    fn load(&self) -> Result<()> {
        self.kernel.get_or_try_init(|| {
            let code = ObjectCode::from_bytes(&include_bytes!("fill.ptx")[..])?;
            driver::outside_capture(|| Module::load_in(&code, &self.context))?.kernel("fill_wide")
        })?;
        Ok(())
    }

    /// `None` if loading the kernel would have to wait for other work, or has failed, as it does where the GPU
    /// has no room or the driver may not compile PTX.
    fn function(context: &Context) -> Result<Option<Arc<Function>>> {
        let loader = context.attachment(|context| {
            Ok(Self {
                context: context.clone(),
                kernel: OnceCell::new(),
                set_up: OptionalSetUp::default(),
            })
        })?;
        if loader.kernel.get().is_none() {
            let later = loader.clone();
            let load = || loader.set_up.try_run(&[context], move || later.load());
            if let Err(error) = driver::without_reclaiming(load) {
                tracing::debug!(%error, "filling without the kernel");
            }
        }
        match loader.kernel.get() {
            Some(kernel) => Ok(Some(kernel.function(context)?.into_owned())),
            None => Ok(None),
        }
    }
}

/// A launch that fills one region.
pub(super) struct WideFill {
    function: Arc<Function>,
    geometry: Geometry,
    job: Job,
}

impl WideFill {
    /// `None` if the kernel is not available, or the pattern repeats too seldom for it.
    pub(super) fn new(stream: &Stream, region: Region<'_>, pattern: &[u8]) -> Result<Option<Self>> {
        let mut periods = 1..=LONGEST_PERIOD;
        let Some(period) = periods.find(|words| (words * WORD).is_multiple_of(pattern.len()))
        else {
            return Ok(None);
        };
        let Some(function) = Loader::function(stream.context())? else {
            return Ok(None);
        };
        let start = region.address() as usize % WORD;
        let end = start + region.bytes;
        let mut job = Job {
            base: region.address() - start as u64,
            start: start as u64,
            end: end as u64,
            period: period as u64,
            pattern: [0; LONGEST_PERIOD * WORD],
        };
        let one_period = &mut job.pattern[..period * WORD];
        for place in one_period.chunks_mut(pattern.len()) {
            place.copy_from_slice(pattern);
        }
        one_period.rotate_right(start);
        let geometry = Geometry {
            grid: [end.div_ceil(WORD * BLOCK).min(MOST_BLOCKS) as u32, 1, 1],
            block: [BLOCK as u32, 1, 1],
            shared_memory: 0,
        };
        Ok(Some(Self {
            function,
            geometry,
            job,
        }))
    }

    /// `uses` has the region for writing.
    pub(super) fn submit(
        &self,
        stream: &Stream,
        uses: &[Use<'_>],
        node: &dyn Fn() -> NodeSpec,
    ) -> Result<()> {
        let function = &self.function;
        let job = ptr::from_ref(&self.job);
        let describe = &mut |calls: &mut Calls| {
            calls.add_launch(function.id, function.raw, self.geometry);
            // SAFETY: the pointer is to a whole job.
            unsafe { calls.add_argument(job.cast(), size_of::<Job>()) };
            calls.declare_uses(uses);
        };
        let deferral = Deferral::new(stream, uses).running(&function.code);
        if deferral.only_overwriting().add(describe)? {
            return Ok(());
        }
        Operation::new(stream, uses)
            .only_launches()
            .running(std::slice::from_ref(&function.code))
            .node(node)
            .submit(|| {
                let mut arguments = [job.cast_mut().cast()];
                // SAFETY: the kernel takes a job, and writes only the region, which this operation has.
                unsafe {
                    stream
                        .raw()
                        .launch(function.raw, self.geometry, arguments.as_mut_ptr())
                }
                .doing(|| format!("fill memory of {}", stream.device()))
            })
    }
}

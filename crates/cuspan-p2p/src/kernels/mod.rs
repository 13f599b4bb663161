//! Our own kernels, from checked-in PTX, so that they need no NVRTC.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use cuspan_core::internal::{self, OptionalSetUp};
use cuspan_core::interop::Scope;
use cuspan_core::{
    AnyMemory, Buffer, ByValue, Context, ErrorKind, Kernel, LaunchConfig, Module, ObjectCode,
    Result, Stream, View, ViewMut, interop,
};
use once_cell::sync::OnceCell;

use crate::copy::direct::Queue;
use crate::copy::engine::Span;

/// The threads in a block of a kernel that crosses the bus.
const BUS_BLOCK: usize = 512;

/// What bounds a kernel's speed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Bound {
    Gpu,
    /// The bus, which it reads over.
    FromHost,
    /// The bus, which it only writes over.
    ToHost,
}

impl Bound {
    pub(crate) fn between(target_is_on_device: bool, source_is_on_device: bool) -> Self {
        match (target_is_on_device, source_is_on_device) {
            (true, true) => Self::Gpu,
            (false, true) => Self::ToHost,
            (_, false) => Self::FromHost,
        }
    }

    /// Over the bus, the fewest blocks that fill it. More take multiprocessors from the work beside them, and twice as many
    /// writers hold up its memory accesses too.
    pub(crate) fn config(self, threads: usize) -> LaunchConfig {
        let most: usize = match self {
            Self::Gpu => return LaunchConfig::for_len(threads),
            Self::FromHost => 16,
            Self::ToHost => 8,
        };
        LaunchConfig::new(
            threads.div_ceil(BUS_BLOCK).min(most) as u32,
            threads.next_multiple_of(32).min(BUS_BLOCK) as u32,
        )
    }
}

struct Kernels {
    copy_box: Kernel,
    copy_fragments: Kernel,
    copy_spans: Kernel,
}

/// About a quarter of what a stream's queue holds before the host has to wait for room.
const MOST_CALLS_BEHIND_A_BLOCKER: usize = 256;

/// A context's kernels. Loading them waits for the whole context, so it may have to be put off.
struct Loader {
    context: Context,
    kernels: OnceCell<Kernels>,
    set_up: OptionalSetUp,
}

impl Loader {
    fn of(stream: &Stream) -> Result<Arc<Self>> {
        interop::attachment(stream.context(), |context| {
            Ok(Self {
                context: context.clone(),
                kernels: OnceCell::new(),
                set_up: OptionalSetUp::default(),
            })
        })
    }

    fn load(&self) -> Result<&Kernels> {
        self.kernels.get_or_try_init(|| {
            let code = ObjectCode::from_bytes(&include_bytes!("copies.ptx")[..])?;
            let module = interop::outside_capture(|| Module::load_in(&code, &self.context))?;
            Ok(Kernels {
                copy_box: module.kernel("copy_box")?,
                copy_fragments: module.kernel("copy_fragments")?,
                copy_spans: module.kernel("copy_spans")?,
            })
        })
    }
}

/// Loads the kernels in the stream's context, if that is still to do. This waits for the context.
pub(crate) fn load(stream: &Stream) -> Result<()> {
    Loader::of(stream)?.load().map(drop)
}

/// The same, but it is an error if a stream of the context keeps waiting for the host.
pub(crate) fn load_when_unblocked(stream: &Stream) -> Result<()> {
    let loader = Loader::of(stream)?;
    if loader.kernels.get().is_some() {
        return Ok(());
    }
    let action = || {
        format!(
            "load the copy kernels on {}, as `prepare` does",
            stream.device()
        )
    };
    internal::when_unblocked(&[stream.context()], action, || loader.load().map(drop))
}

/// Whether the kernels are loaded in the stream's context, or can be without waiting for other
/// work. If not, the caller uses the copy engine, with about `engine_calls` calls.
pub(crate) fn are_available(stream: &Stream, engine_calls: usize) -> Result<bool> {
    let loader = Loader::of(stream)?;
    if loader.kernels.get().is_some() {
        return Ok(true);
    }
    // That many calls would fill the queue, and the host would wait for the blocked stream after all.
    if engine_calls > MOST_CALLS_BEHIND_A_BLOCKER && internal::may_be_blocked(stream) {
        return load_when_unblocked(stream).map(|()| true);
    }
    let load = {
        let loader = loader.clone();
        move || loader.load().map(drop)
    };
    loader.set_up.try_run(&[stream.context()], load)
}

/// One side of a strided copy, in bytes.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Side {
    pub(crate) address: u64,
    pub(crate) row_pitch: u64,
    pub(crate) plane_pitch: u64,
}

/// Copies the bytes `part` of a box of rows that are `width` bytes long, counted as if the rows had no gaps.
///
/// # Safety
/// The caller's scope must have those bytes of both sides on `stream`, whose GPU must be able to reach them.
pub(crate) unsafe fn copy_box(
    queue: Queue<'_, '_>,
    to: Side,
    from: Side,
    [width, height]: [usize; 2],
    part: Range<usize>,
    bound: Bound,
) -> Result<()> {
    let bits = |side: Side| side.address | side.row_pitch | side.plane_pitch;
    let unit: usize = 1
        << ((bits(to) | bits(from)) as usize | width | part.start | part.end | 16).trailing_zeros();
    let count = part.len() / unit;
    let args = (
        ByValue(to),
        ByValue(from),
        width / unit,
        height,
        part.start / unit,
        count,
        unit as u32,
    );
    // SAFETY: the caller's promise, and the kernel touches nothing else.
    unsafe {
        queue.launch(
            &Loader::of(queue.stream)?.load()?.copy_box,
            bound.config(count),
            args,
        )
    }
}

/// Copies 1 to 16 small spans in GPU memory with one kernel, as the work of `scope`. The kernels are loaded.
///
/// # Safety
/// The scope must have the spans on `stream`, whose GPU must be able to reach them. None may write what another reads or writes.
pub(crate) unsafe fn copy_spans(
    mut scope: Scope<'_>,
    stream: &Stream,
    spans: &[Span],
) -> Result<()> {
    const BLOCK: usize = 256;
    const WIDEST_WORD: usize = 16;

    let mut all = [[0u64; 3]; 16];
    let mut longest: usize = 0;
    for (index, span) in spans.iter().enumerate() {
        all[index] = [span.to, span.from, span.bytes as u64];
        longest = longest.max(span.bytes);
    }
    let grid = (longest.div_ceil(BLOCK * WIDEST_WORD), spans.len());
    let config = LaunchConfig::new(grid, BLOCK);
    internal::set_only_copies(&mut scope);
    let loader = Loader::of(stream)?;
    // SAFETY: the caller's promise, and the kernel touches nothing else.
    unsafe { internal::launch_in(scope, &loader.load()?.copy_spans, config, (ByValue(all),)) }
}

/// A small piece of a batch, in bytes. `target` and `source` are places in a list of buffers.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Fragment {
    pub(crate) to: u64,
    pub(crate) from: u64,
    pub(crate) target: u32,
    pub(crate) source: u32,
    /// Where it lies when the fragments are packed for the staged route.
    pub(crate) packed: u32,
    pub(crate) bytes: u32,
}

/// The addresses of a batch's buffers. A few are passed to the kernel, and more go through GPU memory.
pub(crate) struct Bases {
    few: [u64; 8],
    many: Option<Buffer<u64>>,
}

impl Bases {
    pub(crate) fn new(buffers: &[View<'_, u8, AnyMemory>], stream: &Stream) -> Result<Self> {
        let few: [u64; 8] = std::array::from_fn(|at| buffers.get(at).map_or(0, View::address));
        let upload = || stream.upload(&buffers.iter().map(View::address).collect::<Vec<u64>>());
        Ok(Self {
            few,
            many: (buffers.len() > few.len()).then(upload).transpose()?,
        })
    }
}

/// Returns what `prepare` makes for a kernel, or `None` if the copy engine has to do the work: if
/// the kernels are not [available](are_available), or the GPU has no memory for them or for
/// `prepare`. A swap is most needed when memory is short, and the copy engine needs none.
pub(crate) fn prepare_if_available<T>(
    stream: &Stream,
    engine_calls: usize,
    prepare: impl FnOnce() -> Result<T>,
) -> Result<Option<T>> {
    let prepared = interop::without_reclaiming(|| {
        if !are_available(stream, engine_calls)? {
            return Ok(None);
        }
        prepare().map(Some)
    });
    match prepared {
        Err(error) if error.kind() == ErrorKind::OutOfMemory => Ok(None),
        prepared => prepared,
    }
}

/// Copies fragments, with `lanes` threads each: between the buffers whose addresses are in `bases`,
/// or to or from a packed array.
///
/// # Safety
/// The caller's scope must have the fragments' bytes of those buffers on `stream`, whose GPU must be able to reach
/// them, and a packed array must have room for every fragment.
pub(crate) unsafe fn copy_fragments(
    queue: Queue<'_, '_>,
    fragments: View<'_, Fragment>,
    lanes: usize,
    Bases { few, many }: &Bases,
    pack_to: Option<ViewMut<'_, u8>>,
    unpack_from: Option<&Buffer<u8>>,
    bound: Bound,
) -> Result<()> {
    let args = (
        fragments,
        fragments.len(),
        ByValue(*few),
        many.as_ref(),
        pack_to,
        unpack_from,
        lanes.ilog2(),
    );
    // SAFETY: the caller's promise, and the kernel touches nothing else.
    unsafe {
        queue.launch(
            &Loader::of(queue.stream)?.load()?.copy_fragments,
            bound.config(fragments.len() * lanes),
            args,
        )
    }
}

//! Our own kernels, from checked-in PTX, so that they need no NVRTC.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use cuspan_core::{
    AnyMemory, Buffer, ByValue, ErrorKind, Kernel, LaunchConfig, Module, ObjectCode, Result,
    Stream, View, ViewMut, interop,
};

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
    fn config(self, threads: usize) -> LaunchConfig {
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
}

fn kernels(stream: &Stream) -> Result<Arc<Kernels>> {
    interop::attachment(stream.context(), |context| {
        let module = Module::load_in(
            &ObjectCode::from_bytes(&include_bytes!("copies.ptx")[..])?,
            context,
        )?;
        Ok(Kernels {
            copy_box: module.kernel("copy_box")?,
            copy_fragments: module.kernel("copy_fragments")?,
        })
    })
}

/// Loads the kernels in the stream's context, if that is still to do.
pub(crate) fn load(stream: &Stream) -> Result<()> {
    kernels(stream).map(drop)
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
    stream: &Stream,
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
    unsafe { stream.launch(&kernels(stream)?.copy_box, bound.config(count), args) }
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

/// Gives what `prepare` makes for a kernel, once the kernels are loaded, or `None` if the GPU has no memory for either. A swap is
/// most needed when memory is short, and the copy engine needs none.
pub(crate) fn unless_short<T>(
    stream: &Stream,
    prepare: impl FnOnce() -> Result<T>,
) -> Result<Option<T>> {
    match interop::without_reclaiming(|| load(stream).and_then(|()| prepare())) {
        Err(error) if error.kind() == ErrorKind::OutOfMemory => Ok(None),
        prepared => prepared.map(Some),
    }
}

/// Copies fragments, with `lanes` threads each: between the buffers whose addresses are in `bases`,
/// or to or from a packed array.
///
/// # Safety
/// The caller's scope must have the fragments' bytes of those buffers on `stream`, whose GPU must be able to reach
/// them, and a packed array must have room for every fragment.
pub(crate) unsafe fn copy_fragments(
    stream: &Stream,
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
        stream.launch(
            &kernels(stream)?.copy_fragments,
            bound.config(fragments.len() * lanes),
            args,
        )
    }
}

//! Copies: checking both ends, and deciding whether the call blocks.
//!
//! Every function here is `unsafe` in effect: an address that is in no allocation is taken to be pageable
//! memory that the program vouches for.

use std::rc::Rc;

use cuspan_sys::driver::{
    CUDA_MEMCPY2D, CUDA_MEMCPY3D, CUDA_MEMCPY3D_PEER, CUmemcpyAttributes, CUmemcpySrcAccessOrder,
    CUmemorytype as Type,
};

use super::attributes::MAX_PITCH;
use super::graph::Task;
use super::graph::nodes::Named;
use super::stream::Role;
use super::{Handle, Locked, Sim};
use crate::api::list;
use crate::code::{self, Answer, refuse, require};
use crate::engine::{self, Grid, Side, Transfer, Work};
use crate::finding::{FindingKind, report, report_after};
use crate::memory::{Allocation, Kind, NOT_MAPPED};

const MAX_SNAPSHOT: usize = 64 << 10;
const LOWEST_HOST_ADDRESS: usize = 4096;

/// One end of a copy, and the type of memory that the call says it is.
#[derive(Clone, Copy)]
struct End(Grid, Type);

#[derive(Clone, Copy, PartialEq)]
enum Manner {
    Queued(Handle),
    /// Needs no peer access, and cannot be captured.
    Peer(Handle),
    Blocking,
}

impl Sim {
    /// The allocation that a call's `grid` is in, if any. One that is freed or too small is a finding.
    pub(super) fn locate(&self, what: &str, grid: Grid) -> Answer<Option<&Rc<Allocation>>> {
        let reach = grid.reach().ok_or(code::INVALID_VALUE)?;
        let Some(found) = self.space.find(grid.address) else {
            return Ok(None);
        };
        let (kind, why) = match found.freed.get() {
            Some(free) => (FindingKind::UseAfterFree, format!(", after {free}")),
            None if found.has(grid.address, reach, found.gpu, u64::MAX) => return Ok(Some(found)),
            None if found.holds(grid.address, reach) => {
                (FindingKind::OutOfBounds, NOT_MAPPED.into())
            }
            None => (FindingKind::OutOfBounds, String::new()),
        };
        let text = format!(
            "{what} names {}{why}",
            found.describe(&(grid.address..grid.address + reach))
        );
        report_after(kind, text, found.freed.get());
        Err(code::INVALID_VALUE)
    }

    pub(super) fn require_reach(
        &self,
        what: &str,
        context: Handle,
        memory: &Allocation,
        grid: Grid,
    ) -> Answer {
        let reaches = self.can_reach(context, memory, &grid.hull(), u64::MAX);
        if !reaches {
            report(
                FindingKind::NoPeerAccess,
                format!("{what} names {memory}, on another GPU's stream"),
            );
        }
        require(reaches, code::INVALID_VALUE)
    }

    /// The kind of memory at one end, or None if it is pageable.
    fn kind_of(
        &self,
        what: &str,
        End(grid, said): End,
        context: Handle,
        manner: Manner,
    ) -> Answer<Option<Kind>> {
        let Some(found) = self.locate(what, grid)? else {
            let plausible =
                said != Type::CU_MEMORYTYPE_DEVICE && grid.address >= LOWEST_HOST_ADDRESS;
            if !plausible {
                report(
                    FindingKind::OutOfBounds,
                    format!("{what} names {:#x}, in no allocation", grid.address),
                );
            }
            return require(plausible, code::INVALID_VALUE).map(|()| None);
        };
        require(
            said != Type::CU_MEMORYTYPE_HOST || !found.kind.is_on_gpu(),
            code::INVALID_VALUE,
        )?;
        if matches!(found.kind, Kind::Pooled(_) | Kind::Reserved)
            && !matches!(manner, Manner::Peer(_))
        {
            self.require_reach(what, context, found, grid)?;
        }
        Ok(Some(found.kind))
    }
}

fn copy(sim: &mut Locked, what: &'static str, to: End, from: End, manner: Manner) -> Answer {
    let stream = match manner {
        Manner::Queued(stream) => stream,
        Manner::Peer(stream) => sim.forbid_capture(stream).map(|()| stream)?,
        Manner::Blocking => 0,
    };
    let context = sim.stream(stream)?.context;
    if to.0.is_empty() {
        return Ok(());
    }
    let kinds = [
        sim.kind_of(what, to, context, manner)?,
        sim.kind_of(what, from, context, manner)?,
    ];
    let [to_host, from_host] = kinds.map(|kind| kind.is_none_or(Kind::is_on_host));
    let (to, from) = (
        Side {
            grid: to.0,
            pageable: kinds[0].is_none(),
        },
        Side {
            grid: from.0,
            pageable: kinds[1].is_none(),
        },
    );
    let mut transfer = Transfer {
        context,
        to,
        from,
        snapshot: None,
    };
    if sim.is_captured(stream)? {
        return sim.add_node(stream, what, Task::Work(Work::Transfer(Rc::new(transfer))));
    }
    let (blocking, upload) = (manner == Manner::Blocking, from.pageable && !to_host);
    let snapshot = upload && !blocking && transfer.bytes() <= MAX_SNAPSHOT;
    // SAFETY: the program vouches for pageable memory during the call.
    transfer.snapshot = snapshot.then(|| unsafe { from.grid.snapshot() });
    let point = sim.enqueue(stream, what, Work::Transfer(Rc::new(transfer)), None)?;
    if upload {
        // A real upload returns once its source is staged, which says nothing about the data's arrival.
        if snapshot {
            Ok(())
        } else {
            engine::finish(sim, &[point])
        }
    } else if to.pageable || from.pageable || (blocking && (to_host || from_host)) {
        engine::synchronize(sim, &[point])
    } else {
        Ok(())
    }
}

/// Defines the queued and the blocking form of a linear copy between two types of memory.
macro_rules! linear {
    ($($queued:ident, $blocking:ident = $name:literal: $from:ident -> $to:ident;)*) => {$(
        pub(crate) fn $queued(sim: &mut Locked, to: usize, from: usize, len: usize, stream: Handle) -> Answer {
            let (to, from) = (End(Grid::line(to, len), Type::$to), End(Grid::line(from, len), Type::$from));
            copy(sim, concat!($name, "Async"), to, from, Manner::Queued(stream))
        }

        pub(crate) fn $blocking(sim: &mut Locked, to: usize, from: usize, len: usize) -> Answer {
            let (to, from) = (End(Grid::line(to, len), Type::$to), End(Grid::line(from, len), Type::$from));
            copy(sim, $name, to, from, Manner::Blocking)
        }
    )*};
}

linear! {
    any, any_blocking = "cuMemcpy": CU_MEMORYTYPE_UNIFIED -> CU_MEMORYTYPE_UNIFIED;
    upload, upload_blocking = "cuMemcpyHtoD": CU_MEMORYTYPE_HOST -> CU_MEMORYTYPE_DEVICE;
    download, download_blocking = "cuMemcpyDtoH": CU_MEMORYTYPE_DEVICE -> CU_MEMORYTYPE_HOST;
    within, within_blocking = "cuMemcpyDtoD": CU_MEMORYTYPE_DEVICE -> CU_MEMORYTYPE_DEVICE;
}

pub(crate) fn peer(
    sim: &mut Locked,
    to: usize,
    to_context: Handle,
    from: usize,
    from_context: Handle,
    len: usize,
    stream: Handle,
) -> Answer {
    sim.context(to_context)?;
    sim.context(from_context)?;
    let [to, from] =
        [to, from].map(|address| End(Grid::line(address, len), Type::CU_MEMORYTYPE_DEVICE));
    copy(sim, "cuMemcpyPeerAsync", to, from, Manner::Peer(stream))
}

#[allow(clippy::too_many_arguments, reason = "the driver's signature")]
pub(crate) unsafe fn older_batch(
    sim: &mut Locked,
    to: *mut u64,
    from: *mut u64,
    sizes: *mut usize,
    count: usize,
    attributes: *mut CUmemcpyAttributes,
    firsts: *mut usize,
    kinds: usize,
    _failed: *mut usize,
    stream: Handle,
) -> Answer {
    // SAFETY: the program's promises are passed on.
    unsafe {
        batch(
            sim, to, from, sizes, count, attributes, firsts, kinds, stream,
        )
    }
}

/// In a capture it is refused, and the capture goes on.
#[allow(clippy::too_many_arguments, reason = "the driver's signature")]
pub(crate) unsafe fn batch(
    sim: &mut Locked,
    to: *mut u64,
    from: *mut u64,
    sizes: *mut usize,
    count: usize,
    attributes: *mut CUmemcpyAttributes,
    _firsts: *mut usize,
    kinds: usize,
    stream: Handle,
) -> Answer {
    require(!sim.is_captured(stream)?, code::STREAM_CAPTURE_UNSUPPORTED)?;
    require(
        count > 0 && kinds > 0 && sim.stream(stream)?.role != Role::Legacy,
        code::INVALID_VALUE,
    )?;
    // SAFETY: the program gives lists of these lengths.
    let (to, from, sizes, attributes) = unsafe {
        (
            list(to, count)?,
            list(from, count)?,
            list(sizes, count)?,
            list(attributes, kinds)?,
        )
    };
    if attributes
        .iter()
        .any(|it| it.srcAccessOrder != CUmemcpySrcAccessOrder::CU_MEMCPY_SRC_ACCESS_ORDER_STREAM)
    {
        return Err(refuse(
            "cuMemcpyBatchAsync with sources that are not read in stream order",
        ));
    }
    to.iter()
        .zip(from)
        .zip(sizes)
        .try_for_each(|((to, from), size)| {
            let [to, from] = [to, from].map(|address| {
                End(
                    Grid::line(*address as usize, *size),
                    Type::CU_MEMORYTYPE_UNIFIED,
                )
            });
            copy(sim, "cuMemcpyBatchAsync", to, from, Manner::Queued(stream))
        })
}

/// One end of a strided copy, as the driver's structs give it.
struct Strided {
    said: Type,
    host: usize,
    device: u64,
    origin: [usize; 3],
    pitch: usize,
    rows: usize,
}

impl Strided {
    fn end(self, extent: [usize; 3]) -> Answer<End> {
        let base = match self.said {
            Type::CU_MEMORYTYPE_HOST => self.host,
            Type::CU_MEMORYTYPE_DEVICE | Type::CU_MEMORYTYPE_UNIFIED => self.device as usize,
            Type::CU_MEMORYTYPE_ARRAY => return Err(refuse("a copy to or from a CUDA array")),
            _ => return Err(code::INVALID_VALUE),
        };
        let ([x, y, z], [width, height, depth]) = (self.origin, extent);
        let grid = || {
            let rows_fit = (height, depth) == (1, 1) || x.checked_add(width)? <= self.pitch;
            let layers_fit = depth == 1 || y.checked_add(height)? <= self.rows;
            let layer = self.pitch.checked_mul(self.rows)?;
            let offset = z
                .checked_mul(layer)?
                .checked_add(y.checked_mul(self.pitch)?)?
                .checked_add(x)?;
            let grid = Grid {
                address: base.checked_add(offset)?,
                extent,
                pitch: [self.pitch, layer],
            };
            (grid.is_empty() || rows_fit && layers_fit && self.pitch <= MAX_PITCH).then_some(grid)
        };
        Ok(End(grid().ok_or(code::INVALID_VALUE)?, self.said))
    }
}

/// The two ends of a 3D copy. Its two structs have the same fields, and no type in common.
macro_rules! ends {
    ($copy:ident) => {{
        let extent = [$copy.WidthInBytes, $copy.Height, $copy.Depth];
        let to = Strided {
            said: $copy.dstMemoryType,
            host: $copy.dstHost as usize,
            device: $copy.dstDevice,
            origin: [$copy.dstXInBytes, $copy.dstY, $copy.dstZ],
            pitch: $copy.dstPitch,
            rows: $copy.dstHeight,
        };
        let from = Strided {
            said: $copy.srcMemoryType,
            host: $copy.srcHost as usize,
            device: $copy.srcDevice,
            origin: [$copy.srcXInBytes, $copy.srcY, $copy.srcZ],
            pitch: $copy.srcPitch,
            rows: $copy.srcHeight,
        };
        (to.end(extent)?, from.end(extent)?)
    }};
}

/// What a node with these parameters copies.
pub(super) fn of_node(sim: &mut Sim, it: &CUDA_MEMCPY3D, context: Handle) -> Answer<Named> {
    const WHAT: &str = "a memcpy node";
    sim.context(context)?;
    let (to, from) = ends!(it);
    require(!to.0.is_empty(), code::INVALID_VALUE)?;
    let side = |end: End| -> Answer<Side> {
        let kind = sim.kind_of(WHAT, end, context, Manner::Blocking)?;
        Ok(Side {
            grid: end.0,
            pageable: kind.is_none(),
        })
    };
    let transfer = Transfer {
        context,
        to: side(to)?,
        from: side(from)?,
        snapshot: None,
    };
    Ok((WHAT, Work::Transfer(Rc::new(transfer))))
}

fn ends_of_plane(plane: &CUDA_MEMCPY2D) -> Answer<(End, End)> {
    macro_rules! one_layer {
        ($($field:ident)*) => { CUDA_MEMCPY3D { $($field: plane.$field,)* Depth: 1, ..Default::default() } };
    }
    let volume = one_layer!(srcXInBytes srcY srcMemoryType srcHost srcDevice srcPitch WidthInBytes Height
        dstXInBytes dstY dstMemoryType dstHost dstDevice dstPitch);
    Ok(ends!(volume))
}

pub(crate) fn plane(sim: &mut Locked, plane: &CUDA_MEMCPY2D, stream: Handle) -> Answer {
    let (to, from) = ends_of_plane(plane)?;
    copy(sim, "cuMemcpy2DAsync", to, from, Manner::Queued(stream))
}

pub(crate) fn plane_blocking(sim: &mut Locked, plane: &CUDA_MEMCPY2D) -> Answer {
    let (to, from) = ends_of_plane(plane)?;
    copy(sim, "cuMemcpy2D", to, from, Manner::Blocking)
}

pub(crate) fn volume_blocking(sim: &mut Locked, volume: &CUDA_MEMCPY3D) -> Answer {
    let (to, from) = ends!(volume);
    copy(sim, "cuMemcpy3D", to, from, Manner::Blocking)
}

pub(crate) fn volume(sim: &mut Locked, volume: &CUDA_MEMCPY3D, stream: Handle) -> Answer {
    let (to, from) = ends!(volume);
    copy(sim, "cuMemcpy3DAsync", to, from, Manner::Queued(stream))
}

pub(crate) fn peer_volume(sim: &mut Locked, volume: &CUDA_MEMCPY3D_PEER, stream: Handle) -> Answer {
    sim.context(volume.dstContext as Handle)?;
    sim.context(volume.srcContext as Handle)?;
    let (to, from) = ends!(volume);
    copy(sim, "cuMemcpy3DPeerAsync", to, from, Manner::Peer(stream))
}

//! The operations. Each is queued on the GPU and done to the model at once.

use std::ops::Range;

use cuspan_core::{
    Device, ErrorKind, Kernel, LaunchConfig, PinnedBuffer, Result, Stream, View, ViewMut, interop,
};
use cuspan_p2p::{self as p2p, CopyPlan, Piece, Route, Strided, Via};

use super::memory::{Source, Target};
use crate::fixture::{Rng, assert_same};

pub const KERNEL: &str = r#"
extern "C" __global__ void mix(unsigned char* y, const unsigned char* x, size_t n) {
    size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    if (i < n) y[i] = 3 * y[i] + x[i];
}"#;

/// Pinned memory that is being downloaded into, and what it must come to hold.
pub type Awaited = (PinnedBuffer<u8>, Vec<u8>);

pub struct Step<'a> {
    pub rng: &'a mut Rng,
    pub streams: &'a mut Vec<Stream>,
    pub awaited: &'a mut Vec<Awaited>,
    pub kernels: &'a [Kernel],
}

/// Whether the operation took place. A link may be closed, and then a forced direct copy must change nothing.
pub(super) fn happened(result: Result<()>, route: Option<Route>) -> Result<bool> {
    match result {
        Err(error) if error.kind() == ErrorKind::PeerAccess && route == Some(Route::Direct) => {
            Ok(false)
        }
        result => result.map(|()| true),
    }
}

fn sides<'a>(targets: &'a mut [Target<'_>]) -> Vec<&'a mut [u8]> {
    targets
        .iter_mut()
        .map(|target| &mut *target.model)
        .collect()
}

fn views_mut<'a>(targets: &'a mut [Target<'_>]) -> Result<Vec<ViewMut<'a, u8>>> {
    targets
        .iter_mut()
        .map(|target| target.view.slice_mut(..))
        .collect()
}

fn views<'a>(sources: &[Source<'a>]) -> Vec<View<'a, u8>> {
    sources.iter().map(|source| source.view).collect()
}

impl Step<'_> {
    /// There is at least one target and one source, and no target overlaps anything.
    pub fn any(&mut self, targets: &mut [Target<'_>], sources: &[Source<'_>]) -> Result<()> {
        let choice = self.rng.below(30);
        match choice {
            0 | 1 => return self.strided(&mut targets[0], sources[0]),
            2..=4 => return self.batch(targets, sources),
            5 | 6 => return self.fan_out(targets, sources[0]),
            7 => return self.gather(&mut targets[0], sources),
            20 | 21 => return self.swap(&mut targets[0], sources[0]),
            22 | 23 => return self.strided_with_host(&mut targets[0], sources[0]),
            24 if !interop::is_capturing() => return self.through_a_file(targets, sources),
            25 => return self.paged(&mut targets[0], sources[0]),
            26.. => return self.collective(targets),
            _ => {}
        }
        let (room, held) = (targets[0].model.len(), sources[0].model.len());
        let len = self.rng.up_to(
            room.min(held)
                .min(if choice < 11 { 256 } else { usize::MAX }),
        );
        let target = targets[0].part(self.rng.place(len, room))?;
        let source = sources[0].part(self.rng.place(len, held))?;
        match choice {
            8..=10 => self.launch(target, source),
            11 | 12 => self.write(target),
            13 | 14 => self.read(source),
            _ => self.copy(target, source),
        }
    }

    pub(super) fn stream(&mut self) -> Stream {
        self.rng.pick(self.streams).clone()
    }

    pub(super) fn stream_on(&mut self, gpu: Device) -> Result<Stream> {
        if self.streams.iter().all(|stream| stream.device() != gpu) {
            self.streams.push(gpu.create_stream()?);
        }
        let local: Vec<&Stream> = self
            .streams
            .iter()
            .filter(|stream| stream.device() == gpu)
            .collect();
        Ok((*self.rng.pick(&local)).clone())
    }

    fn route(&mut self) -> Option<Route> {
        *self
            .rng
            .pick(&[None, None, Some(Route::Direct), Some(Route::Staged)])
    }

    /// Now and then, it forces the copy engine.
    pub(super) fn via<'a>(&mut self, stream: &'a Stream, route: Option<Route>) -> Via<'a> {
        let via = route.map_or(stream.into(), |route| route.on(stream));
        if self.rng.one_in(4) {
            via.by_copy_engine()
        } else {
            via
        }
    }

    /// A shape that fits in a target and a source of these lengths, and where its rows lie in them.
    pub(super) fn shape(&mut self, rooms: [usize; 2]) -> (Strided, Vec<[Range<usize>; 2]>) {
        let (height, depth) = (1 + self.rng.below(4), 1 + self.rng.below(2));
        let width = self
            .rng
            .up_to((rooms[0].min(rooms[1]) / (height * depth)).min(32));
        let [(to_row, to_plane), (from_row, from_plane)] = rooms.map(|room| {
            let row = width + self.rng.below(room / (height * depth) - width + 1);
            (
                row,
                row * height + self.rng.below(room / depth - row * height + 1),
            )
        });
        let shape = Strided::new(width, height)
            .depth(depth)
            .target_row_pitch(to_row)
            .source_row_pitch(from_row);
        let starts = (0..height).flat_map(|y| {
            (0..depth).map(move |z| [y * to_row + z * to_plane, y * from_row + z * from_plane])
        });
        (
            shape
                .target_plane_pitch(to_plane)
                .source_plane_pitch(from_plane),
            starts
                .map(|starts| starts.map(|at| at..at + width))
                .collect(),
        )
    }

    fn write(&mut self, Target { mut view, model }: Target<'_>) -> Result<()> {
        let stream = self.stream_on(view.device())?;
        if self.rng.one_in(2) {
            let value = self.rng.word() as u8;
            model.fill(value);
            return stream.fill(&mut view, value);
        }
        model.copy_from_slice(&self.rng.bytes(model.len()));
        match self.rng.one_in(2) {
            true => stream.copy(&mut view, &*model),
            false => stream.copy(&mut view, &stream.device().pinned_pool().from_slice(model)?),
        }
    }

    fn read(&mut self, Source { view, model }: Source<'_>) -> Result<()> {
        let stream = self.stream_on(view.device())?;
        if self.rng.one_in(2) && !interop::is_capturing() {
            assert_same(&stream.download(&view)?, model, "a download");
            return Ok(());
        }
        let mut pinned = stream.device().pinned_pool().zeros::<u8>(model.len())?;
        stream.copy(&mut pinned, &view)?;
        self.awaited.push((pinned, model.to_vec()));
        Ok(())
    }

    fn launch(&mut self, Target { mut view, model }: Target<'_>, source: Source<'_>) -> Result<()> {
        let (gpu, len) = (view.device(), model.len());
        if len > 0
            && happened(
                p2p::enable_peer_access(gpu, source.view.device()),
                Some(Route::Direct),
            )?
        {
            let (stream, kernel) = (self.stream_on(gpu)?, &self.kernels[gpu.ordinal()]);
            // SAFETY: `mix` reads both and writes the first, below `n`.
            unsafe {
                stream.launch(
                    kernel,
                    LaunchConfig::for_len(len),
                    (&mut view, &source.view, len),
                )
            }?;
            model
                .iter_mut()
                .zip(source.model)
                .for_each(|(y, x)| *y = y.wrapping_mul(3).wrapping_add(*x));
        }
        Ok(())
    }

    fn copy(&mut self, Target { mut view, model }: Target<'_>, source: Source<'_>) -> Result<()> {
        let (route, stream, from) = (self.route(), self.stream(), &source.view);
        let result = match route {
            Some(route) => p2p::copy_peer_async(&mut view, from, route.on(&stream)),
            None if self.rng.one_in(8) && !interop::is_capturing() => {
                p2p::copy_peer(&mut view, from)
            }
            None if view.device() == from.device() && self.rng.one_in(2) => {
                self.stream_on(from.device())?.copy(&mut view, from)
            }
            None => p2p::copy_peer_async(&mut view, from, &stream),
        };
        if happened(result, route)? {
            model.copy_from_slice(source.model);
        }
        Ok(())
    }

    fn strided(&mut self, target: &mut Target<'_>, source: Source<'_>) -> Result<()> {
        let (shape, rows) = self.shape([target.model.len(), source.model.len()]);
        let (route, stream) = (self.route(), self.stream());
        if happened(
            p2p::copy_strided(
                &mut target.view,
                &source.view,
                shape,
                self.via(&stream, route),
            ),
            route,
        )? {
            rows.into_iter()
                .for_each(|[to, from]| target.model[to].copy_from_slice(&source.model[from]));
        }
        Ok(())
    }

    /// Pieces write the first two thirds of the targets, and read the sources or the last thirds.
    fn batch(&mut self, targets: &mut [Target<'_>], sources: &[Source<'_>]) -> Result<()> {
        let mut pieces: Vec<Piece> = Vec::new();
        let mut writes: Vec<(usize, usize, &[u8])> = Vec::new();
        let tails: Vec<Vec<u8>> = targets
            .iter()
            .map(|it| it.model[it.model.len() / 3 * 2..].to_vec())
            .collect();
        let mut ends = vec![0; targets.len()];
        for _ in 0..1 + self.rng.below(5) {
            let (target, within) = (self.rng.below(targets.len()), self.rng.one_in(4));
            let source = self
                .rng
                .below(if within { targets.len() } else { sources.len() });
            let held: &[u8] = if within {
                &tails[source]
            } else {
                sources[source].model
            };
            let room = targets[target].model.len() / 3 * 2 - ends[target];
            let len = self.rng.below(room.min(held.len()) + 1);
            let (to, from) = (
                ends[target] + self.rng.below((room - len).min(3) + 1),
                self.rng.place(len, held.len()),
            );
            let piece = |skipped: usize| Piece::new(to, skipped + from.start, len).target(target);
            pieces.push(match within {
                true => piece(targets[source].model.len() - held.len()).source_in_target(source),
                false => piece(0).source(source),
            });
            writes.push((target, to, &held[from]));
            ends[target] = to + len;
        }
        let (route, mut to, from) = (self.route(), views_mut(targets)?, views(sources));
        let result = match route {
            None => p2p::copy_batch(&mut to, &from, &pieces, &self.stream()),
            Some(route) => {
                let plan = CopyPlan::new(&to, &from, &pieces)?;
                // Another thread may open a link between two runs, so only the staged route is sure to repeat.
                let runs = if route == Route::Staged {
                    1 + self.rng.below(2)
                } else {
                    1
                };
                (0..runs).try_for_each(|_| {
                    let stream = self.stream();
                    plan.run(&mut to, &from, self.via(&stream, Some(route)))
                })
            }
        };
        if happened(result, route)? {
            let mut models = sides(targets);
            writes.into_iter().for_each(|(target, to, bytes)| {
                models[target][to..][..bytes.len()].copy_from_slice(bytes)
            });
        }
        Ok(())
    }

    fn fan_out(&mut self, targets: &mut [Target<'_>], source: Source<'_>) -> Result<()> {
        let (count, scatters) = (targets.len(), self.rng.one_in(2));
        let most = source.model.len() / if scatters { count } else { 1 };
        let len = self.rng.up_to(
            targets
                .iter()
                .map(|target| target.model.len())
                .fold(most, usize::min),
        );
        let mut parts: Vec<Target<'_>> = targets
            .iter_mut()
            .map(|it| it.part(self.rng.place(len, it.model.len())))
            .collect::<Result<_>>()?;
        let source = source.part(
            self.rng
                .place(if scatters { len * count } else { len }, source.model.len()),
        )?;
        for (index, model) in sides(&mut parts).into_iter().enumerate() {
            model.copy_from_slice(&source.model[if scatters { index * len } else { 0 }..][..len]);
        }
        match scatters {
            true => p2p::scatter(&mut views_mut(&mut parts)?, &source.view, &self.stream()),
            false => p2p::broadcast(&mut views_mut(&mut parts)?, &source.view, &self.stream()),
        }
    }

    fn gather(&mut self, target: &mut Target<'_>, sources: &[Source<'_>]) -> Result<()> {
        let room = target.model.len();
        let part = |source: &Source<'_>| {
            let len = self.rng.up_to(source.model.len().min(room / sources.len()));
            self.rng.place(len, source.model.len())
        };
        let parts: Vec<Source<'_>> = sources
            .iter()
            .map(part)
            .zip(sources)
            .map(|(range, it)| it.part(range))
            .collect::<Result<_>>()?;
        let bytes = parts
            .iter()
            .map(|part| part.model)
            .collect::<Vec<_>>()
            .concat();
        let mut target = target.part(self.rng.place(bytes.len(), room))?;
        target.model.copy_from_slice(&bytes);
        p2p::gather(&mut target.view, &views(&parts), &self.stream())
    }
}

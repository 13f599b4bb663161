//! The operations of an inference engine: swaps with the host, files, and kernels on some blocks of a cache.

use std::ops::Range;

use cuspan_core::{FileLoad, FileSave, LaunchConfig, Ranges, Result, interop};
use cuspan_p2p::{self as p2p, CopyPlan, Piece, Route};

use super::memory::{Source, Target};
use super::operations::{Step, happened};
use crate::fixture::assert_same;

impl Step<'_> {
    /// Places in a target and a source of these lengths. Those in the target do not overlap.
    fn places(&mut self, [room, held]: [usize; 2]) -> Vec<[Range<usize>; 2]> {
        let (count, mut end) = (1 + self.rng.below(5), 0);
        let mut places: Vec<[Range<usize>; 2]> = Vec::new();
        for _ in 0..count {
            let len = self.rng.below((room - end).min(held) / 2 + 1);
            let to = end + self.rng.below((room - end - len).min(3) + 1);
            end = to + len;
            places.push([to..end, self.rng.place(len, held)]);
        }
        self.rng.shuffle(&mut places);
        places
    }

    /// Pieces go out to pinned memory on one stream, and others come in from there on another.
    pub(super) fn swap(&mut self, target: &mut Target<'_>, source: Source<'_>) -> Result<()> {
        let mut model = self.rng.bytes(source.model.len());
        let mut host = [source.view.device().pinned_pool().from_slice(&model)?];
        let (out, back) = (
            self.places([model.len(); 2]),
            self.places([target.model.len(), model.len()]),
        );
        let pieces = |places: &[[Range<usize>; 2]]| -> Vec<Piece> {
            places
                .iter()
                .map(|[to, from]| Piece::new(to.start, from.start, to.len()))
                .collect()
        };
        let (first, second) = (self.stream(), self.stream());
        p2p::copy_batch(
            &mut host,
            &[source.view],
            &pieces(&out),
            self.via(&first, None),
        )?;
        let mut targets = [&mut target.view];
        CopyPlan::new(&targets, &host, &pieces(&back))?.run(
            &mut targets,
            &host,
            self.via(&second, None),
        )?;
        out.into_iter()
            .for_each(|[to, from]| model[to].copy_from_slice(&source.model[from]));
        back.into_iter()
            .for_each(|[to, from]| target.model[to].copy_from_slice(&model[from]));
        let [host] = host;
        self.awaited.push((host, model));
        Ok(())
    }

    /// Rows go out to a slice or to pinned memory, and others come in from there.
    pub(super) fn strided_with_host(
        &mut self,
        target: &mut Target<'_>,
        source: Source<'_>,
    ) -> Result<()> {
        let (mut model, first, second) = (
            self.rng.bytes(source.model.len()),
            self.stream(),
            self.stream(),
        );
        let (out, back) = (
            self.shape([model.len(); 2]),
            self.shape([target.model.len(), model.len()]),
        );
        let (mut slice, vias) = (
            model.clone(),
            [self.via(&first, None), self.via(&second, None)],
        );
        out.1
            .into_iter()
            .for_each(|[to, from]| model[to].copy_from_slice(&source.model[from]));
        back.1
            .into_iter()
            .for_each(|[to, from]| target.model[to].copy_from_slice(&model[from]));
        if self.rng.one_in(2) && !interop::is_capturing() {
            p2p::copy_strided(&mut slice, &source.view, out.0, vias[0])?;
            assert_same(&slice, &model, "rows in a slice");
            return p2p::copy_strided(&mut target.view, &slice, back.0, vias[1]);
        }
        let mut pinned = first.device().pinned_pool().from_slice(&slice)?;
        p2p::copy_strided(&mut pinned, &source.view, out.0, vias[0])?;
        p2p::copy_strided(&mut target.view, &pinned, back.0, vias[1])?;
        self.awaited.push((pinned, model));
        Ok(())
    }

    /// The sources are saved end to end, and a part of each target is loaded from there.
    pub(super) fn through_a_file(
        &mut self,
        targets: &mut [Target<'_>],
        sources: &[Source<'_>],
    ) -> Result<()> {
        let (file, mut bytes) = (
            tempfile::NamedTempFile::new().expect("a temporary file"),
            Vec::new(),
        );
        let (mut save, mut load) = (FileSave::new(), FileLoad::new());
        for source in sources {
            save.add(source.view, &file, bytes.len() as u64);
            bytes.extend(source.model);
        }
        save.run()?;
        for target in targets {
            let len = self.rng.up_to(target.model.len().min(bytes.len()));
            let from = self.rng.place(len, bytes.len());
            let Target { view, model } = target.part(self.rng.place(len, target.model.len()))?;
            load.add(view, &file, from.start as u64);
            model.copy_from_slice(&bytes[from]);
        }
        load.run()
    }

    /// A kernel gets both whole, and touches only their fronts. Other ranges are named too.
    pub(super) fn paged(&mut self, target: &mut Target<'_>, source: Source<'_>) -> Result<()> {
        let (gpu, rooms) = (
            target.view.device(),
            [target.model.len(), source.model.len()],
        );
        let len = self.rng.up_to(rooms[0].min(rooms[1]).min(256));
        if len == 0
            || !happened(
                p2p::enable_peer_access(gpu, source.view.device()),
                Some(Route::Direct),
            )?
        {
            return Ok(());
        }
        let mut named = |room: usize| {
            let (middle, other) = (self.rng.below(len), self.rng.below(room));
            Ranges::new([middle..len, other..other + 1, 0..middle])
        };
        let (written, read) = (named(rooms[0])?, named(rooms[1])?);
        // SAFETY: `mix` reads both and writes the first, below `n`, which is named.
        unsafe {
            let (to, from) = (
                target.view.unordered().writing(&written)?,
                source.view.unordered().reading(&read)?,
            );
            let args = if self.rng.one_in(2) {
                (to, from, len)
            } else {
                (to.fully_named(), from.fully_named(), len)
            };
            self.stream_on(gpu)?.launch(
                &self.kernels[gpu.ordinal()],
                LaunchConfig::for_len(len),
                args,
            )?;
        }
        target.model[..len]
            .iter_mut()
            .zip(source.model)
            .for_each(|(y, x)| *y = y.wrapping_mul(3).wrapping_add(*x));
        Ok(())
    }
}

//! A team's calls that only move data, which can therefore be of any type.

use cuspan_core::{AsView, AsViewMut, Buffer, DeviceMemory, Element, Result};

use super::Team;
use super::moves::Move;
use super::operands::{Checker, Source, Target, Targets, as_sources};

/// What a rank sets aside at a time in an all-to-all in place.
const MOST_SET_ASIDE: usize = 32 << 20;

impl Team {
    /// Copies the buffer of the rank `root` to all the other ranks' buffers.
    ///
    /// # Errors
    /// Those of [`Team`](Team#errors). The buffers must be equally long.
    pub fn broadcast<T: Element>(
        &self,
        buffers: &mut [impl AsViewMut<Element = T, Kind = DeviceMemory>],
        root: usize,
    ) -> Result<()> {
        let check = Checker::new::<T>(self, "broadcast");
        check.root(root)?;
        let mut targets = check.targets(buffers)?;
        check.common_len(&as_sources(&targets))?;
        let source = targets.remove(root).as_source();
        self.run_moves(vec![Move { source, targets }])
    }

    /// Cuts the buffers into one equal part for each rank, and copies part `r` of rank `r` to the same place in
    /// all the other ranks' buffers.
    ///
    /// # Errors
    /// Those of [`Team`](Team#errors). The buffers must have one length, which the number of ranks divides.
    pub fn all_gather<T: Element>(
        &self,
        buffers: &mut [impl AsViewMut<Element = T, Kind = DeviceMemory>],
    ) -> Result<()> {
        let check = Checker::new::<T>(self, "all-gather");
        let buffers = check.targets(buffers)?;
        let part_len = check.part_len(check.common_len(&as_sources(&buffers))?)?;
        let mut moves: Vec<Move<'_>> = Vec::new();
        for rank in 0..self.size() {
            let mut targets = part_of_each(&buffers, rank, part_len)?;
            let source = targets.remove(rank).as_source();
            moves.push(Move { source, targets });
        }
        self.run_moves(moves)
    }

    /// Fills every rank's target with all sources, in the order of the ranks.
    ///
    /// # Errors
    /// Those of [`Team`](Team#errors). The sources must be equally long, and each target as long as they are together.
    pub fn all_gather_into<T: Element>(
        &self,
        targets: &mut [impl AsViewMut<Element = T, Kind = DeviceMemory>],
        sources: &[impl AsView<Element = T, Kind = DeviceMemory>],
    ) -> Result<()> {
        let check = Checker::new::<T>(self, "all-gather");
        let wholes = check.targets(targets)?;
        let sources = check.sources(sources)?;
        let part_len = check.common_len(&sources)?;
        check.targets_have_len(&wholes, part_len * self.size())?;
        let mut moves: Vec<Move<'_>> = Vec::new();
        for source in sources {
            let targets = part_of_each(&wholes, source.rank, part_len)?;
            moves.push(Move { source, targets });
        }
        self.run_moves(moves)
    }

    /// Cuts the buffers into one equal part for each rank, and swaps part `a` of rank `b` with part `b` of rank `a`.
    /// It allocates a temporary of up to 32 MiB for each rank.
    ///
    /// # Errors
    /// Those of [`Team`](Team#errors). The buffers must have one length, which the number of ranks divides.
    pub fn all_to_all<T: Element>(
        &self,
        buffers: &mut [impl AsViewMut<Element = T, Kind = DeviceMemory>],
    ) -> Result<()> {
        let check = Checker::new::<T>(self, "all-to-all");
        let buffers = check.targets(buffers)?;
        let part_len = check.part_len(check.common_len(&as_sources(&buffers))?)?;
        if part_len == 0 || self.size() == 1 {
            return Ok(());
        }
        let step = part_len.min(MOST_SET_ASIDE / self.size().next_power_of_two());
        let mut temporaries: Vec<Buffer<u8>> = Vec::new();
        for stream in &self.streams {
            // SAFETY: a piece is copied there before it is read.
            temporaries.push(unsafe { stream.uninit(step * self.size()) }?);
        }
        let temporaries = check.targets(&mut temporaries)?;

        for start in (0..part_len).step_by(step) {
            let end = part_len.min(start + step);
            let mut setting_aside: Vec<Move<'_>> = Vec::new();
            let mut delivering: Vec<Move<'_>> = Vec::new();
            for (from, to) in self.pairs().filter(|(from, to)| from != to) {
                let sent = buffers[from].part(to, part_len)?.slice(start..end)?;
                let aside = temporaries[from].part(to, step)?.slice(0..end - start)?;
                let received = buffers[to].part(from, part_len)?.slice(start..end)?;
                setting_aside.push(Move::to_one(aside, sent.as_source()));
                delivering.push(Move::to_one(received, aside.as_source()));
            }
            self.run_moves(setting_aside)?;
            self.run_moves(delivering)?;
        }
        Ok(())
    }

    /// Cuts all buffers into one equal part for each rank, and copies part `a` of the source of rank `b` to part `b` of the
    /// target of rank `a`.
    ///
    /// # Errors
    /// Those of [`Team`](Team#errors). All buffers must have one length, which the number of ranks divides.
    pub fn all_to_all_into<T: Element>(
        &self,
        targets: &mut [impl AsViewMut<Element = T, Kind = DeviceMemory>],
        sources: &[impl AsView<Element = T, Kind = DeviceMemory>],
    ) -> Result<()> {
        let check = Checker::new::<T>(self, "all-to-all");
        let targets = check.targets(targets)?;
        let sources = check.sources(sources)?;
        let len = check.common_len(&sources)?;
        check.targets_have_len(&targets, len)?;
        let part_len = check.part_len(len)?;
        self.exchange_parts(&targets, &sources, |_, _| part_len)
    }

    /// An all-to-all in which rank `from` sends `counts[from][to]` elements to rank `to`. A count may be 0.
    ///
    /// A source holds its parts one after another, in the order of the ranks that they go to. A target gets its parts
    /// in the order of the ranks that they come from.
    ///
    /// ```
    /// # cuspan_sim::install().unwrap();
    /// let gpu = cuspan_core::Device::new(0)?;
    /// let streams = [gpu.create_stream()?, gpu.create_stream()?];
    /// let team = cuspan_p2p::Team::new(&streams)?;
    ///
    /// let sources = [streams[0].upload(&[1, 2, 3])?, streams[1].upload(&[4])?];
    /// let mut targets = [streams[0].zeros::<i32>(2)?, streams[1].zeros(2)?];
    /// team.all_to_all_uneven(&mut targets, &sources, &[[1, 2], [1, 0]])?;
    /// assert_eq!(streams[0].download(&targets[0])?, [1, 4]);
    /// assert_eq!(streams[1].download(&targets[1])?, [2, 3]);
    /// # Ok::<(), cuspan_core::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of [`Team`](Team#errors). Each source must be as long as all that its rank sends, and each target as all that its rank
    /// receives. Pass a view of a buffer that is longer.
    pub fn all_to_all_uneven<T: Element>(
        &self,
        targets: &mut [impl AsViewMut<Element = T, Kind = DeviceMemory>],
        sources: &[impl AsView<Element = T, Kind = DeviceMemory>],
        counts: &[impl AsRef<[usize]>],
    ) -> Result<()> {
        let check = Checker::new::<T>(self, "all-to-all");
        let targets = check.targets(targets)?;
        let sources = check.sources(sources)?;
        check.one_for_each_rank(counts.len(), "rows of counts")?;
        // Each row is read once, so that what is checked is what is used.
        let counts: Vec<&[usize]> = counts.iter().map(AsRef::as_ref).collect();
        for row in &counts {
            check.one_for_each_rank(row.len(), "counts in a row")?;
        }
        for rank in 0..self.size() {
            let sent: u128 = counts[rank].iter().map(|count| *count as u128).sum();
            let received: u128 = counts.iter().map(|row| row[rank] as u128).sum();
            let sides = [
                ("sends", sent, "source", sources[rank]),
                ("receives", received, "target", targets[rank].as_source()),
            ];
            for (verb, count, role, buffer) in sides {
                let len = buffer.len() / size_of::<T>();
                if count != len as u128 {
                    return Err(check.refuse(format_args!(
                        "rank {rank} {verb} {count} elements, but its {role} has {len}"
                    )));
                }
            }
        }
        self.exchange_parts(&targets, &sources, |from, to| {
            counts[from][to] * size_of::<T>()
        })
    }

    /// `part_len` gives the bytes that go from one rank to another.
    fn exchange_parts(
        &self,
        targets: &[Target<'_>],
        sources: &[Source<'_>],
        part_len: impl Fn(usize, usize) -> usize,
    ) -> Result<()> {
        let mut moves: Vec<Move<'_>> = Vec::new();
        for (from, to) in self.pairs() {
            let len = part_len(from, to);
            let sent_before: usize = (0..to).map(|earlier| part_len(from, earlier)).sum();
            let received_before: usize = (0..from).map(|earlier| part_len(earlier, to)).sum();
            moves.push(Move::to_one(
                targets[to].slice(received_before..received_before + len)?,
                sources[from].slice(sent_before..sent_before + len)?,
            ));
        }
        self.run_moves(moves)
    }

    /// Every sender with every receiver. Each run of as many pairs as there are ranks has every rank once on each side,
    /// so those copies can go at the same time.
    fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        let size = self.size();
        (0..size).flat_map(move |shift| (0..size).map(move |from| (from, (from + shift) % size)))
    }
}

fn part_of_each<'a>(wholes: &[Target<'a>], index: usize, len: usize) -> Result<Targets<'a>> {
    wholes.iter().map(|whole| whole.part(index, len)).collect()
}

//! A call's buffers as bytes, and the checks that come before anything is queued.

use std::fmt::Display;
use std::ops::Range;

use cuspan_core::{AsView, AsViewMut, DeviceMemory, Error, Result, View, ViewMut};
use smallvec::SmallVec;

use super::Team;
use crate::invalid;

/// Bytes of a rank's buffer.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub(super) rank: usize,
    pub(super) bytes: View<'a, u8>,
}

/// Bytes of a buffer that the call has borrowed exclusively.
#[derive(Clone, Copy)]
pub(super) struct Target<'a>(Source<'a>);

pub(super) type Sources<'a> = SmallVec<[Source<'a>; 8]>;
pub(super) type Targets<'a> = SmallVec<[Target<'a>; 8]>;

impl Source<'_> {
    pub(super) fn len(self) -> usize {
        self.bytes.len()
    }

    pub(super) fn slice(self, range: Range<usize>) -> Result<Self> {
        Ok(Self {
            rank: self.rank,
            bytes: self.bytes.slice(range)?,
        })
    }

    /// The part at `index`, if the bytes are cut into parts of `len` each.
    pub(super) fn part(self, index: usize, len: usize) -> Result<Self> {
        self.slice(index * len..(index + 1) * len)
    }
}

impl<'a> Target<'a> {
    pub(super) fn as_source(self) -> Source<'a> {
        self.0
    }

    pub(super) fn rank(self) -> usize {
        self.0.rank
    }

    pub(super) fn slice(self, range: Range<usize>) -> Result<Self> {
        self.0.slice(range).map(Self)
    }

    pub(super) fn part(self, index: usize, len: usize) -> Result<Self> {
        self.0.part(index, len).map(Self)
    }

    pub(super) fn for_writing(self) -> ViewMut<'a, u8> {
        // SAFETY: GPU memory has no host guards. A move's targets overlap none of its other operands, and
        // a share's overlap its sources only in a launch.
        unsafe { self.0.bytes.shared_mut() }
    }
}

pub(super) fn as_sources<'a>(targets: &[Target<'a>]) -> Sources<'a> {
    targets.iter().map(|target| target.as_source()).collect()
}

/// Checks the arguments of one call. It counts in bytes, and its errors in elements.
pub(super) struct Checker<'t> {
    team: &'t Team,
    /// It reads on from "cannot".
    action: &'static str,
    element_size: usize,
}

impl<'t> Checker<'t> {
    pub(super) fn new<T>(team: &'t Team, action: &'static str) -> Self {
        Self {
            team,
            action,
            element_size: size_of::<T>(),
        }
    }

    #[cold]
    pub(super) fn refuse(&self, why: impl Display) -> Error {
        let Self { team, action, .. } = self;
        invalid(format!(
            "cannot {action} in a team of {}: {why}",
            team.size()
        ))
    }

    /// `items` names what the list holds.
    pub(super) fn one_for_each_rank(&self, count: usize, items: &str) -> Result<()> {
        if count != self.team.size() {
            return Err(self.refuse(format_args!(
                "it takes one for each rank, but there are {count} {items}"
            )));
        }
        Ok(())
    }

    pub(super) fn root(&self, root: usize) -> Result<()> {
        if root >= self.team.size() {
            return Err(self.refuse(format_args!("there is no rank {root}")));
        }
        Ok(())
    }

    fn on_rank<'a>(
        &self,
        rank: usize,
        buffer: &'a impl AsView<Kind = DeviceMemory>,
        role: &str,
    ) -> Result<Source<'a>> {
        let view = buffer.as_view();
        let gpu = self.team.streams[rank].device();
        if view.device() != gpu {
            return Err(self.refuse(format_args!(
                "rank {rank} is on {gpu}, but its {role} is on {}",
                view.device()
            )));
        }
        let bytes = view.cast()?;
        Ok(Source { rank, bytes })
    }

    pub(super) fn sources<'a>(
        &self,
        buffers: &'a [impl AsView<Kind = DeviceMemory>],
    ) -> Result<Sources<'a>> {
        self.one_for_each_rank(buffers.len(), "sources")?;
        let mut sources = Sources::new();
        for (rank, buffer) in buffers.iter().enumerate() {
            sources.push(self.on_rank(rank, buffer, "source")?);
        }
        Ok(sources)
    }

    pub(super) fn target<'a>(
        &self,
        rank: usize,
        buffer: &'a mut impl AsViewMut<Kind = DeviceMemory>,
    ) -> Result<Target<'a>> {
        self.on_rank(rank, buffer, "buffer").map(Target)
    }

    pub(super) fn targets<'a>(
        &self,
        buffers: &'a mut [impl AsViewMut<Kind = DeviceMemory>],
    ) -> Result<Targets<'a>> {
        self.one_for_each_rank(buffers.len(), "buffers")?;
        let mut targets = Targets::new();
        for (rank, buffer) in buffers.iter_mut().enumerate() {
            targets.push(self.target(rank, buffer)?);
        }
        Ok(targets)
    }

    /// The length that all of them have.
    pub(super) fn common_len(&self, sources: &[Source<'_>]) -> Result<usize> {
        let len = sources[0].len();
        match sources.iter().find(|source| source.len() != len) {
            Some(other) => Err(self.refuse(format_args!(
                "rank 0 has {} elements, but rank {} has {}",
                len / self.element_size,
                other.rank,
                other.len() / self.element_size
            ))),
            None => Ok(len),
        }
    }

    /// The length of each part, if `len` is cut into one for each rank.
    pub(super) fn part_len(&self, len: usize) -> Result<usize> {
        let elements = len / self.element_size;
        let size = self.team.size();
        if !elements.is_multiple_of(size) {
            return Err(self.refuse(format_args!(
                "{elements} elements do not make {size} equal parts"
            )));
        }
        Ok(len / size)
    }

    pub(super) fn targets_have_len(&self, targets: &[Target<'_>], len: usize) -> Result<()> {
        match targets.iter().find(|target| target.0.len() != len) {
            Some(Target(other)) => Err(self.refuse(format_args!(
                "the target of rank {} has {} elements, but the result has {}",
                other.rank,
                other.len() / self.element_size,
                len / self.element_size
            ))),
            None => Ok(()),
        }
    }
}

//! Memory that work is given whole, though it touches only some ranges.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::kind::size;
use super::{Element, Rows};
use crate::error::{Error, Result};
use crate::runtime::{Range, RangeSet, Region, Touch};

/// Any number of ranges of elements, to [name as read or written](Unordered). They are recorded as one, so naming the
/// same ones again costs the same however many they are. Clones share them.
#[derive(Clone)]
pub struct Ranges<T> {
    /// In bytes.
    set: Option<Arc<RangeSet>>,
    element: PhantomData<fn() -> T>,
}

impl<T: Element> Ranges<T> {
    /// The ranges may be empty, overlap, and come in any order.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if one ends before it starts, or past the end of any memory.
    pub fn new(ranges: impl IntoIterator<Item = std::ops::Range<usize>>) -> Result<Self> {
        let mut wrong: Option<std::ops::Range<usize>> = None;
        // In this form, collecting takes over the memory of a vector that is given.
        let bytes = ranges.into_iter().filter_map(|range| {
            if range.start > range.end || range.end > isize::MAX as usize / size::<T>() {
                wrong.get_or_insert(range);
                return None;
            }
            (!range.is_empty())
                .then(|| Range::new(range.start * size::<T>(), range.end * size::<T>()))
        });
        let set = RangeSet::list(bytes.collect()).map(Arc::new);
        wrong.map_or(
            Ok(Self {
                set,
                element: PhantomData,
            }),
            |range| Err(Error::invalid(format!("{range:?} is no range of a buffer"))),
        )
    }
}

impl From<Rows> for Ranges<u8> {
    fn from(rows: Rows) -> Self {
        Self {
            set: Some(Arc::new(rows.set())),
            element: PhantomData,
        }
    }
}

impl<T> fmt::Debug for Ranges<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ranges")
            .field("count", &self.set.as_ref().map_or(0, |set| set.count()))
            .finish()
    }
}

/// Memory that is passed to a kernel and kept alive, but ordered only by the ranges that are named: for a kernel that
/// takes a whole cache and touches a few of its blocks. [`Buffer::unordered`](super::Buffer::unordered) makes one.
///
/// ```
/// # cuspan_sim::install().unwrap();
/// use cuspan_core::{Device, LaunchConfig, Program, Ranges};
///
/// let gpu = Device::new(0)?;
/// let (compute, swap) = (gpu.create_stream()?, gpu.create_stream()?);
/// let source = r#"extern "C" __global__ void mark(int* cache, int block) { cache[4 * block + threadIdx.x] = 1; }"#;
/// let mark = Program::new(source).build(gpu)?.kernel("mark")?;
/// let mut cache = compute.zeros::<i32>(12)?;
///
/// swap.fill(&mut cache.slice_mut(..4)?, 7)?;
/// let written = Ranges::new([8..12])?;
/// // SAFETY: `mark` writes block 2, which is named. So it does not wait for the fill.
/// unsafe { compute.launch(&mark, LaunchConfig::new(1, 4), (cache.unordered().writing(&written)?, 2))? };
/// assert_eq!(swap.download(&cache)?, [7, 7, 7, 7, 0, 0, 0, 0, 1, 1, 1, 1]);
/// # Ok::<(), cuspan_core::Error>(())
/// ```
#[derive(Clone, Copy)]
#[must_use]
pub struct Unordered<'a, T> {
    region: Region<'a>,
    reads: Option<&'a Ranges<T>>,
    writes: Option<&'a Ranges<T>>,
    has_unnamed: bool,
}

impl<'a, T: Element> Unordered<'a, T> {
    #[inline]
    pub(super) fn new(region: Region<'a>) -> Self {
        Self {
            region,
            reads: None,
            writes: None,
            has_unnamed: true,
        }
    }

    /// Names the ranges that the work reads, counted from this memory's first element.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if one lies outside the memory, or ranges to read have been
    /// named already.
    pub fn reading(self, ranges: &'a Ranges<T>) -> Result<Self> {
        Ok(Self {
            reads: Some(self.check(ranges, self.reads, "read")?),
            ..self
        })
    }

    /// Names the ranges that the work writes, and may read.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if one lies outside the memory, or ranges to write have been
    /// named already.
    pub fn writing(self, ranges: &'a Ranges<T>) -> Result<Self> {
        Ok(Self {
            writes: Some(self.check(ranges, self.writes, "written")?),
            ..self
        })
    }

    /// Says that all that the work touches here is named. Otherwise a launch keeps its place in its stream's order in a
    /// [parallel graph](crate::GraphBuilder::parallel).
    pub fn fully_named(self) -> Self {
        Self {
            has_unnamed: false,
            ..self
        }
    }

    fn check(
        self,
        ranges: &'a Ranges<T>,
        earlier: Option<&Ranges<T>>,
        how: &str,
    ) -> Result<&'a Ranges<T>> {
        let end = ranges.set.as_ref().map_or(0, |set| set.hull().end);
        let why = match earlier {
            None if end <= self.region.bytes => return Ok(ranges),
            None => format!(
                "they end at element {}, and it has {}",
                end / size::<T>(),
                self.region.bytes / size::<T>()
            ),
            Some(_) => "it has such ranges already, so put them all in one `Ranges`".into(),
        };
        Err(Error::invalid(format!(
            "cannot name ranges of {} as {how}: {why}",
            self.region.allocation.called("a buffer")
        )))
    }

    #[inline]
    pub(crate) fn parts(&self) -> (Region<'a>, Touch<'a>) {
        let set = |ranges: Option<&'a Ranges<T>>| ranges.and_then(|ranges| ranges.set.as_ref());
        (
            self.region,
            Touch::Only {
                reads: set(self.reads),
                writes: set(self.writes),
                has_unnamed: self.has_unnamed,
            },
        )
    }
}

impl<T> fmt::Debug for Unordered<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Unordered")
            .field("reads", &self.reads)
            .field("writes", &self.writes)
            .finish_non_exhaustive()
    }
}

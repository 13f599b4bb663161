//! Boxes of an array's texels.

use std::fmt;

use super::{Array, Texel};
use crate::driver::array::{self as raw, Corner};
use crate::error::{Error, Result};
use crate::runtime::Region;

/// A box in one level of an [`Array`], for reading. `&array` stands for all of its first level.
#[derive(Clone, Copy)]
pub struct ArrayView<'a, T> {
    array: &'a Array<T>,
    level: u32,
    origin: [usize; 3],
    size: [usize; 3],
}

/// A box in one level of an [`Array`], for writing. `&mut array` stands for all of its first level.
pub struct ArrayViewMut<'a, T>(pub(crate) ArrayView<'a, T>);

impl<T: Texel> Array<T> {
    /// All of one level.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if it has no such level.
    #[doc(alias("cuMipmappedArrayGetLevel", "cudaGetMipmappedArrayLevel", "get_level"))]
    pub fn level(&self, level: u32) -> Result<ArrayView<'_, T>> {
        let size: [usize; 3] = self.shape().size(level).ok_or_else(|| {
            Error::invalid(format!(
                "the array has levels 0 to {}, and no level {level}",
                self.shape().level_count() - 1
            ))
        })?;
        Ok(ArrayView {
            array: self,
            level,
            origin: [0; 3],
            size,
        })
    }

    /// Like [`level`](Self::level), for writing.
    ///
    /// # Errors
    /// As for [`level`](Self::level).
    pub fn level_mut(&mut self, level: u32) -> Result<ArrayViewMut<'_, T>> {
        self.level(level).map(ArrayViewMut)
    }
}

impl<'a, T: Texel> ArrayView<'a, T> {
    /// Its width, height and depth.
    pub fn size(&self) -> [usize; 3] {
        self.size
    }

    /// A smaller box, whose first texel is at `origin` in this one.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) unless it lies inside.
    pub fn part(self, origin: [usize; 3], size: [usize; 3]) -> Result<Self> {
        if (0..3).any(|axis| {
            origin[axis]
                .checked_add(size[axis])
                .is_none_or(|end| end > self.size[axis])
        }) {
            return Err(Error::invalid(format!(
                "a box of {size:?} at {origin:?} does not lie within {:?} texels",
                self.size
            )));
        }
        Ok(self.inner(origin, size))
    }

    fn inner(self, origin: [usize; 3], size: [usize; 3]) -> Self {
        Self {
            origin: [0, 1, 2].map(|axis| self.origin[axis] + origin[axis]),
            size,
            ..self
        }
    }

    pub(crate) fn texels(&self) -> usize {
        self.size.iter().product()
    }

    /// Its parts in order, each of whole rows, and of at most `texels` if a row is no longer.
    pub(crate) fn slabs(self, texels: usize) -> impl Iterator<Item = Self> {
        let [width, height, depth] = if self.texels() == 0 {
            [1, 1, 0]
        } else {
            self.size
        };
        let (rows, planes) = (
            (texels / width).clamp(1, height),
            (texels / (width * height)).max(1),
        );
        (0..depth).step_by(planes).flat_map(move |z| {
            (0..height).step_by(rows).map(move |y| {
                self.inner(
                    [0, y, z],
                    [width, rows.min(height - y), planes.min(depth - z)],
                )
            })
        })
    }

    /// From its first texel to its last.
    pub(crate) fn region(&self) -> Region<'a> {
        let (shape, whole) = (self.array.shape(), Region::whole(&self.array.allocation));
        if self.texels() == 0 {
            return whole.part(0, 0);
        }
        let [width, height, _] = shape.size_of(self.level);
        let index = |[x, y, z]: [usize; 3]| (z * height + y) * width + x;
        let (first, len) = (
            shape.texels_before(self.level) + index(self.origin),
            index(self.size.map(|side| side - 1)) + 1,
        );
        whole.part(first * size_of::<T>(), len * size_of::<T>())
    }

    /// That of its level.
    pub(crate) fn raw(&self) -> raw::Array {
        self.array.levels[self.level as usize]
    }

    pub(crate) fn corner(&self) -> Corner {
        let [x, y, z] = self.origin;
        Corner::Array(self.raw(), [x * size_of::<T>(), y, z])
    }
}

impl<T: Texel> ArrayViewMut<'_, T> {
    /// Its width, height and depth.
    pub fn size(&self) -> [usize; 3] {
        self.0.size
    }

    /// Like [`ArrayView::part`].
    ///
    /// # Errors
    /// As for [`ArrayView::part`].
    pub fn part(self, origin: [usize; 3], size: [usize; 3]) -> Result<Self> {
        self.0.part(origin, size).map(Self)
    }
}

impl<'a, T: Texel> From<&'a Array<T>> for ArrayView<'a, T> {
    fn from(array: &'a Array<T>) -> Self {
        Self {
            array,
            level: 0,
            origin: [0; 3],
            size: array.shape().size_of(0),
        }
    }
}

impl<'a, T: Texel> From<&'a mut Array<T>> for ArrayViewMut<'a, T> {
    fn from(array: &'a mut Array<T>) -> Self {
        Self(ArrayView::from(&*array))
    }
}

impl<T: Texel> fmt::Debug for ArrayView<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:?} texels at {:?} in level {} of {:?}",
            self.size, self.origin, self.level, self.array
        )
    }
}

impl<T: Texel> fmt::Debug for ArrayViewMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

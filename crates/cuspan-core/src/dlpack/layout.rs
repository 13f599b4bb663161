//! Where a tensor's elements lie in its memory.

use crate::error::{Error, Result};

pub(super) const MOST_AXES: usize = 64;

/// A tensor's shape and strides. Its memory is taken to run from its lowest element to its highest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    shape: Vec<usize>,
    strides: Vec<isize>,
    offset: usize,
    span: usize,
}

impl Layout {
    /// Row-major, with no gaps.
    ///
    /// # Errors
    /// As for [`strided`](Self::strided).
    pub fn contiguous(shape: &[usize]) -> Result<Self> {
        check_axes(shape.len())?;
        let mut strides: Vec<isize> = vec![1; shape.len()];
        for axis in (1..shape.len()).rev() {
            let len: isize = isize::try_from(shape[axis].max(1)).unwrap_or(isize::MAX);
            strides[axis - 1] = strides[axis].saturating_mul(len);
        }
        Self::strided(shape, &strides)
    }

    /// Strides are in elements, and may be zero or negative.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) for more than 64 axes, lists of two lengths, or more elements
    /// than fit in memory.
    pub fn strided(shape: &[usize], strides: &[isize]) -> Result<Self> {
        check_axes(shape.len().max(strides.len()))?;
        let refuse = |why: &str| {
            Error::invalid(format!(
                "a tensor of shape {shape:?} with strides {strides:?} {why}"
            ))
        };
        if shape.len() != strides.len() {
            return Err(refuse("needs one stride for each axis"));
        }
        let (mut offset, mut span): (usize, usize) = (0, usize::from(!shape.contains(&0)));
        for (len, stride) in shape.iter().zip(strides).filter(|_| !shape.contains(&0)) {
            let reach: usize = (len - 1).saturating_mul(stride.unsigned_abs());
            offset = offset.saturating_add(if *stride < 0 { reach } else { 0 });
            span = span.saturating_add(reach);
        }
        if shape
            .iter()
            .chain([&span])
            .any(|len| isize::try_from(*len).is_err())
        {
            return Err(refuse("is larger than any memory"));
        }
        Ok(Self {
            shape: shape.to_vec(),
            strides: strides.to_vec(),
            offset,
            span,
        })
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// How many elements lie between neighbours along each axis.
    pub fn strides(&self) -> &[isize] {
        &self.strides
    }

    /// Where in the memory the element lies whose indices are all 0. It is 0 unless a stride is negative.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// How many elements the memory has, gaps included.
    pub fn span(&self) -> usize {
        self.span
    }

    /// Whether it is row-major, with no gaps.
    pub fn is_contiguous(&self) -> bool {
        let axes = self
            .shape
            .iter()
            .zip(&self.strides)
            .rev()
            .filter(|(len, _)| **len > 1);
        let next = |expected: usize, (len, stride): (&usize, &isize)| {
            (usize::try_from(*stride) == Ok(expected)).then(|| expected * len)
        };
        self.span == 0 || axes.into_iter().try_fold(1, next).is_some()
    }
}

pub(super) fn check_axes(axes: usize) -> Result<()> {
    if axes > MOST_AXES {
        return Err(Error::invalid(format!(
            "a tensor has at most {MOST_AXES} axes, not {axes}"
        )));
    }
    Ok(())
}

//! Where a matrix's elements lie in its memory.

use std::fmt;

/// The most rows, columns or matrices, and the longest stride.
const MOST: usize = i32::MAX as usize;

/// The shape of a matrix or of a batch of them, and where the elements lie. Strides are in elements.
///
/// ```
/// use cuspan_blas::Layout;
///
/// // The 8 heads of 100 tokens, each token's heads side by side.
/// let heads = Layout::row_major(100, 64).stride(8 * 64).batch(8, 64);
/// assert_eq!(heads.to_string(), "8 x [100, 64]");
/// ```
#[doc(alias("cublasLtMatrixLayout_t", "cublasLtMatrixLayoutCreate"))]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Layout {
    /// The length of a line: a row if it is row-major, and else a column.
    pub(crate) inner: usize,
    /// How many lines.
    pub(crate) outer: usize,
    pub(crate) is_row_major: bool,
    pub(crate) stride: usize,
    pub(crate) batch: usize,
    pub(crate) batch_stride: usize,
}

impl Layout {
    /// One row after another, with no gaps.
    #[doc(alias = "CUBLASLT_ORDER_ROW")]
    #[inline]
    pub fn row_major(rows: usize, columns: usize) -> Self {
        Self {
            inner: columns,
            outer: rows,
            is_row_major: true,
            stride: columns,
            batch: 1,
            batch_stride: 0,
        }
    }

    /// One column after another, with no gaps.
    #[doc(alias = "CUBLASLT_ORDER_COL")]
    #[inline]
    pub fn column_major(rows: usize, columns: usize) -> Self {
        Self::row_major(columns, rows).transposed()
    }

    /// From the start of one row to the next, or of one column to the next if it is column-major.
    /// With only one such row or column it has no effect, whatever its value.
    #[doc(alias("leading dimension", "lda"))]
    #[inline]
    pub fn stride(self, stride: usize) -> Self {
        // PyTorch and NumPy give an axis of length 1 any stride, but cuBLASLt checks it all the same.
        if self.outer <= 1 || self.inner == 0 {
            return self;
        }
        Self { stride, ..self }
    }

    /// `count` such matrices, which start `stride` apart.
    #[doc(alias = "CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT")]
    #[inline]
    pub fn batch(self, count: usize, stride: usize) -> Self {
        Self {
            batch: count,
            batch_stride: if count > 1 { stride } else { 0 },
            ..self
        }
    }

    /// The same elements, with rows and columns exchanged.
    #[doc(alias = "CUBLAS_OP_T")]
    #[inline]
    pub fn transposed(self) -> Self {
        Self {
            is_row_major: !self.is_row_major,
            ..self
        }
    }

    /// The rows and columns of one matrix.
    #[inline]
    pub fn shape(&self) -> [usize; 2] {
        if self.is_row_major {
            [self.outer, self.inner]
        } else {
            [self.inner, self.outer]
        }
    }

    /// Describes the same elements as row-major or as column-major, where either is true: of a single row or column without gaps.
    /// Any other layout is returned as it is.
    #[inline]
    pub(crate) fn prefer_order(self, is_row_major: bool) -> Self {
        let is_dense_vector = self.outer == 1 || (self.inner == 1 && self.stride == 1);
        if self.is_row_major == is_row_major || !is_dense_vector {
            return self;
        }
        Self {
            inner: self.outer,
            outer: self.inner,
            stride: self.outer,
            is_row_major,
            ..self
        }
    }

    /// The elements from the first to the last, or what is wrong with it.
    #[inline]
    pub(crate) fn span(&self) -> Result<usize, &'static str> {
        let Self {
            inner,
            outer,
            stride,
            batch,
            batch_stride,
            ..
        } = *self;
        if inner | outer | stride | batch > MOST {
            return Err("its rows, columns, stride and count are each at most 2147483647");
        }
        if stride < inner {
            return Err("its stride is shorter than a row, or than a column if it is column-major");
        }
        if [inner, outer, batch].contains(&0) {
            return Ok(0);
        }
        Ok((batch - 1)
            .saturating_mul(batch_stride)
            .saturating_add(self.span_of_one()))
    }

    fn span_of_one(&self) -> usize {
        (self.outer - 1)
            .saturating_mul(self.stride)
            .saturating_add(self.inner)
    }

    /// Whether the matrices follow each other, or lie side by side within the stride. Its span is not 0, and fits in memory.
    #[inline]
    pub(crate) fn is_disjoint(&self) -> bool {
        let Self {
            inner,
            stride,
            batch,
            batch_stride,
            ..
        } = *self;
        batch == 1
            || batch_stride >= self.span_of_one()
            || (batch_stride >= inner && (batch - 1) * batch_stride + inner <= stride)
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.batch != 1 {
            write!(f, "{} x ", self.batch)?;
        }
        write!(f, "{:?}", self.shape())
    }
}

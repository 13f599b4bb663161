//! Views of buffers as matrices.

use cuspan_core::{AnyMemory, Error, MemoryKind, Result, View, ViewMut};

use crate::{Layout, Scalar, invalid};

/// A matrix to read, or a batch of them, that is known to lie within its buffer.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a, T: Scalar> {
    /// From its first element to its last.
    pub(crate) memory: View<'a, T, AnyMemory>,
    pub(crate) layout: Layout,
}

/// A matrix to write, or a batch of them that do not overlap, that is known to lie within its buffer.
#[derive(Debug)]
pub struct MatrixMut<'a, T: Scalar> {
    pub(crate) memory: ViewMut<'a, T, AnyMemory>,
    pub(crate) layout: Layout,
}

#[cold]
fn refuse(layout: &Layout, len: usize, why: &str) -> Error {
    invalid(format!(
        "cannot see {len} elements as a matrix of {layout}: {why}"
    ))
}

/// How many of `len` elements the layout spans.
#[inline]
fn fit(layout: &Layout, len: usize) -> Result<usize> {
    match layout.span() {
        Ok(span) if span <= len => Ok(span),
        Ok(span) => Err(refuse(layout, len, &format!("it spans {span}"))),
        Err(why) => Err(refuse(layout, len, why)),
    }
}

/// Fails unless a matrix without gaps has exactly `len` elements. A wrong length mostly means a wrong shape, and the
/// product would then be wrong too.
#[inline]
fn check_exact(layout: &Layout, len: usize) -> Result<()> {
    let span: usize = fit(layout, len)?;
    if span == len {
        return Ok(());
    }
    let why = format!(
        "it has only {span}. For a part of a buffer, pass a slice, or use `new` with a `Layout`"
    );
    Err(refuse(layout, len, &why))
}

impl<'a, T: Scalar> Matrix<'a, T> {
    /// Sees a `&buffer` or a view as a matrix that starts at its first element. Any elements past the matrix are not used.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`](cuspan_core::ErrorKind::InvalidInput) if it does not fit, or a length or the stride is past
    /// `i32::MAX`.
    #[inline]
    pub fn new<K: MemoryKind>(memory: impl Into<View<'a, T, K>>, layout: Layout) -> Result<Self> {
        let memory: View<'a, T, AnyMemory> = memory.into().erase_kind();
        Ok(Self {
            memory: memory.slice(..fit(&layout, memory.len())?)?,
            layout,
        })
    }
}

impl<'a, T: Scalar> MatrixMut<'a, T> {
    /// Sees a `&mut buffer` or a mutable view as a matrix that starts at its first element.
    ///
    /// # Errors
    /// As for [`Matrix::new`], and [`ErrorKind::InvalidInput`](cuspan_core::ErrorKind::InvalidInput) unless a batch's matrices
    /// follow each other or lie side by side within the stride.
    #[inline]
    pub fn new<K: MemoryKind>(
        memory: impl Into<ViewMut<'a, T, K>>,
        layout: Layout,
    ) -> Result<Self> {
        let memory: ViewMut<'a, T, AnyMemory> = memory.into().erase_kind();
        let span: usize = fit(&layout, memory.len())?;
        if span > 0 && !layout.is_disjoint() {
            return Err(refuse(
                &layout,
                memory.len(),
                "the matrices of a batch that is written must not overlap",
            ));
        }
        Ok(Self {
            memory: memory.into_slice(..span)?,
            layout,
        })
    }
}

macro_rules! matrices {
    ($($matrix:ident: $view:ident),*) => {$(
        impl<'a, T: Scalar> $matrix<'a, T> {
            /// Sees all of a buffer or a view as one row after another. For a part of a buffer, use [`new`](Self::new).
            ///
            /// # Errors
            /// [`ErrorKind::InvalidInput`](cuspan_core::ErrorKind::InvalidInput) unless it has exactly `rows * columns` elements, or
            /// if a length is past `i32::MAX`.
            #[inline]
            pub fn row_major<K: MemoryKind>(memory: impl Into<$view<'a, T, K>>, rows: usize, columns: usize) -> Result<Self> {
                Self::whole(memory.into(), Layout::row_major(rows, columns))
            }

            /// Sees all of a buffer or a view as one column after another. For a part of a buffer, use [`new`](Self::new).
            ///
            /// # Errors
            /// [`ErrorKind::InvalidInput`](cuspan_core::ErrorKind::InvalidInput) unless it has exactly `rows * columns` elements, or
            /// if a length is past `i32::MAX`.
            #[inline]
            pub fn column_major<K: MemoryKind>(memory: impl Into<$view<'a, T, K>>, rows: usize, columns: usize) -> Result<Self> {
                Self::whole(memory.into(), Layout::column_major(rows, columns))
            }

            #[inline]
            fn whole<K: MemoryKind>(memory: $view<'a, T, K>, layout: Layout) -> Result<Self> {
                check_exact(&layout, memory.len())?;
                Ok(Self { memory: memory.erase_kind(), layout })
            }

            /// The same elements, with rows and columns exchanged. Nothing is moved.
            #[doc(alias = "CUBLAS_OP_T")]
            #[inline]
            #[must_use]
            pub fn transposed(self) -> Self {
                Self { layout: self.layout.transposed(), ..self }
            }

            /// Its shape, and where its elements lie.
            pub fn layout(&self) -> Layout {
                self.layout
            }
        }
    )*};
}

matrices!(Matrix: View, MatrixMut: ViewMut);

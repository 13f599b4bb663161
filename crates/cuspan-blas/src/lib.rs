//! One safe matrix product on cuspan's buffers, over cuBLASLt.
//!
//! ```
//! # cuspan_sim::install().unwrap();
//! use cuspan_blas::{Matrix, MatrixMut, matmul};
//!
//! let stream = cuspan_core::Device::new(0)?.create_stream()?;
//! let x = stream.upload(&[1.0f32, 2.0, 3.0])?;
//! let weights = stream.upload(&[1.0f32, 0.0, 0.0, 1.0, 1.0, 1.0])?; // a row for each output
//! let mut y = stream.zeros::<f32>(2)?;
//!
//! let weights = Matrix::row_major(&weights, 2, 3)?;
//! matmul(MatrixMut::row_major(&mut y, 1, 2)?, Matrix::row_major(&x, 1, 3)?, weights.transposed(), &stream)?;
//! assert_eq!(stream.download(&y)?, [1.0, 6.0]);
//! # Ok::<(), cuspan_core::Error>(())
//! ```
//!
//! A product is ordered by its buffers like any other operation. It works from any thread and in graphs, parallel ones included.
//! cuBLASLt 12 or 13 is loaded on first use. Each context has one handle, and remembers the algorithms that were chosen for up to 4,096
//! kinds of product. A workspace of up to 32 MiB is allocated from the stream, for the products that need one.

mod layout;
mod library;
mod matmul;
mod matrix;
mod options;
mod plan;
mod scalar;

use cuspan_core::{Error, ErrorKind, interop};

pub use layout::Layout;
pub use matmul::{matmul, matmul_new, matmul_with};
pub use matrix::{Matrix, MatrixMut};
pub use options::{Activation, MatmulOptions};
pub use scalar::{Factor, Scalar};

fn invalid(message: String) -> Error {
    interop::error(ErrorKind::InvalidInput, message)
}

//! What a product does beyond multiplying.

use cuspan_core::{AnyMemory, MemoryKind, View, ViewMut};

use crate::Scalar;

/// What is applied to each element of a product last.
#[doc(alias = "cublasLtEpilogue_t")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Activation {
    /// Nothing.
    #[default]
    None,
    /// `max(x, 0)`. NaN stays NaN.
    Relu,
    /// The approximation of GELU by `tanh`, which is PyTorch's `gelu(x, approximate="tanh")`. cuBLASLt has no exact GELU.
    #[doc(alias("Gelu", "CUBLASLT_EPILOGUE_GELU"))]
    GeluTanh,
}

/// A vector that is added to each row of the target, or to each column.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bias<'a, C: Scalar> {
    pub(crate) values: View<'a, C, AnyMemory>,
    pub(crate) is_row: bool,
}

/// The options of `target = activation(alpha * a * b + beta * target + bias)`, for a target of `C`.
#[doc(alias("cublasLtMatmulDesc_t", "MatmulConfig"))]
#[derive(Debug)]
#[must_use]
pub struct MatmulOptions<'a, C: Scalar> {
    pub(crate) alpha: f64,
    pub(crate) beta: f64,
    pub(crate) bias: Option<Bias<'a, C>>,
    pub(crate) activation: Activation,
    pub(crate) scales: Option<[View<'a, f32, AnyMemory>; 2]>,
    pub(crate) tf32: bool,
    pub(crate) workspace: Option<ViewMut<'a, u8>>,
}

impl<C: Scalar> Default for MatmulOptions<'_, C> {
    #[inline]
    fn default() -> Self {
        Self {
            alpha: 1.0,
            beta: 0.0,
            bias: None,
            activation: Activation::None,
            scales: None,
            tf32: false,
            workspace: None,
        }
    }
}

impl<'a, C: Scalar> MatmulOptions<'a, C> {
    /// The product's factor: 1 unless set.
    pub fn alpha(self, alpha: f64) -> Self {
        Self { alpha, ..self }
    }

    /// The factor of what the target had. With 0, the default, that is not read.
    pub fn beta(self, beta: f64) -> Self {
        Self { beta, ..self }
    }

    /// A row to add to each row of the target, as a linear layer does. It has one element for each column. The target must be
    /// row-major. FP8 products in `f32` take no bias.
    #[doc(alias = "CUBLASLT_MATMUL_DESC_BIAS_POINTER")]
    pub fn bias<K: MemoryKind>(mut self, bias: impl Into<View<'a, C, K>>) -> Self {
        self.bias = Some(Bias {
            values: bias.into().erase_kind(),
            is_row: true,
        });
        self
    }

    /// A column to add to each column of the target, in place of a [`bias`](Self::bias). It has one element for each row. The target
    /// must be column-major.
    pub fn column_bias<K: MemoryKind>(mut self, bias: impl Into<View<'a, C, K>>) -> Self {
        self.bias = Some(Bias {
            values: bias.into().erase_kind(),
            is_row: false,
        });
        self
    }

    /// What is applied last.
    pub fn activation(self, activation: Activation) -> Self {
        Self { activation, ..self }
    }

    /// For FP8: what the elements of `a` and of `b` are multiplied by. Each is one number on the GPU, read when the product runs.
    /// One that is not aligned to 16 bytes is copied first.
    #[doc(alias(
        "CUBLASLT_MATMUL_DESC_A_SCALE_POINTER",
        "CUBLASLT_MATMUL_DESC_B_SCALE_POINTER"
    ))]
    pub fn scales<K: MemoryKind>(
        self,
        a: impl Into<View<'a, f32, K>>,
        b: impl Into<View<'a, f32, K>>,
    ) -> Self {
        Self {
            scales: Some([a.into().erase_kind(), b.into().erase_kind()]),
            ..self
        }
    }

    /// Whether factors of `f32` may be cut to 10 bits of fraction, which lets tensor cores multiply them.
    #[doc(alias = "CUBLAS_COMPUTE_32F_FAST_TF32")]
    pub fn tf32(self, tf32: bool) -> Self {
        Self { tf32, ..self }
    }

    /// Memory to work in, in place of an allocation from the stream. A product in a [joined capture](cuspan_core::Device::join_capture)
    /// has no other. Only algorithms that fit in it are chosen.
    pub fn workspace(self, workspace: impl Into<ViewMut<'a, u8>>) -> Self {
        Self {
            workspace: Some(workspace.into()),
            ..self
        }
    }
}

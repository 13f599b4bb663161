//! cuBLASLt's descriptors, and their attributes.

use cuspan_sys::cublaslt::{
    cublasComputeType_t as Compute, cublasLtMatmulDescAttributes_t as OfProduct,
    cublasLtMatmulPreferenceAttributes_t as OfPreference,
    cublasLtMatrixLayoutAttribute_t as OfLayout, cudaDataType as Type,
};

use super::{Answer, INVALID, UNSUPPORTED};
use crate::code::refuse;
use crate::engine::Number;

pub(super) trait Attributes {
    type Name;

    fn set(&mut self, which: Self::Name, value: &[u8]) -> Answer;
}

pub(super) fn not_modelled<T>(what: String) -> Answer<T> {
    refuse(format!("cuBLASLt's {what}"));
    Err(UNSUPPORTED)
}

fn narrow(value: &[u8]) -> Answer<u32> {
    value
        .try_into()
        .map(u32::from_ne_bytes)
        .map_err(|_| INVALID)
}

fn wide(value: &[u8]) -> Answer<usize> {
    value
        .try_into()
        .map(usize::from_ne_bytes)
        .map_err(|_| INVALID)
}

#[derive(Clone, Copy)]
pub(super) struct Description {
    pub(super) compute: Compute,
    pub(super) is_transposed: [bool; 2],
    pub(super) epilogue: u32,
    /// These are addresses, or 0.
    pub(super) bias: usize,
    pub(super) scales: [usize; 2],
}

impl Description {
    pub(super) fn new(compute: Compute, scale: Type) -> Answer<Self> {
        match (compute, scale) {
            (Compute::CUBLAS_COMPUTE_64F, Type::CUDA_R_64F)
            | (
                Compute::CUBLAS_COMPUTE_32F | Compute::CUBLAS_COMPUTE_32F_FAST_TF32,
                Type::CUDA_R_32F,
            ) => Ok(Self {
                compute,
                is_transposed: [false; 2],
                epilogue: 1,
                bias: 0,
                scales: [0; 2],
            }),
            _ => not_modelled(format!(
                "compute type {} with scale type {}",
                compute.0, scale.0
            )),
        }
    }
}

impl Attributes for Description {
    type Name = OfProduct;

    fn set(&mut self, which: OfProduct, value: &[u8]) -> Answer {
        match which {
            OfProduct::CUBLASLT_MATMUL_DESC_TRANSA => self.is_transposed[0] = narrow(value)? != 0,
            OfProduct::CUBLASLT_MATMUL_DESC_TRANSB => self.is_transposed[1] = narrow(value)? != 0,
            OfProduct::CUBLASLT_MATMUL_DESC_EPILOGUE => self.epilogue = narrow(value)?,
            OfProduct::CUBLASLT_MATMUL_DESC_BIAS_POINTER => self.bias = wide(value)?,
            OfProduct::CUBLASLT_MATMUL_DESC_A_SCALE_POINTER => self.scales[0] = wide(value)?,
            OfProduct::CUBLASLT_MATMUL_DESC_B_SCALE_POINTER => self.scales[1] = wide(value)?,
            OfProduct::CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET => _ = narrow(value)?,
            _ => return not_modelled(format!("attribute {} of a product", which.0)),
        }
        Ok(())
    }
}

/// A batch of column-major matrices. Strides are in elements.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub(super) number: Number,
    pub(super) shape: [usize; 2],
    pub(super) stride: usize,
    pub(super) batch: usize,
    pub(super) batch_stride: usize,
}

impl Layout {
    pub(super) fn new(number: Type, shape: [usize; 2], stride: i64) -> Answer<Self> {
        let number: Number = match number {
            Type::CUDA_R_64F => Number::F64,
            Type::CUDA_R_32F => Number::F32,
            Type::CUDA_R_16F => Number::F16,
            Type::CUDA_R_16BF => Number::Bf16,
            Type::CUDA_R_8F_E4M3 => Number::E4M3,
            Type::CUDA_R_8F_E5M2 => Number::E5M2,
            _ => return not_modelled(format!("data type {}", number.0)),
        };
        Ok(Self {
            number,
            shape,
            stride: stride.try_into().map_err(|_| INVALID)?,
            batch: 1,
            batch_stride: 0,
        })
    }
}

impl Attributes for Layout {
    type Name = OfLayout;

    fn set(&mut self, which: OfLayout, value: &[u8]) -> Answer {
        match which {
            OfLayout::CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT => self.batch = narrow(value)? as usize,
            OfLayout::CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET => {
                self.batch_stride = wide(value)?
            }
            _ => return not_modelled(format!("attribute {} of a layout", which.0)),
        }
        Ok(())
    }
}

pub(super) struct Preference {
    pub(super) workspace: usize,
    /// What the caller promises of the four operands' addresses.
    pub(super) alignments: [u32; 4],
}

impl Default for Preference {
    fn default() -> Self {
        Self {
            workspace: 0,
            alignments: [256; 4],
        }
    }
}

impl Attributes for Preference {
    type Name = OfPreference;

    fn set(&mut self, which: OfPreference, value: &[u8]) -> Answer {
        match which {
            OfPreference::CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES => self.workspace = wide(value)?,
            OfPreference::CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK => _ = narrow(value)?,
            OfPreference::CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES => {
                self.alignments[0] = narrow(value)?
            }
            OfPreference::CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES => {
                self.alignments[1] = narrow(value)?
            }
            OfPreference::CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES => {
                self.alignments[2] = narrow(value)?
            }
            OfPreference::CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES => {
                self.alignments[3] = narrow(value)?
            }
            _ => return not_modelled(format!("preference {}", which.0)),
        }
        Ok(())
    }
}

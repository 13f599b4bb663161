//! A Python module with one operator, `swish(x @ weights.T)`, for the float32 arrays of any library that speaks DLPack.

mod capsule;

use std::ptr;
use std::sync::Mutex;

use anyhow::{Result, bail, ensure};
use cuspan_blas::{Layout, Matrix, MatrixMut, matmul};
use cuspan_core::dlpack::{self, Tensor};
use cuspan_core::interop::Loan;
use cuspan_core::interop::sys::driver::CUstream;
use cuspan_core::{AsViewMut, Buffer, Device, Stream, ViewMut};
use pyo3::prelude::*;

#[cuspan_core::kernels("src/swish.cu")]
// SAFETY: `swish` stays below `n`, and each thread changes its own element.
unsafe mod gpu {
    #[threads(n)]
    fn swish(#[len(n)] y: &mut [f32], n: usize);
}

/// The operator, on one GPU. Its methods take the caller's stream by the number that DLPack has for it.
#[pyclass(frozen)]
struct Layer {
    stream: Stream,
    kernels: gpu::Kernels,
}

/// A result in cuspan's memory, for the `from_dlpack` of PyTorch, CuPy or JAX.
#[pyclass(frozen)]
struct Output {
    values: Mutex<Buffer<f32>>,
    shape: [usize; 2],
    gpu: Device,
}

/// A tensor as a matrix, which may be transposed or cut out of a wider one.
fn layout(tensor: &Tensor) -> Result<Layout> {
    Ok(match (tensor.layout().shape(), tensor.layout().strides()) {
        (&[rows, columns], _) if tensor.layout().is_contiguous() => {
            Layout::row_major(rows, columns)
        }
        (&[rows, columns], &[stride @ (0..), 1]) => {
            Layout::row_major(rows, columns).stride(stride as usize)
        }
        (&[rows, columns], &[1, stride @ (0..)]) => {
            Layout::column_major(rows, columns).stride(stride as usize)
        }
        (shape, strides) => {
            bail!("an array of shape {shape:?} with strides {strides:?} is no matrix")
        }
    })
}

/// Two tensors that were asked for on the caller's stream.
struct Inputs {
    tensors: [Tensor; 2],
    layouts: [Layout; 2],
    owner: CUstream,
}

impl Inputs {
    fn new(x: &Bound<'_, PyAny>, weights: &Bound<'_, PyAny>, stream: i64) -> Result<Self> {
        let tensors = [capsule::take(x, stream)?, capsule::take(weights, stream)?];
        let layouts = [layout(&tensors[0])?, layout(&tensors[1])?];
        Ok(Self {
            tensors,
            layouts,
            owner: ptr::with_exposed_provenance_mut(stream.try_into()?),
        })
    }

    fn output_shape(&self) -> [usize; 2] {
        self.layouts.map(|layout| layout.shape()[0])
    }
}

impl Layer {
    /// The loan is from the inputs' owner.
    fn queue(
        &self,
        loan: &Loan,
        inputs: &Inputs,
        mut y: ViewMut<'_, f32>,
    ) -> cuspan_core::Result<()> {
        let matrix = |at: usize| {
            Matrix::new(
                // SAFETY: the tensors were asked for on the owner's stream, and outlive the loan.
                unsafe { inputs.tensors[at].borrow::<f32>(loan) }?,
                inputs.layouts[at],
            )
        };
        let [rows, columns] = inputs.output_shape();
        matmul(
            MatrixMut::row_major(&mut y, rows, columns)?,
            matrix(0)?,
            matrix(1)?.transposed(),
            loan.stream(),
        )?;
        self.kernels.swish(loan.stream(), y)
    }
}

#[pymethods]
impl Layer {
    #[new]
    fn new(gpu: usize) -> Result<Self> {
        let gpu = Device::new(gpu)?;
        Ok(Self {
            stream: gpu.create_stream()?,
            kernels: gpu::Kernels::load(gpu)?,
        })
    }

    /// Gives a new array.
    fn apply(
        &self,
        x: &Bound<'_, PyAny>,
        weights: &Bound<'_, PyAny>,
        stream: i64,
    ) -> Result<Output> {
        let inputs = Inputs::new(x, weights, stream)?;
        let shape: [usize; 2] = inputs.output_shape();
        // SAFETY: the caller's stream is alive during the call.
        let values: Buffer<f32> = unsafe {
            self.stream.borrow_from(inputs.owner, |loan| {
                let mut values = self.stream.zeros(shape[0].saturating_mul(shape[1]))?;
                self.queue(loan, &inputs, values.as_view_mut())
                    .map(|()| values)
            })
        }?;
        Ok(Output {
            values: Mutex::new(values),
            shape,
            gpu: self.stream.device(),
        })
    }

    /// Writes the caller's array, which must not overlap the inputs. Only this way works while the stream `is_capturing`.
    fn apply_into(
        &self,
        out: &Bound<'_, PyAny>,
        x: &Bound<'_, PyAny>,
        weights: &Bound<'_, PyAny>,
        stream: i64,
        is_capturing: bool,
    ) -> Result<()> {
        let (inputs, out) = (
            Inputs::new(x, weights, stream)?,
            capsule::take(out, stream)?,
        );
        let shape: [usize; 2] = inputs.output_shape();
        ensure!(
            out.layout().is_contiguous() && out.layout().shape() == shape,
            "`out` must be contiguous, of shape {shape:?}"
        );
        // SAFETY: `out` was asked for on the owner's stream, and outlives the loan.
        let work = |loan: &Loan| self.queue(loan, &inputs, unsafe { out.borrow_mut(loan) }?);
        // SAFETY: the caller's stream is alive during the call, and whoever replays a graph keeps its arrays.
        Ok(unsafe {
            if is_capturing {
                self.stream.device().join_capture(inputs.owner, work)
            } else {
                self.stream.borrow_from(inputs.owner, work)
            }
        }?)
    }
}

#[pymethods]
impl Output {
    /// DLPack's number for a GPU's memory, and which GPU.
    fn __dlpack_device__(&self) -> (i32, usize) {
        (2, self.gpu.ordinal())
    }

    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__<'py>(
        &self,
        python: Python<'py>,
        stream: Option<i64>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, usize)>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        if copy == Some(true) || dl_device.is_some_and(|it| it != self.__dlpack_device__()) {
            return Err(capsule::refusal("this array cannot be copied"));
        }
        let layout = dlpack::Layout::contiguous(&self.shape).map_err(capsule::refusal)?;
        let mut values = self
            .values
            .lock()
            .unwrap_or_else(|poisoned| poisoned.into_inner());
        // SAFETY: the consumer keeps its stream for as long as its array, and cuspan has no later work on the values.
        let tensor = unsafe { Tensor::export_mut(&mut *values, layout, stream) };
        capsule::give(python, tensor.map_err(capsule::refusal)?, max_version)
    }
}

#[pymodule]
mod cuspan_operator {
    #[pymodule_export]
    use super::{Layer, Output};
}

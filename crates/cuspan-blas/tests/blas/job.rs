//! A product, done on the GPU and by the definition.

use cuspan_blas::{
    Activation, Factor, Layout, MatmulOptions, Matrix, MatrixMut, Scalar, matmul_with,
};
use cuspan_core::half::{bf16, f16};
use cuspan_core::{Buffer, Result, Stream};

pub trait Real: Scalar {
    const ERROR: f64;
    fn of(value: f64) -> Self;
    fn get(self) -> f64;
}

macro_rules! reals {
    ($($type:ty: $error:expr, $of:expr, $get:expr;)*) => {$(
        impl Real for $type {
            const ERROR: f64 = $error;
            fn of(value: f64) -> Self { $of(value) }
            fn get(self) -> f64 { $get(self) }
        }
    )*};
}
#[cfg(feature = "fp8")]
pub(crate) use reals;

reals! {
    f64: 1e-12, f64::from, f64::from;
    f32: 1e-5, |it| it as f32, f64::from;
    f16: 2e-3, f16::from_f64, f16::to_f64;
    bf16: 1e-2, bf16::from_f64, bf16::to_f64;
}

/// Quarters from -1.5 to 1.5, which every type holds exactly.
pub fn numbers<T: Real>(len: usize, seed: usize) -> Vec<T> {
    (0..len)
        .map(|at| T::of(((at * at + at / 7 + seed * 5) % 13) as f64 / 4.0 - 1.5))
        .collect()
}

#[derive(Clone, Copy, Debug)]
pub struct Job {
    /// Rows, depth and columns.
    pub size: [usize; 3],
    /// Each of these is of `a`, `b` and the target.
    pub row_major: [bool; 3],
    pub batches: [usize; 3],
    /// The elements before each matrix, and between its lines.
    pub gap: usize,
    pub alpha: f64,
    pub beta: f64,
    pub has_bias: bool,
    pub activation: Activation,
    pub scales: Option<[f32; 2]>,
}

impl Job {
    pub fn new(size: [usize; 3]) -> Self {
        let (row_major, activation) = ([true, false, true], Activation::None);
        Self {
            size,
            row_major,
            batches: [1; 3],
            gap: 0,
            alpha: 1.0,
            beta: 0.0,
            has_bias: false,
            activation,
            scales: None,
        }
    }

    /// An operand's layout, its buffer's length, and where an element is in that.
    fn operand(&self, which: usize) -> (Layout, usize, impl Fn(usize, usize, usize) -> usize) {
        let ([m, k, n], by_rows, count, gap) = (
            self.size,
            self.row_major[which],
            self.batches[which],
            self.gap,
        );
        let [rows, columns] = [[m, k], [k, n], [m, n]][which];
        let (layout, [lines, len]) = match by_rows {
            true => (Layout::row_major(rows, columns), [rows, columns]),
            false => (Layout::column_major(rows, columns), [columns, rows]),
        };
        let (stride, each) = (len + gap, lines * (len + gap) + gap);
        let at = move |batch: usize, row: usize, column: usize| {
            gap + batch % count * each
                + if by_rows {
                    row * stride + column
                } else {
                    column * stride + row
                }
        };
        (
            layout.stride(stride).batch(count, each),
            gap + count * each,
            at,
        )
    }

    pub fn check<A: Real + Factor<B, C>, B: Real, C: Real>(&self, stream: &Stream) -> Result<()> {
        let ([m, k, n], gap) = (self.size, self.gap);
        let [
            (of_a, a_len, in_a),
            (of_b, b_len, in_b),
            (of_c, c_len, in_c),
        ] = [0, 1, 2].map(|which| self.operand(which));
        let (a, b, c) = (
            numbers::<A>(a_len, 1),
            numbers::<B>(b_len, 2),
            numbers::<C>(c_len, 3),
        );
        let bias = numbers::<C>(gap + if self.row_major[2] { n } else { m }, 4);
        let (gpu_a, gpu_b, mut gpu_c, gpu_bias) = (
            stream.upload(&a)?,
            stream.upload(&b)?,
            stream.upload(&c)?,
            stream.upload(&bias)?,
        );
        let scales: Buffer<f32> = stream.upload(&self.scales.unwrap_or([1.0; 2]))?;
        let mut options = MatmulOptions::default()
            .alpha(self.alpha)
            .beta(self.beta)
            .activation(self.activation);
        if self.has_bias && self.row_major[2] {
            options = options.bias(gpu_bias.slice(gap..)?);
        } else if self.has_bias {
            options = options.column_bias(gpu_bias.slice(gap..)?);
        }
        if self.scales.is_some() {
            options = options.scales(scales.slice(..1)?, scales.slice(1..)?);
        }
        let (left, right) = (
            Matrix::new(gpu_a.slice(gap..)?, of_a)?,
            Matrix::new(gpu_b.slice(gap..)?, of_b)?,
        );
        matmul_with(
            MatrixMut::new(gpu_c.slice_mut(gap..)?, of_c)?,
            left,
            right,
            options,
            stream,
        )
        .inspect_err(|_| eprintln!("{self:?}"))?;

        let scale: f64 = self
            .scales
            .iter()
            .flatten()
            .map(|it| f64::from(*it))
            .product();
        let mut expected: Vec<f64> = c.iter().map(|it| it.get()).collect();
        for (batch, row, column) in
            (0..self.batches[2] * m * n).map(|at| (at / n / m, at / n % m, at % n))
        {
            let sum: f64 = (0..k)
                .map(|at| a[in_a(batch, row, at)].get() * b[in_b(batch, at, column)].get())
                .sum();
            let bias = if self.has_bias {
                bias[gap + if self.row_major[2] { column } else { row }].get()
            } else {
                0.0
            };
            let x =
                self.alpha * scale * sum + self.beta * expected[in_c(batch, row, column)] + bias;
            expected[in_c(batch, row, column)] = match self.activation {
                Activation::Relu => x.max(0.0),
                Activation::GeluTanh => {
                    x / (1.0 + (-1.595_769_121_605_730_8 * (x + 0.044715 * x * x * x)).exp())
                }
                _ => x,
            };
        }
        // The GPU's `tanh` is an approximation.
        let error = if self.activation == Activation::GeluTanh {
            C::ERROR.max(2e-3)
        } else {
            C::ERROR
        };
        for (at, (found, expected)) in stream
            .download(&gpu_c)?
            .into_iter()
            .zip(expected)
            .enumerate()
        {
            let (found, name) = (found.get(), std::any::type_name::<(A, C)>());
            assert!(
                (found - expected).abs() <= error * expected.abs().max(1.0),
                "{found} at {at}, not {expected}: {name} {self:?}"
            );
        }
        Ok(())
    }
}

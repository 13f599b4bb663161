//! Runs many expressions over many inputs in one kernel, and compares the bits of each result with a model's.

use std::ptr::null_mut;

use crate::cuda::{Memory, arg, enter};
use crate::harness::Outcome;
use crate::kernels::build_with_headers;

/// The words `a`, `b` and `c` that one thread starts from.
pub type Input = [u64; 3];

/// `as` reads the low bits of a word as another type, and `bits` does the reverse.
const PREAMBLE: &str = "#include <cuda_fp16.h>\n#include <cuda_bf16.h>\n#include <cuda_fp8.h>
    typedef unsigned long long word;
    template <class T> __device__ T as(word all) { T x; memcpy(&x, &all, sizeof x); return x; }
    template <class T> __device__ word bits(T x) { word all = 0; memcpy(&all, &x, sizeof x); return all; }";

struct Case {
    expression: String,
    model: Box<dyn Fn(Input) -> u64>,
    /// Whether a result will do, given the model's, which it differs from.
    is_close: Box<dyn Fn(u64, u64) -> bool>,
}

pub struct Sweep {
    declarations: String,
    cases: Vec<Case>,
}

impl Sweep {
    pub fn new(declarations: impl Into<String>) -> Self {
        Self {
            declarations: declarations.into(),
            cases: Vec::new(),
        }
    }

    pub fn exact(&mut self, expression: impl Into<String>, model: impl Fn(Input) -> u64 + 'static) {
        self.close(expression, model, |_, _| false);
    }

    pub fn close(
        &mut self,
        expression: impl Into<String>,
        model: impl Fn(Input) -> u64 + 'static,
        is_close: impl Fn(u64, u64) -> bool + 'static,
    ) {
        self.cases.push(Case {
            expression: expression.into(),
            model: Box::new(model),
            is_close: Box::new(is_close),
        });
    }

    fn source(&self) -> String {
        let store = |(at, case): (usize, &Case)| {
            format!("out[{at} * count + i] = bits({});\n", case.expression)
        };
        let stores: String = self.cases.iter().enumerate().map(store).collect();
        format!(
            "{PREAMBLE}
            extern \"C\" __global__ void sweep(const word* in, word* out, word count) {{
                word i = blockIdx.x * blockDim.x + threadIdx.x;
                if (i >= count) return;
                word a = in[3 * i], b = in[3 * i + 1], c = in[3 * i + 2];
                {}\n{stores}}}",
            self.declarations
        )
    }

    /// Fails with every expression that is ever wrong, and some of its wrong results.
    pub fn check(&self, inputs: &[Input]) -> Outcome {
        enter(0)?;
        let count: usize = inputs.len();
        let (given, out) = (
            Memory::from(inputs)?,
            Memory::new(8 * count * self.cases.len())?,
        );
        let arguments = [arg(&given.0), arg(&out.0), arg(&count)];
        build_with_headers(&self.source())?.launch(
            "sweep",
            count.div_ceil(128) as u32,
            128,
            null_mut(),
            &arguments,
        )?;
        let results: Vec<u64> = out.values(count * self.cases.len())?;
        let mut report: String = String::new();
        for (case, results) in self.cases.iter().zip(results.chunks(count)) {
            let all = inputs
                .iter()
                .zip(results)
                .map(|(input, got)| (input, *got, (case.model)(*input)));
            let wrong: Vec<_> = all
                .filter(|(_, got, wanted)| got != wanted && !(case.is_close)(*got, *wanted))
                .collect();
            if !wrong.is_empty() {
                let some: Vec<_> = wrong.iter().step_by(wrong.len().div_ceil(5)).collect();
                report += &format!(
                    "\n{} is wrong {} times, as in (input, got, wanted) {some:x?}",
                    case.expression,
                    wrong.len()
                );
            }
        }
        if report.is_empty() {
            Ok(())
        } else {
            Err(report.into())
        }
    }
}

/// Words that look random, and are the same on every run.
pub fn scattered(count: u64) -> impl Iterator<Item = Input> {
    let mix = |seed: u64| {
        (0..3)
            .fold(seed + 1, |x, _| {
                (x ^ x >> 29).wrapping_mul(0x9E37_79B9_7F4A_7C15)
            })
            .rotate_left(23)
    };
    (0..count).map(move |at| [0, 1, 2].map(|part| mix(3 * at + part)))
}

/// As `a`: every 16-bit value, and then at each larger size all ties of the small floats' first steps, their neighbours, and a
/// scattering.
pub fn integers() -> Vec<Input> {
    let marks = (0..64).flat_map(|shift| {
        [1, 257, 259, 2049, 2051, 0x100_0001, 0x100_0003].map(|top: u64| top << shift)
    });
    let near = marks
        .flat_map(|x| [x.wrapping_sub(1), x, x + 1])
        .flat_map(|x| [x, x.wrapping_neg()]);
    let others = scattered(8192).map(|[a, b, _]| (a as i64 >> (b % 64)) as u64);
    (0..1 << 16)
        .chain(near)
        .chain(others)
        .map(|a| [a, 0, 0])
        .collect()
}

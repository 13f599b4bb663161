//! The types that NCCL moves, and reducing them.

use std::fmt;

use crate::engine::Number;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Element {
    /// An integer of this many bytes.
    Signed(usize),
    Unsigned(usize),
    Float(Number),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reduction {
    Sum,
    Product,
    Max,
    Min,
    Average,
}

impl Element {
    pub(crate) fn size(self) -> usize {
        match self {
            Self::Signed(size) | Self::Unsigned(size) => size,
            Self::Float(number) => number.size(),
        }
    }

    /// Combines equally long `sources` in their order.
    pub(super) fn reduce(self, by: Reduction, sources: &[&[u8]]) -> Vec<u8> {
        let size: usize = self.size();
        let mut result: Vec<u8> = vec![0; sources.first().map_or(0, |first| first.len())];
        for (index, out) in result.chunks_exact_mut(size).enumerate() {
            let values = sources.iter().map(|source| &source[index * size..][..size]);
            match self {
                Self::Float(number) => reduce_floats(number, by, values, out),
                _ => reduce_integers(self == Self::Signed(size), by, values, out),
            }
        }
        result
    }
}

/// Sums and products wrap, and an average divides the wrapped sum.
fn reduce_integers<'a>(
    is_signed: bool,
    by: Reduction,
    values: impl ExactSizeIterator<Item = &'a [u8]>,
    out: &mut [u8],
) {
    let (count, spare) = (values.len() as i128, 128 - 8 * out.len());
    let wrap = |value: i128| match is_signed {
        true => value << spare >> spare,
        false => (value.cast_unsigned() << spare >> spare).cast_signed(),
    };
    let read = |bytes: &[u8]| {
        wrap(
            bytes
                .iter()
                .rev()
                .fold(0, |value, byte| value << 8 | i128::from(*byte)),
        )
    };
    let combined = values.map(read).reduce(|a, b| match by {
        Reduction::Sum | Reduction::Average => wrap(a + b),
        Reduction::Product => wrap(a.wrapping_mul(b)),
        Reduction::Max => a.max(b),
        Reduction::Min => a.min(b),
    });
    let result: i128 = combined.unwrap_or(0) / if by == Reduction::Average { count } else { 1 };
    out.copy_from_slice(&result.to_le_bytes()[..out.len()]);
}

/// As in NCCL, each step rounds to the type, and an average scales each value before the sum.
fn reduce_floats<'a>(
    number: Number,
    by: Reduction,
    values: impl ExactSizeIterator<Item = &'a [u8]>,
    out: &mut [u8],
) {
    let at: usize = out.as_mut_ptr() as usize;
    // SAFETY: `out` is one element long.
    let round = |value: f64| unsafe {
        number.write(at, value);
        number.read(at)
    };
    let scale: Option<f64> = (by == Reduction::Average).then(|| round(1.0 / values.len() as f64));
    // SAFETY: each value is one element long.
    let values = values.map(|bytes| unsafe { number.read(bytes.as_ptr() as usize) });
    let combined = values
        .map(|value| scale.map_or(value, |scale| round(value * scale)))
        .reduce(|a, b| {
            round(match by {
                Reduction::Sum | Reduction::Average => a + b,
                Reduction::Product => a * b,
                Reduction::Max => a.max(b),
                Reduction::Min => a.min(b),
            })
        });
    round(combined.unwrap_or(0.0));
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Signed(size) => write!(f, "int{}", 8 * size),
            Self::Unsigned(size) => write!(f, "uint{}", 8 * size),
            Self::Float(Number::Bf16) => f.write_str("bfloat16"),
            Self::Float(Number::E4M3) => f.write_str("float8e4m3"),
            Self::Float(Number::E5M2) => f.write_str("float8e5m2"),
            Self::Float(number) => write!(f, "float{}", 8 * number.size()),
        }
    }
}

impl fmt::Display for Reduction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Sum => "sum",
            Self::Product => "product",
            Self::Max => "max",
            Self::Min => "min",
            Self::Average => "average",
        })
    }
}

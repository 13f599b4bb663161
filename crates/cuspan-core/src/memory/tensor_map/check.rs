//! Checking a tensor against its memory, which the driver is not told of, and against the GPU's limits, which it does not name.

use std::any::type_name;
use std::fmt::Display;
use std::ops::RangeInclusive;

use cuspan_sys::driver::{
    CUtensorMapDataType as Type, CUtensorMapFloatOOBfill, CUtensorMapInterleave,
    CUtensorMapL2promotion, CUtensorMapSwizzle,
};

use super::{Im2col, Interleave, Swizzle, TensorElement, TensorMapOptions};
use crate::driver::tensor_map::{MOST_AXES, Tensor};

/// The GPU moves pieces of this many bytes.
const PIECE: usize = 16;

pub(super) struct Layout {
    pub(super) tensor: Tensor,
    /// The bytes that a store can touch, from the first on.
    pub(super) reach: usize,
    /// Why a store would change bytes that are not the tensor's, if it would.
    pub(super) store_refusal: Option<String>,
    element: usize,
    /// The most bytes in a tile's row, if that is checked.
    widest_row: Option<usize>,
}

/// There are no more values than axes.
pub(super) fn padded<T: Copy>(values: &[T], filler: T) -> [T; MOST_AXES] {
    std::array::from_fn(|axis| values.get(axis).copied().unwrap_or(filler))
}

fn require(holds: bool, why: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(why()) }
}

fn within<T: PartialOrd + Display>(
    field: impl Display,
    value: T,
    range: RangeInclusive<T>,
) -> Result<(), String> {
    require(range.contains(&value), || {
        format!(
            "{field} is {} to {}, not {value}",
            range.start(),
            range.end()
        )
    })
}

fn all_within<T: PartialOrd + Display + Copy>(
    field: &str,
    values: &[T],
    len: usize,
    range: RangeInclusive<T>,
) -> Result<(), String> {
    require(values.len() == len, || {
        format!(
            "`{field}` needs {len} values for this shape, not {}",
            values.len()
        )
    })?;
    values.iter().enumerate().try_for_each(|(axis, value)| {
        within(format_args!("`{field}[{axis}]`"), *value, range.clone())
    })
}

fn element_type<T: TensorElement>(options: &TensorMapOptions) -> Result<Type, String> {
    let name: &str = type_name::<T>();
    require(T::IS_FLOAT || !options.nan_outside, || {
        format!("`nan_outside` needs floats, not {name}")
    })?;
    let wanted = match (options.tf32, options.flush_subnormals) {
        (false, false) => return Ok(Type(T::TYPE)),
        (false, true) => Type::CU_TENSOR_MAP_DATA_TYPE_FLOAT32_FTZ,
        (true, false) => Type::CU_TENSOR_MAP_DATA_TYPE_TFLOAT32,
        (true, true) => Type::CU_TENSOR_MAP_DATA_TYPE_TFLOAT32_FTZ,
    };
    require(
        Type(T::TYPE) == Type::CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
        || format!("`tf32` and `flush_subnormals` need f32, not {name}"),
    )?;
    Ok(wanted)
}

/// A store writes the last piece of a row whole, even past the tensor's edge. That is allowed only where it hits padding.
/// `row`, `reach` and `available` are in bytes.
fn check_store(
    tensor: &Tensor,
    row: usize,
    reach: usize,
    available: usize,
    options: &TensorMapOptions,
) -> Result<(), String> {
    let excess: usize = row.next_multiple_of(PIECE) - row;
    if excess == 0 {
        return Ok(());
    }
    require(options.padded_rows, || {
        format!(
            "a store would overwrite the {excess} bytes after each row of {row} bytes, because the GPU writes whole \
             pieces of {PIECE}. If those bytes are padding, set `TensorMapOptions::padded_rows`"
        )
    })?;
    for axis in 1..tensor.rank as usize {
        let stride: u64 = tensor.strides[axis - 1];
        let rows_overlap = tensor.sizes[axis] > 1 && (1..row as u64).contains(&stride);
        require(!rows_overlap, || {
            format!(
                "rows of {row} bytes that start {stride} bytes apart have no padding for a store to overwrite"
            )
        })?;
    }
    require(reach <= available, || {
        format!(
            "a store overwrites the last row's padding too, so writing needs {reach} bytes, and the memory has {available}"
        )
    })
}

impl Layout {
    /// A tensor in `bytes` of memory at `address`.
    pub(super) fn new<T: TensorElement>(
        address: u64,
        bytes: usize,
        shape: &[usize],
        options: &TensorMapOptions,
    ) -> Result<Self, String> {
        let (rank, element) = (shape.len(), size_of::<T>());
        // What the first axis counts, what addresses are multiples of, and the fewest axes.
        let (unit, alignment, least) = match options.interleave {
            Interleave::None => (element, PIECE, 1),
            Interleave::Bytes16 => (16, 16, 3),
            Interleave::Bytes32 => (32, 32, 3),
        };
        within("the number of axes", rank, least..=MOST_AXES)?;
        all_within("shape", shape, rank, 1..=1 << 31)?;
        require(
            options.interleave != Interleave::Bytes32 || options.swizzle == Swizzle::Span32,
            || "an `interleave` of 32 bytes needs a `swizzle` of 32".into(),
        )?;
        let steps: &[u32] = options.steps.as_deref().unwrap_or(&[1; MOST_AXES][..rank]);
        all_within("steps", steps, rank, 1..=8)?;
        require(
            steps[0] == 1 || options.interleave != Interleave::None,
            || format!("`steps[0]` is 1, not {}", steps[0]),
        )?;

        let (row, most_stride): (usize, usize) = (shape[0] * unit, (1 << 40) - 1);
        let strides: Vec<usize> = match &options.strides {
            Some(given) => {
                all_within("strides", given, rank - 1, 0..=most_stride / element)?;
                given.iter().map(|stride| stride * element).collect()
            }
            None => (1..rank)
                .map(|axis| {
                    shape[1..axis]
                        .iter()
                        .fold(row, |stride, size| stride.saturating_mul(*size))
                })
                .collect(),
        };
        let last_row: u128 = strides
            .iter()
            .zip(&shape[1..])
            .map(|(stride, size)| *stride as u128 * (*size as u128 - 1))
            .sum();
        let extent: u128 = last_row + row as u128;
        require(extent <= bytes as u128, || {
            format!(
                "a `shape` of {shape:?} spans {} elements, and the memory has {}",
                extent / element as u128,
                bytes / element
            )
        })?;
        for (axis, stride) in strides.iter().enumerate() {
            require(stride.is_multiple_of(alignment), || {
                format!(
                    "`strides[{axis}]` is a multiple of {alignment} bytes, not {stride}: pad the rows, and set `strides`"
                )
            })?;
        }
        let past: u64 = address % alignment as u64;
        require(past == 0, || {
            format!(
                "the memory must start at a multiple of {alignment} bytes, and starts {past} past one"
            )
        })?;

        // The driver numbers these options as they are declared.
        let tensor = Tensor {
            address,
            element: element_type::<T>(options)?,
            rank: rank as u32,
            sizes: padded(shape, 1).map(|size| size as u64),
            strides: padded(&strides, 0).map(|stride| stride as u64),
            steps: padded(steps, 1),
            interleave: CUtensorMapInterleave(options.interleave as u32),
            swizzle: CUtensorMapSwizzle(options.swizzle as u32),
            promotion: CUtensorMapL2promotion(options.l2_promotion as u32),
            fill: CUtensorMapFloatOOBfill(options.nan_outside.into()),
        };
        let span: usize = if options.swizzle == Swizzle::None {
            usize::MAX
        } else {
            PIECE << options.swizzle as u32
        };
        let widest_row = (options.interleave == Interleave::None).then_some(span);
        let reach: usize = last_row as usize + row.next_multiple_of(PIECE);
        Ok(Self {
            store_refusal: check_store(&tensor, row, reach, bytes, options).err(),
            tensor,
            reach,
            element,
            widest_row,
        })
    }

    /// `most_bytes` is the shared memory of a block.
    pub(super) fn check_tile(&self, tile: &[u32], most_bytes: usize) -> Result<(), String> {
        all_within("tile", tile, self.tensor.rank as usize, 1..=256)?;
        self.check_row("tile[0]", tile[0])?;
        let taken = tile
            .iter()
            .zip(self.tensor.steps)
            .map(|(side, step)| side.div_ceil(step) as usize);
        let bytes: usize = taken.product::<usize>() * self.element;
        require(bytes <= most_bytes, || {
            format!(
                "a `tile` has at most the {most_bytes} bytes of a block's shared memory, not {bytes}"
            )
        })
    }

    pub(super) fn check_gather(&self, gather: &Im2col) -> Result<(), String> {
        let rank = self.tensor.rank as usize;
        within("the number of axes", rank, 3..=MOST_AXES)?;
        within("`channels`", gather.channels, 1..=256)?;
        within("`pixels`", gather.pixels, 1..=1024)?;
        self.check_row("channels", gather.channels)?;
        let Some([lower, upper]) = &gather.corners else {
            return Ok(());
        };
        // The sides of an image share 16 bits.
        let bound: i32 = 1 << (16 / (rank - 2) - 1);
        all_within("lower", lower, rank - 2, -bound..=bound - 1)?;
        all_within("upper", upper, rank - 2, -bound..=bound - 1)?;
        (0..rank - 2).try_for_each(|axis| {
            let left: i64 =
                self.tensor.sizes[axis + 1] as i64 + i64::from(upper[axis] - lower[axis]);
            require(left > 0, || {
                format!(
                    "`lower[{axis}]` and `upper[{axis}]` leave no pixel of {}",
                    self.tensor.sizes[axis + 1]
                )
            })
        })
    }

    fn check_row(&self, field: &str, elements: u32) -> Result<(), String> {
        let Some(widest) = self.widest_row else {
            return Ok(());
        };
        let bytes: usize = elements as usize * self.element;
        require(bytes.is_multiple_of(PIECE), || {
            format!("`{field}` makes a multiple of {PIECE} bytes, not {bytes}")
        })?;
        require(bytes <= widest, || {
            format!("`{field}` makes at most the `swizzle`'s {widest} bytes, not {bytes}")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn store_refusal<T: TensorElement>(
        bytes: usize,
        shape: &[usize],
        options: &TensorMapOptions,
    ) -> String {
        let layout = Layout::new::<T>(0, bytes, shape, options).unwrap();
        layout.store_refusal.unwrap_or_default()
    }

    fn check_every_width<T: TensorElement>() {
        let per_piece = PIECE / size_of::<T>();
        for rank in 1..=MOST_AXES {
            let strides = [4, 8, 16, 32].map(|pieces| pieces * per_piece);
            let plain = TensorMapOptions::default().strides(&strides[..rank - 1]);
            let padded = plain.clone().padded_rows(true);
            for width in 1..=2 * per_piece {
                let shape = &[width, 2, 2, 2, 2][..rank];
                let refusal = store_refusal::<T>(4096, shape, &plain);
                if width.is_multiple_of(per_piece) {
                    assert_eq!(refusal, "");
                } else {
                    assert!(refusal.contains("padded_rows"), "{shape:?}");
                }
                assert_eq!(store_refusal::<T>(4096, shape, &padded), "");
            }
        }
    }

    #[test]
    fn a_store_needs_rows_of_whole_pieces_or_declared_padding() {
        check_every_width::<u8>();
        check_every_width::<half::bf16>();
        check_every_width::<f32>();
        check_every_width::<f64>();
    }

    #[test]
    fn declared_padding_must_lie_in_the_memory_and_outside_the_next_row() {
        let padded = TensorMapOptions::default().padded_rows(true);
        let refusal = store_refusal::<f32>(52, &[5, 2], &padded.clone().strides(&[8]));
        assert!(refusal.contains("needs 64 bytes, and the memory has 52"));
        let refusal = store_refusal::<f32>(64, &[5, 2], &padded.strides(&[4]));
        assert!(refusal.contains("no padding"));
    }
}

//! Transposes a matrix with the tensor memory accelerator of `sm_90`, which moves whole tiles.

use anyhow::Result;
use cuspan_core::Device;
use cuspan_core::tensor_map::{TensorMap, TensorMapOptions};
use cuspan_examples::{random_floats, skip, verify};

// Neither is a multiple of the tile. A row has a multiple of 16 bytes, as it must.
const ROWS: usize = 1000;
const COLUMNS: usize = 524;

#[cuspan_core::kernels("src/bin/tensor_map/transpose.cu")]
// SAFETY: `transpose` loads through `from` and stores through `to`, each block its own tile.
unsafe mod gpu {
    pub const TILE: u32 = 32;

    /// # Safety
    /// Both maps must be plain two-dimensional maps of `f32`, with tiles of `TILE` by `TILE`, and their memory must not overlap.
    #[threads(COLUMNS, ROWS)]
    #[block(TILE, TILE)]
    unsafe fn transpose(from: &TensorMap, to: &mut TensorMap);
}

fn main() -> Result<()> {
    let gpu = Device::new(0)?;
    if !gpu.properties().tensor_map_access_supported()? {
        skip(format!("{gpu} has no tensor maps"));
    }
    let stream = gpu.create_stream()?;
    let kernels = gpu::Kernels::load(gpu)?;

    let numbers: Vec<f32> = random_floats(ROWS * COLUMNS);
    let matrix = stream.upload(&numbers)?;
    let turned = stream.zeros::<f32>(ROWS * COLUMNS)?;
    let tile = [gpu::TILE, gpu::TILE];
    let from = TensorMap::tiled(
        &matrix,
        &[COLUMNS, ROWS],
        &tile,
        TensorMapOptions::default(),
    )?;
    let mut to = TensorMap::tiled(
        &turned,
        &[ROWS, COLUMNS],
        &tile,
        TensorMapOptions::default(),
    )?;
    // SAFETY: the maps have the kernel's tile, and each has its own buffer of `f32`.
    unsafe { kernels.transpose(&stream, &from, &mut to)? };

    let expected = (0..ROWS * COLUMNS).map(|index| numbers[index % ROWS * COLUMNS + index / ROWS]);
    verify("the transpose", &stream.download(&turned)?, expected)
}

//! Transposes a matrix with the tensor memory accelerator of `sm_90`, which moves whole tiles.

use anyhow::Result;
use cuspan_core::tensor_map::{TensorMap, TensorMapOptions};
use cuspan_core::{Device, LaunchConfig, Program};
use cuspan_examples::{random_floats, skip, verify};

// Neither is a multiple of the tile. A row has a multiple of 16 bytes, as it must.
const ROWS: usize = 1000;
const COLUMNS: usize = 524;
const TILE: u32 = 32;

fn main() -> Result<()> {
    let gpu = Device::new(0)?;
    if !gpu.properties().tensor_map_access_supported()? {
        skip(format!("{gpu} has no tensor maps"));
    }
    let stream = gpu.create_stream()?;
    let transpose = Program::new(include_str!("transpose.cu"))
        .define("TILE", TILE)
        .build(gpu)?
        .kernel("transpose")?;

    let numbers: Vec<f32> = random_floats(ROWS * COLUMNS);
    let (matrix, turned) = (
        stream.upload(&numbers)?,
        stream.zeros::<f32>(ROWS * COLUMNS)?,
    );
    let from = TensorMap::tiled(
        &matrix,
        &[COLUMNS, ROWS],
        &[TILE, TILE],
        TensorMapOptions::default(),
    )?;
    let mut to = TensorMap::tiled(
        &turned,
        &[ROWS, COLUMNS],
        &[TILE, TILE],
        TensorMapOptions::default(),
    )?;

    let grid: (u32, u32) = (
        (COLUMNS as u32).div_ceil(TILE),
        (ROWS as u32).div_ceil(TILE),
    );
    // SAFETY: `transpose` loads through the first map and stores through the second, each block its own tile.
    unsafe {
        stream.launch(
            &transpose,
            LaunchConfig::new(grid, (TILE, TILE)),
            (&from, &mut to),
        )?
    };

    let expected = (0..ROWS * COLUMNS).map(|index| numbers[index % ROWS * COLUMNS + index / ROWS]);
    verify("the transpose", &stream.download(&turned)?, expected)
}

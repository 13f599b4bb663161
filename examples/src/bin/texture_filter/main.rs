//! Enlarges an image with the texture unit's bilinear filter, and checks that against the CPU.

use anyhow::{Result, ensure};
use cuspan_core::Device;
use cuspan_core::texture::{
    AddressMode, Array, ArrayShape, Filter, ReadMode, Surface, Texture, TextureOptions,
};
use cuspan_examples::{is_simulated, skip};

const SMALL: usize = 37;
const LARGE: usize = 256;
/// The GPU's weights along each axis are multiples of 1/256.
const TOLERANCE: f32 = 2.0 / 256.0;

#[cuspan_core::kernels("src/bin/texture_filter/resample.cu")]
// SAFETY: `resample` only reads the texture, and writes each pixel of a square once.
unsafe mod gpu {
    /// # Safety
    /// `image` must be a plane that is read as `f32`. `out` must be another plane, of at least `side` by `side` elements of `f32`.
    #[threads(side, side)]
    #[block(16, 16)]
    unsafe fn resample(image: &Texture, out: &mut Surface, side: u32);
}

/// The image repeats past its edges.
fn sample_on_cpu(image: &[u8], index: usize) -> f32 {
    let neighbours = |pixel: usize| {
        let at: f32 = (pixel as f32 + 0.5) / LARGE as f32 * SMALL as f32 - 0.5 + SMALL as f32;
        [
            (at as usize % SMALL, 1.0 - at.fract()),
            ((at as usize + 1) % SMALL, at.fract()),
        ]
    };
    let row = |y: usize| {
        neighbours(index % LARGE)
            .iter()
            .map(|(x, weight)| weight * f32::from(image[y * SMALL + x]))
            .sum::<f32>()
    };
    neighbours(index / LARGE)
        .iter()
        .map(|(y, weight)| weight * row(*y) / 255.0)
        .sum()
}

fn main() -> Result<()> {
    let gpu = Device::new(0)?;
    if is_simulated(gpu) {
        skip("the simulator has no textures");
    }
    let loader = gpu.create_stream()?;
    let worker = gpu.create_stream()?;
    let kernels = gpu::Kernels::load(gpu)?;

    let pixels: Vec<u8> = std::iter::repeat_with(|| fastrand::u8(..))
        .take(SMALL * SMALL)
        .collect();
    let mut small = Array::<u8>::zeros(ArrayShape::plane(SMALL, SMALL), &loader)?;
    let mut large = Array::<f32>::zeros(ArrayShape::plane(LARGE, LARGE), &loader)?;
    loader.copy_to_array(&mut small, &pixels)?;

    let options = TextureOptions::default()
        .filter(Filter::Linear)
        .read_mode(ReadMode::Normalized)
        .normalized_coordinates(true)
        .address_modes([AddressMode::Wrap; 3]);
    let image = Texture::new(&small, options)?;
    let mut out = Surface::new(&mut large, 0)?;
    // SAFETY: `image` reads `small` as `f32`, and `large` is a plane of `LARGE` by `LARGE` elements of `f32`.
    unsafe { kernels.resample(&worker, &image, &mut out, LARGE.try_into()?)? };

    // No events: the launch has waited for the upload, and this waits for the launch.
    let mut found: Vec<f32> = vec![0.0; LARGE * LARGE];
    loader.copy_from_array(&mut found, &large)?;
    let errors = found
        .iter()
        .enumerate()
        .map(|(index, value)| (value - sample_on_cpu(&pixels, index)).abs());
    let worst: f32 = errors.max_by(f32::total_cmp).unwrap_or_default();
    ensure!(worst <= TOLERANCE, "a pixel is {worst} from the CPU's");
    println!(
        "{SMALL}x{SMALL} to {LARGE}x{LARGE} on {gpu}: every pixel is within {worst:.4} of the CPU's"
    );
    Ok(())
}

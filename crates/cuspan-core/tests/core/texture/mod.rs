//! Arrays, textures and surfaces.

mod arrays;
mod refusals;
mod sampling;

use std::sync::OnceLock;

use cuspan_core::texture::Texture;
use cuspan_core::{Device, Kernel, LaunchConfig, Module, ObjectCode, Program, Result, Stream};

fn kernel(name: &str) -> Result<Kernel> {
    static CODE: OnceLock<Result<ObjectCode>> = OnceLock::new();
    let gpu = Device::new(0)?;
    let code = CODE.get_or_init(|| {
        Program::new(include_str!("kernels.cu"))
            .arch(gpu.arch())
            .compile()
    });
    Module::load(&code.clone()?, gpu)?.kernel(name)
}

/// What one of the kernels finds at each of some coordinates.
fn sample(stream: &Stream, name: &str, texture: &Texture, at: &[[f32; 4]]) -> Result<Vec<f32>> {
    let (at, mut out) = (stream.upload(at)?, stream.zeros::<f32>(at.len())?);
    // SAFETY: each thread reads its coordinates and the texture, and writes its element.
    unsafe {
        stream.launch(
            &kernel(name)?,
            LaunchConfig::new(1, at.len() as u32),
            (texture, &at, &mut out),
        )?
    };
    stream.download(&out)
}

fn counting(len: usize) -> Vec<f32> {
    (0..len).map(|index| index as f32).collect()
}

//! Arrays, and the textures and surfaces that kernels reach them through.
//!
//! An [`Array`] is GPU memory in a layout that suits lookups in two and three dimensions. A kernel reads it through a [`Texture`],
//! which can interpolate and handle edges, and writes it through a [`Surface`]. A texture can lie over a buffer too. Both keep their
//! memory alive, and work with them is ordered as work on that memory is. The simulator has none of this.
//!
//! ```no_run
//! use cuspan_core::texture::{Array, ArrayShape, Filter, Texture, TextureOptions};
//! use cuspan_core::{Device, LaunchConfig, Program};
//!
//! let gpu = Device::new(0)?;
//! let stream = gpu.create_stream()?;
//! let source = r#"extern "C" __global__ void middle(cudaTextureObject_t image, float* out) { *out = tex2D<float>(image, 1, 1); }"#;
//! let middle = Program::new(source).build(gpu)?.kernel("middle")?;
//!
//! let mut image = Array::<f32>::zeros(ArrayShape::plane(2, 2), &stream)?;
//! stream.copy_to_array(&mut image, &[1.0, 2.0, 3.0, 4.0])?;
//! let smooth = Texture::new(&image, TextureOptions::default().filter(Filter::Linear))?;
//! let mut out = stream.zeros::<f32>(1)?;
//! // SAFETY: `middle` reads the texture and writes one element.
//! unsafe { stream.launch(&middle, LaunchConfig::new(1, 1), (&smooth, &mut out))? };
//! assert_eq!(stream.download(&out)?, [2.5]);
//! # Ok::<(), cuspan_core::Error>(())
//! ```

mod array;
mod objects;
mod options;
mod shape;
mod texel;
mod view;

pub use array::Array;
pub use objects::{Surface, Texture};
pub use options::{AddressMode, Filter, ReadMode, TextureOptions};
pub use shape::ArrayShape;
pub use texel::Texel;
pub use view::{ArrayView, ArrayViewMut};

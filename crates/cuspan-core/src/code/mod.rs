//! Device code: compiling it, loading it, and the shapes that it can be launched in.

mod attributes;
mod config;
mod module;
mod program;
mod types;

pub use config::{ClusterPolicy, Dim3, LaunchConfig};
pub(crate) use module::Function;
pub use module::{Kernel, KernelAttributes, KernelParameter, Module};
pub(crate) use program::spell_macro_value;
pub use program::{CppStandard, Linker, ObjectCode, ObjectKind, PrecompiledHeaders, Program};
pub(crate) use types::{Class, CudaType, Expected, Parameter, RustType, Scalar};

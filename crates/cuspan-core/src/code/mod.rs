//! Device code: compiling it, loading it, and the shapes that it can be launched in.

mod attributes;
mod config;
mod module;
mod program;

pub use config::{ClusterPolicy, Dim3, LaunchConfig};
pub(crate) use module::Function;
pub use module::{Kernel, KernelAttributes, KernelParameter, Module};
pub(crate) use program::Number;
pub use program::{CppStandard, Linker, ObjectCode, ObjectKind, PrecompiledHeaders, Program};

//! Device code: compiling it, loading it, and the shapes that it can be launched in.

mod config;
mod module;
mod program;

pub use config::{Dim3, LaunchConfig};
pub(crate) use module::Function;
pub use module::{Kernel, KernelAttributes, Module};
pub(crate) use program::Number;
pub use program::{CppStandard, Linker, ObjectCode, ObjectKind, Program};

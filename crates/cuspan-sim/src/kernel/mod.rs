//! Running kernels: one thread at a time, with every access checked.

mod contract;
mod footprint;
mod hazards;
mod launch;
mod library;
mod module;
mod run;
mod threads;
mod touched;
mod watch;

pub(crate) use contract::{Contract, Named, Right};
pub(crate) use hazards::Allowed;
pub(crate) use launch::{Launch, Shape};
pub(crate) use library::parameter_types;
pub(crate) use module::{Kernel, Module};
pub(crate) use run::Stacks;

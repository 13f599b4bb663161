//! The driver's state and calls, a file for each family. `api` connects them to their C signatures.

pub(crate) mod attributes;
pub(crate) mod capture;
pub(crate) mod capture_mode;
mod collective;
pub(crate) mod context;
pub(crate) mod copy;
pub(crate) mod device;
pub(crate) mod event;
pub(crate) mod fill;
pub(crate) mod graph;
pub(crate) mod green;
pub(crate) mod launch;
pub(crate) mod leaks;
pub(crate) mod library;
pub(crate) mod limits;
pub(crate) mod managed;
pub(crate) mod memory;
pub(crate) mod module;
pub(crate) mod occupancy;
pub(crate) mod peer;
pub(crate) mod pointer;
pub(crate) mod pool;
mod product;
pub(crate) mod settings;
mod state;
pub(crate) mod stream;
pub(crate) mod virtual_memory;

pub(crate) use state::{Handle, Locked, Scope, Sim, is_forked, lock};

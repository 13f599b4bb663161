//! Simulated memory. Device addresses are addresses of the process, so kernels use them as they are.

mod allocation;
mod backing;
mod mapping;
mod names;
mod pool;
mod space;
pub(crate) mod traffic;
mod unwritten;

pub(crate) use allocation::{Advice, Allocation, Kind};
pub(crate) use backing::{JUNK, memory_file};
pub(crate) use mapping::{GRAIN, Mapping, NOT_MAPPED, Physical};
pub(crate) use pool::Pool;
pub(crate) use space::Space;
pub(crate) use unwritten::Unwritten;

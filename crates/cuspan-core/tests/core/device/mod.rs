//! Devices, their properties and their contexts.

mod contexts;
mod identity;
mod limits;
mod partitions;
mod properties;
mod singleton;

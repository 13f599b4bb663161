//! Devices, their properties and their contexts.

mod contexts;
mod identity;
mod properties;
mod singleton;

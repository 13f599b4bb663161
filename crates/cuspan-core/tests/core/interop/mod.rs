//! Working with other libraries.

mod adopting;
mod libraries;
mod scope;
mod support;

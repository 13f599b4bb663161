//! Tensor maps.

mod moving;
mod refusals;

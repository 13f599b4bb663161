//! Ordering by buffer.

mod cost;
mod freedom;
mod hazards;
mod naming;
mod scaling;
mod unordered;

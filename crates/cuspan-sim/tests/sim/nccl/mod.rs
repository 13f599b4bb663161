//! The simulator's NCCL, through its C functions.

#[macro_use]
mod ranks;

mod arguments;
mod communicators;
mod disagreements;
mod hangs;
mod installing;
mod ordering;
mod patience;
mod values;

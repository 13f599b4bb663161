//! The numeric types and intrinsics, over all their values or a dense sweep, against models that share no code with them.

mod format;
mod fp8;
mod halves;
mod intrinsics;
mod sweep;

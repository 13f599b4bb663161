//! What cuspan's own tests stand on. With no feature it has only the probe for a real GPU, which xtask needs too.

#![allow(missing_debug_implementations)]

#[cfg(feature = "fixtures")]
pub mod fixtures;
#[cfg(feature = "harness")]
pub mod harness;
pub mod probe;

//! The fixtures that the tests of cuspan-core and cuspan-p2p both take in.

// Each binary uses its own part.
#![allow(dead_code)]

mod gate;
mod warnings;

use std::sync::OnceLock;

use cuspan_core::{Context, Device, Error, ErrorKind, Result};

pub use gate::Gate;
pub use warnings::Warnings;

/// Checks that a call failed with an error of this kind, whose message has all these parts.
#[track_caller]
pub fn assert_fails<T>(result: Result<T>, kind: ErrorKind, parts: &[&str]) -> Error {
    let Err(error) = result else {
        panic!("expected a {kind:?} error with {parts:?}, but the call succeeded")
    };
    assert_eq!(error.kind(), kind, "{error}");
    for part in parts {
        assert!(error.to_string().contains(part), "{part:?} is missing from: {error}");
    }
    error
}

/// [`assert_fails`] with one part.
#[track_caller]
pub fn refused<T>(result: Result<T>, kind: ErrorKind, words: &str) {
    assert_fails(result, kind, &[words]);
}

/// A context of GPU 0 that is not the primary one.
pub fn second_context() -> Result<Context> {
    // A real one costs a second, and a simulated one that is alive at exit is a leak.
    static SHARED: OnceLock<Result<Context>> = OnceLock::new();
    let create = || Device::new(0)?.create_context();
    if crate::harness::simulated() { create() } else { SHARED.get_or_init(create).clone() }
}

//! The fixtures that the tests of cuspan-core and cuspan-p2p both take in.

// Each binary uses its own part.
#![allow(dead_code)]

mod gate;
mod warnings;

use cuspan_core::{ErrorKind, Result};

pub use gate::Gate;
pub use warnings::Warnings;

/// Checks that a call failed with an error of this kind, whose message has these words.
#[track_caller]
pub fn refused<T>(result: Result<T>, kind: ErrorKind, words: &str) {
    let Err(error) = result else {
        panic!("expected a {kind:?} error with {words:?}, but the call succeeded")
    };
    assert!(
        error.kind() == kind && error.to_string().contains(words),
        "expected {kind:?} with {words:?}: {error:?}"
    );
}

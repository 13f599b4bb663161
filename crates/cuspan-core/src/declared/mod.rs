//! What the code that `#[kernels]` generates needs at run time, and what cuspan-build shares with it.

#![allow(missing_docs, reason = "it is hidden, and has no stable API")]

mod call;
mod code;
mod count;

pub use call::{Call, Memory, covering, output};
pub use code::{Code, Define, Image, Loaded, Source};
pub use count::Count;

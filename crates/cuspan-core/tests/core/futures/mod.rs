//! Awaiting streams, events and downloads.

mod awaiting;
mod executor;

pub use executor::block_on;

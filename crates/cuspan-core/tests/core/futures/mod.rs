//! Awaiting streams, events and downloads.

mod awaiting;
mod executor;
mod load;

pub use executor::block_on;

//! Streams, events and host callbacks.

mod callbacks;
mod events;
mod flags;
mod foreign;
mod options;
mod waiting;

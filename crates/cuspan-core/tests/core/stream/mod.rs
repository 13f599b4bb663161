//! Streams, events and host callbacks.

mod callbacks;
mod events;
mod foreign;
mod waiting;

//! Buffers, views and where their memory comes from.

mod buffers;
mod managed;
mod pinned;
mod resources;

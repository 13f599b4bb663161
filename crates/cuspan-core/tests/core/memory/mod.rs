//! Buffers, views and where their memory comes from.

mod buffers;
mod cache;
mod frees;
mod managed;
mod pinned;
mod reserves;
mod resources;

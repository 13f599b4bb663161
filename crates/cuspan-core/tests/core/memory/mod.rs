//! Buffers, views and where their memory comes from.

mod accounting;
mod buffers;
mod cache;
mod frees;
mod growable;
mod managed;
mod numa;
mod pinned;
mod reserves;
mod resources;

//! Sharing with another process.

#![cfg(target_os = "linux")]

mod legacy;
mod pinned;
mod refusals;
mod sharing;

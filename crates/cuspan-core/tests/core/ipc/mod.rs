//! Sharing with another process.

#![cfg(target_os = "linux")]

mod refusals;
mod sharing;

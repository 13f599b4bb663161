//! Copies to and from the host.

mod files;
mod load;
mod partly_pinned;
mod paths;
#[cfg(unix)]
mod saving;
mod staging;
mod within;

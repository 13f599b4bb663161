//! Copies to and from the host.

mod paths;
mod staging;

//! Copies to and from the host.

mod files;
mod load;
mod paths;
mod staging;

//! Each kind of finding, committed through the raw driver, and the correct programs nearest to it.

mod faults;
mod in_kernels;
mod leaks;
mod lifetimes;
mod races;
mod reporting;
mod unwritten;

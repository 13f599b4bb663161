//! Machines that lack something, failing calls, faults and forks.

mod failing_calls;
mod machines;
mod ruin;

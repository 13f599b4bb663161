//! Machines that lack something, failing calls, faults and forks.

mod blocked;
mod failing_calls;
mod machines;
mod ruin;
mod shortage;

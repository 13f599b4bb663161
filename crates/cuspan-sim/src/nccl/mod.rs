//! NCCL's functions, for the ranks of one process.

pub(crate) fn function(_name: &str) -> Option<usize> {
    None
}

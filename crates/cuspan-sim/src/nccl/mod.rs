//! NCCL's functions, for the ranks of one process. `engine::collective` has the model.

mod answer;
mod communicator;
mod group;
mod management;
mod operation;
mod refusals;
mod transfers;

pub(crate) fn function(name: &str) -> Option<usize> {
    management::function(name)
        .or_else(|| transfers::function(name))
        .or_else(|| refusals::function(name))
}

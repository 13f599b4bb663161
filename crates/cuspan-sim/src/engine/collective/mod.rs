//! NCCL's communicators and operations.
//!
//! A rank's calls in one group are one operation of its stream, an [`Exchange`]. Each call is matched with its counterparts when it is
//! queued, reads its source when the stream gets to it, and writes its target once all counterparts have got that far.

mod arithmetic;
mod call;
mod ending;
mod matching;
mod meeting;
mod patience;
mod run;
mod settling;
mod setup;
mod threads;
mod world;

pub(crate) use arithmetic::{Element, Reduction};
pub(crate) use call::{Call, Kind};
pub(crate) use meeting::Exchange;
pub(super) use meeting::Wait;
pub(crate) use patience::{Manner, TICK, patience};
pub(super) use run::Obstacle;
pub(crate) use setup::{Choice, Joiner, Place};
pub(crate) use world::{Collectives, Failure, Outcome, Rank};

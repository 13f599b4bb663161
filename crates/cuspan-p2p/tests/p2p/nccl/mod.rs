//! Collectives. Those that need NCCL run on a real GPU, and talk over loopback only.

mod collectives;
mod local;
mod ranks;
mod setup;

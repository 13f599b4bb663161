//! The C boundary: finding functions by name, and what every driver call goes through.

mod abis;
mod arguments;
mod declared;
mod entry;
mod errors;
mod exports;
mod lookup;
mod table;

pub(crate) use abis::is_per_thread_call;
pub(crate) use arguments::{Out, list, write_text};
pub(crate) use declared::contract;
pub(crate) use entry::as_driver_call;
pub(crate) use entry::{fail_call, total_calls};
pub(crate) use exports::exports;
pub(crate) use lookup::{call_count, resolve};

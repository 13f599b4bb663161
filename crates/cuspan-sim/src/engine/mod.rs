//! Deferred execution. Work waits in a queue for each lane, and runs when something needs it.

mod callback;
pub(crate) mod collective;
mod product;
mod program;
mod queue;
mod schedule;
mod transfer;
mod work;

pub(crate) use callback::{Callback, in_callback};
pub(crate) use product::{Activation, Number, Operand, Product};
pub(crate) use program::{Condition, Conditional, Control, Program, Step};
pub(crate) use queue::Engine;
pub(crate) use schedule::{finish, finish_at_exit, synchronize};
pub(crate) use transfer::{Fill, Grid, Side, Transfer};
pub(crate) use work::{Gate, Turn, Work};

//! Happens-before, worked out from the driver calls alone.
//!
//! An operation gets its place in the order when it is queued ([`Point`]), and its accesses are compared
//! with earlier ones when it runs ([`Shadow`]). So a race is found whichever side happens to run first.

mod clock;
mod relay;
mod shadow;

pub(crate) use clock::{Lane, Mark, Point, Stamp};
pub(crate) use relay::Relay;
pub(crate) use shadow::{Mode, Shadow, Use};

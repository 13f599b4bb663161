//! Device code in one context.

use std::mem::ManuallyDrop;

use cuspan_order::Users;

use super::order::{self, Cuda};
use super::{Context, Owner, Tracked, Tracker};
use crate::driver::{self, Doing, Owned, Release, retry_once};
use crate::error::Result;

/// A loaded module. It is unloaded once it has been dropped and its work is complete.
pub(crate) struct LoadedCode {
    pub(crate) raw: driver::Module,
    /// The streams that have run its kernels.
    pub(super) users: Users<Cuda>,
    /// The work on its variables, once their buffers are gone.
    variables: Tracker,
    pub(crate) context: Context,
    /// Who unloads it, if that is another library.
    owner: Option<Owner>,
}

impl LoadedCode {
    /// Takes over a module of `context`, unless it has an `owner`.
    pub(crate) fn new(raw: driver::Module, context: &Context, owner: Option<Owner>) -> Owned<Self> {
        Owned::new(Self {
            raw,
            users: Users::default(),
            variables: Tracker::default(),
            context: context.clone(),
            owner,
        })
    }
}

impl Tracked for Owned<LoadedCode> {
    fn tracker(&self) -> &Tracker {
        &self.variables
    }

    fn describe(&self) -> String {
        format!("a module of {}", self.context.device())
    }
}

impl Release for LoadedCode {
    fn release(self) -> Result<()> {
        // If the work cannot be waited for, the owner is leaked.
        let (launches, owner) = (self.users.into_stamps(), ManuallyDrop::new(self.owner));
        let _current = retry_once(|| {
            launches.iter().try_for_each(order::sync)?;
            order::wait_unused(&self.variables)?;
            self.context.enter()
        })?;
        if ManuallyDrop::into_inner(owner).is_some() {
            return Ok(());
        }
        // SAFETY: nothing else has the module, and its launches are complete.
        unsafe { self.raw.unload() }.doing(|| "unload a module")
    }
}

//! What ties a texture, a surface or a tensor map to the memory that it stands for.

use std::sync::Arc;

use crate::error::{Error, ErrorKind, Result};
use crate::runtime::{Access, Allocation, Context, Region, Token, Touch, Use};

pub(crate) struct Binding {
    /// What errors call it.
    what: &'static str,
    /// It destroys the driver's object, if there is one. Such an object is of the memory's context.
    pub(super) object: Option<Token>,
    /// Why work may not write through it.
    pub(super) read_only: Option<String>,
    allocation: Arc<Allocation>,
    offset: usize,
    bytes: usize,
    /// The one that the driver has been given.
    address: u64,
}

impl Binding {
    pub(super) fn new(what: &'static str, region: Region<'_>) -> Self {
        let Region {
            allocation,
            offset,
            bytes,
        } = region;
        Self {
            what,
            object: None,
            read_only: None,
            allocation: allocation.clone(),
            offset,
            bytes,
            address: region.address(),
        }
    }

    pub(crate) fn region(&self) -> Region<'_> {
        Region {
            allocation: &self.allocation,
            offset: self.offset,
            bytes: self.bytes,
        }
    }

    /// The use that keeps the driver's object alive.
    pub(crate) fn object_use(&self) -> Option<Use<'_>> {
        self.object.as_ref().map(|token| token.access(Access::Read))
    }

    /// Fails unless work in `context` may touch the memory through it in this way.
    pub(crate) fn check(&self, context: &Context, touch: Touch<'_>) -> Result<()> {
        let refuse = |kind: ErrorKind, why: &str| {
            Err(Error::new(
                kind,
                format!(
                    "cannot pass {}{}: {why}",
                    self.what,
                    self.allocation.of_name()
                ),
            ))
        };
        if self.object.is_some() && *context != self.allocation.context {
            let why = format!(
                "it is of {}, and works only in the context of its memory",
                self.allocation.context.device()
            );
            return refuse(ErrorKind::InvalidInput, &why);
        }
        if self.address != self.region().address() {
            let why = "its buffer has moved out of shared scratch memory as the capture ended, so make it again";
            return refuse(ErrorKind::Capture, why);
        }
        match (&self.read_only, touch) {
            (Some(why), Touch::All(Access::Write)) => refuse(ErrorKind::InvalidInput, why),
            _ => Ok(()),
        }
    }
}

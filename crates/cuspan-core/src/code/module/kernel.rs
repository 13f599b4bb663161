//! Kernels.

use std::borrow::Cow;
use std::ffi::CString;
use std::fmt;
use std::sync::Arc;

use cuspan_sys::driver::{CUfunction, CUfunction_attribute};
use parking_lot::Mutex;

use super::per_context::PerContext;
use super::{Function, Module, found};
use crate::driver::{self, Doing};
use crate::error::Result;
use crate::runtime::Context;

/// A `__global__` function, for [`Stream::launch`](crate::Stream::launch). It keeps its module alive.
///
/// Attributes and occupancy are those on the GPU that the module was loaded for. What is set holds wherever the
/// kernel is launched.
#[doc(alias(
    "CUfunction",
    "CUkernel",
    "cudaFunction_t",
    "cudaKernel_t",
    "CudaFunction"
))]
#[derive(Clone)]
pub struct Kernel {
    pub(super) entry: Arc<Entry>,
    module: Module,
}

/// What all handles to one kernel share.
pub(super) struct Entry {
    name: Arc<str>,
    symbol: CString,
    /// Another library's handle for it, in its module's context.
    pub(super) adopted: Option<driver::Function>,
    /// Locked while a function is added, so that it misses none.
    settings: Mutex<Vec<(CUfunction_attribute, i32)>>,
    functions: PerContext<Function>,
}

impl Entry {
    pub(super) fn new(name: &str, symbol: CString) -> Self {
        Self {
            name: name.into(),
            symbol,
            adopted: None,
            settings: Mutex::default(),
            functions: PerContext::new(),
        }
    }
}

impl Kernel {
    pub(super) fn new(module: &Module, entry: Arc<Entry>) -> Self {
        Self {
            entry,
            module: module.clone(),
        }
    }

    /// The name that it was first looked up by.
    #[doc(alias("cuFuncGetName", "cudaFuncGetName"))]
    pub fn name(&self) -> &str {
        &self.entry.name
    }

    /// Its module.
    #[doc(alias = "cuFuncGetModule")]
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// The driver's handle in a context, valid while this kernel and that context live. Unloading does not know of launches that
    /// are made through it.
    ///
    /// # Errors
    /// As for [`Module::load_in`], if the context has yet to load it, and
    /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if it was adopted in another context.
    #[doc(alias = "handle")]
    pub fn as_raw(&self, context: &Context) -> Result<CUfunction> {
        self.function(context).map(|function| function.raw.raw())
    }

    #[inline]
    pub(crate) fn function(&self, context: &Context) -> Result<Cow<'_, Arc<Function>>> {
        self.entry.functions.find(context).map_or_else(
            || self.add_function(context),
            |found| Ok(Cow::Borrowed(found)),
        )
    }

    #[cold]
    fn add_function(&self, context: &Context) -> Result<Cow<'_, Arc<Function>>> {
        if let Some(function) = self.entry.functions.find_guest(context)? {
            return Ok(Cow::Owned(function));
        }
        let (entry, code) = (&self.entry, self.module.loaded(context)?);
        let settings = entry.settings.lock();
        entry.functions.get(context, &self.module.0.home, |_| {
            let symbol = entry.symbol.to_string_lossy();
            let types = self.module.code().parameters(&symbol);
            let can_start_early = self.module.code().can_start_early(&symbol);
            let _current = context.enter()?;
            let raw = entry.adopted.map_or_else(
                || found(code.raw.function(&entry.symbol), "kernel", &entry.name),
                Ok,
            )?;
            let function = Function::new(&code, raw, &entry.name, types, can_start_early)?;
            settings
                .iter()
                .try_for_each(|(attribute, value)| function.set(*attribute, *value))?;
            Ok(Arc::new(function))
        })
    }

    pub(super) fn home(&self) -> Result<Cow<'_, Arc<Function>>> {
        self.function(&self.module.0.home)
    }

    pub(super) fn set(&self, attribute: CUfunction_attribute, value: i32) -> Result<()> {
        driver::permitted().doing(|| "set a kernel's attribute")?;
        let mut settings = self.entry.settings.lock();
        self.entry
            .functions
            .values()
            .iter()
            .try_for_each(|function| function.set(attribute, value))?;
        settings.retain(|(other, _)| *other != attribute);
        settings.push((attribute, value));
        Ok(())
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.name()).finish()
    }
}

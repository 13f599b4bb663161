//! Code that another library has loaded.

use std::ffi::CString;
use std::sync::Arc;

use cuspan_sys::driver::{CUfunction, CUkernel, CUmodule};

use super::{Entry, Kernel, Module};
use crate::code::ObjectCode;
use crate::driver::{self, Doing, Failure};
use crate::error::{Error, Result};
use crate::runtime::{Context, LoadedCode};

fn refuse_null<T>(raw: *mut T, what: &str) -> Result<()> {
    if raw.is_null() {
        Err(Error::invalid(format!("cannot adopt a null {what}")))
    } else {
        Ok(())
    }
}

impl Module {
    /// Adopts another library's module. Its kernels run in `context` alone, and its [code](Self::code) is empty. `owner` is dropped
    /// where a module of cuspan's would be unloaded.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if `raw` is null.
    ///
    /// # Safety
    /// `raw` must be a module of `context` that stays loaded for as long as `owner` lives.
    pub unsafe fn from_raw(
        raw: CUmodule,
        context: &Context,
        owner: impl Send + Sync + 'static,
    ) -> Result<Self> {
        refuse_null(raw, "module")?;
        // SAFETY: the caller's promise, and the owner is kept for as long as the handle.
        let loaded = LoadedCode::new(
            unsafe { driver::Module::from_raw(raw) },
            context,
            Some(Arc::new(owner)),
        );
        let module = Self::new(ObjectCode::empty(), context, true);
        module
            .0
            .loaded
            .get(context, context, |_| Ok(Arc::new(loaded)))?;
        Ok(module)
    }
}

impl Kernel {
    /// Adopts another library's function, such as one from `cudaGetFuncBySymbol`, along with its [module](Module::from_raw). Its
    /// launches are checked as any are, except for the kinds of numbers.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if `raw` is null.
    ///
    /// # Safety
    /// `raw` must be a function of `context` that stays loaded for as long as `owner` lives.
    #[doc(alias = "from_handle")]
    pub unsafe fn from_raw(
        raw: CUfunction,
        context: &Context,
        owner: impl Send + Sync + 'static,
    ) -> Result<Self> {
        refuse_null(raw, "function")?;
        let (_current, action) = (context.enter()?, || "adopt a function");
        // SAFETY: the caller's promise, and the owner is kept for as long as the handle.
        let raw = unsafe { driver::Function::from_raw(raw) };
        let symbol: CString = match raw.symbol() {
            Err(Failure::Missing(_)) => c"(adopted)".into(),
            symbol => symbol.doing(action)?,
        };
        // SAFETY: a function's module lives as long as it does.
        let module =
            unsafe { Module::from_raw(raw.module().doing(action)?.raw(), context, owner) }?;
        let mut entry = Entry::new(&symbol.to_string_lossy(), symbol.clone());
        entry.adopted = Some(raw);
        let kernel = Self::new(&module, Arc::new(entry));
        kernel.home()?;
        module.0.kernels.lock().insert(symbol, kernel.entry.clone());
        Ok(kernel)
    }

    /// Like [`from_raw`](Self::from_raw), for the kind of handle that belongs to no context, as cuda.core's and the CUDA runtime's do.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if `raw` is null.
    ///
    /// # Safety
    /// `raw` must be a kernel whose library stays loaded for as long as `owner` lives.
    #[doc(alias("cuKernelGetFunction", "from_handle"))]
    pub unsafe fn from_raw_kernel(
        raw: CUkernel,
        context: &Context,
        owner: impl Send + Sync + 'static,
    ) -> Result<Self> {
        refuse_null(raw, "kernel")?;
        let _current = context.enter()?;
        // SAFETY: the caller's promise, and the function is that of the current context.
        unsafe {
            Self::from_raw(
                driver::Function::of_kernel(raw)
                    .doing(|| "adopt a kernel")?
                    .raw(),
                context,
                owner,
            )
        }
    }
}

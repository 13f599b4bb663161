//! Kernels: their attributes and their occupancy.

use std::borrow::Cow;
use std::ffi::CString;
use std::fmt;
use std::sync::Arc;

use cuspan_sys::driver::{CUfunction, CUfunction_attribute};
use parking_lot::Mutex;

use super::per_context::PerContext;
use super::{Function, Module};
use crate::code::LaunchConfig;
use crate::driver::{self, Doing};
use crate::error::{Error, Result};
use crate::runtime::Context;

/// A `__global__` function, for [`Stream::launch`](crate::Stream::launch). It keeps its module alive.
///
/// Attributes and occupancy are those on the GPU that the module was loaded for. What is set holds wherever the
/// kernel is launched.
#[derive(Clone)]
pub struct Kernel {
    entry: Arc<Entry>,
    module: Module,
}

/// What all handles to one kernel share.
pub(super) struct Entry {
    name: Arc<str>,
    symbol: CString,
    /// Locked while a function is added, so that it misses none.
    settings: Mutex<Vec<(CUfunction_attribute, i32)>>,
    functions: PerContext<Function>,
}

impl Entry {
    pub(super) fn new(name: &str, symbol: CString) -> Self {
        Self { name: name.into(), symbol, settings: Mutex::default(), functions: PerContext::new() }
    }
}

/// What a kernel needs of a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelAttributes {
    /// The most threads in a block, given its registers and launch bounds.
    pub max_threads_per_block: u32,
    /// Registers for each thread.
    pub registers: u32,
    /// Bytes of `__shared__` variables.
    pub static_shared_memory: usize,
    /// Bytes of dynamic shared memory that are allowed so far. A launch that needs more raises it.
    pub max_dynamic_shared_memory: usize,
    /// Bytes of local memory for each thread.
    pub local_memory: usize,
    /// Bytes of constant memory.
    pub constant_memory: usize,
    /// See [`Kernel::set_shared_memory_carveout`].
    pub shared_memory_carveout: Option<u32>,
}

impl Kernel {
    pub(super) fn new(module: &Module, entry: Arc<Entry>) -> Self {
        Self { entry, module: module.clone() }
    }

    /// The name that it was first looked up by.
    pub fn name(&self) -> &str {
        &self.entry.name
    }

    /// Its module.
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// What it needs of the GPU.
    pub fn attributes(&self) -> Result<KernelAttributes> {
        use CUfunction_attribute as A;
        let function = self.home()?;
        Ok(KernelAttributes {
            max_threads_per_block: function.max_threads,
            registers: function.get(A::CU_FUNC_ATTRIBUTE_NUM_REGS)? as u32,
            static_shared_memory: function.get(A::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)? as usize,
            max_dynamic_shared_memory: function.get(A::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)?
                as usize,
            local_memory: function.get(A::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)? as usize,
            constant_memory: function.get(A::CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES)? as usize,
            shared_memory_carveout: function
                .get(A::CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT)?
                .try_into()
                .ok(),
        })
    }

    /// Hints what percentage of the on-chip memory should be shared memory and not L1 cache. With `None` the driver
    /// chooses.
    pub fn set_shared_memory_carveout(&self, percent: Option<u32>) -> Result<()> {
        if let Some(percent @ 101..) = percent {
            return Err(Error::invalid(format!("a carveout is at most 100 percent, not {percent}")));
        }
        self.set(
            CUfunction_attribute::CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
            percent.map_or(-1, |it| it as i32),
        )
    }

    /// Allows clusters of more than 8 blocks, which not every GPU with clusters can run.
    pub fn set_large_clusters(&self, allowed: bool) -> Result<()> {
        self.set(CUfunction_attribute::CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, allowed.into())
    }

    /// How many blocks of this many threads, each with this much dynamic shared memory, fit on one multiprocessor.
    pub fn occupancy(&self, threads: u32, shared_memory: usize) -> Result<u32> {
        let function = self.home()?;
        function.check_block([threads, 1, 1])?;
        function.allow_shared(shared_memory)?;
        let _current = self.module.0.home.enter()?;
        function.raw.blocks_per_multiprocessor(threads, shared_memory).doing(|| self.measuring())
    }

    /// The block size with the best occupancy, and a grid that just fills the GPU: for kernels that loop over their
    /// data with the grid's stride, and for cooperative launches.
    pub fn occupancy_config(&self, shared_memory: usize) -> Result<LaunchConfig> {
        let function = self.home()?;
        function.allow_shared(shared_memory)?;
        let _current = self.module.0.home.enter()?;
        let (grid, block) = function.raw.best_sizes(shared_memory).doing(|| self.measuring())?;
        Ok(LaunchConfig::new(grid, block).shared_memory(shared_memory))
    }

    /// The driver's handle in a context, valid while this kernel and that context live. Unloading does not know of launches that
    /// are made through it.
    pub fn as_raw(&self, context: &Context) -> Result<CUfunction> {
        self.function(context).map(|function| function.raw.raw())
    }

    #[inline]
    pub(crate) fn function(&self, context: &Context) -> Result<Cow<'_, Arc<Function>>> {
        self.entry
            .functions
            .find(context)
            .map_or_else(|| self.add_function(context), |found| Ok(Cow::Borrowed(found)))
    }

    #[cold]
    fn add_function(&self, context: &Context) -> Result<Cow<'_, Arc<Function>>> {
        if let Some(function) = self.entry.functions.find_guest(context)? {
            return Ok(Cow::Owned(function));
        }
        let (entry, code) = (&self.entry, self.module.loaded(context)?);
        let settings = entry.settings.lock();
        entry.functions.get(context, &self.module.0.home, |_| {
            let numbers = self.module.code().parameters(&entry.symbol.to_string_lossy()).collect();
            let function = Function::find(&code, &entry.symbol, &entry.name, numbers)?;
            settings.iter().try_for_each(|(attribute, value)| function.set(*attribute, *value))?;
            Ok(Arc::new(function))
        })
    }

    fn home(&self) -> Result<Cow<'_, Arc<Function>>> {
        self.function(&self.module.0.home)
    }

    fn set(&self, attribute: CUfunction_attribute, value: i32) -> Result<()> {
        driver::permitted().doing(|| "set a kernel's attribute")?;
        let mut settings = self.entry.settings.lock();
        self.entry.functions.values().iter().try_for_each(|function| function.set(attribute, value))?;
        settings.retain(|(other, _)| *other != attribute);
        settings.push((attribute, value));
        Ok(())
    }

    fn measuring(&self) -> String {
        format!("work out the occupancy of kernel {:?}", self.name())
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.name()).finish()
    }
}

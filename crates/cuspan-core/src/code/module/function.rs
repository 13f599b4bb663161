//! A kernel in one context, with all that a launch checks.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use cuspan_sys::driver::{CUfunction_attribute, CUresult};
use parking_lot::Mutex;

use super::KernelParameter;
use crate::code::{Dim3, Expected, LaunchConfig, Parameter};
use crate::driver::{self, Doing, Failure, Geometry, Owned, Status};
use crate::error::{Error, Result};
use crate::runtime::LoadedCode;

pub(crate) struct Function {
    pub(crate) raw: driver::Function,
    /// No other function of the process ever has it.
    pub(crate) id: u64,
    pub(crate) name: Arc<str>,
    /// The size of each parameter, if the driver or the compiler has told.
    pub(crate) parameters: Option<Box<[usize]>>,
    /// What each parameter accepts. Empty if the compiler has not told.
    pub(crate) types: Box<[Expected]>,
    /// Whether its code is known to wait for the kernel before it, and to read nothing too early.
    pub(crate) can_be_dependent: bool,
    pub(super) max_threads: u32,
    pub(super) max_block: [u32; 3],
    pub(super) max_grid: [u32; 3],
    /// The dynamic shared memory that the driver has been told of. It only grows.
    shared_allowed: AtomicU32,
    raising: Mutex<()>,
    /// Whether its own code demands clusters.
    has_clusters: bool,
    /// Some launches with clusters or cooperation that the driver has taken, oldest first.
    fits: Mutex<VecDeque<Fit>>,
    pub(crate) code: Arc<Owned<LoadedCode>>,
}

/// All that decides whether a launch with clusters or cooperation fits on the GPU.
#[derive(PartialEq)]
struct Fit {
    geometry: Geometry,
    cluster: Option<Dim3>,
    cooperative: bool,
}

impl Fit {
    /// `None` for a launch that our own checks can vouch for.
    #[inline]
    fn of(function: &Function, config: &LaunchConfig, mut geometry: Geometry) -> Option<Self> {
        if !(config.cooperative || function.has_clusters) {
            config.cluster?;
            geometry.grid = [1; 3];
        }
        Some(Self {
            geometry,
            cluster: config.cluster,
            cooperative: config.cooperative,
        })
    }
}

impl Function {
    /// The context of `code` is current.
    pub(super) fn new(
        code: &Arc<Owned<LoadedCode>>,
        raw: driver::Function,
        name: &Arc<str>,
        types: Vec<Parameter>,
        can_be_dependent: bool,
    ) -> Result<Self> {
        let limits = code.context.device().properties();
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let mut function = Self {
            raw,
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            fits: Mutex::default(),
            has_clusters: false,
            name: name.clone(),
            parameters: None,
            types: types.into_iter().map(Expected::new).collect(),
            can_be_dependent,
            max_threads: 0,
            max_block: [
                limits.max_block_dim_x()?,
                limits.max_block_dim_y()?,
                limits.max_block_dim_z()?,
            ],
            max_grid: [
                limits.max_grid_dim_x()?,
                limits.max_grid_dim_y()?,
                limits.max_grid_dim_z()?,
            ],
            shared_allowed: AtomicU32::new(0),
            raising: Mutex::new(()),
            code: code.clone(),
        };
        function.parameters = match function.read_parameters() {
            Err(Failure::Missing(_)) => function.sizes_from_types(),
            all => Some(
                all.doing(|| format!("read the parameters of kernel {name:?}"))?
                    .iter()
                    .map(|it| it.size)
                    .collect(),
            ),
        };
        function.max_threads =
            function.get(CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)? as u32;
        function.shared_allowed = (function
            .get(CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)?
            as u32)
            .into();
        for attribute in [
            CUfunction_attribute::CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
            CUfunction_attribute::CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET,
        ] {
            function.has_clusters |= function.get(attribute)? != 0;
        }
        Ok(function)
    }

    fn sizes_from_types(&self) -> Option<Box<[usize]>> {
        let mut sizes: Vec<usize> = Vec::new();
        for expected in &self.types {
            let Parameter::Typed(typed) = &expected.parameter else {
                return None;
            };
            sizes.push(typed.size());
        }
        (!sizes.is_empty()).then(|| sizes.into())
    }

    /// Its context is current.
    pub(super) fn read_parameters(&self) -> Status<Vec<KernelParameter>> {
        let mut all: Vec<KernelParameter> = Vec::new();
        loop {
            match self.raw.parameter(all.len()) {
                Ok((offset, size)) => all.push(KernelParameter { offset, size }),
                Err(failure) if failure.is(CUresult::CUDA_ERROR_INVALID_VALUE) => return Ok(all),
                Err(failure) => return Err(failure),
            }
        }
    }

    pub(super) fn get(&self, attribute: CUfunction_attribute) -> Result<i32> {
        let _current = self.code.context.enter()?;
        self.raw
            .attribute(attribute)
            .doing(|| format!("read an attribute of kernel {:?}", self.name))
    }

    pub(super) fn set(&self, attribute: CUfunction_attribute, value: i32) -> Result<()> {
        let _current = self.code.context.enter()?;
        self.raw
            .set_attribute(attribute, value)
            .doing(|| format!("set an attribute of kernel {:?}", self.name))
    }

    /// Whether a launch that has passed our checks cannot be too large for the driver.
    pub(crate) fn is_sure_to_fit(&self, config: &LaunchConfig, geometry: Geometry) -> bool {
        Fit::of(self, config, geometry).is_none()
    }

    /// The same, or the driver has taken such a launch before.
    #[inline]
    pub(crate) fn is_known_to_fit(&self, config: &LaunchConfig, geometry: Geometry) -> bool {
        Fit::of(self, config, geometry).is_none_or(|fit| self.fits.lock().contains(&fit))
    }

    /// Notes that the driver has taken a launch.
    pub(crate) fn note_fit(&self, config: &LaunchConfig, geometry: Geometry) {
        const MOST_FITS: usize = 64;
        let mut fits = self.fits.lock();
        if let Some(fit) = Fit::of(self, config, geometry).filter(|fit| !fits.contains(fit)) {
            if fits.len() == MOST_FITS {
                fits.pop_front();
            }
            fits.push_back(fit);
        }
    }

    /// Opts in to this much dynamic shared memory if that is needed, and gives it as the driver takes it.
    #[inline]
    pub(crate) fn allow_shared(&self, bytes: usize) -> Result<u32> {
        if bytes > self.shared_allowed.load(Ordering::Acquire) as usize {
            self.raise_shared(bytes)?;
        }
        Ok(bytes as u32)
    }

    /// Its static shared memory, and the most that a block can have with that.
    pub(super) fn shared_bounds(&self) -> Result<[usize; 2]> {
        let most: usize = self
            .code
            .context
            .device()
            .properties()
            .max_shared_memory_per_block_optin()?;
        Ok([
            self.get(CUfunction_attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)? as usize,
            most,
        ])
    }

    #[cold]
    fn raise_shared(&self, bytes: usize) -> Result<()> {
        let (device, [fixed, most]) = (self.code.context.device(), self.shared_bounds()?);
        if bytes > most.saturating_sub(fixed) {
            return Err(Error::invalid(format!(
                "kernel {:?} asks for {bytes} bytes of dynamic shared memory beside its {fixed} static ones, but a \
                 block on {device} can have {most} in all",
                self.name
            )));
        }
        let _raising = self.raising.lock();
        if bytes > self.shared_allowed.load(Ordering::Relaxed) as usize {
            self.set(
                CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                bytes as i32,
            )?;
            self.shared_allowed.store(bytes as u32, Ordering::Release);
        }
        Ok(())
    }
}

//! Owned arrays.

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::{ArrayShape, Texel};
use crate::driver::Doing;
use crate::driver::array::{self as raw, Whole};
use crate::error::{Error, Result};
use crate::memory::with_reclaiming;
use crate::runtime::idle::{self, WaitsFor};
use crate::runtime::usage::Account;
use crate::runtime::{Allocation, Backing, Block, Context, Device, Place};

/// Texels in a layout of the GPU's own, which has no address: make one with [`zeros`](Self::zeros), and reach it by
/// [copies](crate::Stream::copy_to_array), a [`Texture`](super::Texture) or a [`Surface`](super::Surface).
///
/// It is ordered as a buffer is, by level and by row. It belongs to one context. The driver frees it only once the GPU is idle.
#[doc(alias(
    "CUarray",
    "CUmipmappedArray",
    "cudaArray",
    "cudaArray_t",
    "cudaMipmappedArray_t"
))]
#[doc(alias("OpaqueArray", "MipmappedArray"))]
pub struct Array<T> {
    /// It counts the bytes of one level after another, as if they had no gaps.
    pub(super) allocation: Arc<Allocation>,
    pub(super) whole: Whole,
    pub(super) levels: Vec<raw::Array>,
    shape: ArrayShape,
    texel: PhantomData<fn() -> T>,
}

impl<T: Texel> Array<T> {
    /// Its texels are not initialised.
    pub(crate) fn allocate(shape: ArrayShape, context: &Context) -> Result<Self> {
        let device: Device = context.device();
        let action = || {
            format!(
                "allocate an array of {:?} texels of {} on {device}",
                shape.size_of(0),
                type_name::<T>()
            )
        };
        if let Some(why) = shape.fault(device.properties())? {
            return Err(Error::invalid(format!("cannot {}: {why}", action())));
        }
        let descriptor = shape.describe(
            T::FORMAT,
            shape.surface_fault(device.properties())?.is_none(),
        );
        let _current = context.enter()?;
        let bytes = shape.texels_before(shape.level_count()) * size_of::<T>();
        let create = || {
            idle::allocate_unpooled(device, bytes, action, || {
                Whole::create(&descriptor, shape.level_count())
            })
        };
        let whole: Whole = with_reclaiming(device, bytes, action, create)?;
        let backing = Backing::when_idle(WaitsFor::context(context), None, move |_| {
            // SAFETY: nothing else has the array by then, and all work on it is complete.
            unsafe { whole.destroy() }.doing(|| "free an array")
        });
        let block = Block::new(0, bytes, Place::Device, context.clone(), backing);
        block.count_as(Account::Plain);
        let allocation: Arc<Allocation> = block.share();
        let levels = (0..shape.level_count())
            .map(|level| whole.level(level).doing(action))
            .collect::<Result<Vec<raw::Array>>>()?;
        Ok(Self {
            allocation,
            whole,
            levels,
            shape,
            texel: PhantomData,
        })
    }

    /// Its sizes.
    #[doc(alias("cuArray3DGetDescriptor", "cudaArrayGetInfo"))]
    pub fn shape(&self) -> ArrayShape {
        self.shape
    }

    /// Its GPU.
    pub fn device(&self) -> Device {
        self.context().device()
    }

    /// The context that it was allocated in.
    pub fn context(&self) -> &Context {
        &self.allocation.context
    }

    /// Gives it a name, as [`Buffer::set_name`](crate::Buffer::set_name) does.
    pub fn set_name(&self, name: impl Into<String>) {
        self.allocation.set_name(name.into(), self.allocation.bytes);
    }

    /// Its name, if it has been given one.
    pub fn name(&self) -> Option<String> {
        self.allocation.name()
    }
}

impl<T: Texel> fmt::Debug for Array<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Array({}, {:?}, {:?})",
            type_name::<T>(),
            self.shape,
            self.device()
        )
    }
}

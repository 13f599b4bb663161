//! Typed memory on the GPU and beside it.

mod allocate;
mod binding;
mod buffer;
mod cache;
mod defaults;
mod flag;
mod growable;
mod guard;
mod kind;
mod managed;
pub(crate) mod numa;
mod pinned;
mod pinned_pool;
mod pool;
mod pool_options;
mod reclaim;
mod rows;
pub mod tensor_map;
pub mod texture;
mod unordered;
mod view;

pub(crate) use binding::Binding;
pub use buffer::Buffer;
pub use flag::{Flag, Until};
pub(crate) use growable::Sleep;
pub use growable::{GrowableBuffer, SleepContents};
pub use guard::{ReadGuard, WriteGuard};
pub(crate) use kind::byte_len;
pub use kind::{
    AnyMemory, DeviceMemory, Element, HostKind, ManagedMemory, MemoryKind, PinnedMemory,
};
pub use managed::{Advice, Advised, Location, ManagedBuffer, ManagedPool, ManagedPoolOptions};
pub use pinned::PinnedBuffer;
pub use pinned_pool::PinnedPool;
pub use pool::MemoryPool;
pub use pool_options::{PoolOptions, PoolReuse, PoolStats};
pub(crate) use reclaim::{trim_pools, with_reclaiming};
pub use rows::Rows;
pub use unordered::{Ranges, Unordered};
#[cfg(target_os = "linux")]
pub(crate) use view::sealed::Sealed as SealedView;
pub use view::{AsView, AsViewMut, View, ViewMut};

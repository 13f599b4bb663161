//! Typed memory on the GPU and beside it.

mod allocate;
mod buffer;
mod cache;
mod defaults;
mod guard;
mod kind;
mod managed;
mod pinned;
mod pinned_pool;
mod pool;
mod view;

pub use buffer::Buffer;
pub use guard::{ReadGuard, WriteGuard};
use kind::byte_len;
pub use kind::{DeviceMemory, Element, HostKind, ManagedMemory, MemoryKind, PinnedMemory};
pub use managed::{Advice, Location, ManagedBuffer};
pub use pinned::PinnedBuffer;
pub use pinned_pool::PinnedPool;
pub use pool::{MemoryPool, PoolOptions, PoolStats};
pub use view::{AsView, AsViewMut, View, ViewMut};

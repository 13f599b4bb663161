//! Typed memory on the GPU and beside it.

mod allocation;
mod buffer;
mod fill;
mod guard;
mod kind;
mod managed;
mod pinned;
mod pinned_pool;
mod pool;
mod region;
mod resource;
mod stream_order;
mod view;

pub(crate) use allocation::{Allocation, Backing, Block};
pub use buffer::Buffer;
pub use guard::{ReadGuard, WriteGuard};
pub use kind::{DeviceMemory, Element, HostKind, ManagedMemory, MemoryKind, PinnedMemory};
pub(crate) use kind::{Place, byte_len};
pub use managed::{Advice, Location, ManagedBuffer};
pub use pinned::PinnedBuffer;
pub use pinned_pool::PinnedPool;
pub(crate) use pool::RawPool;
pub use pool::{MemoryPool, PoolOptions, PoolStats};
pub(crate) use region::Region;
pub use resource::{MemoryResource, PlainResource};
pub use view::{AsView, AsViewMut, View, ViewMut};

//! Typed memory on the GPU and beside it.

mod allocate;
mod buffer;
mod cache;
mod defaults;
mod growable;
mod guard;
mod kind;
mod managed;
mod pinned;
mod pinned_pool;
mod pool;
mod rows;
mod unordered;
mod view;

pub(crate) use allocate::{explain_shortage, trim_pools};
pub use buffer::Buffer;
pub(crate) use growable::Sleep;
pub use growable::{Contents, GrowableBuffer};
pub use guard::{ReadGuard, WriteGuard};
use kind::byte_len;
pub use kind::{AnyMemory, DeviceMemory, Element, HostKind, ManagedMemory, MemoryKind, PinnedMemory};
pub use managed::{Advice, Location, ManagedBuffer};
pub use pinned::PinnedBuffer;
pub use pinned_pool::PinnedPool;
pub use pool::{MemoryPool, PoolOptions, PoolStats};
pub use rows::Rows;
pub use unordered::{Ranges, Unordered};
pub use view::{AsView, AsViewMut, View, ViewMut};

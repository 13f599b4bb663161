//! The checks of one call of a declared kernel.

use std::any::type_name;
use std::fmt;

use super::Count;
use crate::code::LaunchConfig;
use crate::error::{Error, Result};
use crate::memory::{Buffer, Element, MemoryKind, View, ViewMut};
use crate::runtime::Stream;

/// What an error says about a call. It is passed by value, so that it is put together only on the way to an error.
#[derive(Clone, Copy, Debug)]
pub struct Call<const N: usize> {
    pub kernel: &'static str,
    pub variables: [(&'static str, Count); N],
}

/// A view, or an optional one.
pub trait Memory: Sized {
    type Bytes;

    /// `None` for a null pointer.
    fn len_and_address(&self) -> Option<(usize, u64)>;

    fn first(self, len: usize) -> Result<Self>;

    /// The compiler has compared the element types already, and knows more about them than a launch does.
    fn into_bytes(self) -> Self::Bytes;
}

impl<'a, T: Element, K: MemoryKind> Memory for View<'a, T, K> {
    type Bytes = View<'a, u8, K>;

    #[inline(always)]
    fn len_and_address(&self) -> Option<(usize, u64)> {
        Some((self.len(), self.address()))
    }

    #[inline]
    fn first(self, len: usize) -> Result<Self> {
        self.slice(..len)
    }

    #[inline(always)]
    fn into_bytes(self) -> Self::Bytes {
        View::new(self.region())
    }
}

impl<'a, T: Element, K: MemoryKind> Memory for ViewMut<'a, T, K> {
    type Bytes = ViewMut<'a, u8, K>;

    #[inline(always)]
    fn len_and_address(&self) -> Option<(usize, u64)> {
        Some((self.len(), self.address()))
    }

    #[inline]
    fn first(self, len: usize) -> Result<Self> {
        self.into_slice(..len)
    }

    #[inline(always)]
    fn into_bytes(self) -> Self::Bytes {
        ViewMut::new(self.region())
    }
}

impl<M: Memory> Memory for Option<M> {
    type Bytes = Option<M::Bytes>;

    #[inline(always)]
    fn len_and_address(&self) -> Option<(usize, u64)> {
        self.as_ref()?.len_and_address()
    }

    #[inline]
    fn first(self, len: usize) -> Result<Self> {
        self.map(|memory| memory.first(len)).transpose()
    }

    #[inline(always)]
    fn into_bytes(self) -> Self::Bytes {
        self.map(M::into_bytes)
    }
}

/// In each method, `text` is the size as the declaration has it.
impl<const N: usize> Call<N> {
    #[inline(always)]
    pub fn value(self, count: Count, text: &str) -> Result<usize> {
        match count.0 {
            Some(value) => Ok(value),
            None => Err(self.refuse(format_args!(
                "cannot compute `{text}`, which is negative, overflows or divides by zero"
            ))),
        }
    }

    /// For a parameter that follows from a buffer's length.
    #[inline(always)]
    pub fn convert<T: TryFrom<usize>>(self, name: &str, count: Count) -> Result<T> {
        match T::try_from(self.value(count, name)?) {
            Ok(value) => Ok(value),
            Err(_) => Err(self.refuse(format_args!(
                "takes `{name}` as {}, which is too small",
                type_name::<T>()
            ))),
        }
    }

    #[inline(always)]
    pub fn check_length(
        self,
        name: &str,
        memory: &impl Memory,
        count: Count,
        text: &str,
    ) -> Result<()> {
        let Some((len, _)) = memory.len_and_address() else {
            return Ok(());
        };
        let wanted = self.value(count, text)?;
        if len != wanted {
            return Err(self.refuse_length(name, len, "", wanted, text));
        }
        Ok(())
    }

    /// The kernel gets only the declared part. So only that part is ordered, and the simulator holds the kernel to it.
    #[inline(always)]
    pub fn truncate<M: Memory>(self, name: &str, memory: M, count: Count, text: &str) -> Result<M> {
        let Some((len, _)) = memory.len_and_address() else {
            return Ok(memory);
        };
        let wanted = self.value(count, text)?;
        if len < wanted {
            return Err(self.refuse_length(name, len, "at least ", wanted, text));
        }
        memory.first(wanted)
    }

    #[inline(always)]
    pub fn check_alignment(self, name: &str, memory: &impl Memory, bytes: usize) -> Result<()> {
        match memory.len_and_address() {
            Some((1.., address)) if !address.is_multiple_of(bytes as u64) => Err(self.refuse(format_args!(
                "needs `{name}` to be aligned to {bytes} bytes, but it starts {} bytes past that",
                address % bytes as u64
            ))),
            _ => Ok(()),
        }
    }

    #[inline(always)]
    pub fn require(self, holds: bool, text: &str) -> Result<()> {
        match holds {
            true => Ok(()),
            false => Err(self.refuse(format_args!("requires `{text}`"))),
        }
    }

    #[cold]
    #[inline(never)]
    fn refuse_length(
        self,
        name: &str,
        len: usize,
        bound: &str,
        wanted: usize,
        text: &str,
    ) -> Error {
        self.refuse(format_args!(
            "needs {bound}{wanted} elements (`{text}`) in `{name}`, but got {len}"
        ))
    }

    #[cold]
    #[inline(never)]
    fn refuse(self, why: fmt::Arguments<'_>) -> Error {
        let mut values: Vec<String> = Vec::new();
        for (name, count) in self.variables {
            values.push(match count.0 {
                Some(value) => format!("{name} = {value}"),
                None => format!("{name} is out of range"),
            });
        }
        let mut message = format!("kernel {:?} {why}", self.kernel);
        if !values.is_empty() {
            message += &format!(", where {}", values.join(", "));
        }
        Error::invalid(message)
    }
}

/// Enough blocks for at least so many threads along each axis. The launch refuses a block without threads.
#[inline]
pub fn covering(threads: [usize; 3], block: [usize; 3]) -> LaunchConfig {
    let grid: [usize; 3] = std::array::from_fn(|axis| threads[axis].div_ceil(block[axis].max(1)));
    LaunchConfig::new(grid, block)
}

/// Allocates an `Out`. An empty grid launches nothing, so then it is zeroed.
///
/// # Safety
/// The kernel that is launched with `config` must write all of it.
#[inline]
pub unsafe fn output<T: Element>(
    stream: &Stream,
    len: usize,
    config: &LaunchConfig,
) -> Result<Buffer<T>> {
    if config.is_empty() {
        return stream.zeros(len);
    }
    // SAFETY: the caller's promise.
    unsafe { stream.uninit(len) }
}

//! Lending streams and buffers to other code.

use std::fmt;
use std::hash::Hash;
use std::sync::Arc;

use cuspan_sys::driver::{CUarray, CUdeviceptr, CUstream, CUtensorMap};
use smallvec::SmallVec;

use crate::code::{Kernel, LaunchConfig};
use crate::driver;
use crate::error::{Error, ErrorKind, Result};
use crate::memory::tensor_map::TensorMap;
use crate::memory::texture::{ArrayView, ArrayViewMut, Surface, Texel, Texture};
use crate::memory::{Binding, Element, Flag, MemoryKind, Unordered, View, ViewMut};
use crate::ops::KernelArgs;
use crate::runtime::capture::{self, NodeSpec};
use crate::runtime::peers::{self, PeerAccess};
use crate::runtime::{
    Access, Device, Operation, Owner, Region, Series, Stream, Token, Touch, Use, Work, graphed,
};

/// One operation that other code queues: on which streams, reading and writing what.
///
/// Name the buffers, which gives their addresses, then [`run`](Self::run) the code. It is ordered against all other
/// work on those buffers, and it can be captured.
///
/// ```
/// # cuspan_sim::install().unwrap();
/// use cuspan_core::Device;
/// use cuspan_core::interop::{self, Scope};
///
/// let stream = Device::new(0)?.create_stream()?;
/// let mut buffer = stream.zeros::<u8>(4)?;
/// let memset = interop::driver()?.cuMemsetD8Async_v3020()?;
///
/// let mut scope = Scope::new(&stream);
/// let address = scope.write(&mut buffer);
/// // SAFETY: the scope has these four bytes for writing, on this stream.
/// let code = scope.run(|raw| unsafe { memset(address, 9, 4, raw) })?;
/// interop::check(code, "cuMemsetD8Async", || "fill four bytes")?;
///
/// assert_eq!(stream.download(&buffer)?, [9; 4]);
/// # Ok::<(), cuspan_core::Error>(())
/// ```
#[must_use = "a scope does nothing until it is run"]
pub struct Scope<'a> {
    streams: SmallVec<[&'a Stream; 2]>,
    uses: SmallVec<[Use<'a>; 8]>,
    /// The addresses that were handed out.
    named: SmallVec<[(Region<'a>, CUdeviceptr); 8]>,
    links: SmallVec<[(Device, Device); 2]>,
    may_block: bool,
    has_flag: bool,
    is_fully_named: bool,
    only_queues: bool,
    pub(crate) only_copies: bool,
    kept: Vec<Owner>,
    series: SmallVec<[Series; 1]>,
}

impl<'a> Scope<'a> {
    /// A scope for work on `stream`, whose context will be current.
    #[inline]
    pub fn new(stream: &'a Stream) -> Self {
        Self {
            streams: smallvec::smallvec![stream],
            uses: SmallVec::new(),
            named: SmallVec::new(),
            links: SmallVec::new(),
            may_block: false,
            has_flag: false,
            is_fully_named: false,
            only_queues: false,
            only_copies: false,
            kept: Vec::new(),
            series: SmallVec::new(),
        }
    }

    /// Adds a stream, of any GPU, and gives its handle. What is named from here on is used on that stream.
    ///
    /// The handle of a legacy default stream means that of whichever context is current. To reach another context's,
    /// make the call in a nested scope on it.
    pub fn add_stream(&mut self, stream: &'a Stream) -> CUstream {
        self.streams.push(stream);
        stream.lend_handle()
    }

    /// Names a `&buffer` or a view that the work reads, and gives its address.
    ///
    /// This does not check that the stream's GPU can access the memory.
    #[inline]
    pub fn read<T: Element, K: MemoryKind>(
        &mut self,
        memory: impl Into<View<'a, T, K>>,
    ) -> CUdeviceptr {
        self.name((memory.into().region(), Touch::All(Access::Read)))
    }

    /// Names a `&mut buffer` or a mutable view that the work writes, and gives its address.
    ///
    /// This does not check that the stream's GPU can access the memory.
    #[inline]
    pub fn write<T: Element, K: MemoryKind>(
        &mut self,
        memory: impl Into<ViewMut<'a, T, K>>,
    ) -> CUdeviceptr {
        self.name((memory.into().region(), Touch::All(Access::Write)))
    }

    /// Names memory of which the work touches only some ranges, and gives its address.
    ///
    /// This does not check that the stream's GPU can access the memory.
    pub fn unordered<T: Element>(&mut self, memory: Unordered<'a, T>) -> CUdeviceptr {
        self.name(memory.parts())
    }

    /// Names an array, or a box of one, that the work reads, and gives the handle of its level.
    pub fn read_array<T: Texel>(&mut self, array: impl Into<ArrayView<'a, T>>) -> CUarray {
        self.name_array(array.into(), Access::Read)
    }

    /// Names an array, or a box of one, that the work writes, and gives the handle of its level.
    pub fn write_array<T: Texel>(&mut self, array: impl Into<ArrayViewMut<'a, T>>) -> CUarray {
        self.name_array(array.into().0, Access::Write)
    }

    fn name_array<T: Texel>(&mut self, view: ArrayView<'a, T>, access: Access) -> CUarray {
        self.name((view.region(), Touch::All(access)));
        view.raw().raw()
    }

    /// Names a texture that the work samples, and gives its handle.
    ///
    /// # Errors
    /// Those of passing it to a kernel on the stream: [`ErrorKind::InvalidInput`] if it is of another context, and
    /// [`ErrorKind::Capture`] if its buffer has moved out of shared scratch memory since it was made.
    pub fn read_texture(&mut self, texture: &'a Texture) -> Result<u64> {
        self.name_bound(&texture.binding, Access::Read)
            .map(|()| texture.raw)
    }

    /// Names a surface that the work writes, and gives its handle.
    ///
    /// # Errors
    /// As for [`read_texture`](Self::read_texture).
    pub fn write_surface(&mut self, surface: &'a mut Surface) -> Result<u64> {
        self.name_bound(&surface.binding, Access::Write)
            .map(|()| surface.raw)
    }

    /// Names a tensor map that the work loads through, and gives it.
    ///
    /// # Errors
    /// [`ErrorKind::Capture`] if its buffer has moved out of shared scratch memory since it was made.
    pub fn read_tensor_map(&mut self, map: &'a TensorMap) -> Result<&'a CUtensorMap> {
        self.name_bound(&map.binding, Access::Read)
            .map(|()| &map.raw)
    }

    /// Names a tensor map that the work stores through, and gives it.
    ///
    /// # Errors
    /// As for [`read_tensor_map`](Self::read_tensor_map), and [`ErrorKind::InvalidInput`] if the map may only be read.
    pub fn write_tensor_map(&mut self, map: &'a mut TensorMap) -> Result<&'a CUtensorMap> {
        self.name_bound(&map.binding, Access::Write)
            .map(|()| &map.raw)
    }

    fn name_bound(&mut self, binding: &'a Binding, access: Access) -> Result<()> {
        binding.check(
            self.streams[self.streams.len() - 1].context(),
            Touch::All(access),
        )?;
        self.name((binding.region(), Touch::All(access)));
        binding
            .object_use()
            .into_iter()
            .for_each(|used| self.add(used));
        Ok(())
    }

    /// Names a flag, which keeps it alive and orders nothing, and gives its address.
    pub fn flag(&mut self, flag: &'a Flag) -> CUdeviceptr {
        self.has_flag = true;
        self.name(flag.parts())
    }

    /// Names a token that the work uses beside any other work that only reads it.
    pub fn read_token(&mut self, token: &'a Token) {
        self.add(token.access(Access::Read));
    }

    /// Names a token that the work must have to itself.
    pub fn write_token(&mut self, token: &'a Token) {
        self.add(token.access(Access::Write));
    }

    /// Makes the work the next operation of a series.
    pub(crate) fn join_series(&mut self, series: &'a Series) {
        self.add(series.access());
        self.may_block = true;
        if !self.series.iter().any(|known| known.is(series)) {
            self.series.push(series.clone());
        }
    }

    #[inline]
    fn add(&mut self, used: Use<'a>) {
        self.uses.push(used.on_stream(self.streams.len() - 1));
    }

    #[inline]
    fn name(&mut self, (region, touch): (Region<'a>, Touch<'a>)) -> CUdeviceptr {
        region.for_each_use(touch, |used| self.add(used));
        let address = region.address();
        self.named.push((region, address));
        address
    }

    /// Says that the work needs this much `access` of one GPU to another's memory. Without it the scope is refused,
    /// as is a later replay, and withdrawing it waits for the work.
    pub fn link(&mut self, accessor: Device, owner: Device, access: PeerAccess) {
        if accessor != owner && access != PeerAccess::None {
            self.links
                .extend(Some((accessor, owner)).filter(|pair| !self.links.contains(pair)));
            self.add(peers::use_link(accessor, owner, access));
        }
    }

    /// Says that the work may wait for the host or for another process, as a gate or a collective does. Whoever
    /// needs the work before it on these streams then does not wait behind it.
    pub fn set_may_block(&mut self) {
        self.may_block = true;
    }

    /// Says that the work touches nothing but what the scope names: no workspace, and no other state of a library. Otherwise it keeps
    /// its place in its streams' order in a [parallel graph](crate::GraphBuilder::parallel).
    #[inline]
    pub fn set_fully_named(&mut self) {
        self.is_fully_named = true;
    }

    /// Says that the work only queues on the scope's one stream: it does not use cuspan, nor wait, nor leave
    /// another context current. The scope then costs about as little as a launch, and other threads that need the stream wait for it.
    ///
    /// A cuspan call inside the work returns [`ErrorKind::NotPermitted`]. Dropping cuspan's objects there is fine.
    #[inline]
    pub fn set_only_queues(&mut self) {
        self.only_queues = true;
    }

    /// If the work is captured, the graph keeps `value` alive until it is dropped and its replays are complete.
    pub fn keep_alive(&mut self, value: Arc<impl Send + Sync + 'static>) {
        self.kept.push(value);
    }

    /// Makes the streams wait for what conflicts, runs `work` with the first one's handle and its context current,
    /// and records what was named as pending, even if `work` unwinds. The caller's context is put back.
    ///
    /// `work` must have queued everything on the scope's streams by the time it returns. It may use cuspan, but the
    /// memory that is named only on the same stream. Other threads that need that memory wait until it returns.
    /// If scopes would wait for each other that way, the call inside one of them returns [`ErrorKind::InUse`].
    ///
    /// # Errors
    /// - [`ErrorKind::InUse`] if a host guard holds memory that is named, this thread's scope holds it on another stream, or its
    ///   loan has ended.
    /// - [`ErrorKind::PeerAccess`] if a [link](Self::link) does not give the access that is needed.
    /// - [`ErrorKind::InvalidInput`] if a growable buffer is asleep, or has shrunk below what is named.
    /// - [`ErrorKind::Capture`] if a capture cannot take the work, or memory that is named has moved out of shared scratch
    ///   memory.
    #[inline]
    pub fn run<R>(self, work: impl FnOnce(CUstream) -> R) -> Result<R> {
        let first = self.streams[0];
        self.restore_links()?;
        let is_capturing: bool = driver::is_capturing();
        if is_capturing {
            capture::keep(self.kept)?;
        }
        // A capture takes a driver call for a single node.
        let is_call: bool = self.only_queues && self.streams.len() == 1 && !is_capturing;
        let node = || NodeSpec {
            is_barrier: !self.is_fully_named,
            only_overwrites: self.only_copies,
            ..NodeSpec::default()
        };
        let operation = Operation::new(first, &self.uses)
            .also_on(&self.streams[1..])
            .node(&node);
        operation
            .work(if is_call {
                Work::DriverCall
            } else {
                Work::UserCode
            })
            .may_block(self.may_block)
            .may_poll_flag(self.has_flag)
            .in_series(&self.series)
            .submit(|| {
                if self
                    .named
                    .iter()
                    .any(|(region, address)| region.address() != *address)
                {
                    let why =
                        "a buffer has moved out of shared scratch memory since the scope named it";
                    return Err(Error::new(ErrorKind::Capture, why));
                }
                if self.only_queues {
                    return Ok(driver::as_bare_scope(|| work(first.lend_handle())));
                }
                Ok(driver::as_scope(|| work(first.lend_handle())))
            })
    }

    /// Like [`run`](Self::run), for a call that can be replayed inside [`graphed`](Stream::graphed).
    /// There `work` runs once for each `key` and set of addresses, on a stream that is being captured.
    /// Its kernels then join the graph as launches do. Elsewhere it runs on the scope's stream.
    ///
    /// This implies [`set_fully_named`](Self::set_fully_named) and
    /// [`set_only_queues`](Self::set_only_queues). Work that is anything but a chain of up to eight
    /// kernels and memsets is never replayed.
    ///
    /// # Errors
    /// Those of `work`, and those of [`run`](Self::run).
    ///
    /// # Safety
    /// - All that `work` queues must be on the stream that it is given, and must depend only on `key`
    ///   and on the addresses of the memory that the scope has named. Give the key a type of your own.
    /// - `work` must have no other effect that the caller relies on. It may run any number of times.
    /// - Its kernels must stay loaded for as long as the stream that `graphed` is called on lives.
    #[inline]
    pub unsafe fn run_repeatable<K: Hash + Eq + Clone + Send + Sync + 'static>(
        mut self,
        key: &K,
        mut work: impl FnMut(CUstream) -> Result<()>,
    ) -> Result<()> {
        self.set_fully_named();
        self.set_only_queues();
        if let Some((stream, uses)) = self.as_plain_operation()? {
            let addresses: SmallVec<[u64; 8]> = self.named.iter().map(|named| named.1).collect();
            if graphed::defer_library_call(stream, uses, key, &addresses, &mut work)? {
                return Ok(());
            }
        }
        self.run(work)?
    }

    /// # Safety
    /// That of [`launch_in`](crate::internal::launch_in).
    #[inline]
    pub(crate) unsafe fn launch(
        mut self,
        kernel: &Kernel,
        config: LaunchConfig,
        args: impl KernelArgs,
    ) -> Result<()> {
        let stream = self.streams[0];
        // A graph remembers a launch's uses by its arguments, so the others need a node of the scope's.
        if driver::is_capturing() {
            self.set_fully_named();
            // SAFETY: the caller's promise.
            return self.run(|_| unsafe { stream.launch(kernel, config, args) })?;
        }
        self.restore_links()?;
        // SAFETY: the caller's promise.
        unsafe { stream.launch_also_using(kernel, config, args, &self.uses) }
    }

    /// Its stream and its uses, if this thread may put off a call that has just those.
    #[inline]
    pub(crate) fn as_plain_operation(&self) -> Result<Option<(&'a Stream, &[Use<'a>])>> {
        let &[stream] = &self.streams[..] else {
            return Ok(None);
        };
        if !graphed::may_defer(stream) || self.may_block || self.has_flag || !self.is_fully_named {
            return Ok(None);
        }
        self.restore_links()?;
        Ok(Some((stream, &self.uses)))
    }

    #[inline]
    fn restore_links(&self) -> Result<()> {
        for (accessor, owner) in &self.links {
            peers::restore(*accessor, *owner, &self.uses)?;
        }
        Ok(())
    }
}

impl fmt::Debug for Scope<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope")
            .field("streams", &self.streams.len())
            .field("uses", &self.uses.len())
            .finish()
    }
}

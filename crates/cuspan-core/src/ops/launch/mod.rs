//! Launching kernels.

mod args;
mod captured;
mod checks;
mod plain_data;

use std::slice;

use smallvec::SmallVec;

pub use args::{ArgList, ByValue, KernelArg, KernelArgs, Len, MemoryArg, Unpassed};
pub(crate) use captured::CapturedLaunch;

use crate::Private;
use crate::code::{Kernel, LaunchConfig};
use crate::driver::declare::{Declaration, Kind};
use crate::driver::{Doing, Geometry, is_capturing, is_graphed};
use crate::error::Result;
use crate::runtime::graphed::Calls;
use crate::runtime::order::Named;
use crate::runtime::peers::{self, PeerAccess};
use crate::runtime::{Context, Device, Operation, Stream, Use};

/// The longest tuple of arguments, for which a launch must not need the heap.
const INLINE: usize = 32;

impl Stream {
    /// Queues a kernel, after the work on any stream that conflicts with its arguments. [`KernelArg`] lists what
    /// they can be.
    ///
    /// ```
    /// # cuspan_sim::install().unwrap();
    /// use cuspan_core::{Device, LaunchConfig, Program};
    ///
    /// let gpu = Device::new(0)?;
    /// let stream = gpu.create_stream()?;
    /// let source = r#"extern "C" __global__ void count(int* out, size_t n) {
    ///     size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    ///     if (i < n) out[i] = i;
    /// }"#;
    /// let count = Program::new(source).build(gpu)?.kernel("count")?;
    /// let mut out = stream.zeros::<i32>(3)?;
    /// // SAFETY: `count` writes `out` below `n`.
    /// unsafe { stream.launch(&count, LaunchConfig::for_len(3), (&mut out, 3usize))? };
    /// assert_eq!(stream.download(&out)?, [0, 1, 2]);
    /// # Ok::<(), cuspan_core::Error>(())
    /// ```
    ///
    /// # Errors
    /// Nothing is launched after any of these.
    /// - [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if the config is past the GPU's limits, or the arguments do not fit the
    ///   kernel in number or type. A buffer fits a pointer to its elements of either signedness, to a vector of them, to bytes or to `void`, and
    ///   a buffer of bytes fits any pointer. Structs are compared by size. [`cast`](crate::Buffer::cast) overrides the check. Code that is not from a
    ///   [`Program`](crate::Program) has no types: there only the sizes are checked, from driver 12.4 on, and in PTX integers against floats.
    /// - [`ErrorKind::Unsupported`](crate::ErrorKind::Unsupported) if the config asks for a feature that the GPU lacks, such as
    ///   clusters.
    /// - [`ErrorKind::PeerAccess`](crate::ErrorKind::PeerAccess) if a buffer is on another GPU without
    ///   `cuspan_p2p::enable_peer_access`.
    /// - [`ErrorKind::InUse`](crate::ErrorKind::InUse) if a host guard holds a buffer.
    ///
    /// # Safety
    /// The arguments must have the types that the kernel takes. It must touch only the memory that is named here, in
    /// bounds, write only what is named as written, and have no race within itself. The simulator, `cuspan-sim`, checks the first two.
    ///
    /// A [dependent](LaunchConfig::dependent) kernel must wait for the work before it, before it ends: with
    /// `asm volatile("griddepcontrol.wait;" ::: "memory")`, or the toolkit's `cudaGridDependencySynchronize()`. A thread that has not
    /// waited may not touch memory that earlier work writes, nor write what earlier work reads. A new buffer counts as such memory,
    /// since it may lie where a dropped one did.
    #[doc(alias(
        "cuLaunchKernel",
        "cuLaunchKernelEx",
        "cudaLaunchKernel",
        "cudaLaunchKernelEx"
    ))]
    #[doc(alias = "launch_builder")]
    pub unsafe fn launch(
        &self,
        kernel: &Kernel,
        config: LaunchConfig,
        args: impl KernelArgs,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.launch_also_using(kernel, config, args, &[]) }
    }

    /// # Safety
    /// As for [`launch`](Self::launch), but the kernel may touch the memory of `further_uses` too.
    #[inline(always)]
    pub(crate) unsafe fn launch_also_using(
        &self,
        kernel: &Kernel,
        config: LaunchConfig,
        args: impl KernelArgs,
        further_uses: &[Use<'_>],
    ) -> Result<()> {
        let (function, device) = (kernel.function(self.context())?, self.device());
        function.check_arguments(&args)?;
        let (grid, block) = function.shape(&config)?;
        let shared_memory = function.allow_shared(config.shared_memory)?;
        let plain = config.is_plain;
        if !plain {
            function.check_features(&config, grid, device)?;
        }
        if grid.contains(&0) {
            return Ok(());
        }
        let (mut uses, mut is_unusual): (SmallVec<[Use<'_>; INLINE]>, bool) =
            (SmallVec::new(), false);
        let mut has_flag = false;
        args.for_each(
            Private,
            #[inline(always)]
            |arg| {
                has_flag |= arg.is_flag;
                arg.for_each_use(
                    #[inline(always)]
                    |used| push_in_place(&mut uses, used),
                );
                if let Some((region, _)) = arg.memory {
                    is_unusual |=
                        arg.binding.is_some() | (region.allocation.context.device() != device);
                }
            },
        );
        if is_unusual {
            links(&args, &uses, self.context())?
                .into_iter()
                .for_each(|link| uses.push(link));
        }
        for used in further_uses {
            uses.push(*used);
        }
        let geometry = Geometry {
            grid,
            block,
            shared_memory,
        };
        let checked = plain_data::Checked {
            function: &function,
            config: &config,
            geometry,
            uses: &uses,
            further_uses,
        };
        if is_graphed() && !has_flag && checked.put_off(self, &args)? {
            return Ok(());
        }
        let describe: &dyn Fn(&mut Calls) = &|calls| checked.describe(calls, &args);
        // The driver says whether clusters or a cooperative grid fit only when it sees a launch.
        let is_built = is_capturing() && function.is_sure_to_fit(&config, geometry);
        let node = || CapturedLaunch::node(&function, config, &args, self);
        let declare = |declaration: &Declaration| declare(declaration, &args, further_uses);
        Operation::new(self, &uses)
            .only_launches()
            .running(slice::from_ref(&function.code))
            .may_poll_flag(has_flag)
            .node(&node)
            .kernel(&declare)
            .submit_call(
                is_built.then_some(describe),
                #[inline(always)]
                || {
                    args.with_room(
                        Private,
                        #[inline(always)]
                        |addresses, pointers| {
                            let mut rooms = addresses.iter_mut().zip(pointers.iter_mut());
                            args.for_each(
                                Private,
                                #[inline(always)]
                                |arg| {
                                    if arg.passed.size().is_some()
                                        && let Some((address, pointer)) = rooms.next()
                                    {
                                        *pointer = arg.place(address);
                                    }
                                },
                            );
                            // SAFETY: the caller vouches for the kernel, and the pointers are to its arguments.
                            unsafe {
                                match plain {
                                    true => self.raw().launch(
                                        function.raw,
                                        geometry,
                                        pointers.as_mut_ptr(),
                                    ),
                                    false => self.raw().launch_with(
                                        function.raw,
                                        geometry,
                                        &mut config.attributes(function.can_be_dependent),
                                        pointers,
                                    ),
                                }
                            }
                        },
                    )
                    .doing(|| format!("launch kernel {:?} on {}", function.name, self.place()))
                },
            )?;
        if is_graphed() && !is_capturing() {
            function.note_fit(&config, geometry);
        }
        Ok(())
    }
}

/// `SmallVec::push` is not inlined, so it would copy each element once more, right after that was written field by field.
/// That stalls the processor for longer than all else that a launch does with an argument.
#[inline(always)]
fn push_in_place<T>(list: &mut SmallVec<[T; INLINE]>, element: T) {
    let len = list.len();
    if len == list.capacity() {
        list.reserve(1);
    }
    // SAFETY: the list has room for one more element, which is written before it counts.
    unsafe {
        list.as_mut_ptr().add(len).write(element);
        list.set_len(len + 1);
    }
}

#[cold]
fn declare(declaration: &Declaration, args: &impl KernelArgs, further_uses: &[Use<'_>]) {
    declaration.mark(Kind::KERNEL);
    for_each_named(args, further_uses, &mut |position, named| {
        named.declare(declaration, position)
    });
}

/// Visits what a launch names, each after its argument's position, or 0.
#[cold]
fn for_each_named(
    args: &impl KernelArgs,
    further_uses: &[Use<'_>],
    visit: &mut dyn FnMut(u32, Named<'_>),
) {
    let mut position: u32 = 0;
    args.for_each(Private, |arg| {
        position += 1;
        arg.for_each_named(is_capturing(), |named| visit(position, named));
    });
    for used in further_uses {
        used.for_each_named(&mut |named| visit(0, named));
    }
}

/// Checks that work in `context` can reach the arguments, and gives the uses of the links that it needs, one for each owner.
#[inline(never)]
fn links(
    args: &impl KernelArgs,
    uses: &[Use<'_>],
    context: &Context,
) -> Result<SmallVec<[Use<'static>; 8]>> {
    let device: Device = context.device();
    let (mut owners, mut checked): (SmallVec<[Device; 8]>, Result<()>) = (SmallVec::new(), Ok(()));
    args.for_each(Private, |arg| {
        if checked.is_ok() {
            checked = arg.check_binding(context);
        }
        if let Some((region, _)) = arg
            .memory
            .filter(|(region, _)| region.bytes > 0 && checked.is_ok())
            && let Some(owner) = region.remote_owner(device)
        {
            checked = region.check_peer_mapped(device);
            owners.extend(Some(owner).filter(|owner| !owners.contains(owner)));
        }
    });
    checked?;
    let link = |owner: Device| {
        peers::restore(device, owner, uses)
            .map(|()| peers::use_link(device, owner, PeerAccess::Launches))
    };
    owners.into_iter().map(link).collect()
}

//! What only cuspan's own crates need. It has no stable API.

use std::sync::Arc;

use crate::code::{Kernel, LaunchConfig};
use crate::driver;
use crate::driver::declare::{self, Declaration};
use crate::error::Result;
use crate::interop::Scope;
use crate::memory::AsView;
use crate::ops::{KernelArgs, copy_using};
pub use crate::runtime::idle::OptionalSetUp;
use crate::runtime::idle::{self, Deferred, WaitsFor};
pub use crate::runtime::peers::explain_closed_link;
use crate::runtime::{Context, Partition, Replayed, Stream, Use};
pub use crate::runtime::{Inspector, MappingVersion, Progress, Series, WeakList};

fn waits_for(contexts: &[&Context]) -> WaitsFor {
    WaitsFor::contexts_of(contexts.iter().copied())
}

/// Makes a call that waits for whole contexts, such as one that loads kernels, once none of their
/// streams waits for the host. `action` reads on from "cannot".
///
/// # Errors
/// The call's, and [`ErrorKind::Timeout`](crate::ErrorKind::Timeout) if a stream keeps waiting.
pub fn when_unblocked<R>(
    contexts: &[&Context],
    action: impl Fn() -> String,
    call: impl FnOnce() -> Result<R>,
) -> Result<R> {
    idle::when_unblocked(&waits_for(contexts), action, call)
}

/// Says that a scope's work reads nothing that it names as written.
pub fn set_only_copies(scope: &mut Scope<'_>) {
    scope.only_copies = true;
}

/// Runs a scope of one stream whose work is one launch, for no more than the launch costs. In `graphed` it is put off.
///
/// # Safety
/// As for [`Stream::launch`], but the kernel may also touch what the scope has named.
pub unsafe fn launch_in(
    scope: Scope<'_>,
    kernel: &Kernel,
    config: LaunchConfig,
    args: impl KernelArgs,
) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { scope.launch(kernel, config, args) }
}

/// Makes a scope's work, on the stream that was added last, the next operation of a series.
pub fn join_series<'a>(scope: &mut Scope<'a>, series: &'a Series) {
    scope.join_series(series);
}

/// For a scope that is being captured and has joined `series`: makes each replay an operation of the
/// series. `before_replay` runs just before one is queued, and can refuse it. It must not use cuspan.
pub fn on_replay(
    scope: &mut Scope<'_>,
    series: &Series,
    before_replay: impl Fn() -> Result<()> + Send + Sync + 'static,
) {
    scope.keep_alive(Arc::new(Replayed {
        series: series.clone(),
        before_replay: Box::new(before_replay),
    }));
}

/// For a call that returns the error of a failed series. The stream's next wait then does not.
pub fn note_failures_reported(stream: &Stream) {
    stream.note_failures_reported();
}

/// Tells a driver that checks programs that the host never touches this pinned memory, nor will after the buffer is dropped.
pub fn declare_relay(memory: &impl AsView) {
    if declare::is_wanted()
        && let Some(declaration) = Declaration::begin()
    {
        let address = memory.as_view().region().address();
        declaration.state(declare::Kind::RELAY, 0, address..address, "");
    }
}

/// Returns an error if a failed collective is known to have spoiled the memory's contents.
pub fn check_not_spoiled(memory: &impl AsView) -> Result<()> {
    memory.as_view().region().check_not_spoiled()
}

/// The memory that a growable buffer has now. `None` for other buffers, whose memory never changes.
pub fn mapping_version(memory: &impl AsView) -> Option<MappingVersion> {
    let allocation = memory.as_view().region().allocation;
    allocation.unmappings.as_ref().map(MappingVersion::now)
}

/// Whether pending work of the stream may be waiting for the host or for another process.
pub fn may_be_blocked(stream: &Stream) -> bool {
    stream.queue().timeline.may_block_after(0)
}

/// Runs a clean-up that waits for whole contexts, once they are idle. This does not wait.
pub fn release_when_idle(
    contexts: &[&Context],
    work: impl FnOnce() -> Result<()> + Send + 'static,
) {
    let waits_for = waits_for(contexts);
    driver::release(move || {
        Deferred::new(waits_for, work).submit();
        Ok(())
    });
}

/// Lends `queue` a stream of `context` that has no work and no other user, and then waits for that stream.
/// `queue` must allocate nothing on it.
pub fn run_on_idle_stream(
    context: &Context,
    queue: impl FnOnce(&Stream) -> Result<()>,
) -> Result<()> {
    context.run_on_idle_stream(queue)
}

/// A stream in `context` on which to do a part of `stream`'s work.
///
/// Outside captures it is the same stream each time. The driver has only a few hardware queues,
/// so a new stream for each piece of work would soon share one with a stream that is blocked.
pub fn side_stream(stream: &Stream, context: &Context) -> Result<Stream> {
    if driver::is_capturing() {
        return context.create_stream();
    }
    let side = context.side_stream_of(stream)?;
    let resource = context.device().memory_resource()?;
    Ok(Stream::new(side.queue().clone(), context.clone(), resource))
}

/// Whether a partition has only multiprocessors that belong to no group. They run clusters of at most two blocks.
pub fn has_only_small_clusters(partition: &Partition) -> bool {
    partition.has_only_small_clusters
}

/// The stream of a scope inside `graphed`. Each call on it is an operation of its own that has all
/// the scope's uses, so that it can be put off. The scope itself is not run.
#[derive(Clone, Copy)]
pub struct ScopeCalls<'s, 'a> {
    stream: &'a Stream,
    uses: &'s [Use<'a>],
}

impl<'s, 'a> ScopeCalls<'s, 'a> {
    /// `None` where the scope's calls could not be put off anyway.
    pub fn of(scope: &'s Scope<'a>) -> Result<Option<Self>> {
        let plain = scope.as_plain_operation()?;
        Ok(plain.map(|(stream, uses)| Self { stream, uses }))
    }

    /// Copies `bytes` from the address `source` to the address `target`.
    ///
    /// # Safety
    /// The scope must have named both ranges, and the link if it needs one.
    pub unsafe fn copy(self, target: u64, source: u64, bytes: usize) -> Result<()> {
        // The driver finds out where they are.
        let ends = [target, source].map(|address| driver::Pointer {
            address,
            on_host: false,
        });
        // SAFETY: the caller's promise.
        unsafe { copy_using(self.stream, self.uses, || ends, bytes) }
    }

    /// Launches a kernel.
    ///
    /// # Safety
    /// As for [`Stream::launch`], but the kernel may also touch what the scope has named.
    pub unsafe fn launch(
        self,
        kernel: &Kernel,
        config: LaunchConfig,
        args: impl KernelArgs,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            self.stream
                .launch_also_using(kernel, config, args, self.uses)
        }
    }
}

impl std::fmt::Debug for ScopeCalls<'_, '_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ScopeCalls").finish_non_exhaustive()
    }
}

/// For the code that `#[kernels]` generates, and for cuspan-build.
pub mod declared {
    pub use crate::declared::*;
}

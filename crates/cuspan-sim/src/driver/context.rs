//! Contexts, and each thread's stack of current ones.

use std::cell::Cell;
use std::collections::BTreeMap;

use cuspan_sys::driver::{CUcontext, CUctxCreateParams, CUexecAffinityParam, CUfunc_cache};

use super::settings::{MAP_HOST, check_flags};
use super::{Handle, Locked, Sim};
use crate::api::Out;
use crate::checker::Point;
use crate::code::{self, Answer, refuse, require};
use crate::engine;

const MAX_DEPTH: usize = 256;

// Neither has a destructor, so the destructors of other thread-locals can still call the driver.
/// Signalled when a call lets go of its context's lock.
static UNLOCKED: parking_lot::Condvar = parking_lot::Condvar::new();

thread_local! {
    static STACK: [Cell<Handle>; MAX_DEPTH] = const { [const { Cell::new(0) }; MAX_DEPTH] };
    static DEPTH: Cell<usize> = const { Cell::new(0) };
}

pub(crate) struct Context {
    pub(crate) gpu: usize,
    /// The legacy stream. It is new each time a primary context starts, so it serves as the context's id.
    pub(super) legacy: Handle,
    /// The per-thread default streams, by a number for each thread.
    pub(super) per_thread: BTreeMap<u64, Handle>,
    /// The contexts whose memory this one may access, each for operations numbered above the value.
    pub(super) peers: BTreeMap<Handle, u64>,
    /// The address of the allocation that is taken for a link probe's.
    pub(super) probe: Option<usize>,
    /// Those that have been set, by their numbers.
    pub(super) limits: BTreeMap<u32, usize>,
    pub(super) flags: u32,
    pub(super) cache: CUfunc_cache,
}

/// The thread's current context, or null.
pub(super) fn top() -> Handle {
    DEPTH
        .get()
        .checked_sub(1)
        .map_or(0, |top| STACK.with(|stack| stack[top].get()))
}

fn put_on_top(context: Handle) -> Answer {
    STACK
        .with(|stack| stack.get(DEPTH.get()).map(|slot| slot.set(context)))
        .ok_or(code::OUT_OF_MEMORY)?;
    DEPTH.set(DEPTH.get() + 1);
    Ok(())
}

fn drop_top() {
    DEPTH.set(DEPTH.get().saturating_sub(1));
}

impl Sim {
    /// The thread's current context, and its GPU.
    pub(crate) fn current(&self) -> Answer<(Handle, usize)> {
        let handle = top();
        require(handle != 0, code::INVALID_CONTEXT)?;
        Ok((
            handle,
            self.contexts
                .get(&handle)
                .ok_or(code::CONTEXT_IS_DESTROYED)?
                .gpu,
        ))
    }

    /// Null means the current one.
    pub(super) fn or_current(&self, handle: Handle) -> Answer<Handle> {
        if handle == 0 {
            Ok(self.current()?.0)
        } else {
            Ok(handle)
        }
    }

    pub(super) fn context(&mut self, handle: Handle) -> Answer<&mut Context> {
        if self.greens.contains_key(&handle) {
            return Err(refuse(
                "a green context in place of a context, other than in a graph",
            ));
        }
        self.contexts
            .find(handle)
            .map_err(|_| code::INVALID_CONTEXT)
    }

    pub(super) fn is_primary(&self, context: Handle) -> bool {
        self.gpus.iter().any(|gpu| gpu.primary == context)
    }

    /// The ends of all that was queued in a context, on destroyed streams too.
    pub(super) fn tails(&self, context: Handle) -> Vec<Point> {
        let live = self
            .streams
            .values()
            .filter(|stream| stream.context == context)
            .map(|stream| &stream.tail);
        let retired = self
            .retired
            .iter()
            .filter(|stream| stream.context == context)
            .map(|stream| &stream.tail);
        live.chain(retired)
            .filter(|tail| !tail.mark.is_seen())
            .cloned()
            .collect()
    }

    pub(super) fn retain_primary(&mut self, gpu: usize) -> Handle {
        let primary = self.gpus[gpu].primary;
        self.gpus[gpu].retains += 1;
        if !self.contexts.contains_key(&primary) {
            self.start_context(primary, gpu, self.gpus[gpu].flags | MAP_HOST);
        }
        primary
    }

    fn start_context(&mut self, handle: Handle, gpu: usize, flags: u32) {
        let legacy = self.new_legacy_stream(handle, gpu);
        self.contexts.insert(
            handle,
            Context {
                gpu,
                legacy,
                per_thread: BTreeMap::new(),
                peers: BTreeMap::new(),
                probe: None,
                limits: BTreeMap::new(),
                flags,
                cache: CUfunc_cache::CU_FUNC_CACHE_PREFER_NONE,
            },
        );
    }
}

pub(super) fn wait_for(sim: &mut Locked, context: Handle) -> Answer {
    let tails = sim.tails(context);
    let now = sim.engine.now;
    engine::synchronize(sim, &tails)?;
    sim.last_context_sync = now;
    sim.trim_pools_to_thresholds();
    Ok(())
}

/// Runs a call that waits for the GPU while it holds the context's lock, as freeing plain memory
/// does. Other threads' calls in that context wait until it returns.
pub(super) fn while_locked(
    sim: &mut Locked,
    context: Handle,
    wait: impl FnOnce(&mut Locked) -> Answer,
) -> Answer {
    sim.locked_contexts.push(context);
    let answer = wait(sim);
    if let Some(at) = sim.locked_contexts.iter().position(|it| *it == context) {
        sim.locked_contexts.swap_remove(at);
    }
    UNLOCKED.notify_all();
    answer
}

/// Waits while another thread holds the lock of this thread's context.
pub(crate) fn wait_for_lock(sim: &mut Locked) {
    while !sim.locked_contexts.is_empty() && sim.locked_contexts.contains(&top()) {
        UNLOCKED.wait(sim);
    }
}

/// Waits for the current context's work as loading code does. That orders nothing, since the
/// driver may also load lazily.
pub(crate) fn wait_to_load(sim: &mut Locked) -> Answer {
    let (context, _) = sim.current()?;
    wait_unordered(sim, context)
}

/// Waits for a context's work with its lock held, in a way that programs may not rely on.
pub(crate) fn wait_unordered(sim: &mut Locked, context: Handle) -> Answer {
    let tails = sim.tails(context);
    while_locked(sim, context, |sim| engine::finish(sim, &tails))
}

fn end(sim: &mut Locked, handle: Handle) -> Answer {
    // The driver waits for the other contexts of the GPU too, which orders nothing.
    let gpu = sim.context(handle)?.gpu;
    let on_gpu = sim.contexts.iter().filter(|(_, other)| other.gpu == gpu);
    let neighbours: Vec<Handle> = on_gpu.map(|(other, _)| *other).collect();
    for neighbour in neighbours {
        let tails = sim.tails(neighbour);
        engine::finish(sim, &tails)?;
    }
    wait_for(sim, handle)?;
    let context = sim.contexts.take(handle)?;
    context
        .per_thread
        .values()
        .chain([&context.legacy])
        .for_each(|stream| _ = sim.streams.remove(stream));
    sim.contexts
        .values_mut()
        .for_each(|other| _ = other.peers.remove(&handle));
    sim.clear_out(handle);
    Ok(())
}

pub(crate) fn retain_primary(sim: &mut Sim, out: Out<CUcontext>, device: i32) -> Answer {
    out.set(sim.retain_primary(sim.gpu(device)?) as _)
}

pub(crate) fn release_primary(sim: &mut Locked, device: i32) -> Answer {
    let gpu = sim.gpu(device)?;
    let primary = sim.gpus[gpu].primary;
    // Waiting lets other threads in, and one may retain the context, so count only afterwards.
    if sim.gpus[gpu].retains == 1 {
        wait_for(sim, primary)?;
    }
    sim.gpus[gpu].retains = sim.gpus[gpu]
        .retains
        .checked_sub(1)
        .ok_or(code::INVALID_CONTEXT)?;
    if sim.gpus[gpu].retains == 0 {
        end(sim, primary)
    } else {
        Ok(())
    }
}

pub(crate) fn primary_state(
    sim: &mut Sim,
    device: i32,
    flags: Out<u32>,
    active: Out<i32>,
) -> Answer {
    active.set((sim.gpus[sim.gpu(device)?].retains > 0).into())?;
    flags.set(sim.gpus[sim.gpu(device)?].flags)
}

pub(crate) fn create(sim: &mut Sim, out: Out<CUcontext>, flags: u32, device: i32) -> Answer {
    let gpu = sim.gpu(device)?;
    check_flags(flags)?;
    let handle = sim.new_handle();
    put_on_top(handle)?;
    sim.start_context(handle, gpu, flags);
    out.set(handle as _)
}

pub(crate) fn create_with_affinity(
    sim: &mut Sim,
    out: Out<CUcontext>,
    _: *mut CUexecAffinityParam,
    count: i32,
    flags: u32,
    device: i32,
) -> Answer {
    if count != 0 {
        return Err(refuse("cuCtxCreate with an execution affinity"));
    }
    create(sim, out, flags, device)
}

pub(crate) fn create_with_parameters(
    sim: &mut Sim,
    out: Out<CUcontext>,
    given: Option<&CUctxCreateParams>,
    flags: u32,
    device: i32,
) -> Answer {
    let CUctxCreateParams {
        execAffinityParams: affinities,
        numExecAffinityParams: count,
        cigParams: graphics,
    } = given.copied().unwrap_or_default();
    if !graphics.is_null() {
        return Err(refuse("cuCtxCreate for sharing with graphics"));
    }
    create_with_affinity(sim, out, affinities, count, flags, device)
}

pub(crate) fn destroy(sim: &mut Locked, handle: Handle) -> Answer {
    require(!sim.is_primary(handle), code::INVALID_CONTEXT)?;
    sim.context(handle)?;
    end(sim, handle)?;
    if top() == handle {
        drop_top();
    }
    Ok(())
}

pub(crate) fn get_current(_: &mut Sim, out: Out<CUcontext>) -> Answer {
    out.set(top() as _)
}

pub(crate) fn set_current(sim: &mut Sim, handle: Handle) -> Answer {
    if handle != 0 && !sim.is_primary(handle) {
        sim.context(handle)?;
    }
    drop_top();
    if handle == 0 {
        Ok(())
    } else {
        put_on_top(handle)
    }
}

pub(crate) fn push(sim: &mut Sim, handle: Handle) -> Answer {
    if !sim.is_primary(handle) {
        sim.context(handle)?;
    }
    put_on_top(handle)
}

pub(crate) fn pop(_: &mut Sim, out: Option<Out<CUcontext>>) -> Answer {
    let handle = top();
    require(handle != 0, code::INVALID_CONTEXT)?;
    drop_top();
    out.map_or(Ok(()), |out| out.set(handle as _))
}

pub(crate) fn device(sim: &mut Sim, out: Out<i32>) -> Answer {
    out.set(sim.current()?.1 as i32)
}

pub(crate) fn device_of(sim: &mut Sim, out: Out<i32>, handle: Handle) -> Answer {
    let context = sim.or_current(handle)?;
    out.set(sim.context(context)?.gpu as i32)
}

pub(crate) fn id(sim: &mut Sim, handle: Handle, out: Out<u64>) -> Answer {
    out.set(
        sim.contexts
            .get(&sim.or_current(handle)?)
            .ok_or(code::CONTEXT_IS_DESTROYED)?
            .legacy as u64,
    )
}

pub(crate) fn synchronize(sim: &mut Locked) -> Answer {
    synchronize_given(sim, 0)
}

pub(crate) fn synchronize_given(sim: &mut Locked, handle: Handle) -> Answer {
    let context = sim.or_current(handle)?;
    sim.context(context)?;
    sim.spoil_captures(
        |stream| stream.context == context,
        code::STREAM_CAPTURE_UNSUPPORTED,
    )?;
    wait_for(sim, context)
}

//! While a stream waits for this thread, no drop and no hidden set-up waits for that stream.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use cuspan_core::interop::{self, Scope};
use cuspan_core::texture::{Array, ArrayShape};
use cuspan_core::{
    Device, ErrorKind, Flag, GrowableBuffer, LaunchConfig, ManagedBuffer, MemoryPool, PinnedBuffer,
    PlainResource, PoolOptions, Program, Result, Stream, Until,
};

use crate::fixture::{Gate, Rig, Witness, refused, second_context, wait_until};
use crate::harness::{Outcome, anywhere, gpu, needs_independent_streams, sim, simulated};

tests! {
    no_drop_waits_for_a_callback_and_each_is_freed_afterwards: anywhere().alone(),
    no_drop_waits_for_a_flag_and_each_is_freed_afterwards: anywhere().alone(),
    no_drop_waits_for_a_long_kernel_and_each_is_freed_afterwards: anywhere().alone(),
    no_drop_waits_for_a_blocked_stream_that_has_been_dropped: anywhere().alone(),
    no_drop_waits_for_a_kernel_that_polls_a_flag: gpu().alone(),
    a_drop_does_not_wait_for_its_own_work_behind_a_flag: anywhere().alone(),
    a_gpu_that_is_never_idle_still_gets_its_memory_back: gpu().alone(),
    a_thread_that_is_always_in_the_driver_does_not_keep_memory_from_being_freed: anywhere().alone(),
    a_graph_and_a_pool_are_destroyed_only_after_their_work: sim("nvlink:1"),
    pools_can_be_dropped_with_their_frees_pending: anywhere().alone(),
    creating_streams_lets_another_thread_unblock_its_own: gpu().alone(),
    a_few_streams_can_always_be_created_beside_a_blocked_one: gpu().alone(),
    dropped_memory_is_reused_while_it_cannot_be_freed: anywhere().alone(),
    what_cannot_be_freed_is_bounded: sim("nvlink:1"),
    a_hidden_load_behind_a_blocked_stream_is_an_error_and_works_later: anywhere().alone(),
    a_hidden_load_waits_for_a_callback_that_ends_by_itself: anywhere().alone(),
    a_scope_that_only_queues_refuses_cuspan_calls_and_takes_drops: anywhere(),
}

const MIB: usize = 1 << 20;
const PATIENCE: Duration = Duration::from_secs(10);

fn plain(stream: &Stream) -> Stream {
    stream.with_memory_resource(Arc::new(PlainResource::new()))
}

/// What cuspan counts of the memory that is in no pool.
fn unpooled_bytes(gpu: Device) -> Result<usize> {
    let report = gpu.memory_report()?;
    let kinds = [report.plain, report.pinned, report.managed, report.growable];
    Ok(kinds.iter().map(|usage| usage.bytes).sum())
}

/// One of each thing whose release the driver makes wait for the GPU, each with pending work.
fn things(rig: &Rig, witness: &Witness) -> Result<Vec<Box<dyn Any>>> {
    let mut pinned = PinnedBuffer::<u32>::zeros(rig.gpu, MIB)?;
    let mut growable = GrowableBuffer::<u32>::reserve(rig.gpu, MIB)?;
    growable.grow(MIB, &rig.b)?;
    rig.b.copy(&mut pinned, &growable)?;
    let owner = witness.watch(vec![0u8; MIB]);
    let registered: Box<dyn Any> = match rig.gpu.properties().host_register_supported()? {
        true => Box::new(PinnedBuffer::<u8>::register(rig.gpu, owner)?),
        false => Box::new(owner),
    };
    let module = Program::new(r#"extern "C" __global__ void idle() {}"#).build(rig.gpu)?;
    // SAFETY: the kernel touches nothing.
    unsafe {
        rig.b
            .launch(&module.kernel("idle")?, LaunchConfig::new(1, 1), ())
    }?;
    let in_own_context = rig.gpu.create_context()?.create_stream()?.zeros::<u8>(1)?;
    let (with_conditional, ()) = rig.b.create_graph_builder().capture(|| {
        rig.b
            .if_then(&rig.b.zeros::<u32>(1)?, || rig.b.zeros::<u32>(1).map(drop))
    })?;
    rig.b.launch_graph(&with_conditional)?;
    let mut things: Vec<Box<dyn Any>> = vec![
        Box::new(with_conditional),
        Box::new(pinned),
        Box::new(growable),
        registered,
        Box::new(module),
        Box::new(in_own_context),
        Box::new(plain(&rig.b).zeros::<u8>(MIB)?),
    ];
    if rig.gpu.properties().concurrent_managed_access()? {
        things.push(Box::new(ManagedBuffer::<u8>::zeros(rig.gpu, MIB)?));
    }
    if !simulated() {
        things.push(Box::new(Array::<f32>::zeros(
            ArrayShape::plane(64, 64),
            &rig.b,
        )?));
        // More than the pinned pool keeps.
        things.push(Box::new(
            rig.b.download_async(&rig.b.zeros::<u8>(300 * MIB)?)?,
        ));
    }
    Ok(things)
}

/// Drops everything while `block` holds a stream up. It returns the check that lets the stream go.
fn drop_everything<R: FnOnce() -> Outcome>(
    block: impl FnOnce(&Rig) -> Result<R, Box<dyn std::error::Error + Send + Sync>>,
) -> Outcome {
    needs_independent_streams()?;
    let rig = Rig::new()?;
    let mut numbers = rig.b.upload(&[0u32])?;
    assert_eq!(rig.b.download(&numbers)?, [0]);
    // The flags' page is never freed.
    drop(Flag::new(rig.gpu, 0)?);
    let before = unpooled_bytes(rig.gpu)?;
    let witness = Witness::default();
    let things = things(&rig, &witness)?;

    let release = block(&rig)?;
    drop(things);
    // A free on another thread would hold the driver's lock, and stop these launches.
    for _ in 0..30 {
        rig.add(&rig.b, &mut numbers, 1)?;
        rig.b.sync()?;
        thread::sleep(Duration::from_millis(50));
    }
    release()?;

    wait_until("the memory is freed with no further call", || {
        Ok(witness.saw_drop() && unpooled_bytes(rig.gpu)? <= before)
    })?;
    if simulated() {
        wait_until("the context and the module are gone", || {
            let live = cuspan_sim::live_handles();
            // The rig keeps one module, and the context that of the conditionals.
            Ok(live.contexts == 0 && live.modules == 2 && live.graphs == 0)
        })?;
    }
    assert_eq!(rig.b.download(&numbers)?, [30]);
    Ok(())
}

fn opening(gate: Gate) -> impl FnOnce() -> Outcome {
    || {
        gate.open();
        Ok(())
    }
}

fn no_drop_waits_for_a_callback_and_each_is_freed_afterwards() -> Outcome {
    drop_everything(|rig| Ok(opening(Gate::close(&rig.a)?)))
}

fn no_drop_waits_for_a_long_kernel_and_each_is_freed_afterwards() -> Outcome {
    drop_everything(|rig| Ok(opening(Gate::close_unseen(&rig.a)?)))
}

fn no_drop_waits_for_a_blocked_stream_that_has_been_dropped() -> Outcome {
    drop_everything(|rig| Ok(opening(Gate::close(&rig.gpu.create_stream()?)?)))
}

/// Sets the flag when the result is called. If that takes too long, a thread does, and the test fails.
fn setting(flag: Flag) -> impl FnOnce() -> Outcome {
    let (done, is_done) = std::sync::mpsc::channel::<()>();
    let watchdog = thread::spawn(move || {
        let is_stuck = is_done.recv_timeout(PATIENCE).is_err();
        flag.set(1).map(|()| is_stuck)
    });
    move || {
        let _ = done.send(());
        assert!(!watchdog.join().unwrap()?, "the host waited for the flag");
        Ok(())
    }
}

fn no_drop_waits_for_a_flag_and_each_is_freed_afterwards() -> Outcome {
    drop_everything(|rig| {
        let flag = Flag::new(rig.gpu, 0)?;
        rig.a.wait_flag(&flag, Until::Equals(1))?;
        Ok(setting(flag))
    })
}

fn no_drop_waits_for_a_kernel_that_polls_a_flag() -> Outcome {
    let source = r#"extern "C" __global__ void poll(volatile unsigned* flag) { while (!*flag); }"#;
    let poll = Program::new(source)
        .build(Device::new(0)?)?
        .kernel("poll")?;
    drop_everything(|rig| {
        let flag = Flag::new(rig.gpu, 0)?;
        // SAFETY: the kernel only reads the flag.
        unsafe { rig.a.launch(&poll, LaunchConfig::new(1, 1), (&flag,)) }?;
        Ok(setting(flag))
    })
}

fn a_drop_does_not_wait_for_its_own_work_behind_a_flag() -> Outcome {
    needs_independent_streams()?;
    let rig = Rig::new()?;
    let flag = Flag::new(rig.gpu, 0)?;
    let source = PinnedBuffer::from_slice(rig.gpu, &[5u32; 4])?;
    let mut middle = plain(&rig.a).zeros::<u32>(4)?;
    let mut target = rig.a.zeros::<u32>(4)?;
    rig.a.wait_flag(&flag, Until::Equals(1))?;
    let release = setting(flag);
    rig.a.copy(&mut middle, &source)?;
    rig.a.copy(&mut target, &middle)?;
    drop((source, middle));
    // These must not get the memory that the copies have yet to read.
    let _others = (
        PinnedBuffer::from_slice(rig.gpu, &[9u32; 4])?,
        plain(&rig.b).zeros::<u32>(4)?,
    );
    rig.b.sync()?;
    release()?;
    assert_eq!(rig.a.download(&target)?, [5; 4]);
    Ok(())
}

/// Runs `check` while another thread repeats `work`.
fn beside_a_busy_thread(
    mut work: impl FnMut() -> Result<()> + Send,
    check: impl FnOnce() -> Result<()>,
) -> Outcome {
    let is_over = AtomicBool::new(false);
    let start = Instant::now();
    thread::scope(|scope| {
        let busy = scope.spawn(|| {
            while !is_over.load(Ordering::Relaxed) && start.elapsed() < 2 * PATIENCE {
                work()?;
            }
            Result::<()>::Ok(())
        });
        let checked = check();
        is_over.store(true, Ordering::Relaxed);
        checked.and(busy.join().unwrap())
    })?;
    Ok(())
}

fn a_gpu_that_is_never_idle_still_gets_its_memory_back() -> Outcome {
    let rig = Rig::new()?;
    let before = unpooled_bytes(rig.gpu)?;
    let buffer = plain(&rig.b).zeros::<u8>(MIB)?;
    let mut large = rig.a.zeros::<u32>(64 * MIB)?;
    for _ in 0..500 {
        rig.add(&rig.a, &mut large, 1)?;
    }
    let launch = || rig.add(&rig.a, &mut large, 1);
    beside_a_busy_thread(launch, || {
        drop(buffer);
        wait_until("it is freed", || Ok(unpooled_bytes(rig.gpu)? <= before))
    })
}

/// The sleeping scope stands for a launch into a full queue: its thread has the stream's turn nearly all the time.
fn a_thread_that_is_always_in_the_driver_does_not_keep_memory_from_being_freed() -> Outcome {
    let rig = Rig::new()?;
    let before = unpooled_bytes(rig.gpu)?;
    let buffer = plain(&rig.b).zeros::<u8>(MIB)?;
    let mut word = rig.a.zeros::<u32>(1)?;
    let has_begun = AtomicBool::new(false);
    let slow_call = || {
        let mut call = cuspan_core::interop::Scope::new(&rig.a);
        call.write(&mut word);
        call.set_only_queues();
        call.run(|_| {
            has_begun.store(true, Ordering::Relaxed);
            thread::sleep(std::time::Duration::from_millis(250));
        })
    };
    beside_a_busy_thread(slow_call, || {
        wait_until("it has begun", || Ok(has_begun.load(Ordering::Relaxed)))?;
        drop(buffer);
        wait_until("it is freed", || Ok(unpooled_bytes(rig.gpu)? <= before))
    })
}

fn dropped_memory_is_reused_while_it_cannot_be_freed() -> Outcome {
    let rig = Rig::new()?;
    let before = unpooled_bytes(rig.gpu)?;
    let gate = Gate::close(&rig.a)?;
    for round in 1..50 {
        let mut pinned = PinnedBuffer::<u32>::zeros(rig.gpu, MIB)?;
        let mut numbers = plain(&rig.b).zeros::<u32>(MIB)?;
        assert_eq!(pinned.read()?[MIB - 1], 0);
        rig.b.fill(&mut numbers, round)?;
        rig.b.copy(&mut pinned, &numbers)?;
        assert_eq!(pinned.read()?[MIB - 1], round);
    }
    // The background thread may have had an entry in hand just as it was wanted.
    let grown = unpooled_bytes(rig.gpu)? - before;
    assert!(grown <= 40 * MIB, "{grown}");
    gate.open();
    Ok(())
}

fn what_cannot_be_freed_is_bounded() -> Outcome {
    let rig = Rig::new()?;
    let gate = Gate::close(&rig.a)?;
    // SAFETY: nothing reads the buffers.
    let allocate = |nth: usize| unsafe { plain(&rig.b).uninit::<u8>(64 * MIB + nth) }.map(drop);
    let failure = (0..100).map(allocate).find(Result::is_err);
    refused(
        failure.unwrap(),
        ErrorKind::OutOfMemory,
        "cannot be freed while a stream waits",
    );
    assert!(unpooled_bytes(rig.gpu)? < 1200 * MIB);
    gate.open();
    allocate(100)?;
    Ok(())
}

fn a_hidden_load_behind_a_blocked_stream_is_an_error_and_works_later() -> Outcome {
    let rig = Rig::new()?;
    let context = second_context()?;
    let [held, stream] = [context.create_stream()?, context.create_stream()?];
    let mut numbers = stream.upload(&[1u32])?;
    let always = stream.upload(&[1u32])?;
    let builder = stream.create_graph_builder();

    let gate = Gate::close(&held)?;
    refused(
        rig.add(&stream, &mut numbers, 1),
        ErrorKind::Timeout,
        "load a module",
    );
    let conditional = builder.capture(|| stream.if_then(&always, || Ok(())));
    refused(conditional, ErrorKind::Timeout, "the first conditional");
    gate.open();

    rig.add(&stream, &mut numbers, 1)?;
    builder.capture(|| stream.if_then(&always, || Ok(())))?;
    assert_eq!(stream.download(&numbers)?, [2]);
    Ok(())
}

fn a_hidden_load_waits_for_a_callback_that_ends_by_itself() -> Outcome {
    let rig = Rig::new()?;
    let stream = second_context()?.create_stream()?;
    let mut numbers = stream.upload(&[1u32])?;
    stream.add_callback(|_| thread::sleep(Duration::from_millis(200)))?;
    rig.add(&stream, &mut numbers, 1)?;
    assert_eq!(stream.download(&numbers)?, [2]);
    Ok(())
}

fn a_scope_that_only_queues_refuses_cuspan_calls_and_takes_drops() -> Outcome {
    let rig = Rig::new()?;
    let mut numbers = rig.a.zeros::<u32>(1)?;
    let mut other = rig.a.zeros::<u32>(1)?;
    let dropped = (rig.a.zeros::<u32>(1)?, rig.gpu.create_stream()?);
    let mut scope = Scope::new(&rig.a);
    scope.set_only_queues();
    let address = scope.write(&mut numbers);
    let code = scope.run(|raw| {
        for call in [
            rig.a.fill(&mut other, 1),
            rig.a.sync(),
            rig.a.zeros::<u32>(1).map(drop),
            rig.a.create_graph_builder().capture(|| Ok(())).map(drop),
            rig.gpu.sync(),
        ] {
            refused(call, ErrorKind::NotPermitted, "set_only_queues");
        }
        drop(dropped);
        let fill = interop::driver()?.cuMemsetD32Async_v3020()?;
        // SAFETY: the scope has the word.
        Result::<_>::Ok(unsafe { fill(address, 7, 1, raw) })
    })??;
    interop::check(code, "cuMemsetD32Async", || "fill a word")?;
    assert_eq!(rig.b.download(&numbers)?, [7]);
    rig.gpu.sync()?;
    Ok(())
}

fn a_graph_and_a_pool_are_destroyed_only_after_their_work() -> Outcome {
    let rig = Rig::new()?;
    let pool = MemoryPool::new(rig.gpu, PoolOptions::default())?;
    let mut numbers = rig.a.with_memory_resource(pool).zeros::<u32>(4)?;
    let builder = rig.a.create_graph_builder();
    let (graph, ()) = builder.capture(|| rig.a.fill(&mut numbers, 1))?;
    let destroyed = || ["cuGraphExecDestroy", "cuMemPoolDestroy"].map(cuspan_sim::call_count);

    let gate = Gate::close(&rig.a)?;
    rig.a.launch_graph(&graph)?;
    drop(graph);
    drop(numbers);
    thread::sleep(Duration::from_millis(50));
    assert_eq!(destroyed(), [0, 0]);
    gate.open();
    Ok(wait_until("both are destroyed", || {
        Ok(destroyed() == [1, 1])
    })?)
}

/// Left to itself, the driver crashes the process within a few hundred rounds.
fn pools_can_be_dropped_with_their_frees_pending() -> Outcome {
    let rig = Rig::new()?;
    let mut long = rig.a.zeros::<u8>(if simulated() { 4 } else { 256 * MIB })?;
    let mut result = rig.b.zeros::<u32>(4)?;
    for round in 0..if simulated() { 10 } else { 500 } {
        let pool = MemoryPool::new(rig.gpu, PoolOptions::default().limit(MIB))?;
        rig.a.fill(&mut long, 0)?;
        let numbers = rig.a.with_memory_resource(pool).upload(&[round; 4])?;
        rig.b.copy(&mut result, &numbers)?;
        drop(numbers);
        assert_eq!(rig.b.download(&result)?, [round; 4]);
    }
    Ok(())
}

/// A few of these creations wait for the whole context, with the lock that the launch needs.
fn creating_streams_lets_another_thread_unblock_its_own() -> Outcome {
    needs_independent_streams()?;
    let rig = Rig::new()?;
    let mut numbers = rig.b.upload(&[0u32])?;
    let flag = Flag::new(rig.gpu, 0)?;
    let gpu = rig.gpu;
    let creating = thread::spawn(move || -> Result<Vec<Stream>> {
        (0..300).map(|_| gpu.create_stream()).collect()
    });
    let mut rounds: u32 = 0;
    while !creating.is_finished() {
        rounds += 1;
        rig.a.wait_flag(&flag, Until::AtLeast(rounds))?;
        thread::sleep(Duration::from_millis(1));
        rig.add(&rig.b, &mut numbers, 1)?;
        flag.set(rounds)?;
        thread::sleep(Duration::from_millis(1));
    }
    assert_eq!(creating.join().unwrap()?.len(), 300);
    assert_eq!(rig.b.download(&numbers)?, [rounds]);
    Ok(())
}

fn a_few_streams_can_always_be_created_beside_a_blocked_one() -> Outcome {
    needs_independent_streams()?;
    let rig = Rig::new()?;
    let flag = Flag::new(rig.gpu, 0)?;
    let mut streams: Vec<Stream> = Vec::new();
    for round in 1..=60 {
        streams.push(rig.gpu.create_stream()?);
        rig.a.wait_flag(&flag, Until::AtLeast(round))?;
        for _ in 0..4 {
            streams.push(rig.gpu.create_stream()?);
        }
        assert!(!rig.a.query()?);
        flag.set(round)?;
        rig.a.sync()?;
    }
    Ok(())
}

//! What is replayed, what is patched, and what the cache keeps.

use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};

use cuspan_core::{
    Buffer, ErrorKind, LaunchConfig, MemoryResource, PinnedBuffer, PlainResource, Program, Result,
    Stream,
};
use cuspan_sim::{call_count, live_handles};

use super::{add_four_times, direct_calls};
use crate::fixture::{Gate, Rig, graphed_trace_during, heap, wait_until};
use crate::harness::{Outcome, anywhere, gpu, sim};

tests! {
    a_step_is_direct_then_built_then_replayed: anywhere(),
    only_the_calls_that_differ_are_patched: anywhere(),
    steps_of_any_length_give_the_right_result: anywhere(),
    lengths_and_buffers_may_change_on_every_step: anywhere(),
    buffers_that_come_to_overlap_get_a_graph_with_that_edge: anywhere(),
    copies_fills_uploads_and_temporaries_stay_in_the_graph: sim("nvlink:1"),
    a_hit_builds_nothing_and_allocates_nothing: sim("nvlink:1").env("CUSPAN_MEMORY_CACHE", "1"),
    a_temporary_is_not_reused_within_a_part_unless_memory_is_short: anywhere().env("CUSPAN_MEMORY_CACHE", "1"),
    the_cache_keeps_no_buffer_and_no_module_alive: sim("nvlink:1"),
    the_cache_shows_in_the_report_and_is_trimmed: anywhere().alone(),
    no_graph_is_destroyed_while_a_stream_is_blocked: anywhere().alone(),
    no_graph_is_built_while_too_much_awaits_release: anywhere().alone(),
    a_graph_with_several_chains_is_built_only_while_no_stream_is_blocked: anywhere().alone(),
    graphs_leave_the_program_the_room_for_streams_that_it_has_made: sim("nvlink:1"),
    a_shortage_is_reported_although_graphs_keep_being_built: sim("nvlink:1"),
    code_that_never_repeats_builds_nothing: anywhere(),
    the_trace_says_why_a_part_is_not_replayed_or_is_cut: anywhere(),
    the_cache_keeps_no_context_alive: sim("nvlink:1"),
    a_variable_keeps_the_order_of_its_stream: anywhere(),
    launch_attributes_are_kept_and_never_patched: gpu(),
}

fn a_step_is_direct_then_built_then_replayed() -> Outcome {
    let rig = Rig::new()?;
    let mut x = rig.a.zeros::<u32>(3)?;
    let mut counts = Vec::new();
    for _ in 0..4 {
        rig.a.graphed(|| add_four_times(&rig, &rig.a, &mut x, 1))?;
        let stats = rig.a.graphed_stats();
        counts.push([stats.misses, stats.builds, stats.hits, stats.patches]);
    }
    assert_eq!(
        counts,
        [[1, 0, 0, 0], [2, 1, 0, 0], [2, 1, 1, 0], [2, 1, 2, 0]]
    );
    assert_eq!(rig.b.download(&x)?, [16; 3]);
    Ok(())
}

fn only_the_calls_that_differ_are_patched() -> Outcome {
    let rig = Rig::new()?;
    let mut x = rig.a.zeros::<u32>(1)?;
    for step in 1..=5 {
        rig.a.graphed(|| {
            for index in 0..300 {
                rig.add(&rig.a, &mut x, if index % 10 == 0 { step } else { 1 })?;
            }
            Ok(())
        })?;
    }
    assert_eq!(rig.a.graphed_stats().patches, 3 * 30);
    assert_eq!(rig.a.download(&x)?, [5 * 270 + 15 * 30]);
    Ok(())
}

fn steps_of_any_length_give_the_right_result() -> Outcome {
    let rig = Rig::new()?;
    for len in [0, 1, 2, 3, 15, 16, 17, 48, 49, 113, 2000] {
        let mut x = rig.a.zeros::<u32>(1)?;
        for step in 1..=3 {
            rig.a
                .graphed(|| (0..len).try_for_each(|_| rig.add(&rig.a, &mut x, step)))?;
        }
        assert_eq!(rig.a.download(&x)?, [6 * len]);
    }
    Ok(())
}

fn lengths_and_buffers_may_change_on_every_step() -> Outcome {
    let rig = Rig::new()?;
    for len in (1..2000).step_by(171) {
        let input = rig.b.upload(&vec![len as u32; len])?;
        let output = rig.a.graphed(|| {
            let mut x = rig.a.zeros::<u32>(len)?;
            rig.scale(&rig.a, &mut x, &input, 2)?;
            add_four_times(&rig, &rig.a, &mut x, 1)?;
            Ok(x)
        })?;
        assert_eq!(rig.b.download(&output)?, vec![2 * len as u32 + 4; len]);
    }
    assert!(rig.a.graphed_stats().patches > 0);
    Ok(())
}

fn buffers_that_come_to_overlap_get_a_graph_with_that_edge() -> Outcome {
    let rig = Rig::new()?;
    let mut table = rig.a.zeros::<u32>(4)?;
    let mut expected = [0; 4];
    for step in 0..8 {
        let places = [[0, 1, 2, 3], [0, 0, 2, 2]][step % 2];
        rig.a.graphed(|| {
            for place in places {
                expected[place] += 1;
                rig.add(&rig.a, &mut table.slice_mut(place..=place)?, 1)?;
            }
            Ok(())
        })?;
    }
    assert_eq!(rig.a.download(&table)?, expected);
    let stats = rig.a.graphed_stats();
    assert_eq!((stats.builds, stats.hits), (2, 4));
    Ok(())
}

fn copies_fills_uploads_and_temporaries_stay_in_the_graph() -> Outcome {
    let rig = Rig::new()?;
    let mut result = PinnedBuffer::<u32>::zeros(rig.gpu, 2)?;
    let mut wide = rig.a.zeros::<f64>(2000)?;
    // The first wide fill loads its kernel, which would cut the first step in two.
    rig.a.fill(&mut wide, 0.1)?;
    for step in 1..=6 {
        let before = direct_calls();
        rig.a.graphed(|| {
            let input = rig.a.upload(&[step, 2 * step])?;
            let mut x = rig.a.zeros::<u32>(2)?;
            rig.a.fill(&mut x, step)?;
            rig.scale(&rig.a, &mut x, &input, 3)?;
            rig.a.fill(&mut wide, 0.1 * f64::from(step))?;
            rig.a.copy(&mut result, &x)
        })?;
        assert!(step == 1 || direct_calls() == before);
        assert_eq!(*result.read()?, [3 * step, 6 * step]);
        assert_eq!(rig.a.download(&wide)?, [0.1 * f64::from(step); 2000]);
    }
    Ok(())
}

/// A chain of launches, each into a new buffer.
fn chain(rig: &Rig, input: &Buffer<u32>, len: usize, first_factor: u32) -> Result<Buffer<u32>> {
    let mut latest: Option<Buffer<u32>> = None;
    for index in 0..len {
        // SAFETY: the launch writes all of it.
        let mut next = unsafe { rig.a.uninit(input.len()) }?;
        let by = if index == 0 { first_factor } else { 1 };
        rig.scale(&rig.a, &mut next, latest.as_ref().unwrap_or(input), by)?;
        latest = Some(next);
    }
    Ok(latest.unwrap())
}

fn a_hit_builds_nothing_and_allocates_nothing() -> Outcome {
    let rig = Rig::new()?;
    let input = rig.a.upload(&[1u32; 4])?;
    let step = |by: u32| rig.a.graphed(|| chain(&rig, &input, 200, by));
    for by in 0..5 {
        assert_eq!(rig.a.download(&step(by)?)?, [by; 4]);
    }
    let functions = ["cuGraphCreate", "cuMemAllocFromPoolAsync", "cuEventRecord"];
    let before = (functions.map(call_count), direct_calls());
    let patches = rig.a.graphed_stats().patches;
    let (output, usage) = heap::used_by(|| step(7));
    assert_eq!((functions.map(call_count), direct_calls()), before);
    assert_eq!(rig.a.graphed_stats().patches, patches + 1);
    assert_eq!(usage.allocations, 0);
    assert_eq!(rig.a.download(&output?)?, [7; 4]);
    Ok(())
}

fn a_temporary_is_not_reused_within_a_part_unless_memory_is_short() -> Outcome {
    let rig = Rig::new()?;
    let different_addresses = |bytes: usize| -> Result<usize> {
        let mut addresses = std::collections::BTreeSet::new();
        rig.a.graphed(|| {
            for _ in 0..8 {
                // SAFETY: only the part that is filled is used.
                let mut temporary = unsafe { rig.a.uninit::<u8>(bytes) }?;
                rig.a.fill(&mut temporary.slice_mut(..8)?, 1)?;
                addresses.insert(temporary.address());
            }
            Ok(addresses.len())
        })
    };
    assert_eq!(different_addresses(1000)?, 8);
    assert_eq!(different_addresses(20 << 20)?, 4);
    Ok(())
}

fn the_cache_keeps_no_buffer_and_no_module_alive() -> Outcome {
    let stream = cuspan_core::Device::new(0)?.create_stream()?;
    let pool = stream.device().default_pool()?;
    for round in 1..=3 {
        let rig = Rig::new()?;
        let mut x = stream.zeros::<u32>(4)?;
        for _ in 0..3 {
            stream.graphed(|| add_four_times(&rig, &stream, &mut x, round))?;
        }
        assert_eq!(stream.download(&x)?, [12 * round; 4]);
        drop((x, rig));
        stream.device().sync()?;
        assert_eq!((pool.stats()?.used, live_handles().modules), (0, 0));
    }
    assert_eq!(stream.graphed_stats().builds, 3);
    Ok(())
}

fn the_cache_shows_in_the_report_and_is_trimmed() -> Outcome {
    let rig = Rig::new()?;
    let mut x = rig.a.zeros::<u32>(1)?;
    let reported = || Result::<usize>::Ok(rig.gpu.memory_report()?.graphed.bytes);
    for _ in 0..3 {
        rig.a.graphed(|| add_four_times(&rig, &rig.a, &mut x, 1))?;
    }
    assert!(reported()? > 0 && reported()? == rig.a.graphed_stats().bytes);
    rig.gpu.trim_memory()?;
    assert_eq!((reported()?, rig.a.graphed_stats().bytes), (0, 0));

    let other = rig.gpu.create_stream()?;
    for _ in 0..3 {
        other.graphed(|| add_four_times(&rig, &other, &mut x, 1))?;
    }
    drop(other);
    assert_eq!(rig.a.download(&x)?, [24]);
    Ok(wait_until("the graphs go with their stream", || {
        Ok(reported()? == 0)
    })?)
}

fn no_graph_is_destroyed_while_a_stream_is_blocked() -> Outcome {
    let rig = Rig::new()?;
    let mut x = rig.a.zeros::<u32>(1)?;
    let reported = || Result::<usize>::Ok(rig.gpu.memory_report()?.graphed.bytes);
    let owner = rig.gpu.create_stream()?;
    for _ in 0..3 {
        owner.graphed(|| add_four_times(&rig, &rig.a, &mut x, 1))?;
    }
    assert_eq!(rig.a.download(&x)?, [12]);
    let cached = reported()?;
    assert!(cached > 0);

    let gate = Gate::close(&rig.b)?;
    drop(owner);
    // This is long enough for the background thread to look several times.
    std::thread::sleep(std::time::Duration::from_millis(100));
    assert_eq!(reported()?, cached);
    gate.open();
    Ok(wait_until("the graphs go", || Ok(reported()? == 0))?)
}

fn no_graph_is_built_while_too_much_awaits_release() -> Outcome {
    let rig = Rig::new()?;
    let mut x = rig.a.zeros::<u32>(1)?;
    let mut steps = || -> Result<u64> {
        for _ in 0..3 {
            rig.a.graphed(|| add_four_times(&rig, &rig.a, &mut x, 1))?;
        }
        Ok(rig.a.graphed_stats().builds)
    };
    let plain = rig.a.with_memory_resource(Arc::new(PlainResource::new()));

    let gate = Gate::close(&rig.b)?;
    // The sizes differ, so that none takes over the memory of another.
    // SAFETY: nothing reads the buffers.
    let mut dropped = (100..120).map(|mib| unsafe { plain.uninit::<u8>(mib << 20) });
    let refusal = dropped.find_map(Result::err).unwrap();
    assert_eq!(refusal.kind(), ErrorKind::OutOfMemory);
    assert_eq!(steps()?, 0);

    gate.open();
    rig.gpu.sync()?;
    assert_eq!(steps()?, 1);
    assert_eq!(rig.a.download(&x)?, [24]);
    Ok(())
}

/// Three steps of as many independent launches as there are buffers. Returns the builds so far.
fn wide_steps(rig: &Rig, stream: &Stream, buffers: &mut [Buffer<u32>]) -> Result<u64> {
    for _ in 0..3 {
        stream.graphed(|| buffers.iter_mut().try_for_each(|x| rig.add(stream, x, 1)))?;
    }
    Ok(stream.graphed_stats().builds)
}

fn a_graph_with_several_chains_is_built_only_while_no_stream_is_blocked() -> Outcome {
    let rig = Rig::new()?;
    let mut buffers = [rig.a.zeros::<u32>(1)?, rig.a.zeros(1)?, rig.a.zeros(1)?];
    let gate = Gate::close(&rig.b)?;
    assert_eq!(wide_steps(&rig, &rig.a, &mut buffers)?, 0);
    gate.open();
    rig.b.sync()?;
    assert_eq!(wide_steps(&rig, &rig.a, &mut buffers)?, 1);
    assert_eq!(rig.a.download(&buffers[2])?, [6]);
    Ok(())
}

fn graphs_leave_the_program_the_room_for_streams_that_it_has_made() -> Outcome {
    let rig = Rig::new()?;
    let create = || {
        (0..100)
            .map(|_| rig.gpu.create_stream())
            .collect::<Result<Vec<_>>>()
    };
    drop(create()?);
    rig.gpu.sync()?;
    let mut buffers = (0..15)
        .map(|_| rig.a.zeros(1))
        .collect::<Result<Vec<_>>>()?;
    for width in 8..=15 {
        wide_steps(&rig, &rig.a, &mut buffers[..width])?;
    }
    assert_eq!(rig.a.graphed_stats().builds, 8);

    // If the room ran short, further streams would be created to make more.
    let before = call_count("cuStreamCreateWithPriority");
    let streams = create()?;
    let extra = call_count("cuStreamCreateWithPriority") - before - streams.len() as u64;
    assert_eq!(extra, 0);
    Ok(())
}

/// Plain memory that lets another thread take a turn before each attempt to allocate.
#[derive(Debug)]
struct TakingTurns(SyncSender<()>);

// SAFETY: it forwards to another resource.
unsafe impl MemoryResource for TakingTurns {
    unsafe fn allocate(&self, bytes: usize, stream: &Stream) -> Result<u64> {
        // One message starts the other thread's turn, and one ends it. That thread may have left.
        let _ = self.0.send(()).and_then(|()| self.0.send(()));
        // SAFETY: the caller's duties are the same.
        unsafe { PlainResource::new().allocate(bytes, stream) }
    }

    unsafe fn deallocate(&self, address: u64, bytes: usize, stream: &Stream) -> Result<()> {
        // SAFETY: as above.
        unsafe { PlainResource::new().deallocate(address, bytes, stream) }
    }
}

fn a_shortage_is_reported_although_graphs_keep_being_built() -> Outcome {
    const MOST_TURNS: usize = 50;

    let rig = Rig::new()?;
    let mut x = rig.b.zeros::<u32>(1)?;
    let (sender, turns) = sync_channel(0);
    let stream = rig.a.with_memory_resource(Arc::new(TakingTurns(sender)));
    let all = rig.gpu.total_memory();
    let allocator = std::thread::spawn(move || stream.zeros::<u8>(all).map(drop));

    // The channel closes when the allocator has its answer.
    let mut turns_taken = 0;
    while turns_taken < MOST_TURNS && turns.recv().is_ok() {
        for _ in 0..2 {
            rig.b.graphed(|| add_four_times(&rig, &rig.b, &mut x, 1))?;
        }
        rig.b.sync()?;
        turns.recv()?;
        turns_taken += 1;
    }
    drop(turns);

    let refusal = allocator.join().unwrap().unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::OutOfMemory);
    assert!(rig.b.graphed_stats().builds > 1, "no graph was built anew");
    assert!(
        turns_taken < MOST_TURNS,
        "new graphs kept the retries going"
    );
    Ok(())
}

fn code_that_never_repeats_builds_nothing() -> Outcome {
    let rig = Rig::new()?;
    let mut x = rig.a.zeros::<u32>(1)?;
    for len in 3..16 {
        rig.a
            .graphed(|| (0..len).try_for_each(|_| rig.add(&rig.a, &mut x, 1)))?;
    }
    let stats = rig.a.graphed_stats();
    assert_eq!((stats.misses, stats.builds, stats.bytes), (13, 0, 0));
    assert_eq!(rig.a.download(&x)?, [(3..16).sum::<u32>()]);
    Ok(())
}

fn the_trace_says_why_a_part_is_not_replayed_or_is_cut() -> Outcome {
    let rig = Rig::new()?;
    let mut x = rig.a.zeros::<u32>(1)?;
    let lines = graphed_trace_during(|| {
        rig.a.graphed(|| {
            add_four_times(&rig, &rig.a, &mut x, 1)?;
            rig.a.sync()?;
            rig.add(&rig.a, &mut x, 1)
        })
    })?;
    let expected = [
        r#"calls=4 cause="the host waits for the GPU""#,
        r#"calls=4 cause="its structure is new""#,
        r#"calls=1 cause="it has too few calls to gain""#,
    ];
    assert_eq!(lines, expected);
    Ok(())
}

fn the_cache_keeps_no_context_alive() -> Outcome {
    let rig = Rig::new()?;
    let before = live_handles().contexts;
    let context = rig.gpu.create_context()?;
    let stream = context.create_stream()?;
    let mut x = stream.zeros::<u32>(1)?;
    for _ in 0..3 {
        rig.a
            .graphed(|| (0..4).try_for_each(|value| stream.fill(&mut x, value)))?;
    }
    assert_eq!(
        (stream.download(&x)?, rig.a.graphed_stats().hits),
        (vec![3], 1)
    );
    drop((x, stream, context));
    assert_eq!(rig.a.graphed_stats().bytes, 0);
    Ok(wait_until("the context is destroyed", || {
        Ok(live_handles().contexts == before)
    })?)
}

fn a_variable_keeps_the_order_of_its_stream() -> Outcome {
    let rig = Rig::new()?;
    let source = r#"__device__ unsigned amount;
        extern "C" __global__ void add_amount(unsigned* x) { *x += amount; }"#;
    let module = Program::new(source).build(rig.gpu)?;
    let kernel = module.kernel("add_amount")?;
    // SAFETY: all work on the variable is on one stream.
    let mut amount = unsafe { module.global::<u32>("amount", 1) }?;
    let mut x = rig.a.zeros::<u32>(1)?;
    for step in 0..5 {
        rig.a.graphed(|| {
            for value in [step, 100] {
                rig.a.copy(&mut amount, &[value])?;
                // SAFETY: the kernel changes the one element.
                unsafe { rig.a.launch(&kernel, LaunchConfig::new(1, 1), (&mut x,)) }?;
            }
            Ok(())
        })?;
    }
    assert_eq!(
        (rig.a.download(&x)?, rig.a.graphed_stats().hits),
        (vec![510], 3)
    );
    Ok(())
}

fn launch_attributes_are_kept_and_never_patched() -> Outcome {
    let rig = Rig::new()?;
    if !rig.gpu.properties().cluster_launch()? {
        return Err(crate::harness::skip("the GPU has no clusters"));
    }
    let source = r#"extern "C" __global__ void cluster_size(unsigned* size) {
        asm volatile("griddepcontrol.wait;" ::: "memory");
        unsigned own;
        asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(own));
        if (blockIdx.x == 0) *size = 10 * *size + own;
    }
    extern "C" __global__ void __cluster_dims__(2) pairs() {}"#;
    let module = Program::new(source).build(rig.gpu)?;
    let (kernel, pairs) = (module.kernel("cluster_size")?, module.kernel("pairs")?);
    for step in 0..12 {
        let cluster = [2, 4][step % 2];
        let plain = LaunchConfig::new(4, 1);
        let mut sizes = rig.a.zeros::<u32>(1)?;
        rig.a.graphed(|| {
            for config in [
                plain.cluster(cluster),
                plain.dependent(true).cluster(2),
                plain.cooperative(true),
                plain.priority(-1).dependent(true),
            ] {
                // SAFETY: one thread changes the one element, after it has waited.
                unsafe { rig.a.launch(&kernel, config, (&mut sizes,)) }?;
            }
            // Only the driver knows that this is too large, and it says so at the call.
            let too_large = LaunchConfig::new(1 << 20, 1).cooperative(true);
            // SAFETY: as above.
            assert!(unsafe { rig.a.launch(&kernel, too_large, (&mut sizes,)) }.is_err());
            // SAFETY: the kernel does nothing.
            assert!(unsafe { rig.a.launch(&pairs, LaunchConfig::new(3, 1), ()) }.is_err());
            Ok(())
        })?;
        assert_eq!(rig.a.download(&sizes)?, [1000 * cluster + 211]);
    }
    assert!(rig.a.graphed_stats().hits >= 6);
    Ok(())
}

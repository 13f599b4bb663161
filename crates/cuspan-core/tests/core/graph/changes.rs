//! Changing a graph without capturing it again.

use cuspan_core::{
    AsViewMut, Device, ErrorKind, Graph, GraphScratch, GrowableBuffer, LaunchConfig, ManagedBuffer,
    MemoryPool, NodeId, NodeKind, PinnedBuffer, PoolOptions, Stream, Unpassed,
};

use cuspan_testkit::fixtures::needs_managed_memory;

use super::{capture, capture_with, parallel, values, words};
use crate::fixture::{Gate, Rig, refused, second_context};
use crate::harness::{Outcome, anywhere, needs_independent_streams, sim};

tests! {
    nodes_are_listed_in_the_order_of_their_capture: anywhere(),
    arguments_and_configs_change_later_replays_only: anywhere(),
    the_footprint_and_what_is_kept_follow_a_change: anywhere(),
    a_change_that_needs_an_edge_is_refused: anywhere(),
    changes_are_checked_together_and_all_or_none_take_effect: anywhere(),
    a_change_in_a_body_needs_the_edges_of_its_conditional: anywhere(),
    a_result_of_the_graph_is_ordered_where_it_lies: anywhere(),
    a_result_is_refused_where_its_memory_is_still_a_temporarys: anywhere(),
    a_change_allows_for_what_a_growable_buffer_gains: anywhere(),
    a_node_is_switched_off_and_on: anywhere(),
    a_replay_keeps_its_order_whichever_nodes_are_off: anywhere(),
    a_fill_of_any_memory_is_switched_off_and_on: anywhere(),
    an_updated_graph_is_changed_and_a_changed_one_updated: anywhere(),
    bad_changes_are_refused_and_change_nothing: anywhere(),
    a_change_to_a_peers_memory_needs_the_link: sim("nvlink:2"),
}

fn ids<const COUNT: usize>(graph: &Graph) -> [NodeId; COUNT] {
    graph
        .nodes()
        .map(|node| node.id())
        .collect::<Vec<_>>()
        .try_into()
        .unwrap()
}

fn nodes_are_listed_in_the_order_of_their_capture() -> Outcome {
    let rig = Rig::new()?;
    let [mut x, mut y] = words(&rig.a);
    let (graph, launch) = rig.a.create_graph_builder().capture(|| {
        rig.a.fill(&mut x, 1)?;
        let launch = rig.a.node_of(|| rig.add(&rig.a, &mut x, 1))?;
        refused(
            rig.a.node_of(|| rig.add(&rig.a, &mut x.slice_mut(..0)?, 1)),
            ErrorKind::InvalidInput,
            "added 0",
        );
        rig.b.copy(&mut y, &x)?;
        Ok(launch)
    })?;
    let listed: Vec<_> = graph
        .nodes()
        .map(|node| (node.kind(), node.kernel_name()))
        .collect();
    assert_eq!(
        listed,
        [
            (NodeKind::Fill, None),
            (NodeKind::Launch, Some("add")),
            (NodeKind::Copy, None)
        ]
    );
    assert!(graph.node(launch)?.dependencies().eq([ids::<3>(&graph)[0]]));
    Ok(())
}

fn arguments_and_configs_change_later_replays_only() -> Outcome {
    needs_independent_streams()?;
    let rig = Rig::new()?;
    let (mut old, mut new) = (rig.a.zeros::<u32>(4)?, rig.a.zeros::<u32>(4)?);
    let mut graph = capture(&rig.a, || rig.add(&rig.a, &mut old, 1))?;
    let [node] = ids(&graph);
    rig.a.upload_graph(&graph).and(rig.a.launch_graph(&graph))?;
    let gate = Gate::close(&rig.a)?;
    rig.a.launch_graph(&graph)?;
    // SAFETY: `add` stays below the length, which both buffers have.
    unsafe {
        graph.set_arguments(node, 0, (&mut new, 10))?;
        rig.b.launch_graph(&graph)?;
        graph.set_config(node, LaunchConfig::new(1, 2))?;
        rig.b.launch_graph(&graph)?;
    }
    gate.open();
    assert_eq!(
        (rig.a.download(&old)?, rig.a.download(&new)?),
        (vec![2; 4], vec![20, 20, 10, 10])
    );
    Ok(())
}

fn the_footprint_and_what_is_kept_follow_a_change() -> Outcome {
    let (rig, pool) = (
        Rig::new()?,
        MemoryPool::new(Device::new(0)?, PoolOptions::default())?,
    );
    let (old, [mut output]) = (
        rig.a
            .with_memory_resource(pool.clone())
            .upload(&[3u32; 1024])?,
        words(&rig.a),
    );
    let (mut graph, mut pinned) = (
        capture(&rig.a, || rig.scale(&rig.a, &mut output, &old, 2))?,
        PinnedBuffer::<u32>::zeros(rig.gpu, 1)?,
    );
    let [node] = ids(&graph);
    drop(old);
    rig.b.launch_graph(&graph)?;
    assert!(pool.stats()?.used > 0);
    // SAFETY: each has the one element that is read.
    unsafe { graph.set_arguments(node, 0, (&pinned,)) }?;
    assert_eq!(
        (
            values(&rig.a, [&output])?,
            rig.gpu.sync().and(pool.stats())?.used
        ),
        (vec![6], 0)
    );
    let mut guard = pinned.write()?;
    refused(rig.a.launch_graph(&graph), ErrorKind::InUse, "host guard");
    guard[0] = 4;
    // SAFETY: as above.
    unsafe { graph.set_arguments(node, 0, (&rig.b.upload(&[5u32])?,)) }?;
    let _reused = rig.b.upload(&[0u32])?;
    rig.a.launch_graph(&graph)?;
    assert_eq!(values(&rig.b, [&output])?, [10]);
    Ok(())
}

fn a_change_that_needs_an_edge_is_refused() -> Outcome {
    let rig = Rig::new()?;
    let ([mut x, mut y, mut z, mut spare], input) = (words(&rig.a), rig.a.upload(&[1u32])?);
    x.set_name("x");
    let mut graph = capture_with(parallel(&rig.a), || {
        rig.scale(&rig.a, &mut x, &input, 2)?;
        rig.scale(&rig.a, &mut y, &input, 3)?;
        rig.scale(&rig.a, &mut z, &x, 5)
    })?;
    let [first, beside, after] = ids(&graph);
    // SAFETY: each has the one element that is touched.
    unsafe {
        refused(
            graph.set_arguments(beside, 0, (&x,)),
            ErrorKind::Capture,
            "buffer \"x\": that needs an edge with node 0",
        );
        refused(
            graph.set_arguments(first, 0, (&y,)),
            ErrorKind::Capture,
            "node 1 (kernel scale)",
        );
        refused(
            graph.set_arguments(after, 4, (Unpassed(input.shared_mut()),)),
            ErrorKind::Capture,
            "node 1",
        );
        refused(
            graph.set_arguments(after, 0, (x.unordered(),)),
            ErrorKind::Capture,
            "not fully named",
        );
        graph.set_arguments(beside, 1, (&mut spare,))?;
        refused(
            graph.set_arguments(after, 0, (&spare,)),
            ErrorKind::Capture,
            "node 1",
        );
        graph.set_arguments(after, 1, (&mut y,))?;
        graph.set_enabled(beside, false)?;
        refused(
            graph.set_arguments(first, 0, (&spare,)),
            ErrorKind::Capture,
            "node 1",
        );
    }
    rig.a.launch_graph(&graph)?;
    assert_eq!(values(&rig.a, [&x, &y, &z, &spare])?, [2, 10, 0, 0]);
    Ok(())
}

fn changes_are_checked_together_and_all_or_none_take_effect() -> Outcome {
    let rig = Rig::new()?;
    let [mut x, mut y, mut z] = words(&rig.a);
    let mut graph = capture_with(parallel(&rig.a), || {
        rig.add(&rig.a, &mut x, 1)?;
        rig.add(&rig.a, &mut y, 10)
    })?;
    let [first, second] = ids(&graph);
    // SAFETY: `add` touches the one element of its buffer.
    unsafe {
        refused(
            graph.set_arguments(first, 0, (&mut y,)),
            ErrorKind::Capture,
            "needs an edge",
        );
        graph.change(|changes| {
            changes.set_arguments(first, 0, (&mut y,))?;
            changes.set_arguments(second, 0, (&mut x,))
        })?;
        rig.a.launch_graph(&graph)?;
        assert_eq!(values(&rig.a, [&x, &y, &z])?, [10, 1, 0]);

        let both_write_z = graph.change(|changes| {
            changes.set_arguments(first, 0, (&mut z,))?;
            changes.set_arguments(second, 0, (&mut z,))
        });
        refused(both_write_z, ErrorKind::Capture, "needs an edge");
        let second_is_bad = graph.change(|changes| {
            changes.set_arguments(first, 0, (&mut z,))?;
            changes.set_arguments(second, 1, (1u8,))
        });
        refused(second_is_bad, ErrorKind::InvalidInput, "argument");
    }
    rig.b.launch_graph(&graph)?;
    assert_eq!(values(&rig.a, [&x, &y, &z])?, [20, 2, 0]);
    Ok(())
}

fn a_change_in_a_body_needs_the_edges_of_its_conditional() -> Outcome {
    let rig = Rig::new()?;
    let ([mut x, mut y, mut z, mut beside], flag) = (words(&rig.a), rig.a.upload(&[1u32])?);
    let mut graph = capture_with(parallel(&rig.a), || {
        rig.add(&rig.a, &mut beside, 1)?;
        rig.add(&rig.a, &mut x, 1)?;
        rig.a.if_else(&flag, |holds| {
            if holds {
                rig.scale(&rig.a, &mut y, &x, 7)
            } else {
                rig.add(&rig.a, &mut z, 1)
            }
        })
    })?;
    let [outside, _, then, _, _] = ids(&graph);
    // SAFETY: each has the one element that is touched.
    unsafe {
        refused(
            graph.set_arguments(then, 0, (&beside,)),
            ErrorKind::Capture,
            "node 0",
        );
        refused(
            graph.set_arguments(outside, 0, (&mut z,)),
            ErrorKind::Capture,
            "node 3",
        );
        refused(
            graph.set_arguments(outside, 0, (flag.shared_mut(),)),
            ErrorKind::Capture,
            "node 4 (If)",
        );
        graph.set_arguments(then, 1, (&mut z,))?;
    }
    rig.a.launch_graph(&graph)?;
    assert_eq!(values(&rig.b, [&y, &z])?, [0, 7]);
    Ok(())
}

fn a_result_of_the_graph_is_ordered_where_it_lies() -> Outcome {
    let (rig, scratch) = (Rig::new()?, GraphScratch::new());
    let ([mut x], input) = (words(&rig.a), rig.a.upload(&[1u32])?);
    for (options, refusal) in [
        (parallel(&rig.a), "needs an edge"),
        (rig.a.create_graph_builder(), "only copies it"),
    ] {
        let (mut graph, (result, node)) = options.scratch(&scratch).capture(|| {
            let result = rig.a.upload(&[4u32])?;
            let node = rig.a.node_of(|| rig.scale(&rig.a, &mut x, &input, 2))?;
            drop(rig.a.zeros::<u32>(1)?);
            Ok((result, node))
        })?;
        // SAFETY: it has the one element that is read.
        refused(
            unsafe { graph.set_arguments(node, 0, (&result,)) },
            ErrorKind::Capture,
            refusal,
        );
    }
    Ok(())
}

fn a_result_is_refused_where_its_memory_is_still_a_temporarys() -> Outcome {
    let rig = Rig::new()?;
    let [mut x, input] = words(&rig.a);
    let (mut graph, (result, [before, after])) = rig.a.create_graph_builder().capture(|| {
        let temporary = rig.a.upload(&[1u32])?;
        let before = rig.a.node_of(|| rig.scale(&rig.a, &mut x, &temporary, 2))?;
        drop(temporary);
        let result = rig.a.upload(&[4u32])?;
        let after = rig.a.node_of(|| rig.scale(&rig.a, &mut x, &input, 2))?;
        Ok((result, [before, after]))
    })?;
    // SAFETY: it has the one element that is read.
    unsafe {
        let too_early = graph.set_arguments(before, 0, (&result,));
        refused(too_early, ErrorKind::Capture, "before it was allocated");
        graph.set_arguments(after, 0, (&result,))?;
    }
    rig.a.launch_graph(&graph)?;
    assert_eq!(values(&rig.a, [&x])?, [8]);
    Ok(())
}

fn a_change_allows_for_what_a_growable_buffer_gains() -> Outcome {
    let rig = Rig::new()?;
    let ([mut x], mut growing, mut empty) = (
        words(&rig.a),
        GrowableBuffer::<u32>::reserve(rig.gpu, 8)?,
        GrowableBuffer::<u32>::reserve(rig.gpu, 8)?,
    );
    growing.grow(4, &rig.a)?;
    let mut graph = capture_with(parallel(&rig.a), || {
        rig.add(&rig.a, &mut growing, 1)
            .and(rig.add(&rig.a, &mut x, 1))
    })?;
    growing.grow(8, &rig.a)?;
    let [_, beside] = ids(&graph);
    // SAFETY: neither takes effect.
    unsafe {
        refused(
            graph.set_arguments(beside, 0, (growing.slice_mut(6..)?,)),
            ErrorKind::Capture,
            "needs an edge",
        );
        refused(
            graph.set_arguments(beside, 0, (&mut empty,)),
            ErrorKind::InvalidInput,
            "grow it first",
        );
    }
    Ok(())
}

fn a_node_is_switched_off_and_on() -> Outcome {
    let rig = Rig::new()?;
    let ([mut x], mut pinned, mut wide) = (
        words(&rig.a),
        PinnedBuffer::<u32>::zeros(rig.gpu, 1)?,
        rig.a.zeros::<f64>(2000)?,
    );
    let mut graph = capture(&rig.a, || {
        rig.a.fill(&mut x, 5).and(rig.add(&rig.a, &mut x, 1))?;
        rig.a.copy(&mut pinned, &x).and(rig.a.fill(&mut wide, 0.1))
    })?;
    let [fill, add, copy, long_fill] = ids(&graph);
    let mut replay = |on: [bool; 3]| {
        for (node, on) in [fill, add, copy].into_iter().zip(on) {
            // SAFETY: each node is sound without the others.
            unsafe { graph.set_enabled(node, on) }?;
        }
        assert!(
            graph
                .nodes()
                .zip(on)
                .all(|(node, on)| node.is_enabled() == on)
        );
        rig.b
            .launch_graph(&graph)
            .and_then(|()| values(&rig.a, [&x]))
    };
    let guard = pinned.read()?;
    assert_eq!(
        (replay([false, true, false])?, replay([true, false, false])?),
        (vec![1], vec![5])
    );
    refused(replay([true; 3]), ErrorKind::InUse, "host guard");
    drop(guard);
    assert_eq!((replay([true; 3])?, pinned.read()?[0]), (vec![6], 6));
    // SAFETY: as above.
    refused(
        unsafe { graph.set_enabled(long_fill, false) },
        ErrorKind::InvalidInput,
        "not a single launch",
    );
    Ok(())
}

fn a_fill_of_any_memory_is_switched_off_and_on() -> Outcome {
    fn check(stream: &Stream, mut memory: impl AsViewMut<Element = u8>) -> Outcome {
        let mut graph = capture(stream, || stream.fill(&mut memory, 7))?;
        let [fill] = ids(&graph);
        for (is_on, expected) in [(false, 0), (true, 7), (false, 0)] {
            stream.fill(&mut memory, 0)?;
            // SAFETY: there is no other node.
            unsafe { graph.set_enabled(fill, is_on) }?;
            stream.launch_graph(&graph)?;
            assert_eq!(stream.download(&memory)?, [expected; 1000]);
        }
        Ok(())
    }
    let rig = Rig::new()?;
    check(&rig.a, rig.a.zeros(1000)?)?;
    check(&rig.a, PinnedBuffer::zeros(rig.gpu, 1000)?)?;
    let far = second_context()?.create_stream()?;
    check(&far, far.zeros(1000)?)?;
    needs_managed_memory()?;
    check(&rig.a, ManagedBuffer::zeros(rig.gpu, 1000)?)
}

fn a_replay_keeps_its_order_whichever_nodes_are_off() -> Outcome {
    needs_independent_streams()?;
    let rig = Rig::new()?;
    let [mut x, mut other] = words(&rig.a);
    let mut pinned = PinnedBuffer::<u32>::zeros(rig.gpu, 1)?;
    for switched_off in 0..8 {
        let mut graph = capture(&rig.a, || {
            rig.a.fill(&mut other, 5)?;
            rig.add(&rig.a, &mut x, 1)?;
            rig.a.copy(&mut pinned, &other)?;
            rig.a.copy(&mut other, &[7])
        })?;
        let [fill, _, download, upload] = ids(&graph);
        for (bit, node) in [fill, download, upload].into_iter().enumerate() {
            // SAFETY: each node is sound without the others.
            unsafe { graph.set_enabled(node, switched_off >> bit & 1 == 0) }?;
        }
        let gate = Gate::close(&rig.a)?;
        rig.a.fill(&mut x, 10)?;
        rig.b.launch_graph(&graph)?;
        // A replay that did not wait would be complete by then.
        std::thread::sleep(std::time::Duration::from_millis(5));
        gate.open();
        assert_eq!(values(&rig.a, [&x])?, [11], "off: {switched_off:03b}");
    }
    Ok(())
}

fn an_updated_graph_is_changed_and_a_changed_one_updated() -> Outcome {
    let rig = Rig::new()?;
    let [mut total] = words(&rig.a);
    let mut graph = capture(&rig.a, || rig.add(&rig.a, &mut total, 1))?;
    let mut update = |graph: &mut Graph, amount: u32| {
        let builder = rig.a.create_graph_builder();
        let updated = builder.update(graph, || rig.add(&rig.a, &mut total, amount));
        updated.map(|(update, ())| update.is_in_place())
    };
    let [stale] = ids(&graph);
    assert!(update(&mut graph, 2)?);
    let [node] = ids(&graph);
    // SAFETY: `add` takes any amount.
    unsafe {
        refused(
            graph.set_arguments(stale, 1, (9,)),
            ErrorKind::InvalidInput,
            "before it was updated",
        );
        graph
            .set_arguments(node, 1, (30,))
            .and_then(|()| rig.a.launch_graph(&graph))?;
        assert!(update(&mut graph, 400)?);
        rig.b.launch_graph(&graph)?;
        graph.set_enabled(ids::<1>(&graph)[0], false)?;
    }
    update(&mut graph, 5000).and_then(|_| rig.a.launch_graph(&graph))?;
    assert_eq!(values(&rig.a, [&total])?, [5430]);
    Ok(())
}

fn bad_changes_are_refused_and_change_nothing() -> Outcome {
    let rig = Rig::new()?;
    let [mut total] = words(&rig.a);
    let mut graph = capture(&rig.a, || {
        rig.a
            .fill(&mut total, 1)
            .and(rig.add(&rig.a, &mut total, 2))
    })?;
    let ([fill, add], [foreign]) = (
        ids(&graph),
        ids(&capture(&rig.a, || rig.add(&rig.a, &mut total, 1))?),
    );
    let one = LaunchConfig::new(1, 1);
    // SAFETY: none takes effect.
    let outcomes = unsafe {
        [
            (graph.set_arguments(foreign, 1, (1,)), "another graph"),
            (graph.set_arguments(fill, 0, (1,)), "no launch"),
            (
                graph.set_arguments(add, 1, (1u64,)),
                "4 bytes for argument 2",
            ),
            (
                graph.set_arguments(add, 1, (1.0f32,)),
                "takes `unsigned int`",
            ),
            (graph.set_arguments(add, 3, (1,)), "takes 3 arguments"),
            (
                graph.set_arguments(add, usize::MAX, (1,)),
                "captured with 3 arguments",
            ),
            (
                graph.set_config(add, LaunchConfig::new(1, 4096)),
                "blocks of 1 to",
            ),
            (
                graph.set_config(add, LaunchConfig::for_len(0)),
                "switch its node off",
            ),
            (
                graph.set_config(add, one.shared_memory(1 << 30)),
                "shared memory",
            ),
            (
                graph.set_config(add, one.dependent(true)),
                "capture it again",
            ),
        ]
    };
    outcomes
        .into_iter()
        .for_each(|(outcome, why)| refused(outcome, ErrorKind::InvalidInput, why));
    rig.a.launch_graph(&graph)?;
    assert_eq!(values(&rig.a, [&total])?, [3]);
    Ok(())
}

fn a_change_to_a_peers_memory_needs_the_link() -> Outcome {
    use cuspan_core::interop::{PeerAccess, set_peer_access};
    let (rig, far) = (
        Rig::new()?,
        Device::new(1)?.create_stream()?.upload(&[4u32])?,
    );
    let [mut output, near] = words(&rig.a);
    let mut graph = capture(&rig.a, || rig.scale(&rig.a, &mut output, &near, 2))?;
    let [node] = ids(&graph);
    // SAFETY: each has the one element that is read.
    unsafe {
        refused(
            graph.set_arguments(node, 0, (&far,)),
            ErrorKind::PeerAccess,
            "GPU 1",
        );
        set_peer_access(rig.gpu, far.device(), PeerAccess::Launches)?;
        graph
            .set_arguments(node, 0, (&far,))
            .and_then(|()| graph.set_arguments(node, 2, (3,)))?;
        rig.a.launch_graph(&graph)?;
        set_peer_access(rig.gpu, far.device(), PeerAccess::None)?;
        refused(rig.a.launch_graph(&graph), ErrorKind::PeerAccess, "GPU 1");
        assert_eq!(values(&rig.a, [&output])?, [12]);
        graph
            .set_arguments(node, 0, (&near,))
            .and_then(|()| rig.a.launch_graph(&graph))?;
    }
    assert_eq!(values(&rig.a, [&output])?, [0]);
    Ok(())
}

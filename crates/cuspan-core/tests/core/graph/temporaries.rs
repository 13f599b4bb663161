//! Buffers that are allocated in a capture.

use cuspan_core::{
    Buffer, Device, ErrorKind, Graph, GraphScratch, MemoryPool, PoolOptions, Result,
};

use super::capture;
use crate::fixture::{Rig, refused};
use crate::harness::{Outcome, anywhere, sim};

tests! {
    a_temporary_is_new_on_every_replay: anywhere(),
    graphs_of_chained_temporaries_that_share_scratch_use_one_live_set: anywhere(),
    a_result_outlives_its_capture_and_its_graph: anywhere(),
    results_are_safe_from_graphs_that_share_the_scratch: anywhere(),
    a_buffer_of_an_abandoned_capture_is_refused: anywhere(),
    a_buffer_of_a_capture_that_fails_to_finish_is_refused: sim("nvlink:1"),
}

const LEN: usize = 1024;
const BYTES: usize = 4 * LEN;

/// Gives `input + links` by way of a new buffer for each link, on alternating streams.
fn chain(rig: &Rig, input: &Buffer<u32>, links: usize) -> Result<Buffer<u32>> {
    let mut last: Option<Buffer<u32>> = None;
    for stream in [&rig.a, &rig.b].into_iter().cycle().take(links) {
        // SAFETY: the copy writes it all.
        let mut next = unsafe { stream.uninit(LEN) }?;
        stream.copy(&mut next, last.as_ref().unwrap_or(input))?;
        rig.add(stream, &mut next, 1)?;
        last = Some(next);
    }
    Ok(last.expect("a chain has a link"))
}

fn sharing<R>(
    rig: &Rig,
    scratch: &GraphScratch,
    work: impl FnOnce() -> Result<R>,
) -> Result<(Graph, R)> {
    let (graph, result) = rig.a.create_graph_builder().scratch(scratch).capture(|| {
        let result = work()?;
        Ok(result)
    })?;
    Ok((graph, result))
}

fn a_temporary_is_new_on_every_replay() -> Outcome {
    let rig = Rig::new()?;
    let mut output = rig.a.zeros::<u32>(3)?;
    let graph = capture(&rig.a, || {
        let mut temporary = rig.a.zeros::<u32>(3)?;
        rig.add(&rig.a, &mut temporary, 4)?;
        rig.a.copy(&mut output, &temporary)
    })?;
    for stream in [&rig.a, &rig.b, &rig.a] {
        rig.a.fill(&mut output, 0)?;
        stream.launch_graph(&graph)?;
        assert_eq!(rig.a.download(&output)?, [4; 3]);
    }
    Ok(())
}

fn graphs_of_chained_temporaries_that_share_scratch_use_one_live_set() -> Outcome {
    let (mut rig, scratch) = (Rig::new()?, GraphScratch::new());
    let mut values: Vec<Buffer<u32>> = (0..32)
        .map(|nth| rig.a.upload(&[nth; LEN]))
        .collect::<Result<_>>()?;
    let pool = MemoryPool::new(rig.gpu, PoolOptions::default())?;
    (rig.a, rig.b) = (
        rig.a.with_memory_resource(pool.clone()),
        rig.b.with_memory_resource(pool.clone()),
    );
    let record = |value: &mut Buffer<u32>| {
        sharing(&rig, &scratch, || {
            rig.a.copy(value, &chain(&rig, value, 100)?)
        })
    };
    let graphs: Vec<(Graph, ())> = values.iter_mut().map(record).collect::<Result<_>>()?;
    assert_eq!(
        (scratch.size(), pool.stats()?.peak_used),
        (2 * BYTES, 2 * BYTES)
    );
    for (nth, (graph, ())) in graphs.iter().enumerate().rev() {
        [&rig.a, &rig.b][nth % 2].launch_graph(graph)?;
    }
    for (expected, value) in (100..).zip(&values) {
        assert_eq!(rig.a.download(value)?, [expected; LEN]);
    }
    Ok(())
}

fn a_result_outlives_its_capture_and_its_graph() -> Outcome {
    let rig = Rig::new()?;
    let mut input = rig.a.zeros::<u32>(LEN)?;
    let (graph, (address, result)) = rig.a.create_graph_builder().capture(|| {
        let result = chain(&rig, &input, 5)?;
        Ok((result.address(), result))
    })?;
    assert_eq!(result.address(), address);
    rig.a.launch_graph(&graph)?;
    assert_eq!(rig.b.download(&result)?, [5; LEN]);
    rig.b.fill(&mut input, 10)?;
    rig.a.launch_graph(&graph)?;
    drop(graph);
    assert_eq!(rig.b.download(&result)?, [15; LEN]);
    Ok(())
}

fn results_are_safe_from_graphs_that_share_the_scratch() -> Outcome {
    let (rig, scratch) = (Rig::new()?, GraphScratch::new());
    let input = rig.a.zeros::<u32>(LEN)?;
    let (first, three) = sharing(&rig, &scratch, || chain(&rig, &input, 3))?;
    let (second, seven) = sharing(&rig, &scratch, || chain(&rig, &three, 4))?;
    let (third, one) = sharing(&rig, &scratch, || chain(&rig, &input, 1))?;
    drop(scratch);
    for (stream, graph) in [
        (&rig.a, &third),
        (&rig.b, &first),
        (&rig.a, &second),
        (&rig.b, &third),
        (&rig.b, &first),
    ] {
        stream.launch_graph(graph)?;
    }
    for (result, expected) in [(three, 3), (seven, 7), (one, 1)] {
        assert_eq!(rig.a.download(&result)?, [expected; LEN]);
    }
    Ok(())
}

fn a_buffer_of_an_abandoned_capture_is_refused() -> Outcome {
    let (rig, scratch) = (Rig::new()?, GraphScratch::new());
    let mut value = rig.a.zeros::<u32>(LEN)?;
    let (graph, ()) = sharing(&rig, &scratch, || {
        chain(&rig, &value, 2).and_then(|sum| rig.a.copy(&mut value, &sum))
    })?;

    let mut made = None;
    let abandoned = rig.a.create_graph_builder().scratch(&scratch).capture(|| {
        made = Some((rig.a.zeros::<u32>(LEN)?, rig.a.upload(&[7u32; 4 * LEN])?));
        rig.a.sync()
    });
    refused(abandoned, ErrorKind::Capture, "cannot be synced");
    let (mut in_scratch, table) = made.unwrap();
    refused(
        rig.add(&rig.b, &mut in_scratch, 9),
        ErrorKind::Capture,
        "was abandoned",
    );
    refused(rig.a.download(&table), ErrorKind::Capture, "was abandoned");
    refused(
        capture(&rig.a, || rig.a.copy(&mut value, &in_scratch)),
        ErrorKind::Capture,
        "was abandoned",
    );
    rig.a.launch_graph(&graph)?;
    assert_eq!(rig.a.download(&value)?, [2; LEN]);
    Ok(())
}

fn a_buffer_of_a_capture_that_fails_to_finish_is_refused() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    for call in 1.. {
        let mut table = None;
        let finished = stream.create_graph_builder().capture(|| {
            table = Some(stream.upload(&[7u8])?);
            cuspan_sim::fail_call(call);
            Ok(())
        });
        cuspan_sim::fail_call(0);
        let table = table.unwrap();
        if let Ok((graph, ())) = finished {
            stream.launch_graph(&graph)?;
            assert_eq!(stream.download(&table)?, [7]);
            if call > 8 {
                break;
            }
        } else {
            refused(stream.download(&table), ErrorKind::Capture, "was abandoned");
        }
    }
    Ok(())
}

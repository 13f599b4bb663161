//! What a graph keeps, and what may go stale around a capture.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cuspan_core::interop::Scope;
use cuspan_core::{Device, ErrorKind, GraphOptions, GraphScratch};

use crate::fixture::refused;
use crate::harness::{Outcome, anywhere};

tests! {
    what_a_scope_keeps_alive_outlives_the_replays: anywhere(),
    a_scope_refuses_an_address_from_before_its_buffer_left_shared_scratch: anywhere(),
}

fn what_a_scope_keeps_alive_outlives_the_replays() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    let builder = stream.create_graph_builder()?;
    let mut scope = Scope::new(&stream);
    scope.keep_alive(Arc::new(()));
    scope.run(|_| ())?;
    let _result = stream.zeros::<u8>(1)?;
    let graph = builder.finish()?;

    let reached = Arc::new(AtomicBool::new(false));
    let flag = reached.clone();
    stream.add_callback(move |_| {
        std::thread::sleep(std::time::Duration::from_millis(50));
        flag.store(true, Ordering::SeqCst);
    })?;
    stream.launch_graph(&graph)?;
    drop(graph);
    assert!(reached.load(Ordering::SeqCst), "the drop did not wait for the replay");
    Ok(())
}

fn a_scope_refuses_an_address_from_before_its_buffer_left_shared_scratch() -> Outcome {
    let (stream, scratch) = (Device::new(0)?.create_stream()?, GraphScratch::new());
    let begin = || stream.create_graph_builder_with(GraphOptions::default().scratch(&scratch));
    let builder = begin()?;
    drop(stream.zeros::<u8>(256)?);
    let _first = builder.finish()?;

    let builder = begin()?;
    let mut result = stream.zeros::<u8>(256)?;
    let mut scope = Scope::new(&stream);
    scope.write(&mut result);
    let _second = builder.finish()?;
    refused(scope.run(|_| ()), ErrorKind::Capture, "has moved");
    Ok(())
}

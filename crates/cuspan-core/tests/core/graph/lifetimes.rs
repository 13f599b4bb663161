//! What a graph keeps, and what may go stale around a capture.

use std::sync::Arc;

use cuspan_core::interop::Scope;
use cuspan_core::{Device, ErrorKind, GraphOptions, GraphScratch};

use crate::fixture::{Gate, Witness, refused};
use crate::harness::{Outcome, anywhere};

tests! {
    what_a_scope_keeps_alive_outlives_the_replays: anywhere(),
    a_scope_refuses_an_address_from_before_its_buffer_left_shared_scratch: anywhere(),
}

fn what_a_scope_keeps_alive_outlives_the_replays() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    let builder = stream.create_graph_builder()?;
    let mut scope = Scope::new(&stream);
    let witness = Witness::default();
    scope.keep_alive(Arc::new(witness.watch(())));
    scope.run(|_| ())?;
    let _result = stream.zeros::<u8>(1)?;
    let graph = builder.finish()?;

    // The driver prepares a graph on its first replay, which may wait.
    stream.launch_graph(&graph)?;
    let gate = Gate::close(&stream)?;
    stream.launch_graph(&graph)?;
    drop(graph);
    assert!(!witness.saw_drop());
    gate.open();
    while !witness.saw_drop() {
        std::thread::yield_now();
    }
    stream.sync()?;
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

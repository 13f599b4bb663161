//! What a graph keeps, and what may go stale around a capture.

use std::sync::Arc;

use cuspan_core::interop::Scope;
use cuspan_core::{Device, ErrorKind, GraphScratch};

use crate::fixture::{Gate, Witness, refused};
use crate::harness::{Outcome, anywhere};

tests! {
    what_a_scope_keeps_alive_outlives_the_replays: anywhere(),
    a_scope_refuses_an_address_from_before_its_buffer_left_shared_scratch: anywhere(),
}

fn what_a_scope_keeps_alive_outlives_the_replays() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    let (graph, (witness, _result)) = stream.create_graph_builder().capture(|| {
        let mut scope = Scope::new(&stream);
        let witness = Witness::default();
        scope.keep_alive(Arc::new(witness.watch(())));
        scope.run(|_| ())?;
        let _result = stream.zeros::<u8>(1)?;
        Ok((witness, _result))
    })?;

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
    let builder = stream.create_graph_builder().scratch(&scratch);
    let _first = builder.capture(|| stream.zeros::<u8>(256).map(drop))?;
    let mut result = None;
    let place = &mut result;
    let (_second, scope) = builder.capture(|| {
        let mut scope = Scope::new(&stream);
        let place = place;
        scope.write(place.insert(stream.zeros::<u8>(256)?));
        Ok(scope)
    })?;
    refused(scope.run(|_| ()), ErrorKind::Capture, "has moved");
    Ok(())
}

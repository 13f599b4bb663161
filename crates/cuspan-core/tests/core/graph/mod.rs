//! Graphs.

mod refusals;
mod replay;
mod temporaries;

use cuspan_core::{Graph, Result, Stream};

fn capture(stream: &Stream, work: impl FnOnce() -> Result<()>) -> Result<Graph> {
    let builder = stream.create_graph_builder()?;
    work()?;
    builder.finish()
}
mod lifetimes;

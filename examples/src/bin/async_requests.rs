//! Serves several requests at once on one tokio thread, awaiting the GPU without blocking it.

use std::sync::mpsc;

use anyhow::{Result, ensure};
use cuspan_core::Device;
use cuspan_examples::verify;

async fn serve(gpu: Device, request: u32, done: mpsc::Sender<u32>) -> Result<()> {
    let stream = gpu.create_stream()?;
    let mut answer = stream.zeros::<u32>(100_000)?;
    stream.fill(&mut answer, request)?;
    stream.add_callback(move |queued| _ = queued.map(|()| done.send(request)))?;

    let arrived = stream.download_async(&answer)?.await?;
    (&stream).await?;
    verify(
        &format!("request {request}"),
        &arrived,
        std::iter::repeat_n(request, answer.len()),
    )
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let (gpu, (done, calls)) = (Device::new(0)?, mpsc::channel());
    let tasks: Vec<_> = (1..=4)
        .map(|request| tokio::spawn(serve(gpu, request, done.clone())))
        .collect();
    for task in tasks {
        task.await??;
    }
    ensure!(
        calls.try_iter().sum::<u32>() == 10,
        "a host callback did not run"
    );
    Ok(())
}

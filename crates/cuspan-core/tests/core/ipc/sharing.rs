//! A parent and its child. The pool's file is the child's input, and the descriptors lie in a folder.

use std::fs;
use std::io::stdin;
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::Arc;

use cuspan_core::{Buffer, Device, ErrorKind, MemoryPool, PoolOptions, Result, ipc};

use crate::fixture::{Gate, Rig, refused};
use crate::harness::{Outcome, child, gpu, role};

tests! {
    a_child_changes_its_parents_buffer_between_shared_events: gpu(),
}

const LEN: usize = 1 << 16;

fn shareable_pool(gpu: Device) -> Result<Arc<MemoryPool>> {
    MemoryPool::new(gpu, PoolOptions::default().shareable(true))
}

fn a_child_changes_its_parents_buffer_between_shared_events() -> Outcome {
    if let Some(folder) = role() {
        return change_the_buffer(Path::new(&folder));
    }
    let (rig, folder) = (Rig::new()?, tempfile::tempdir()?);
    let (pool, other_pool) = (shareable_pool(rig.gpu)?, shareable_pool(rig.gpu)?);
    let (stream, event) = (
        rig.a.with_memory_resource(pool.clone()),
        rig.gpu
            .create_event_with(cuspan_core::EventOptions::default().shareable(true))?,
    );
    // The shared buffer is not the first of its pool.
    let _before = stream.zeros::<u8>(1000)?;
    let (mut numbers, empty) = (stream.zeros::<u32>(LEN)?, stream.zeros::<u32>(0)?);
    let stranger = rig
        .a
        .with_memory_resource(other_pool.clone())
        .zeros::<u32>(1)?;
    let ((pool_descriptor, file), event_descriptor) =
        (ipc::export_pool(&pool)?, ipc::export_event(&event)?);
    // SAFETY: the buffers outlive the child, and the event orders the work of the two processes.
    let export =
        |pool: &MemoryPool, buffer: &Buffer<u32>| unsafe { ipc::export_buffer(pool, buffer) };
    refused(
        export(&pool, &stranger),
        ErrorKind::InvalidInput,
        "no whole allocation of this pool",
    );
    refused(
        ipc::import_pool(&pool_descriptor, file.as_fd()),
        ErrorKind::InvalidInput,
        "use the original",
    );
    for (name, descriptor) in [
        ("pool", pool_descriptor),
        ("event", event_descriptor),
        ("numbers", export(&pool, &numbers)?),
        ("empty", export(&pool, &empty)?),
        ("stranger", export(&other_pool, &stranger)?),
    ] {
        fs::write(folder.path().join(name), descriptor)?;
    }
    rig.add(&stream, &mut numbers, 1)?;
    stream.record(&event)?;
    assert!(
        child(&folder.path().to_string_lossy())
            .stdin(file)
            .status()?
            .success()
    );
    stream.wait(&event)?;
    assert!(stream.download(&numbers)? == [111; LEN]);
    Ok(())
}

fn change_the_buffer(folder: &Path) -> Outcome {
    let (rig, read) = (Rig::new()?, |name: &str| fs::read(folder.join(name)));
    let open = || {
        Ok::<_, Box<dyn std::error::Error + Send + Sync>>(ipc::import_pool(
            &read("pool")?,
            stdin().as_fd(),
        )?)
    };
    let (pool, same_pool, descriptor) = (open()?, open()?, read("numbers")?);
    // SAFETY: the parent keeps its buffers and its event, which orders the work of the two processes.
    let (import, event) = unsafe {
        refused(
            ipc::import_buffer::<f64>(&pool, &descriptor),
            ErrorKind::InvalidInput,
            "4-byte elements as f64",
        );
        (
            |pool, descriptor: &[u8]| ipc::import_buffer::<u32>(pool, descriptor),
            ipc::import_event(&read("event")?)?,
        )
    };
    let mut damaged = descriptor.clone();
    damaged[70] ^= 1;
    refused(import(&pool, &damaged), ErrorKind::InvalidInput, "damaged");
    refused(
        import(&pool, &descriptor[..100]),
        ErrorKind::InvalidInput,
        "100 bytes",
    );
    refused(
        import(&pool, &read("event")?),
        ErrorKind::InvalidInput,
        "other than a buffer",
    );
    refused(
        import(&pool, &read("stranger")?),
        ErrorKind::InvalidInput,
        "another pool",
    );
    assert!(import(&pool, &read("empty")?)?.is_empty() && pool.device() == rig.gpu);

    drop(import(&pool, &descriptor)?);
    let (mut once, mut twice) = (
        import(&pool, &descriptor)?,
        import(&same_pool, &descriptor)?,
    );
    assert_eq!((once.address(), once.len()), (twice.address(), LEN));
    rig.a.wait(&event)?;
    let gate = (!crate::harness::sanitized())
        .then(|| Gate::close(&rig.a))
        .transpose()?;
    rig.add(&rig.a, &mut once, 10)?;
    rig.add(&rig.b, &mut twice, 100)?;
    rig.b.record(&event)?;
    assert!(
        gate.is_none() || !rig.b.query()?,
        "the two imports share one ordering record"
    );
    gate.into_iter().for_each(Gate::open);
    Ok(())
}

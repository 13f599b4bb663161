//! What cannot be exported or imported, as far as that shows in one process.

use std::os::fd::AsFd;

use cuspan_core::{Device, ErrorKind, MemoryPool, PoolOptions, ipc};

use crate::fixture::{in_abandoned_capture, refused};
use crate::harness::{Outcome, anywhere, gpu, host, sim};

tests! {
    only_what_was_made_to_be_shared_is_exported: anywhere(),
    a_buffer_of_an_abandoned_capture_is_not_exported: gpu(),
    bytes_that_are_no_descriptor_are_refused_without_a_gpu: host(),
    a_gpu_that_cannot_share_says_so: sim("nvlink:1"),
}

fn only_what_was_made_to_be_shared_is_exported() -> Outcome {
    let gpu = Device::new(0)?;
    refused(
        ipc::export_pool(&*gpu.default_pool()?),
        ErrorKind::InvalidInput,
        "PoolOptions::shareable",
    );
    refused(
        ipc::export_event(&gpu.create_event()?),
        ErrorKind::InvalidInput,
        "EventOptions::shareable",
    );
    Ok(())
}

fn a_buffer_of_an_abandoned_capture_is_not_exported() -> Outcome {
    let pool = MemoryPool::new(Device::new(0)?, PoolOptions::default().shareable(true))?;
    let stream = pool
        .device()
        .create_stream()?
        .with_memory_resource(pool.clone());
    let orphan = in_abandoned_capture(&stream, || stream.zeros::<u8>(256))?;
    // SAFETY: no descriptor comes of this.
    refused(
        unsafe { ipc::export_buffer(&pool, &orphan) },
        ErrorKind::Capture,
        "was abandoned",
    );
    Ok(())
}

fn bytes_that_are_no_descriptor_are_refused_without_a_gpu() -> Outcome {
    for bytes in [&b""[..], b"cuspan", b"cuspan\x01P", &[0; 136]] {
        refused(
            ipc::import_pool(bytes, std::io::stderr().as_fd()),
            ErrorKind::InvalidInput,
            "cannot import the pool",
        );
        // SAFETY: no event comes of this.
        refused(
            unsafe { ipc::import_event(bytes) },
            ErrorKind::InvalidInput,
            "cannot import the event",
        );
    }
    Ok(())
}

fn a_gpu_that_cannot_share_says_so() -> Outcome {
    let gpu = Device::new(0)?;
    refused(
        MemoryPool::new(gpu, PoolOptions::default().shareable(true)),
        ErrorKind::Unsupported,
        "cannot share pools",
    );
    refused(
        gpu.create_event_with(cuspan_core::EventOptions::default().shareable(true)),
        ErrorKind::Unsupported,
        "cannot share events",
    );
    Ok(())
}

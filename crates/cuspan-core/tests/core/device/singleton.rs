//! What each thread has of its own for a GPU.

use std::sync::Arc;
use std::thread;

use cuspan_core::{Device, ErrorKind, MemoryResource, PlainResource};

use crate::fixture::{refused, second_context};
use crate::harness::{Outcome, anywhere, sim};

tests! {
    the_context_and_the_resource_are_chosen_per_thread_and_kept_by_streams: anywhere(),
    the_default_stream_is_the_legacy_one_on_every_thread: anywhere(),
    a_per_thread_default_stream_is_a_blocking_stream_that_may_outlive_its_thread: sim("nvlink:1").env("CUSPAN_PER_THREAD_DEFAULT_STREAM", "1"),
    a_senseless_choice_of_default_stream_is_an_error: sim("nvlink:1").env("CUSPAN_PER_THREAD_DEFAULT_STREAM", "maybe"),
}

fn the_context_and_the_resource_are_chosen_per_thread_and_kept_by_streams() -> Outcome {
    let (gpu, second) = (Device::new(0)?, second_context()?);
    let plain: Arc<dyn MemoryResource> = Arc::new(PlainResource::new());
    let earlier = gpu.create_stream()?;
    gpu.set_current(Some(&second))?;
    gpu.set_memory_resource(plain.clone());
    let later = gpu.create_stream()?;
    assert!(
        Arc::ptr_eq(&gpu.memory_resource()?, &plain)
            && !Arc::ptr_eq(earlier.memory_resource(), &plain)
    );
    let elsewhere = thread::spawn(move || -> Outcome {
        assert!(gpu.context()?.is_primary());
        assert!(Arc::ptr_eq(
            &gpu.memory_resource()?,
            earlier.memory_resource()
        ));
        assert!(Arc::ptr_eq(later.memory_resource(), &plain));
        assert_eq!(later.zeros::<u8>(1)?.context(), &second);
        Ok(())
    });
    elsewhere.join().unwrap()
}

fn the_default_stream_is_the_legacy_one_on_every_thread() -> Outcome {
    let gpu = Device::new(0)?;
    let stream = gpu.default_stream()?;
    assert_eq!(
        stream,
        thread::spawn(move || gpu.default_stream())
            .join()
            .unwrap()?
    );
    assert_eq!(stream.as_raw().addr(), 1);
    assert_eq!(
        gpu.create_stream()?.download(&gpu.allocate::<u64>(3)?)?,
        [0; 3]
    );
    Ok(())
}

fn a_per_thread_default_stream_is_a_blocking_stream_that_may_outlive_its_thread() -> Outcome {
    let gpu = Device::new(0)?;
    let own = gpu.default_stream()?;
    let other = thread::spawn(move || {
        Ok::<_, cuspan_core::Error>((gpu.default_stream()?, gpu.allocate::<u8>(2)?))
    });
    let (theirs, zeros) = other.join().unwrap()?;
    assert!(own == gpu.default_stream()? && own != theirs && own.is_blocking()?);
    assert_eq!(
        (own.download(&zeros)?, theirs.download(&zeros)?),
        (vec![0; 2], vec![0; 2])
    );
    Ok(())
}

fn a_senseless_choice_of_default_stream_is_an_error() -> Outcome {
    refused(
        Device::new(0)?.default_stream(),
        ErrorKind::InvalidInput,
        "must be 1 or 0, not \"maybe\"",
    );
    Ok(())
}

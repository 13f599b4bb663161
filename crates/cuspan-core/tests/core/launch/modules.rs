//! Modules, their variables, and the attributes of their kernels.

use cuspan_core::{Buffer, ErrorKind, LaunchConfig, Unpassed};
use cuspan_sim::live_handles;

use super::prepare;
use crate::fixture::refused;
use crate::harness::{Outcome, anywhere, simulated};

tests! {
    a_kernel_keeps_its_module_and_unloading_waits_for_its_launches: anywhere(),
    a_name_that_the_module_lacks_is_an_error: anywhere(),
    variables_are_buffers_that_keep_their_module: anywhere(),
    attributes_are_read_and_set: anywhere(),
    occupancy_falls_with_shared_memory_and_gives_a_config_that_fills_the_gpu: anywhere(),
}

fn a_kernel_keeps_its_module_and_unloading_waits_for_its_launches() -> Outcome {
    let (stream, first_or) = prepare("first_or")?;
    let mut out = stream.zeros::<u32>(1)?;
    // SAFETY: with a null pointer, `first_or` only writes one number.
    unsafe {
        stream.launch(
            &first_or,
            LaunchConfig::new(1, 1),
            (None::<&Buffer<u32>>, 4u32, &mut out),
        )?
    };
    drop(first_or);
    assert_eq!(stream.download(&out)?, [4]);
    assert!(!simulated() || live_handles().modules == 0);
    Ok(())
}

fn a_name_that_the_module_lacks_is_an_error() -> Outcome {
    let (_, nothing) = prepare("nothing")?;
    refused(
        nothing.module().kernel("absent"),
        ErrorKind::InvalidInput,
        "no kernel \"absent\"",
    );
    refused(
        nothing.module().kernel("no\0thing"),
        ErrorKind::InvalidInput,
        "NUL",
    );
    // SAFETY: no buffer comes of these.
    unsafe {
        refused(
            nothing.module().global::<u32>("absent", 1),
            ErrorKind::InvalidInput,
            "no variable",
        );
        refused(
            nothing.module().global::<u64>("factors", 3),
            ErrorKind::InvalidInput,
            "has 12 bytes",
        );
        refused(
            nothing.module().global::<u32>("factors", usize::MAX),
            ErrorKind::InvalidInput,
            "12 bytes",
        );
    }
    Ok(())
}

fn variables_are_buffers_that_keep_their_module() -> Outcome {
    let (stream, count) = prepare("count")?;
    let other = stream.device().create_stream()?;
    // SAFETY: the launch names both variables.
    let global = |name: &str, len: usize| unsafe { count.module().global::<u32>(name, len) };
    let (mut factors, mut counter, again) = (
        global("factors", 3)?,
        global("counter", 1)?,
        global("counter", 1)?,
    );
    other.copy(&mut factors.slice_mut(..1)?, &[7])?;
    // SAFETY: `count` reads `factors` and writes `counter`.
    unsafe {
        stream.launch(
            &count,
            LaunchConfig::new(1, 1),
            (Unpassed(&factors), Unpassed(&mut counter)),
        )?
    };
    drop(count);
    assert_eq!(
        (other.download(&again)?, other.download(&factors)?),
        (vec![42], vec![7, 2, 3])
    );
    Ok(())
}

fn attributes_are_read_and_set() -> Outcome {
    let (_, share) = prepare("share")?;
    let before = share.attributes()?;
    assert_eq!(
        (before.static_shared_memory, before.shared_memory_carveout),
        (4096, None)
    );
    share.set_shared_memory_carveout(Some(50))?;
    refused(
        share.set_shared_memory_carveout(Some(101)),
        ErrorKind::InvalidInput,
        "at most 100",
    );
    assert_eq!(
        share
            .module()
            .kernel("share")?
            .attributes()?
            .shared_memory_carveout,
        Some(50)
    );
    Ok(())
}

fn occupancy_falls_with_shared_memory_and_gives_a_config_that_fills_the_gpu() -> Outcome {
    let (stream, nothing) = prepare("nothing")?;
    let properties = stream.device().properties();
    assert_eq!(
        nothing.occupancy(256, 0)?,
        properties.max_threads_per_multiprocessor()? / 256
    );
    assert_eq!(
        nothing.occupancy(256, properties.max_shared_memory_per_block_optin()?)?,
        1
    );
    refused(
        nothing.occupancy(0, 0),
        ErrorKind::InvalidInput,
        "blocks of 1 to",
    );
    let config = nothing.occupancy_config(0)?;
    let ([blocks, ..], [threads, ..]) = config
        .grid_size()
        .zip(config.block_size())
        .ok_or("no shape")?;
    assert_eq!(
        blocks,
        nothing.occupancy(threads, 0)? * properties.multiprocessor_count()?
    );
    Ok(())
}

//! What a kernel can be given.

use std::sync::Arc;

use cuspan_core::half::{bf16, f16};
use cuspan_core::{
    ArgList, AsView, ByValue, Device, ErrorKind, LaunchConfig, Program, Unpassed, driver_version,
};

use super::prepare;
use crate::fixture::{Gate, Rig, heap, refused};
use crate::harness::{Outcome, anywhere, sim, skip};

tests! {
    numbers_of_every_type_and_structs_arrive: anywhere(),
    half_types_are_elements_and_arguments: anywhere(),
    a_launch_takes_from_0_to_32_arguments_without_the_heap: anywhere(),
    a_list_that_is_built_at_run_time_can_be_moved_and_launched_twice: anywhere(),
    none_is_a_null_pointer: anywhere(),
    memory_behind_a_table_of_addresses_is_ordered_when_it_is_named: anywhere(),
    shared_storage_may_be_both_input_and_output_and_the_write_wins: anywhere(),
    a_wrong_argument_names_the_kernel_the_position_and_both_sizes: anywhere(),
    a_launch_on_another_gpus_memory_is_refused_without_peer_access: sim("nvlink:2"),
}

fn one_thread() -> LaunchConfig {
    LaunchConfig::new(1, 1)
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Mixed {
    tag: u8,
    weight: f64,
    pair: [i16; 2],
}

fn numbers_of_every_type_and_structs_arrive() -> Outcome {
    let (stream, scalars) = prepare("scalars")?;
    let (mut out, mixed) = (
        stream.zeros::<f64>(15)?,
        ByValue(Mixed {
            tag: 13,
            weight: 14.5,
            pair: [0, -15],
        }),
    );
    let args = (
        &mut out,
        true,
        2u8,
        -3i8,
        4u16,
        -5i16,
        6u32,
        -7i32,
        8u64 << 32,
        -9i64,
        10usize,
        11.5f32,
        12.5f64,
        mixed,
    );
    // SAFETY: `scalars` writes 15 numbers.
    unsafe { stream.launch(&scalars, one_thread(), args)? };
    let big = (8u64 << 32) as f64;
    assert_eq!(
        stream.download(&out)?,
        [
            1., 2., -3., 4., -5., 6., -7., big, -9., 10., 11.5, 12.5, 13., 14.5, -15.
        ]
    );
    Ok(())
}

fn half_types_are_elements_and_arguments() -> Outcome {
    let gpu = Device::new(0)?;
    let (stream, mix) = (
        gpu.create_stream()?,
        Program::new(include_str!("halves.cu"))
            .build(gpu)?
            .kernel("mix")?,
    );
    let (x, mut y) = (
        stream.upload(&[1.5, -2.0].map(f16::from_f32))?,
        stream.zeros::<bf16>(2)?,
    );
    // SAFETY: `mix` reads `x` and writes `y`, one element for each thread.
    unsafe {
        stream.launch(
            &mix,
            LaunchConfig::new(1, 2),
            (&x, f16::from_f32(4.0), bf16::ONE, &mut y),
        )?
    };
    assert_eq!(stream.download(&y)?, [7.0, -7.0].map(bf16::from_f32));
    Ok(())
}

fn a_launch_takes_from_0_to_32_arguments_without_the_heap() -> Outcome {
    let (stream, many) = prepare("many")?;
    let (nothing, mut out) = (many.module().kernel("nothing")?, stream.zeros::<i32>(31)?);
    #[rustfmt::skip]
    let args = (
        &mut out, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16,
        17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31,
    );
    // SAFETY: `many` writes 31 numbers, and `nothing` none.
    let launch = || unsafe {
        stream
            .launch(&many, one_thread(), args)
            .and(stream.launch(&nothing, one_thread(), ()))
    };
    let (launched, usage) = heap::used_by(launch);
    launched?;
    assert_eq!(
        (stream.download(&out)?, usage.allocations),
        ((1..=31).collect(), 0)
    );
    Ok(())
}

fn a_list_that_is_built_at_run_time_can_be_moved_and_launched_twice() -> Outcome {
    let (stream, many) = prepare("many")?;
    let (mut out, mut list) = (stream.zeros::<i32>(32)?, ArgList::new());
    list.push(out.slice_mut(1..)?);
    (1..=31).for_each(|number| _ = list.push(number));
    let list = Box::new(list);
    // SAFETY: `many` writes 31 numbers.
    (0..2).try_for_each(|_| unsafe { stream.launch(&many, one_thread(), &*list) })?;
    drop(list);
    assert!(
        stream
            .device()
            .create_stream()?
            .download(&out)?
            .into_iter()
            .eq(0..=31)
    );
    Ok(())
}

fn none_is_a_null_pointer() -> Outcome {
    let (stream, first_or) = prepare("first_or")?;
    let (given, mut out) = (
        stream.device().create_stream()?.upload(&[5u32])?,
        stream.zeros::<u32>(2)?,
    );
    for (maybe, target) in [Some(&given), None].into_iter().zip(out.chunks_mut(1)?) {
        // SAFETY: `first_or` reads one element unless the pointer is null, and writes one.
        unsafe { stream.launch(&first_or, one_thread(), (maybe, 9u32, target))? };
    }
    assert_eq!(stream.download(&out)?, [5, 9]);
    Ok(())
}

fn memory_behind_a_table_of_addresses_is_ordered_when_it_is_named() -> Outcome {
    let (stream, follow) = prepare("follow")?;
    let other = stream.device().create_stream()?;
    let (source, mut target) = (other.upload(&[41u32])?, other.zeros::<u32>(1)?);
    let table = stream.upload(&[source.address(), target.address()])?;
    // SAFETY: `follow` reads the table and its first entry's memory, and writes its second's.
    unsafe {
        stream.launch(
            &follow,
            one_thread(),
            (Unpassed(&source), table.as_view(), Unpassed(&mut target)),
        )?
    };
    drop(source);
    assert_eq!(other.download(&target)?, [42]);
    Ok(())
}

fn shared_storage_may_be_both_input_and_output_and_the_write_wins() -> Outcome {
    let rig = Rig::new()?;
    let storage = Arc::new(rig.a.upload(&[1u32, 2])?);
    rig.a.sync()?;
    let gate = Gate::close(&rig.a)?;
    // SAFETY: the view is used by a launch alone.
    rig.scale(&rig.a, &mut unsafe { storage.shared_mut() }, &*storage, 3)?;
    gate.open();
    assert_eq!(rig.b.download(&*storage)?, [3, 6]);
    Ok(())
}

fn a_wrong_argument_names_the_kernel_the_position_and_both_sizes() -> Outcome {
    let rig = Rig::new()?;
    if driver_version()? < (12, 4) {
        return Err(skip("needs driver 12.4"));
    }
    let (mut y, config, wrong) = (
        rig.a.zeros::<u32>(1)?,
        one_thread(),
        ErrorKind::InvalidInput,
    );
    // SAFETY: none of these is launched.
    unsafe {
        let wide = rig.a.launch(&rig.add, config, (&mut y, 1.0, 1usize));
        refused(
            wide,
            wrong,
            "kernel \"add\" takes 4 bytes for argument 2 (`unsigned int`), but got 8 (an f64)",
        );
        refused(
            rig.a.launch(&rig.add, config, (&mut y, 1u32)),
            wrong,
            "takes 3 arguments, but got 2",
        );
        refused(
            rig.a.launch(&rig.add, config, (&mut y, 1u32, 1usize, 0u8)),
            wrong,
            "but got 4",
        );
        refused(
            rig.a.launch(&rig.add, LaunchConfig::for_len(0), ()),
            wrong,
            "but got 0",
        );
    }
    assert_eq!(rig.a.download(&y)?, [0]);
    Ok(())
}

fn a_launch_on_another_gpus_memory_is_refused_without_peer_access() -> Outcome {
    let (rig, far) = (Rig::new()?, Device::new(1)?.create_stream()?);
    refused(
        rig.add(&rig.a, &mut far.zeros(1)?, 1),
        ErrorKind::PeerAccess,
        "enable_peer_access",
    );
    Ok(())
}

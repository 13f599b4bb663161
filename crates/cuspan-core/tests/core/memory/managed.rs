//! Managed memory.

use cuspan_core::{Advice, Device, ErrorKind, Location, ManagedBuffer};

use crate::fixture::{Rig, refused};
use crate::harness::{Outcome, anywhere, sim, skip};

tests! {
    managed_memory_passes_between_the_host_and_the_gpu: anywhere(),
    managed_memory_is_refused_without_concurrent_access: sim("nvlink:1,managed=off"),
}

fn managed_memory_passes_between_the_host_and_the_gpu() -> Outcome {
    let rig = Rig::new()?;
    if !rig.gpu.properties().concurrent_managed_access()? {
        return Err(skip("needs concurrent managed access"));
    }
    let (mut numbers, here) = (ManagedBuffer::from_slice(rig.gpu, &[1u32, 2, 3])?, Location::Device(rig.gpu));
    for on in [true, false] {
        numbers.advise(Advice::ReadMostly(on))?;
        numbers.advise(Advice::PreferredLocation(on.then_some(here)))?;
        numbers.slice(1..)?.advise(Advice::AccessedBy(here, on))?;
    }
    rig.a.prefetch(&numbers, here)?;
    rig.add(&rig.b, &mut numbers, 10)?;
    rig.a.prefetch(&numbers, Location::Host)?;
    numbers.write()?[0] = 0;
    rig.a.copy(&mut numbers.slice_mut(2..)?, &[7])?;
    assert_eq!((&*numbers.read()?, rig.b.download(&numbers)?), (&[0, 12, 7][..], vec![0, 12, 7]));
    rig.add(&rig.b, &mut numbers, 1)?;
    let empty = ManagedBuffer::<u8>::zeros(rig.gpu, 0)?;
    Ok(rig.a.prefetch(&empty, here).and(empty.advise(Advice::ReadMostly(true)))?)
}

fn managed_memory_is_refused_without_concurrent_access() -> Outcome {
    refused(
        ManagedBuffer::<u8>::zeros(Device::new(0)?, 1),
        ErrorKind::Unsupported,
        "concurrent managed access",
    );
    Ok(())
}

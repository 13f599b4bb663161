//! Kernels that another library has loaded.

use std::ptr::null_mut;

use cuspan_core::{ErrorKind, Kernel, LaunchConfig, Module, interop};

use crate::fixture::raw::call;
use crate::fixture::{Rig, Witness, far_context, refused, wait_until};
use crate::harness::{Outcome, anywhere, gpu};

tests! {
    an_adopted_function_is_checked_ordered_and_never_unloaded: anywhere(),
    a_kernel_of_a_library_is_adopted_too: gpu(),
}

fn an_adopted_function_is_checked_ordered_and_never_unloaded() -> Outcome {
    let (rig, witness, one) = (Rig::new()?, Witness::default(), LaunchConfig::new(1, 1));
    let (context, far) = (rig.a.context(), far_context()?.create_stream()?);
    // SAFETY: the owner keeps the function loaded, and null is refused.
    let add = unsafe {
        refused(
            Kernel::from_raw(null_mut(), context, ()),
            ErrorKind::InvalidInput,
            "null function",
        );
        refused(
            Module::from_raw(null_mut(), context, ()),
            ErrorKind::InvalidInput,
            "null module",
        );
        Kernel::from_raw(
            rig.add.as_raw(context)?,
            context,
            witness.watch(rig.add.clone()),
        )?
    };
    assert_eq!(
        (
            add.name(),
            add.module().kernel("scale")?.parameters()?.len()
        ),
        ("add", 4)
    );
    let mut numbers = rig.b.upload(&[1u32])?;
    // SAFETY: `add` reads and writes `y` below `n`.
    unsafe {
        refused(
            rig.a.launch(&add, one, (&mut numbers, 1u64, 1usize)),
            ErrorKind::InvalidInput,
            "takes 4 bytes for argument 2",
        );
        refused(
            far.launch(&add, one, (&mut far.zeros::<u32>(1)?, 1u32, 1usize)),
            ErrorKind::InvalidInput,
            "adopt it there too",
        );
        rig.a.launch(&add, one, (&mut numbers, 10u32, 1usize))?;
    }
    assert!(!witness.saw_drop());
    drop(add);
    wait_until("the owner is dropped", || Ok(witness.saw_drop()))?;
    assert!(rig.a.query()?);
    rig.add(&rig.b, &mut numbers, 100)?;
    assert_eq!(rig.b.download(&numbers)?, [111]);
    Ok(())
}

fn a_kernel_of_a_library_is_adopted_too() -> Outcome {
    let rig = Rig::new()?;
    let (mut library, mut raw, mut numbers) = (null_mut(), null_mut(), rig.a.upload(&[1u32])?);
    let image = rig.add.module().code().as_bytes().as_ptr().cast();
    // SAFETY: the image is whole, and the library is unloaded only after the kernel is dropped. `add` reads and writes `y` below `n`.
    interop::with_context(rig.a.context(), || unsafe {
        call!(cuLibraryLoadData_v12000(
            &mut library,
            image,
            null_mut(),
            null_mut(),
            0,
            null_mut(),
            null_mut(),
            0
        ));
        call!(cuLibraryGetKernel_v12000(
            &mut raw,
            library,
            c"add".as_ptr()
        ));
        let add = Kernel::from_raw_kernel(raw, rig.a.context(), ())?;
        rig.a
            .launch(&add, LaunchConfig::new(1, 1), (&mut numbers, 10u32, 1usize))?;
        drop(add);
        call!(cuLibraryUnload_v12000(library));
        Ok::<_, cuspan_core::Error>(())
    })??;
    assert_eq!(rig.a.download(&numbers)?, [11]);
    Ok(())
}

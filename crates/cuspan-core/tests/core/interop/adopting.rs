//! Contexts and memory that another library owns, and values that it keeps in ours.

use std::ptr;

use cuspan_core::interop::sys::driver::CUcontext;
use cuspan_core::{Buffer, Context, Device, ErrorKind, interop};
use cuspan_sim::live_handles;

use crate::fixture::{Rig, Witness, raw, refused};
use crate::harness::{Outcome, anywhere, sim};

tests! {
    an_adopted_context_works_and_its_owner_is_dropped_with_its_last_object: anywhere(),
    a_known_context_is_adopted_as_itself_and_a_null_one_is_refused: anywhere(),
    adopted_memory_follows_its_stream_and_outlasts_our_work_on_it: anywhere(),
    an_attachment_is_made_once_and_does_not_keep_its_context_alive: sim("nvlink:1"),
}

/// A context that cuspan did not make.
struct RawContext(usize);

impl Drop for RawContext {
    fn drop(&mut self) {
        // SAFETY: the context is ours.
        unsafe { raw::call!(cuCtxDestroy_v4000(self.0 as CUcontext)) };
    }
}

/// Device memory that cuspan did not allocate.
struct RawMemory(u64);

impl Drop for RawMemory {
    fn drop(&mut self) {
        // SAFETY: the memory is ours, and cuspan has finished with it.
        unsafe { raw::call!(cuMemFree_v3020(self.0)) };
    }
}

fn an_adopted_context_works_and_its_owner_is_dropped_with_its_last_object() -> Outcome {
    let (gpu, witness, mut handle) = (Device::new(0)?, Witness::default(), ptr::null_mut());
    // SAFETY: `handle` is a valid place, and the owner keeps the context.
    let context = unsafe {
        raw::call!(cuCtxCreate_v3020(&mut handle, 0, gpu.as_raw()));
        raw::call!(cuCtxPopCurrent_v4000(&mut handle));
        Context::from_raw(handle, witness.watch(RawContext(handle as usize)))?
    };
    assert!(context.device() == gpu && !context.is_primary());
    let numbers = context.create_stream()?.upload(&[2u8, 3])?;
    drop(context);
    assert_eq!(
        (gpu.create_stream()?.download(&numbers)?, witness.saw_drop()),
        (vec![2, 3], false)
    );
    drop(numbers);
    assert!(witness.saw_drop());
    Ok(())
}

fn a_known_context_is_adopted_as_itself_and_a_null_one_is_refused() -> Outcome {
    let primary = Device::new(0)?.context()?;
    // SAFETY: a primary context lives as long as the process, and null is checked.
    unsafe {
        assert!(Context::from_raw(primary.as_raw(), ())?.is_primary());
        refused(
            Context::from_raw(ptr::null_mut(), ()),
            ErrorKind::InvalidInput,
            "null context",
        );
    }
    Ok(())
}

fn adopted_memory_follows_its_stream_and_outlasts_our_work_on_it() -> Outcome {
    let (rig, witness, mut address) = (Rig::new()?, Witness::default(), 0);
    rig.gpu.set_current(None)?;
    // SAFETY: the owner keeps the memory, and the stream initialises it. The bad addresses are checked.
    let adopted = unsafe {
        raw::call!(cuMemAlloc_v3020(&mut address, 16));
        raw::call!(cuMemsetD32Async_v3020(address, 6, 4, rig.a.as_raw()));
        for bad in [0, address + 1] {
            refused(
                Buffer::<u32>::from_raw(bad, 1, &rig.a, ()),
                ErrorKind::InvalidInput,
                "null or misaligned",
            );
        }
        Buffer::<u32>::from_raw(address, 4, &rig.a, witness.watch(RawMemory(address)))?
    };
    let mut result = rig.b.zeros(4)?;
    rig.scale(&rig.b, &mut result, &adopted, 7)?;
    drop(adopted);
    assert_eq!(
        (witness.saw_drop(), rig.b.download(&result)?),
        (true, vec![42; 4])
    );
    Ok(())
}

fn an_attachment_is_made_once_and_does_not_keep_its_context_alive() -> Outcome {
    let context = Device::new(0)?.create_context()?;
    let workspace = |context: &Context| context.create_stream()?.zeros::<u8>(64);
    let address = interop::attachment(&context, workspace)?.address();
    assert_eq!(interop::attachment(&context, workspace)?.address(), address);
    drop(context);
    assert_eq!(
        (live_handles().contexts, live_handles().allocations),
        (0, 0)
    );
    Ok(())
}

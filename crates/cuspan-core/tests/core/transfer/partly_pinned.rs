//! Slices of which another library has pinned some parts.

use cuspan_core::{Device, interop};

use crate::fixture::pattern;
use crate::harness::{Outcome, anywhere, skip};

tests! {
    a_slice_is_copied_whichever_of_its_parts_are_pinned: anywhere(),
}

const PAGE: usize = 4096;

fn a_slice_is_copied_whichever_of_its_parts_are_pinned() -> Outcome {
    let gpu = Device::new(0)?;
    if !gpu.properties().host_register_supported()? {
        return Err(skip("the GPU cannot register memory"));
    }
    let stream = gpu.create_stream()?;
    let register = interop::driver()?.cuMemHostRegister_v6050()?;
    let unregister = interop::driver()?.cuMemHostUnregister_v4000()?;
    // The sizes take each path that a transfer has.
    for third in [PAGE, 16 * PAGE, 1 << 20, 5 << 20] {
        let mut memory = vec![0u8; 3 * third + PAGE];
        let start = memory.as_ptr().align_offset(PAGE);
        let whole = &mut memory[start..start + 3 * third];
        for pinned in [&[0][..], &[0, 1], &[1], &[0, 2], &[0, 1, 2]] {
            let parts: Vec<_> = pinned
                .iter()
                .map(|nth| whole[nth * third..].as_mut_ptr())
                .collect();
            for part in &parts {
                // SAFETY: the part is unregistered below, before the vector is dropped.
                let pin = || unsafe { register(part.cast(), third, 1) };
                let code = interop::with_context(stream.context(), pin)?;
                interop::check(code, "cuMemHostRegister", || "pin a part")?;
            }

            let slice = &mut whole[3..];
            let up = pattern(slice.len(), 1);
            let down = pattern(slice.len(), 2);
            slice.copy_from_slice(&up);
            assert!(
                stream.download(&stream.upload(slice)?)? == up,
                "{third} {pinned:?}"
            );
            stream.copy(&mut *slice, &stream.upload(&down)?)?;
            assert!(*slice == down, "{third} {pinned:?}");

            for part in parts {
                // SAFETY: no copy of the part is pending.
                let unpin = || unsafe { unregister(part.cast()) };
                let code = interop::with_context(stream.context(), unpin)?;
                interop::check(code, "cuMemHostUnregister", || "unpin a part")?;
            }
        }
    }
    Ok(())
}

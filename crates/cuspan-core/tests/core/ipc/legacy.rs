//! Plain memory that a parent shares with its child by a legacy handle, whose bytes lie in a file.

use std::fs;
use std::sync::Arc;

use cuspan_core::ipc::{self, LegacyHandle};
use cuspan_core::{AsView, ErrorKind, PlainResource};

use crate::fixture::{Gate, Rig, refused};
use crate::harness::{Outcome, anywhere, child, gpu, role, sanitized};

tests! {
    a_child_opens_two_views_of_one_allocation: gpu(),
    an_empty_export_and_a_misaligned_import_are_refused: anywhere(),
}

fn a_child_opens_two_views_of_one_allocation() -> Outcome {
    let (rig, invalid) = (Rig::new()?, ErrorKind::InvalidInput);
    if let Some(path) = role() {
        let bytes: [u8; 64] = fs::read(path)?[..].try_into()?;
        // SAFETY: the parent keeps the memory, which is initialised, and waits for this process.
        let import = |offset: usize, len: usize| unsafe {
            ipc::import_legacy::<u32>(rig.gpu, &LegacyHandle::new(bytes, offset), len)
        };
        refused(import(8, 1 << 30), invalid, "the allocation has");
        refused(import(usize::MAX - 3, 1), invalid, "the allocation has");
        assert!(
            // SAFETY: it is refused.
            unsafe { ipc::import_legacy::<u32>(rig.gpu, &LegacyHandle::new([0; 64], 0), 1) }
                .is_err()
        );
        let (mut first, mut second) = (import(4, 2)?, import(8, 2)?);
        assert_eq!(first.as_view().address() + 4, second.as_view().address());
        let gate = (!sanitized()).then(|| Gate::close(&rig.a)).transpose()?;
        rig.add(&rig.a, &mut first, 10)
            .and_then(|()| rig.add(&rig.b, &mut second, 100))?;
        assert!(
            gate.is_none() || !rig.b.query()?,
            "the two imports share one ordering record"
        );
        gate.into_iter().for_each(Gate::open);
        drop(first);
        return Ok(rig
            .add(&rig.a, &mut second, 1000)
            .and_then(|()| rig.a.sync())?);
    }
    let plain = rig.a.with_memory_resource(Arc::new(PlainResource::new()));
    let (_before, numbers) = (plain.zeros::<u8>(100)?, plain.upload(&[1u32, 2, 3, 4, 5])?);
    // SAFETY: the buffer outlives the child, which this process waits for.
    let handle = unsafe {
        refused(
            ipc::export_legacy(&rig.a.zeros::<u8>(1)?),
            invalid,
            "`PlainResource`",
        );
        ipc::export_legacy(&numbers.slice(1..)?)?
    };
    assert!(
        // SAFETY: it is refused.
        handle.offset() == 4 && unsafe { ipc::import_legacy::<u32>(rig.gpu, &handle, 1) }.is_err()
    );
    let saved = tempfile::NamedTempFile::new()?;
    fs::write(&saved, handle.bytes())?;
    assert!(child(&saved.path().to_string_lossy()).status()?.success());
    assert_eq!(rig.a.download(&numbers)?, [1, 12, 1113, 1104, 5]);
    Ok(())
}

fn an_empty_export_and_a_misaligned_import_are_refused() -> Outcome {
    let rig = Rig::new()?;
    // SAFETY: both are refused.
    unsafe {
        refused(
            ipc::export_legacy(&rig.a.zeros::<u8>(0)?),
            ErrorKind::InvalidInput,
            "it is empty",
        );
        refused(
            ipc::import_legacy::<u32>(rig.gpu, &LegacyHandle::new([0; 64], 2), 1),
            ErrorKind::InvalidInput,
            "a multiple of 4",
        );
    }
    Ok(())
}

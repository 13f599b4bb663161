//! Object code that is saved with its names.

use cuspan_core::{Device, ErrorKind, LaunchConfig, Module, ObjectCode, ObjectKind, Program};

use super::fixture::Folder;
use crate::fixture::refused;
use crate::harness::{Outcome, anywhere, host};

tests! {
    saved_code_keeps_its_name_expressions_and_its_checks: anywhere(),
    format_1_is_read_whole_and_any_damage_is_refused: host(),
}

fn saved_code_keeps_its_name_expressions_and_its_checks() -> Outcome {
    let (gpu, folder) = (Device::new(0)?, Folder::new());
    let stream = gpu.create_stream()?;
    let program =
        Program::new("template <class T> __global__ void set(T* out, T to) { *out = to; }")
            .arch(gpu.arch());
    for kind in [ObjectKind::Cubin, ObjectKind::Ptx] {
        let made = program
            .clone()
            .name_expression("set<float>")
            .output(kind)
            .compile()?;
        let read = ObjectCode::from_file(folder.write("set.bin", made.to_bytes_with_names()))?;
        assert!(
            (read.kind(), read.as_bytes()) == (kind, made.as_bytes())
                && read.lowered_names().eq(made.lowered_names())
        );
        let (set, mut out, one) = (
            Module::load(&read, gpu)?.kernel("set<float>")?,
            stream.zeros::<f32>(1)?,
            LaunchConfig::new(1, 1),
        );
        // SAFETY: `set` writes the one element.
        unsafe {
            refused(
                stream.launch(&set, one, (&mut out, 2u32)),
                ErrorKind::InvalidInput,
                "takes `float`",
            );
            stream.launch(&set, one, (&mut out, 2f32))?;
        }
        assert_eq!(stream.download(&out)?, [2.0]);
    }
    Ok(())
}

fn format_1_is_read_whole_and_any_damage_is_refused() -> Outcome {
    let saved: &[u8] = include_bytes!("format_1.bin");
    let code = ObjectCode::from_bytes(saved)?;
    assert_eq!(
        (code.as_bytes(), code.lowered_name("f<1>")),
        (&b".version 8.0\n.target sm_50\n"[..], Some("_Z1f"))
    );
    assert_eq!(code.to_bytes_with_names(), saved);
    for at in 9..saved.len() {
        let mut damaged = saved.to_vec();
        damaged[at] ^= 1;
        refused(
            ObjectCode::from_bytes(damaged),
            ErrorKind::InvalidInput,
            "truncated or damaged",
        );
        refused(
            ObjectCode::from_bytes(&saved[..at]),
            ErrorKind::InvalidInput,
            "truncated or damaged",
        );
    }
    refused(
        ObjectCode::from_bytes(b"cuspanOC\x03"),
        ErrorKind::InvalidInput,
        "in format 3",
    );
    Ok(())
}

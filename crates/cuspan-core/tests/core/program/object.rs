//! Object code from bytes and files.

use cuspan_core::{ErrorKind, ObjectCode, ObjectKind};

use super::fixture::{Folder, STORE, assert_fails, program, saved_forms};
use crate::harness::{Outcome, host};

tests! {
    what_the_compiler_makes_is_read_back_from_a_file: host().nvrtc(),
    a_cubin_that_is_cut_anywhere_is_refused: host().nvrtc(),
    ptx_that_is_cut_within_its_kernel_is_refused: host().nvrtc(),
    every_saved_form_of_ptx_gives_the_same_code: host().nvrtc(),
    a_foreign_file_is_an_error_that_names_it: host(),
}

/// Its arrays make sections that are far larger than the file.
const ROOMY: &str = r#"
    __device__ int table[1 << 20];
    extern "C" __global__ void gather(int* out) {
        __shared__ int tile[8192];
        tile[threadIdx.x] = table[*out];
        __syncthreads();
        *out = tile[*out];
    }"#;

fn what_the_compiler_makes_is_read_back_from_a_file() -> Outcome {
    let folder = Folder::new();
    for kind in [ObjectKind::Cubin, ObjectKind::Ptx, ObjectKind::LtoIr] {
        let plain = program(ROOMY).output(kind);
        let newest = plain.clone().arch("sm_90a".parse()?).line_info(true);
        for variant in [
            plain.clone().relocatable(true),
            plain.clone().flag("-G"),
            newest,
            plain,
        ] {
            let made = variant.compile()?;
            let read = ObjectCode::from_file(folder.write("code.bin", made.as_bytes()))?;
            assert_eq!(
                (made.kind(), read.kind(), read.as_bytes()),
                (kind, kind, made.as_bytes())
            );
        }
    }
    Ok(())
}

fn a_cubin_that_is_cut_anywhere_is_refused() -> Outcome {
    let whole = program(ROOMY).compile()?;
    for length in 4..whole.as_bytes().len() {
        assert_fails(
            ObjectCode::from_bytes(&whole.as_bytes()[..length]),
            ErrorKind::InvalidInput,
            &["truncated"],
        );
    }
    Ok(())
}

fn ptx_that_is_cut_within_its_kernel_is_refused() -> Outcome {
    let whole = program(ROOMY).output(ObjectKind::Ptx).compile()?;
    let text = str::from_utf8(whole.as_bytes())?;
    for length in text.find(".entry").ok_or("no kernel")?..=text.rfind('}').ok_or("no end")? {
        assert_fails(
            ObjectCode::from_bytes(&text[..length]),
            ErrorKind::InvalidInput,
            &["truncated"],
        );
    }
    Ok(())
}

fn every_saved_form_of_ptx_gives_the_same_code() -> Outcome {
    let made = program(ROOMY).output(ObjectKind::Ptx).compile()?;
    let (folder, text) = (
        Folder::new(),
        format!("// caf\u{e9}\n{}", str::from_utf8(made.as_bytes())?),
    );
    for (form, bytes) in saved_forms(&text) {
        // Without a byte-order mark, the bytes pass through.
        let expected = if form == "Latin-1" {
            bytes.clone()
        } else {
            text.clone().into_bytes()
        };
        assert_eq!(
            ObjectCode::from_file(folder.write("k.ptx", bytes))?.as_bytes(),
            expected,
            "{form}"
        );
    }
    Ok(())
}

fn a_foreign_file_is_an_error_that_names_it() -> Outcome {
    let folder = Folder::new();
    let own = std::fs::read(std::env::current_exe()?)?;
    let files: [(&[u8], &str); 5] = [
        (b"", "empty"),
        (STORE.as_bytes(), "CUDA C++ goes to `Program`"),
        (b"version https://git-lfs.github.com/spec/v1\n", "no cubin"),
        (b"PK\x03\x04\x14\0\0\0\x08", "no cubin"),
        (&own[..4096], "cubin"),
    ];
    for (bytes, why) in files {
        let file = folder.write("k.cubin", bytes);
        assert_fails(
            ObjectCode::from_file(file),
            ErrorKind::InvalidInput,
            &["k.cubin", why],
        );
    }
    assert_fails(
        ObjectCode::from_file(folder.path("absent.cubin")),
        ErrorKind::Io,
        &["absent.cubin"],
    );
    Ok(())
}

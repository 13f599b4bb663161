//! Source files as editors save them.

use cuspan_core::{ErrorKind, Program};

use super::fixture::{
    ARCH, Folder, STORE, assert_fails, assert_stores, program, ptx, run, saved_forms, store_after,
};
use crate::harness::{Outcome, anywhere, host};

tests! {
    every_saved_form_of_a_kernel_gives_the_same_code: host().nvrtc(),
    every_saved_form_of_a_header_gives_the_same_code: host().nvrtc(),
    a_string_literal_has_the_bytes_that_are_in_the_file: anywhere(),
    the_real_compiler_sees_the_bytes_that_are_in_the_file: host().nvrtc(),
    logs_keep_the_users_file_names_and_line_numbers: host().nvrtc(),
    a_byte_order_mark_is_fine_in_text_from_memory: host().nvrtc(),
    mended_headers_keep_their_places: host().nvrtc(),
    a_nul_character_is_an_error_and_never_ends_the_source: host().nvrtc(),
    a_file_that_is_missing_or_no_text_is_an_error_that_names_it: host(),
}

const VALUE: &str = "// caf\u{e9}\n#define VALUE \\\n 4711\n";

fn every_saved_form_of_a_kernel_gives_the_same_code() -> Outcome {
    let (folder, text) = (Folder::new(), format!("{VALUE}{STORE}"));
    let clean = ptx(&Program::from_file(folder.write("k.cu", &text))?)?;
    for (form, bytes) in saved_forms(&text) {
        assert_eq!(
            ptx(&Program::from_file(folder.write("k.cu", bytes))?.cache(false))?,
            clean,
            "{form}"
        );
    }
    Ok(())
}

fn every_saved_form_of_a_header_gives_the_same_code() -> Outcome {
    let folder = Folder::new();
    let program =
        Program::from_file(folder.write("k.cu", format!("#include \"value.h\"\n{STORE}")))?;
    folder.write("value.h", VALUE);
    let clean = ptx(&program)?;
    for (form, bytes) in saved_forms(VALUE) {
        folder.write("value.h", bytes);
        assert_eq!(ptx(&program)?, clean, "{form}");
    }
    Ok(())
}

fn logs_keep_the_users_file_names_and_line_numbers() -> Outcome {
    let folder = Folder::new();
    let kernel = saved_forms("// caf\u{e9}\n#include \"bad.h\"\n\nint y = unknown_too;\n");
    for ((form, kernel), (_, header)) in kernel
        .into_iter()
        .zip(saved_forms("\n// \u{e9}\nint x = unknown;\n"))
    {
        let (kernel, header) = (folder.write("k.cu", kernel), folder.write("bad.h", header));
        let error = assert_fails(
            Program::from_file(&kernel)?.arch(ARCH).compile(),
            ErrorKind::Compile,
            &[],
        );
        let log = error.log().ok_or("there is no log")?;
        for place in [
            format!("{}(3)", header.display()),
            format!("{}(4)", kernel.display()),
        ] {
            assert!(
                log.lines().any(|line| line.starts_with(&place)),
                "{form}: no {place} in:\n{log}"
            );
        }
    }
    Ok(())
}

fn a_byte_order_mark_is_fine_in_text_from_memory() -> Outcome {
    assert_stores(
        &store_after("\u{feff}#include <v.h>").header("v.h", format!("\u{feff}{VALUE}")),
        4711,
    );
    Ok(())
}

fn mended_headers_keep_their_places() -> Outcome {
    let folder = Folder::new();
    folder.write(
        "lib/once.h",
        "\u{feff}#pragma once\n#include <stdint.h>\nconstexpr int32_t BASE = 4000;\n",
    );
    for (part, value) in [("A", 700), ("B", 11)] {
        folder.write(
            &format!("src/{part}/part.h"),
            "#include \"value.h\"\n#include \"../../lib/once.h\"\n",
        );
        folder.write(
            &format!("src/{part}/value.h"),
            format!("\u{feff}#define {part} {value}\n"),
        );
    }
    let includes = "#include \"A/part.h\"\n#include \"B/part.h\"\n#include <once.h>\n";
    let program = Program::from_file(folder.write("src/k.cu", format!("{includes}{STORE}")))?;
    assert_stores(
        &program
            .include_path(folder.path("src/../lib"))
            .define("VALUE", "BASE + A + B"),
        4711,
    );
    Ok(())
}

fn a_nul_character_is_an_error_and_never_ends_the_source() -> Outcome {
    assert_fails(
        program("int x;\n\0 broken").compile(),
        ErrorKind::InvalidInput,
        &["NUL", "line 2"],
    );
    assert_fails(
        program("").header("h.h", "\0").compile(),
        ErrorKind::InvalidInput,
        &["h.h", "NUL"],
    );
    let folder = Folder::new();
    folder.write("h.h", "// fine\n\0");
    let includer = program("#include <h.h>").include_path(folder.path(""));
    assert_fails(
        includer.compile(),
        ErrorKind::Compile,
        &["h.h", "NUL character in line 2"],
    );
    Ok(())
}

fn a_file_that_is_missing_or_no_text_is_an_error_that_names_it() -> Outcome {
    let folder = Folder::new();
    assert_fails(
        Program::from_file(folder.path("absent.cu")),
        ErrorKind::Io,
        &["absent.cu"],
    );
    assert_fails(
        Program::from_file(folder.path("")),
        ErrorKind::Io,
        &["kernels"],
    );
    let binary = folder.write("k.cubin", b"\x7fELF\x02\x01\x01\0\0\0");
    assert_fails(
        Program::from_file(binary),
        ErrorKind::InvalidInput,
        &["k.cubin", "NUL"],
    );
    Ok(())
}

/// Programs with a Latin-1 literal in the file itself, in a header, and in a header that is compiled from a copy. Each stores 4233.
fn latin_1_programs(folder: &Folder) -> cuspan_core::Result<Vec<Program>> {
    let literal: &[u8] =
        b"#define VALUE 1000 * sizeof(\"a\xe9z\") + (unsigned char)\"a\xe9z\"[1]\n";
    folder.write("plain.h", literal);
    folder.write("copied.h", [b"\r", literal].concat());
    let starts = [
        literal,
        b"#include \"plain.h\"\n",
        b"#include \"copied.h\"\n",
    ];
    let file =
        |start: &[u8]| Program::from_file(folder.write("k.cu", [start, STORE.as_bytes()].concat()));
    starts.into_iter().map(file).collect()
}

fn a_string_literal_has_the_bytes_that_are_in_the_file() -> Outcome {
    let folder = Folder::new();
    for program in latin_1_programs(&folder)? {
        assert_eq!(run(&program)?, 4233);
    }
    Ok(())
}

fn the_real_compiler_sees_the_bytes_that_are_in_the_file() -> Outcome {
    let folder = Folder::new();
    for program in latin_1_programs(&folder)? {
        assert_stores(&program, 4233);
    }
    Ok(())
}

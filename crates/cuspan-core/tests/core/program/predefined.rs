//! The macros and types that nvcc has before a file's first line.
#![cfg(target_os = "linux")]

use std::process::Command;

use cuspan_core::CppStandard;

use super::fixture::{Folder, assert_stores, program, run, store_after};
use crate::harness::{Outcome, anywhere, host};

tests! {
    every_spelling_of_the_byte_order_is_little_endian: host().nvrtc(),
    the_data_model_is_that_of_the_host_compiler: host().nvrtc().tool("g++"),
    conditions_see_what_nvcc_defines_unasked: host().nvrtc(),
    a_branch_that_needs_the_real_host_compiler_is_not_taken: host().nvrtc(),
    fast_integers_have_64_bits_beside_any_of_cudas_headers: host().nvrtc(),
    a_program_may_declare_the_c_librarys_names_itself: host().nvrtc(),
    a_running_kernel_has_nvccs_byte_order_and_fast_integers: anywhere(),
}

/// Lines that set `VALUE` to 4711 if the preprocessor finds `condition` true.
fn value_if(condition: &str) -> String {
    format!("#if {condition}\n#define VALUE 4711\n#else\n#define VALUE 7\n#endif\n")
}

fn every_spelling_of_the_byte_order_is_little_endian() -> Outcome {
    for condition in [
        "__BYTE_ORDER__ != __ORDER_BIG_ENDIAN__ && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__",
        "__BYTE_ORDER != __BIG_ENDIAN && __BYTE_ORDER == __LITTLE_ENDIAN",
        "BYTE_ORDER != BIG_ENDIAN && BYTE_ORDER == LITTLE_ENDIAN",
        "__FLOAT_WORD_ORDER__ == 1234 && !defined(__BIG_ENDIAN__)",
    ] {
        assert_stores(&store_after(&value_if(condition)), 4711);
    }

    let folder = Folder::new();
    folder.write("order.h", value_if("BYTE_ORDER != BIG_ENDIAN"));
    for program in [
        store_after("#include <endian.h>\n#include <order.h>"),
        store_after("#include ORDER").define("ORDER", "<order.h>"),
        store_after(&value_if("!IS_BIG")).define("IS_BIG", "(BYTE_ORDER == BIG_ENDIAN)"),
    ] {
        assert_stores(&program.include_path(folder.path("")), 4711);
    }
    assert_stores(&store_after("constexpr int VALUE = __BYTE_ORDER__;"), 1234);
    Ok(())
}

/// nvcc runs the host compiler's preprocessor, so these are its macros too.
fn the_data_model_is_that_of_the_host_compiler() -> Outcome {
    let output = Command::new("g++")
        .args(["-dM", "-E", "-x", "c++", "/dev/null"])
        .output()?;
    let mut checks = String::from(
        "template <class A, class B> struct Same;\ntemplate <class A> struct Same<A, A> {};\n",
    );
    let mut count = 0;
    for line in str::from_utf8(&output.stdout)?.lines() {
        let Some((name, value)) = line.trim_start_matches("#define ").split_once(' ') else {
            continue;
        };
        // Device code has no wider or decimal floats, and `wchar_t` is unsigned on some hosts.
        let is_left_out = ["FLT", "DBL", "DEC", "FLOAT128", "FLOAT80", "WCHAR"]
            .iter()
            .any(|part| name.contains(part));
        let is_number = [
            "_MAX__",
            "_MIN__",
            "_WIDTH__",
            "_ENDIAN__",
            "_ORDER__",
            "_BIT__",
        ]
        .iter()
        .any(|end| name.ends_with(end));
        if is_left_out {
            continue;
        } else if is_number || name.starts_with("__SIZEOF_") {
            checks +=
                &format!("#if !defined({name}) || {name} != {value}\n#error {name}\n#endif\n");
        } else if name.ends_with("_TYPE__") {
            checks += &format!("static_assert(sizeof(Same<{name}, {value}>), \"\");\n");
        } else {
            continue;
        }
        count += 1;
    }
    assert!(count > 90, "only {count} macros were compared");
    program(&checks).compile()?;
    Ok(())
}

fn conditions_see_what_nvcc_defines_unasked() -> Outcome {
    for condition in [
        "INT_MAX > 32767 && CHAR_BIT == 8 && ULONG_MAX > UINT_MAX",
        "__WORDSIZE == 64 && LONG_BIT == 64 && RAND_MAX == 2147483647",
        "defined(M_PI) && defined(INFINITY) && __FLT_MANT_DIG__ == 24",
        "defined(__linux__) && (defined(__x86_64__) || defined(__aarch64__))",
        "defined(__NVCC__) && __GNUC__ >= 4",
    ] {
        assert_stores(&store_after(&value_if(condition)), 4711);
    }
    let limits = value_if(
        "UINT_LEAST32_MAX == UINT32_MAX && INT_FAST16_MAX == INT64_MAX && UINT_FAST8_MAX == 255",
    );
    assert_stores(
        &store_after(&format!("#include <stdint.h>\n{limits}")),
        4711,
    );
    let wide = "#ifdef __SIZEOF_INT128__\n#define VALUE 4695 + sizeof(__int128)\n#endif";
    assert_stores(&store_after(wide), 4711);
    Ok(())
}

fn a_branch_that_needs_the_real_host_compiler_is_not_taken() -> Outcome {
    let host_only = "#if defined(__GNUC__) || defined(__linux__)\n#include <immintrin.h>\n#endif\n";
    let lines = format!("{host_only}{}", value_if("BYTE_ORDER != BIG_ENDIAN"));
    assert_stores(&store_after(&lines), 4711);
    Ok(())
}

fn fast_integers_have_64_bits_beside_any_of_cudas_headers() -> Outcome {
    let value = "1000 * sizeof(uint_fast32_t) + 100 * sizeof(std::int_fast16_t) + 10 * sizeof(int_fast8_t) + sizeof(int_fast64_t)";
    for lines in [
        "#include <cstdint>",
        "#include <cstdint>\n#include <cuda/std/cstdint>",
        "#include <cooperative_groups.h>\n#include <stdint.h>",
    ] {
        assert_stores(&store_after(lines).define("VALUE", value), 8818);
    }
    let old = store_after("#include <cstdint>").standard(CppStandard::Cpp11);
    assert_stores(&old.define("VALUE", value), 8818);
    let cudas = store_after("#include <cuda/std/cstdint>");
    assert_stores(
        &cudas.define("VALUE", "4703 + sizeof(cuda::std::uint_fast32_t)"),
        4711,
    );
    Ok(())
}

fn a_program_may_declare_the_c_librarys_names_itself() -> Outcome {
    let own = "typedef char uint_fast32_t;\nenum { BIG_ENDIAN = 4710 };\n#define VALUE BIG_ENDIAN + sizeof(uint_fast32_t)";
    assert_stores(&store_after(own), 4711);
    Ok(())
}

fn a_running_kernel_has_nvccs_byte_order_and_fast_integers() -> Outcome {
    let order = value_if("__BYTE_ORDER__ != __ORDER_BIG_ENDIAN__ && BYTE_ORDER != BIG_ENDIAN");
    assert_eq!(run(&store_after(&order))?, 4711);
    let fast = store_after("#include <cstdint>\n#define VALUE sizeof(std::uint_fast32_t)");
    assert_eq!(run(&fast)?, 8);
    Ok(())
}

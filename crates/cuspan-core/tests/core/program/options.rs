//! What each option does to the real compiler's output.

use cuspan_core::{Arch, CppStandard, ErrorKind, ObjectKind, Program};

use super::fixture::{Folder, assert_fails, assert_stores, program, ptx, run, store_after};
use crate::harness::{Outcome, anywhere, host};

tests! {
    defines_and_flags_reach_the_preprocessor: host().nvrtc(),
    a_float_macro_has_the_type_and_the_exact_value_of_the_float: host().nvrtc(),
    a_float_macro_divides_as_a_float_in_a_running_kernel: anywhere(),
    the_standard_and_the_architecture_are_the_ones_asked_for: host().nvrtc(),
    fast_math_and_line_info_change_the_code: host().nvrtc(),
    name_expressions_instantiate_templates: host().nvrtc(),
    warnings_are_kept_and_errors_carry_the_log: host().nvrtc(),
    bad_options_are_errors_that_name_them: host().nvrtc(),
    an_architecture_that_nvrtc_lacks_is_refused_by_name: host().nvrtc(),
    threads_compile_at_the_same_time: host().nvrtc(),
    a_missing_nvrtc_is_an_error_that_says_how_to_get_it: host().env("CUSPAN_LIBNVRTC", "/nonexistent/nvrtc"),
}

fn defines_and_flags_reach_the_preprocessor() -> Outcome {
    let sum = store_after("")
        .define("VALUE", "ADD(A, B)")
        .define("ADD(x, y)", "((x) + (y))");
    assert_stores(&sum.define("A", 1).define("A", 4700).flag("-DB=11"), 4711);

    let folder = Folder::new();
    folder.write("v.h", "#define VALUE 4712\n");
    assert_stores(
        &store_after("")
            .flag(format!("-I{}", folder.path("").display()))
            .flag("-include=v.h"),
        4712,
    );
    Ok(())
}

fn the_standard_and_the_architecture_are_the_ones_asked_for() -> Outcome {
    assert_stores(
        &store_after("#define VALUE __cplusplus").standard(CppStandard::Cpp14),
        201402,
    );
    assert_stores(
        &store_after("#define VALUE __cplusplus").standard(CppStandard::Cpp17),
        201703,
    );
    assert_stores(&store_after("#define VALUE __CUDA_ARCH__"), 800);
    let specific = program("")
        .arch(Arch::new(9, 0).specific())
        .output(ObjectKind::Ptx)
        .compile()?;
    assert!(str::from_utf8(specific.as_bytes())?.contains(".target sm_90a"));
    Ok(())
}

fn fast_math_and_line_info_change_the_code() -> Outcome {
    let divide = program("__global__ void divide(float* x) { x[0] /= x[1]; }").name("divide.cu");
    let plain = ptx(&divide)?;
    assert!(plain.contains("div.rn") && !plain.contains("divide.cu"));
    assert!(ptx(&divide.clone().fast_math(true))?.contains("div.approx"));
    assert!(ptx(&divide.line_info(true))?.contains("divide.cu"));
    Ok(())
}

fn name_expressions_instantiate_templates() -> Outcome {
    let fill =
        program("namespace ops { template <class T> __global__ void fill(T* x) { *x = 1; } }");
    let code = fill
        .clone()
        .name_expression("ops::fill<float>")
        .name_expression("ops::fill<float>")
        .compile()?;
    assert_eq!(
        code.lowered_name("ops::fill<float>"),
        Some("_ZN3ops4fillIfEEvPT_")
    );
    assert_eq!(code.lowered_name("ops::fill<int>"), None);
    assert_fails(
        fill.name_expression("ops::fil<int>").compile(),
        ErrorKind::Compile,
        &["fil"],
    );
    Ok(())
}

fn warnings_are_kept_and_errors_carry_the_log() -> Outcome {
    assert!(
        program("#warning mind this\n")
            .compile()?
            .log()
            .contains("mind this")
    );
    let broken = program("\nint x = unknown;").name("broken.cu").compile();
    let error = assert_fails(
        broken,
        ErrorKind::Compile,
        &["cannot compile broken.cu for sm_80", "unknown"],
    );
    assert!(
        error
            .log()
            .is_some_and(|log| log.starts_with("broken.cu(2): error"))
    );
    assert_fails(
        program("").flag("--no-such-flag").compile(),
        ErrorKind::Compile,
        &["--no-such-flag"],
    );
    Ok(())
}

fn bad_options_are_errors_that_name_them() -> Outcome {
    for (bad, part) in [
        (Program::new(""), "no architecture"),
        (program("").name(""), "the name"),
        (program("").name("a\0b"), "the name"),
        (
            program("").define("N=1", ""),
            "\"N=1\" is no name for a macro",
        ),
        (program("").define("N", "1\n#error"), "the macro N"),
        (program("").header("", "int x;"), "header name"),
        (program("").include_path("a\0b"), "include path"),
        (program("").name_expression(" "), "name expression"),
        (program("").flag("-G\0"), "flag"),
        (program("").flag("-I"), "needs a value"),
        (program("").flag("-arch=sm_90"), "use `arch`"),
        (program("").output(ObjectKind::Fatbin), "fatbin"),
    ] {
        assert_fails(bad.compile(), ErrorKind::InvalidInput, &[part]);
    }
    Ok(())
}

fn an_architecture_that_nvrtc_lacks_is_refused_by_name() -> Outcome {
    let compile = |major, minor| program("").arch(Arch::new(major, minor)).compile();
    assert_fails(
        compile(99, 0),
        ErrorKind::Unsupported,
        &["sm_990 needs a newer NVRTC", "libnvrtc"],
    );
    assert_fails(
        compile(8, 4),
        ErrorKind::Unsupported,
        &["does not know sm_84", "sm_86"],
    );
    Ok(())
}

fn threads_compile_at_the_same_time() -> Outcome {
    std::thread::scope(|scope| {
        for value in [4711, 4712, 4711, 4712] {
            scope.spawn(move || assert_stores(&store_after("").define("VALUE", value), value));
        }
    });
    Ok(())
}

fn a_missing_nvrtc_is_an_error_that_says_how_to_get_it() -> Outcome {
    let parts = ["pip install nvidia-cuda-nvrtc", "/nonexistent/nvrtc"];
    assert_fails(program("").compile(), ErrorKind::MissingLibrary, &parts);
    Ok(())
}

fn a_float_macro_has_the_type_and_the_exact_value_of_the_float() -> Outcome {
    let constant = program("constexpr auto CONSTANT = VALUE;\n__device__ auto value = CONSTANT;");
    let singles = [
        2.0,
        -3.0,
        -0.0,
        0.1,
        1e20,
        1e-45,
        7.038_531e-26,
        f32::MAX,
        f32::INFINITY,
        f32::NEG_INFINITY,
        f32::NAN,
    ];
    for single in singles {
        let code = ptx(&constant.clone().define("VALUE", single))?;
        let expected = format!(".f32 value = 0f{:08X};", single.to_bits());
        assert!(code.contains(&expected), "{single}: {code}");
    }
    let doubles = [
        2.0,
        -0.0,
        0.1,
        1e300,
        5e-324,
        f64::MIN,
        f64::INFINITY,
        f64::NEG_INFINITY,
        f64::NAN,
    ];
    for double in doubles {
        let code = ptx(&constant.clone().define("VALUE", double))?;
        let expected = format!(".f64 value = 0d{:016X};", double.to_bits());
        assert!(code.contains(&expected), "{double}: {code}");
    }
    Ok(())
}

fn a_float_macro_divides_as_a_float_in_a_running_kernel() -> Outcome {
    let program = store_after(
        "constexpr float LOWEST = FLOOR;\n#define VALUE 100 * (1 / WIDTH) + (LOWEST < -3e38f)",
    );
    assert_eq!(
        run(&program
            .define("WIDTH", 2.0f32)
            .define("FLOOR", f32::NEG_INFINITY))?,
        51
    );
    Ok(())
}

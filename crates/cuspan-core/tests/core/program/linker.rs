//! Linking with the real nvJitLink.

use cuspan_core::{Arch, ErrorKind, Linker, ObjectCode, ObjectKind, Result};

use super::fixture::{ARCH, Folder, assert_fails, program};
use crate::harness::{Outcome, host};

tests! {
    every_kind_of_input_links_and_keeps_its_name_expressions: host().nvrtc(),
    link_time_optimisation_inlines_across_programs: host().nvrtc(),
    the_linker_makes_ptx_of_lto_ir_and_of_nothing_else: host().nvrtc(),
    a_missing_or_repeated_definition_is_an_error_that_names_it: host().nvrtc(),
    a_name_that_two_inputs_define_is_an_error_in_every_mix_of_inputs: host().nvrtc(),
    a_name_that_nvccs_files_define_again_is_an_error: host().nvrtc().tool("nvcc").tool("ar"),
    a_mismatch_of_64_bit_integers_is_explained: host().nvrtc(),
    inline_functions_and_templates_may_be_in_every_input: host().nvrtc(),
    what_the_linker_cannot_take_is_an_error: host().nvrtc(),
    a_missing_nvjitlink_is_an_error_that_says_how_to_get_it: host().env("CUSPAN_LIBNVJITLINK", "/nonexistent/l"),
}

pub const LIBRARY: &str = "extern \"C\" __device__ int twice(int x) { return 2 * x; }";
pub const CALLER: &str = r#"
    extern "C" __device__ int twice(int);
    template <int N> __global__ void run(int* x) { *x = twice(*x) + N; }"#;

const KINDS: [ObjectKind; 3] = [ObjectKind::Cubin, ObjectKind::Ptx, ObjectKind::LtoIr];

fn relocatable(source: &str, kind: ObjectKind) -> Result<ObjectCode> {
    program(source).relocatable(true).output(kind).compile()
}

fn parts(library: ObjectKind, caller: ObjectKind) -> Result<[ObjectCode; 2]> {
    let caller = program(CALLER).name_expression("run<1>").output(caller);
    Ok([
        program(LIBRARY)
            .output(library)
            .relocatable(true)
            .compile()?,
        caller.relocatable(true).compile()?,
    ])
}

fn link(inputs: &[ObjectCode]) -> Result<ObjectCode> {
    inputs
        .iter()
        .fold(Linker::new().arch(ARCH), Linker::input)
        .link()
}

fn has_symbol(code: &ObjectCode, symbol: &str) -> bool {
    code.as_bytes()
        .split(|byte| *byte == 0)
        .any(|name| name == symbol.as_bytes())
}

fn every_kind_of_input_links_and_keeps_its_name_expressions() -> Outcome {
    use ObjectKind::{Cubin, LtoIr, Ptx};
    for (library, caller) in [
        (Cubin, Cubin),
        (Ptx, Cubin),
        (Ptx, Ptx),
        (LtoIr, LtoIr),
        (Cubin, LtoIr),
    ] {
        let linked = link(&parts(library, caller)?)?;
        assert_eq!(ObjectCode::from_bytes(linked.as_bytes())?.kind(), Cubin);
        assert!(has_symbol(
            &linked,
            linked.lowered_name("run<1>").ok_or("the name is lost")?
        ));
    }
    Ok(())
}

fn link_time_optimisation_inlines_across_programs() -> Outcome {
    assert!(has_symbol(
        &link(&parts(ObjectKind::Cubin, ObjectKind::Cubin)?)?,
        "twice"
    ));
    assert!(!has_symbol(
        &link(&parts(ObjectKind::LtoIr, ObjectKind::LtoIr)?)?,
        "twice"
    ));
    Ok(())
}

fn a_missing_or_repeated_definition_is_an_error_that_names_it() -> Outcome {
    for kind in [ObjectKind::Cubin, ObjectKind::LtoIr] {
        let [library, caller] = parts(kind, kind)?;
        for inputs in [vec![caller.clone()], vec![library.clone(), library, caller]] {
            let error = assert_fails(
                link(&inputs),
                ErrorKind::Compile,
                &["cannot link for sm_80"],
            );
            assert!(
                error.log().is_some_and(|log| log.contains("twice")),
                "{error}"
            );
        }
    }
    Ok(())
}

fn inline_functions_and_templates_may_be_in_every_input() -> Outcome {
    let source = r#"
        inline __device__ __noinline__ double ratio(double a, double b) { return sin(a) / b; }
        static __device__ __noinline__ long rest(long a, long b) { return a % b; }
        template <class T> __device__ T scale = 2;
        extern __shared__ double tile[];
        template <class T> __global__ void shared(T* x) { *x = scale<T> * ratio(x[0], tile[1]); }
        extern "C" __global__ void NAME(long* x) { *x = rest(x[0], x[1]); }"#;
    let part = |name| {
        program(source)
            .define("NAME", name)
            .name_expression("shared<double>")
            .relocatable(true)
    };
    for first in KINDS {
        for second in KINDS {
            let inputs = [
                part("first").output(first).compile()?,
                part("second").output(second).compile()?,
            ];
            let linked = link(&inputs)?;
            assert!(
                has_symbol(&linked, "first") && has_symbol(&linked, "second"),
                "{first}, {second}"
            );
        }
    }
    Ok(())
}

fn what_the_linker_cannot_take_is_an_error() -> Outcome {
    let [library, caller] = parts(ObjectKind::Cubin, ObjectKind::Cubin)?;
    let both = Linker::new().input(&library).input(&caller);
    assert_fails(link(&[]), ErrorKind::InvalidInput, &["no input"]);
    assert_fails(both.link(), ErrorKind::InvalidInput, &["no architecture"]);
    assert_fails(
        both.clone().arch(ARCH).flag("-O\0").link(),
        ErrorKind::InvalidInput,
        &["NUL"],
    );
    assert_fails(
        both.clone().arch(ARCH).flag("-no-such-flag").link(),
        ErrorKind::Compile,
        &["-no-such-flag"],
    );
    assert_fails(
        both.arch(Arch::new(9, 0)).link(),
        ErrorKind::Compile,
        &["sm_90", "input 1"],
    );

    let [library, caller] = parts(ObjectKind::LtoIr, ObjectKind::LtoIr)?;
    let cut = ObjectCode::from_bytes(&library.as_bytes()[..library.as_bytes().len() / 2])?;
    assert_fails(link(&[cut, caller]), ErrorKind::Compile, &["cannot link"]);
    Ok(())
}

fn a_missing_nvjitlink_is_an_error_that_says_how_to_get_it() -> Outcome {
    let empty = ObjectCode::from_bytes(".version 8.0\n.target sm_80\n")?;
    assert_fails(
        link(&[empty]),
        ErrorKind::MissingLibrary,
        &["pip install nvidia-nvjitlink", "/nonexistent/l"],
    );
    Ok(())
}

fn the_linker_makes_ptx_of_lto_ir_and_of_nothing_else() -> Outcome {
    let link = |inputs: [ObjectCode; 2], kind| {
        inputs
            .iter()
            .fold(Linker::new().arch(ARCH).output(kind), Linker::input)
            .link()
    };
    let ir = parts(ObjectKind::LtoIr, ObjectKind::LtoIr)?;
    let linked = link(ir.clone(), ObjectKind::Ptx)?;
    assert_eq!(
        (
            linked.kind(),
            ObjectCode::from_bytes(linked.as_bytes())?.kind()
        ),
        (ObjectKind::Ptx, ObjectKind::Ptx)
    );
    assert!(str::from_utf8(linked.as_bytes())?.contains(&format!(
        ".entry {}",
        linked.lowered_name("run<1>").ok_or("the name is lost")?
    )));
    assert_fails(
        link(
            parts(ObjectKind::LtoIr, ObjectKind::Cubin)?,
            ObjectKind::Ptx,
        ),
        ErrorKind::InvalidInput,
        &["input 2 is cubin"],
    );
    assert_fails(
        link(ir, ObjectKind::Fatbin),
        ErrorKind::InvalidInput,
        &["a cubin or PTX, not fatbin"],
    );
    Ok(())
}

fn a_name_that_two_inputs_define_is_an_error_in_every_mix_of_inputs() -> Outcome {
    let cases = [
        (
            "__device__ int twin() { return 1; }",
            "__device__ int twin(); __global__ void run(int* out) { *out = twin(); }",
        ),
        (
            "__device__ int twin = 1;",
            "extern __device__ int twin; __global__ void run(int* out) { *out = twin; }",
        ),
        (
            "__constant__ int twin[2];",
            "extern __constant__ int twin[2]; __global__ void run(int* out) { *out = twin[1]; }",
        ),
        ("__global__ void twin() {}", "__global__ void run() {}"),
    ];
    for (definition, user) in cases {
        let definitions = KINDS.map(|kind| relocatable(definition, kind).unwrap());
        for user in [
            relocatable(user, ObjectKind::Cubin)?,
            relocatable(user, ObjectKind::LtoIr)?,
        ] {
            for first in &definitions {
                link(&[user.clone(), first.clone()])?;
                for second in &definitions {
                    let inputs = [user.clone(), first.clone(), second.clone()];
                    let Err(error) = link(&inputs) else {
                        panic!("{definition} links twice in {inputs:?}");
                    };
                    assert!(
                        error.kind() == ErrorKind::Compile && error.to_string().contains("twin"),
                        "{error}"
                    );
                }
            }
        }
    }
    Ok(())
}

fn a_name_that_nvccs_files_define_again_is_an_error() -> Outcome {
    let folder = Folder::new();
    folder.write("twice.cu", LIBRARY);
    for command in [
        "nvcc -arch=sm_80 -dc twice.cu -o twice.o",
        "nvcc -arch=sm_80 -rdc=true -fatbin twice.cu -o cubin.fatbin",
        "nvcc -arch=compute_80 -rdc=true -fatbin twice.cu -o ptx.fatbin",
        "ar rcs libtwice.a twice.o",
    ] {
        let (tool, arguments) = command.split_once(' ').unwrap();
        let mut command = std::process::Command::new(tool);
        assert!(
            command
                .args(arguments.split(' '))
                .current_dir(folder.path(""))
                .status()?
                .success()
        );
    }
    let files = ["twice.o", "cubin.fatbin", "ptx.fatbin", "libtwice.a"];
    let files = files.map(|name| ObjectCode::from_file(folder.path(name)).unwrap());
    let ours = [
        relocatable(LIBRARY, ObjectKind::Cubin)?,
        relocatable(LIBRARY, ObjectKind::Ptx)?,
    ];
    for first in &files {
        for second in files.iter().chain(&ours) {
            let linked = link(&[first.clone(), second.clone()]);
            assert_fails(
                linked,
                ErrorKind::Compile,
                &["input 1 and input 2 both define twice"],
            );
        }
    }
    Ok(())
}

/// nvcc's `uint64_t` is `unsigned long`, so the libraries here have the symbols that its objects would have.
fn a_mismatch_of_64_bit_integers_is_explained() -> Outcome {
    let cases = [
        ("int mix(unsigned long)", "int mix(uint64_t)", "mix(1)"),
        (
            "int mix(size_t*, const long*, unsigned long*)",
            "int mix(size_t*, const int64_t*, uint64_t*)",
            "mix(0, 0, 0)",
        ),
    ];
    for (defined, declared, call) in cases {
        let library = format!("namespace ops {{ __device__ {defined} {{ return 1; }} }}");
        let caller = format!(
            "#include <cstdint>\nnamespace ops {{ __device__ {declared}; }}\n__global__ void run(int* out) {{ *out = ops::{call}; }}"
        );
        for kind in KINDS {
            let linked = link(&[relocatable(&caller, kind)?, relocatable(&library, kind)?]);
            assert_fails(
                linked,
                ErrorKind::Compile,
                &["mix", "`long long` under NVRTC", "extern \"C\""],
            );
        }
        let missing = link(&[relocatable(&caller, ObjectKind::Cubin)?]);
        let error = assert_fails(missing, ErrorKind::Compile, &["mix"]);
        assert!(!error.to_string().contains("long long"), "{error}");
    }
    Ok(())
}

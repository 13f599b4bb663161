//! Kernel files that were written for nvcc, and what nvcc makes.

use std::process::Command;

use cuspan_core::{Device, ErrorKind, Linker, Module, ObjectCode, ObjectKind, Program};

use super::fixture::{
    ARCH, Folder, STORE, assert_fails, assert_stores, program, ptx, store_after, stored,
};
use crate::fixture::refused;
use crate::harness::{Outcome, anywhere, gpu, host};

tests! {
    small_parts_of_the_cpp_library_run: anywhere(),
    what_nvcc_declares_unasked_is_declared: host().nvrtc(),
    host_headers_and_unmarked_functions_are_taken: host().nvrtc(),
    a_file_that_builds_without_all_that_keeps_its_meaning: host().nvrtc(),
    what_cannot_build_names_the_cure: host().nvrtc(),
    a_macro_may_have_a_name_that_nvrtcs_own_header_uses: host().nvrtc(),
    a_source_past_the_limit_is_refused: host().nvrtc(),
    a_double_byte_comment_never_takes_in_the_next_line: host().nvrtc(),
    the_device_runtime_is_linked_where_it_is_needed: host().nvrtc(),
    a_kernel_launches_a_kernel: gpu().alone(),
    nvccs_objects_and_archives_link_and_run: gpu().tool("nvcc").tool("ar"),
}

const PARENT: &str = r#"__global__ void child(int* out) { *out = 5; }
    extern "C" __global__ void store(int* out) { child<<<1, 1>>>(out); }"#;

fn small_parts_of_the_cpp_library_run() -> Outcome {
    let lines = "#include <type_traits>\n#include <limits>\n#include <algorithm>\n#include <iostream>\n\
                 int unmarked(uint most) { return std::min<int>(most, INT_MAX); }";
    let value =
        "std::is_signed<int>::value + std::numeric_limits<unsigned char>::digits + unmarked(30)";
    let module = Program::new(format!("{lines}\n{STORE}"))
        .define("VALUE", value)
        .build(Device::new(0)?)?;
    assert_eq!(stored(&module)?, 39);
    Ok(())
}

fn what_nvcc_declares_unasked_is_declared() -> Outcome {
    let values = [
        (
            "sizeof(uint) + sizeof(ushort) + sizeof(int64_t) + UINT8_MAX",
            269,
        ),
        ("int(M_PI * 1000) + CHAR_BIT + FLT_DIG", 3155),
        (
            "sizeof(std::sqrt(2.0f)) * std::max(100, 350) + std::is_same<int, int>::value",
            1401,
        ),
        ("std::numeric_limits<short>::max()", 32767),
    ];
    values
        .into_iter()
        .for_each(|(value, number)| assert_stores(&program(STORE).define("VALUE", value), number));
    Ok(())
}

fn host_headers_and_unmarked_functions_are_taken() -> Outcome {
    let headers = "cuda.h cuda_runtime.h cublas_v2.h device_launch_parameters.h iostream vector sys/time.h array tuple utility";
    let includes: String = headers
        .split(' ')
        .map(|name| format!("#include <{name}>\n"))
        .collect();
    let lines = includes + "constexpr int ceil_div(int a, int b) { return (a + b - 1) / b; }";
    assert_stores(
        &store_after(&lines).define("VALUE", "ceil_div(9421, 2)"),
        4711,
    );
    Ok(())
}

fn a_file_that_builds_without_all_that_keeps_its_meaning() -> Outcome {
    let own = "typedef char uint;\nnamespace std { template <class T> struct is_signed { enum { value = 4700 }; }; }\n\
               #if __has_include(<vector>)\n#error no\n#endif";
    assert_stores(
        &store_after(own).define("VALUE", "std::is_signed<int>::value + sizeof(uint)"),
        4701,
    );

    let folder = Folder::new();
    folder.write("vector", "#define VALUE 4711\n");
    assert_stores(
        &store_after("#include <limits>\n#include <vector>").include_path(folder.path("")),
        4711,
    );
    Ok(())
}

fn what_cannot_build_names_the_cure() -> Outcome {
    let cases = [
        (
            "#include <cub/cub.cuh>\n#include <thrust/device_vector.h>",
            "<cub/block/block_reduce.cuh>",
        ),
        (
            "#include <iostream>\nint main() { std::cout << 1; }",
            "#ifndef __CUDACC_RTC__",
        ),
        ("__host__ int helper() { return 1; }", "no host code"),
        (PARENT, "`Linker`"),
    ];
    for (source, cure) in cases {
        refused(program(source).compile(), ErrorKind::Compile, cure);
    }
    let typo = assert_fails(
        store_after("#include <limits>").compile(),
        ErrorKind::Compile,
        &["program.cu(2)", "VALUE"],
    );
    assert!(!typo.to_string().contains("host"), "{typo}");
    Ok(())
}

fn a_macro_may_have_a_name_that_nvrtcs_own_header_uses() -> Outcome {
    let source = program("extern \"C\" __global__ void k(T* out) { assert(out); *out = x; }")
        .define("T", "int");
    let source = source.flag("-Dx=4711");
    assert_stores(&source, 4711);
    assert!(
        ptx(&source)?.contains("__assertfail")
            && !ptx(&source.define("NDEBUG", 1))?.contains("__assertfail")
    );
    Ok(())
}

fn a_source_past_the_limit_is_refused() -> Outcome {
    let folder = Folder::new();
    let huge = folder.write("huge.h", "");
    std::fs::File::options()
        .write(true)
        .open(&huge)?
        .set_len(200 << 20)?;
    refused(Program::from_file(&huge), ErrorKind::InvalidInput, "64 MiB");
    refused(
        program("#include <huge.h>")
            .include_path(folder.path(""))
            .compile(),
        ErrorKind::Compile,
        "64 MiB",
    );
    refused(
        program(&" ".repeat((64 << 20) + 1)).compile(),
        ErrorKind::InvalidInput,
        "64 MiB",
    );
    Ok(())
}

fn a_double_byte_comment_never_takes_in_the_next_line() -> Outcome {
    let folder = Folder::new();
    let file = folder.write("sjis.h", b"\n// \x95\x5c\n#define VALUE 1\n");
    let parts = ["line 2", "Save the file as UTF-8"];
    assert_fails(Program::from_file(file), ErrorKind::InvalidInput, &parts);
    assert_fails(
        store_after("#include <sjis.h>")
            .include_path(folder.path(""))
            .compile(),
        ErrorKind::Compile,
        &parts,
    );
    Ok(())
}

fn the_device_runtime_is_linked_where_it_is_needed() -> Outcome {
    for kind in [ObjectKind::Cubin, ObjectKind::Ptx, ObjectKind::LtoIr] {
        let parent = program(PARENT).relocatable(true).output(kind).compile()?;
        let linked = Linker::new().arch(ARCH).input(&parent).link()?;
        assert!(
            linked.as_bytes().len() > 4 * parent.as_bytes().len(),
            "{kind}"
        );
    }
    Ok(())
}

fn a_kernel_launches_a_kernel() -> Outcome {
    let gpu = Device::new(0)?;
    let parent = Program::new(PARENT)
        .arch(gpu.arch())
        .relocatable(true)
        .compile()?;
    assert_eq!(stored(&Linker::new().input(&parent).build(gpu)?)?, 5);
    Ok(())
}

fn nvccs_objects_and_archives_link_and_run() -> Outcome {
    let (folder, gpu) = (Folder::new(), Device::new(0)?);
    folder.write("twice.cu", super::linker::LIBRARY);
    let run = |tool: &str, arguments: &str| {
        let status = Command::new(tool)
            .args(arguments.split(' '))
            .current_dir(folder.path(""))
            .status();
        assert!(
            status.is_ok_and(|status| status.success()),
            "{tool} {arguments}"
        );
    };
    run(
        "nvcc",
        &format!("-arch={} -dc twice.cu -o twice.o", gpu.arch()),
    );
    run(
        "nvcc",
        &format!("-arch={} -c twice.cu -o whole.o", gpu.arch()),
    );
    run("ar", "rcs libtwice.a twice.o");
    let caller = Program::new(format!("extern \"C\" __device__ int twice(int);\n{STORE}"))
        .define("VALUE", "twice(21)");
    let caller = caller.arch(gpu.arch()).relocatable(true).compile()?;
    for (name, kind) in [
        ("twice.o", ObjectKind::HostObject),
        ("libtwice.a", ObjectKind::Archive),
    ] {
        let library = ObjectCode::from_file(folder.path(name))?;
        assert_eq!(
            (
                library.kind(),
                stored(&Linker::new().input(&caller).input(&library).build(gpu)?)?
            ),
            (kind, 42)
        );
        refused(
            Module::load(&library, gpu),
            ErrorKind::InvalidInput,
            "`Linker`",
        );
        let cut = &library.as_bytes()[..library.as_bytes().len() - 100];
        refused(
            ObjectCode::from_bytes(cut),
            ErrorKind::InvalidInput,
            "truncated",
        );
    }
    refused(
        ObjectCode::from_file(folder.path("whole.o")),
        ErrorKind::InvalidInput,
        "`nvcc -dc`",
    );
    Ok(())
}

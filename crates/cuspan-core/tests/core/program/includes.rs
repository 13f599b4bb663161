//! Where includes are found.

use cuspan_core::{CppStandard, ErrorKind, Program};
use cuspan_sys::nvrtc::Nvrtc;

use super::fixture::{Folder, STORE, assert_fails, assert_stores, program, store_after};
use crate::harness::{Outcome, child, host, role, skip};

tests! {
    cudas_headers_come_from_nvrtcs_own_install: host().nvrtc(),
    standard_headers_are_supplied_in_every_standard: host().nvrtc(),
    standard_headers_agree_with_cudas_in_either_order: host().nvrtc(),
    the_users_own_header_wins_over_a_standard_one: host().nvrtc(),
    memory_wins_then_the_files_folder_then_include_paths_in_order: host().nvrtc(),
    #[cfg(unix)]
    headers_that_include_each_other_through_a_link_are_fine: host().nvrtc(),
    #[cfg(unix)]
    an_nvrtc_without_headers_says_how_to_get_them: host().nvrtc(),
}

pub const STANDARD: &str = include_str!("standard_headers.cu");

fn cudas_headers_come_from_nvrtcs_own_install() -> Outcome {
    let source = r#"
        #include <cuda_fp16.h>
        #include <cuda_bf16.h>
        #include <cuda_runtime_api.h>
        #include <cooperative_groups.h>
        #include <mma.h>
        static_assert(CUDART_VERSION / 1000 == __CUDACC_VER_MAJOR__, "the headers are of another install");
        __global__ void widen(const half* in, __nv_bfloat16* out) {
            *out = __float2bfloat16(__half2float(in[cooperative_groups::this_thread_block().thread_rank()]));
        }"#;
    assert_eq!(program(source).compile()?.log(), "");
    Ok(())
}

fn standard_headers_are_supplied_in_every_standard() -> Outcome {
    for standard in [CppStandard::Cpp11, CppStandard::Cpp20] {
        assert_eq!(program(STANDARD).standard(standard).compile()?.log(), "");
    }
    Ok(())
}

fn standard_headers_agree_with_cudas_in_either_order() -> Outcome {
    let ours = "#include <cstdint>\n#include <cstddef>\n#include <climits>\n#include <cfloat>\n#include <cmath>\n";
    let cudas =
        "#include <cuda/std/cstdint>\n#include <cuda/std/cmath>\n#include <cuda_pipeline.h>\n";
    for lines in [format!("{ours}{cudas}"), format!("{cudas}{ours}")] {
        assert_stores(
            &store_after(&lines).define("VALUE", "UINT8_MAX + sizeof(std::uint64_t)"),
            263,
        );
    }
    Ok(())
}

fn the_users_own_header_wins_over_a_standard_one() -> Outcome {
    assert_stores(
        &store_after("#include <math.h>").header("math.h", "#define VALUE 4711"),
        4711,
    );

    let folder = Folder::new();
    folder.write(
        "own/math.h",
        "#include <math.h>\n#define VALUE int(M_PI * 1000)\n",
    );
    folder.write("own/all.h", "#include \"math.h\"\n");
    assert_stores(
        &store_after("#include <own/all.h>").include_path(folder.path("")),
        3141,
    );
    Ok(())
}

fn memory_wins_then_the_files_folder_then_include_paths_in_order() -> Outcome {
    let folder = Folder::new();
    let program = Program::from_file(folder.write("src/k.cu", format!("#include <v.h>\n{STORE}")))?;
    let program = program
        .include_path(folder.path("first"))
        .include_path(folder.path("second"));
    for (place, value) in [("second", 4711), ("first", 4712), ("src", 4713)] {
        folder.write(&format!("{place}/v.h"), format!("#define VALUE {value}\n"));
        assert_stores(&program, value);
    }
    assert_stores(&program.header("v.h", "#define VALUE 4714"), 4714);
    Ok(())
}

#[cfg(unix)]
fn headers_that_include_each_other_through_a_link_are_fine() -> Outcome {
    let folder = Folder::new();
    let again = "#include \"link/v.h\"\n#include \"../lib/v.h\"";
    folder.write(
        "lib/v.h",
        format!("#ifndef VALUE\n#define VALUE 4711\n{again}\n#endif\n"),
    );
    std::os::unix::fs::symlink(".", folder.path("lib/link"))?;
    assert_stores(
        &store_after("#include <v.h>").include_path(folder.path("lib")),
        4711,
    );
    Ok(())
}

#[cfg(unix)]
fn an_nvrtc_without_headers_says_how_to_get_them() -> Outcome {
    if role().is_some() {
        let parts = [
            "cuda_fp16.h",
            "pip install nvidia-cuda-runtime",
            "include_path",
        ];
        assert_fails(
            program("#include <cuda_fp16.h>").compile(),
            ErrorKind::Compile,
            &parts,
        );
        return Ok(());
    }
    let library = Nvrtc::load()?
        .origin()
        .path()
        .ok_or("NVRTC is no file")?
        .canonicalize()?;
    let folder = Folder::new();
    let copy = folder.write("lib/libnvrtc.so", "");
    std::fs::remove_file(&copy)?;
    if std::fs::hard_link(&library, &copy)
        .or_else(|_| std::fs::copy(&library, &copy).map(drop))
        .is_err()
    {
        return Err(skip("there is no room for a copy of NVRTC"));
    }
    let mut child = child("bare");
    child
        .env("CUSPAN_LIBNVRTC", copy)
        .env("LD_LIBRARY_PATH", library.parent().ok_or("no folder")?);
    assert!(child.status()?.success());
    Ok(())
}

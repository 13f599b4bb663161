//! Headers in the working folder, which NVRTC by itself would prefer to the include path.

use cuspan_core::Program;

use super::fixture::{Folder, STORE, assert_stores, run, store_after};
use crate::harness::{Outcome, anywhere, host};

tests! {
    the_include_path_wins_over_the_working_folder_however_a_header_is_named: host().nvrtc(),
    a_running_kernel_has_the_include_paths_header_and_not_the_working_folders: anywhere().alone(),
    the_working_folder_serves_a_header_that_no_other_place_has: host().nvrtc(),
}

/// Enters a folder with a decoy, and returns programs that each reach the right header, which gives 4711, in another way.
fn programs_beside_a_decoy(
    folder: &Folder,
) -> Result<Vec<Program>, Box<dyn std::error::Error + Send + Sync>> {
    for name in ["config.h", "nested/config.h"] {
        folder.write(&format!("kernels/{name}"), "#define VALUE 4711\n");
        folder.write(&format!("start/{name}"), "#define VALUE 7\n");
    }
    folder.write("start/math.h", "#error not the standard header\n");
    folder.write("start/only_here.h", "#define ONLY_HERE\n");
    folder.write("outer/outer.h", "#include \"config.h\"\n");
    let file = folder.write("kernels/k.cu", format!("#include \"config.h\"\n{STORE}"));
    std::env::set_current_dir(folder.path("start"))?;
    let programs = [
        store_after("#include \"config.h\""),
        store_after("#include \"nested/config.h\""),
        store_after("#include \"math.h\"\n#include <config.h>"),
        store_after("#include \"only_here.h\"\n#include \"config.h\""),
        store_after("#include <outer.h>").include_path(folder.path("outer")),
        store_after("#include <memory.cuh>").header("memory.cuh", "#include \"config.h\""),
        store_after("#include CONFIG").define("CONFIG", "\"nested/config.h\""),
        store_after("").flag("-include=config.h"),
        Program::from_file(file)?.name("renamed.cu"),
    ];
    Ok(programs
        .map(|program| program.include_path(folder.path("kernels")))
        .into())
}

fn the_include_path_wins_over_the_working_folder_however_a_header_is_named() -> Outcome {
    let folder = Folder::new();
    for program in programs_beside_a_decoy(&folder)? {
        assert_stores(&program, 4711);
    }
    let working_folder_last = store_after("#include \"config.h\"")
        .include_path("../kernels")
        .include_path(".");
    assert_stores(&working_folder_last, 4711);
    Ok(())
}

fn a_running_kernel_has_the_include_paths_header_and_not_the_working_folders() -> Outcome {
    let folder = Folder::new();
    for (index, program) in programs_beside_a_decoy(&folder)?.iter().enumerate() {
        assert_eq!(run(program)?, 4711, "program {index}");
    }
    Ok(())
}

fn the_working_folder_serves_a_header_that_no_other_place_has() -> Outcome {
    let folder = Folder::new();
    std::env::set_current_dir(folder.path(""))?;
    for (mark, value) in [("", 4711), ("", 4712), ("\u{feff}", 4713)] {
        folder.write("config.h", format!("{mark}#define VALUE {value}\n"));
        assert_stores(&store_after("#include \"config.h\""), value);
        assert_stores(
            &store_after("#include <m.h>").header("m.h", "#include \"config.h\""),
            value,
        );
    }
    Ok(())
}

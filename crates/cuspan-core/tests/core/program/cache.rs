//! The disk cache. The harness gives each process an empty one.
#![cfg(unix)]

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use cuspan_core::{Arch, CppStandard, ErrorKind, ObjectKind, Program};
use cuspan_sys::nvrtc::Nvrtc;

use super::fixture::{Folder, STORE, assert_fails, assert_stores, program, ptx, store_after};
use crate::harness::{Outcome, child, host, role, simulator_library};

tests! {
    a_hit_has_the_code_the_log_and_the_name_expressions: host().nvrtc(),
    every_option_is_part_of_the_key: host().nvrtc(),
    a_change_deep_in_the_includes_is_noticed_though_size_and_time_stay: host().nvrtc(),
    a_new_file_is_noticed_whether_it_shadows_or_is_only_asked_about: host().nvrtc(),
    a_header_behind_one_of_cuspans_own_is_noticed_when_it_appears_or_changes: host().nvrtc(),
    a_header_is_noticed_however_its_include_is_spelled: host().nvrtc(),
    what_the_key_cannot_cover_is_not_cached: host().nvrtc(),
    a_damaged_entry_is_a_miss_and_is_replaced: host().nvrtc(),
    a_folder_that_cannot_be_written_is_a_miss: host().nvrtc().env("CUSPAN_CACHE_DIR", "/dev/null/cache"),
    a_size_of_zero_turns_the_cache_off: host().nvrtc().env("CUSPAN_CACHE_SIZE", "0"),
    a_size_that_makes_no_sense_is_an_error: host().nvrtc().env("CUSPAN_CACHE_SIZE", "lots"),
    the_cache_stays_within_its_size: host().nvrtc().env("CUSPAN_CACHE_SIZE", "12K"),
    processes_share_the_cache_at_the_same_time: host().nvrtc(),
    the_default_folder_is_in_the_users_cache: host().nvrtc(),
    the_simulator_and_the_real_compiler_never_share_an_entry: host().nvrtc().tool("g++"),
}

/// Each entry's inode, which changes when the entry is written again.
fn entries_in(folder: &Path) -> BTreeMap<PathBuf, u64> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten();
    files
        .map(|file| (file.path(), file.metadata().unwrap().ino()))
        .collect()
}

pub fn entries() -> BTreeMap<PathBuf, u64> {
    entries_in(Path::new(&env::var_os("CUSPAN_CACHE_DIR").unwrap()))
}

fn storing(value: u32) -> Program {
    store_after("").define("VALUE", value)
}

fn a_hit_has_the_code_the_log_and_the_name_expressions() -> Outcome {
    let source =
        "#include <cuda_fp16.h>\n#warning mind this\ntemplate <class T> __global__ void f(T*) {}";
    let program = program(source).name_expression("f<half>");
    let (first, stored) = (program.compile()?, entries());
    let second = program.compile()?;
    assert_eq!((stored.len(), &stored), (1, &entries()));
    assert_eq!(
        (second.kind(), second.as_bytes(), second.log()),
        (first.kind(), first.as_bytes(), first.log())
    );
    assert!(second.log().contains("mind this"));
    assert_eq!(second.lowered_name("f<half>"), Some("_Z1fI6__halfEvPT_"));
    Ok(())
}

fn every_option_is_part_of_the_key() -> Outcome {
    let base = || storing(1).header("h.h", "");
    let programs = [
        base(),
        store_after(" ").define("VALUE", 1).header("h.h", ""),
        base().define("VALUE", 2),
        base().header("h.h", " "),
        base().name("other.cu"),
        base().arch(Arch::new(9, 0)),
        base().output(ObjectKind::Ptx),
        base().output(ObjectKind::LtoIr),
        base().standard(CppStandard::Cpp20),
        base().include_path("folder"),
        base().fast_math(true),
        base().line_info(true),
        base().relocatable(true),
        base().flag("--maxrregcount=32"),
        base().name_expression("store"),
    ];
    for (before, program) in programs.iter().enumerate() {
        program.compile()?;
        assert_eq!(entries().len(), before + 1, "program {before}");
    }
    Ok(())
}

fn a_change_deep_in_the_includes_is_noticed_though_size_and_time_stay() -> Outcome {
    let folder = Folder::new();
    folder.write("lib/a/outer.h", "#include \"../b/inner.h\"\n");
    let file = Program::from_file(folder.write("k.cu", format!("#include <a/outer.h>\n{STORE}")))?;
    let by_flags = store_after("")
        .flag(format!("-I{}", folder.path("lib").display()))
        .flag("-include=a/outer.h");
    let by_memory = store_after("#include <m.h>").header("m.h", "#include <a/outer.h>");
    let programs = [
        file.include_path(folder.path("lib")),
        by_flags,
        by_memory.include_path(folder.path("lib")),
    ];
    for value in [4711, 4712, 4711] {
        let inner = folder.write("lib/b/inner.h", format!("#define VALUE {value}\n"));
        fs::File::options()
            .write(true)
            .open(inner)?
            .set_modified(std::time::UNIX_EPOCH)?;
        programs
            .iter()
            .for_each(|program| assert_stores(program, value));
    }
    assert_eq!(entries().len(), 2 * programs.len());
    Ok(())
}

fn a_new_file_is_noticed_whether_it_shadows_or_is_only_asked_about() -> Outcome {
    let folder = Folder::new();
    let lines = "#include <cuda_fp16.h>\n#include <stdint.h>\n#ifndef VALUE\n\
        #if __has_include(<extra.h>)\n#define VALUE 4712\n#else\n#define VALUE 4711\n#endif\n#endif";
    let program = store_after(lines).include_path(folder.path(""));
    assert_stores(&program, 4711);
    for (file, value) in [("extra.h", 4712), ("stdint.h", 4713), ("cuda_fp16.h", 4714)] {
        folder.write(
            file,
            format!("#ifndef VALUE\n#define VALUE {value}\n#endif\n"),
        );
        assert_stores(&program, value);
    }
    Ok(())
}

fn what_the_key_cannot_cover_is_not_cached() -> Outcome {
    let folder = Folder::new();
    let computed = store_after("#include CONFIG")
        .define("CONFIG", "<v.h>")
        .include_path(folder.path(""));
    for value in [4711, 4712] {
        folder.write("v.h", format!("#define VALUE {value}\n"));
        assert_stores(&computed, value);
    }
    program("__device__ char built[] = __TIME__;").compile()?;
    storing(1).cache(false).compile()?;
    assert_eq!(entries().len(), 0);
    Ok(())
}

fn a_damaged_entry_is_a_miss_and_is_replaced() -> Outcome {
    assert_stores(&storing(4711), 4711);
    let entry = entries().into_keys().next().ok_or("nothing was stored")?;
    let whole = fs::read(&entry)?;
    let mut changed = whole.clone();
    changed[whole
        .windows(5)
        .position(|text| text == b"4711;")
        .ok_or("the value is not there")?] = b'5';
    for damaged in [&[][..], &whole[..whole.len() - 1], &changed] {
        fs::write(&entry, damaged)?;
        assert_stores(&storing(4711), 4711);
        assert_eq!(fs::read(&entry)?, whole);
    }
    Ok(())
}

fn a_folder_that_cannot_be_written_is_a_miss() -> Outcome {
    assert_stores(&storing(4711), 4711);
    Ok(())
}

fn a_size_of_zero_turns_the_cache_off() -> Outcome {
    storing(1).compile()?;
    assert!(!Path::new(&env::var("CUSPAN_CACHE_DIR")?).exists());
    Ok(())
}

fn a_size_that_makes_no_sense_is_an_error() -> Outcome {
    assert_fails(
        storing(1).compile(),
        ErrorKind::InvalidInput,
        &["CUSPAN_CACHE_SIZE", "512M", "lots"],
    );
    Ok(())
}

fn the_cache_stays_within_its_size() -> Outcome {
    for value in 0..8 {
        storing(value).compile()?;
        let size: u64 = entries()
            .keys()
            .map(|entry| entry.metadata().unwrap().len())
            .sum();
        assert!((1..=12 << 10).contains(&size), "{size}");
    }
    assert!(entries().len() < 8);
    Ok(())
}

fn processes_share_the_cache_at_the_same_time() -> Outcome {
    if role().is_some() {
        (4711..4715).for_each(|value| assert_stores(&storing(value), value));
        return Ok(());
    }
    let children = (0..4)
        .map(|_| child("compiler").spawn())
        .collect::<Result<Vec<_>, _>>()?;
    for mut child in children {
        assert!(child.wait()?.success());
    }
    let stored = entries();
    (4711..4715).for_each(|value| assert_stores(&storing(value), value));
    assert_eq!((stored.len(), &stored), (4, &entries()));
    Ok(())
}

fn the_default_folder_is_in_the_users_cache() -> Outcome {
    if role().is_some() {
        return Ok(storing(1).compile().map(drop)?);
    }
    let folder = Folder::new();
    for (xdg, expected) in [
        (PathBuf::new(), "home/.cache/cuspan"),
        (folder.path("xdg"), "xdg/cuspan"),
    ] {
        let mut child = child("compiler");
        child
            .env_remove("CUSPAN_CACHE_DIR")
            .env("HOME", folder.path("home"))
            .env("XDG_CACHE_HOME", xdg);
        assert!(child.status()?.success());
        assert_eq!(entries_in(&folder.path(expected)).len(), 1);
    }
    Ok(())
}

fn the_simulator_and_the_real_compiler_never_share_an_entry() -> Outcome {
    if role().is_some_and(|role| role == "installed") {
        // SAFETY: the simulator's functions are NVRTC's, and static.
        unsafe { Nvrtc::install(cuspan_sim::resolve)? };
    }
    let is_real = || ptx(&storing(4711)).map(|ptx| ptx.contains("st.global"));
    assert_eq!(is_real()?, role().is_none());
    if role().is_none() {
        for role in ["installed", "file"] {
            assert!(
                child(role)
                    .env("CUSPAN_LIBNVRTC", simulator_library())
                    .status()?
                    .success()
            );
        }
        assert!(is_real()?);
        assert_eq!(entries().len(), 3);
    }
    Ok(())
}

/// Writes a header that sets `VALUE`, with the same size and time whatever the value.
fn write_value(folder: &Folder, name: &str, value: u32) -> std::io::Result<()> {
    let text =
        format!("#undef VALUE\n#define VALUE {value}\nnamespace cuda {{ namespace std {{}} }}\n");
    let file = fs::File::options()
        .write(true)
        .open(folder.write(name, text))?;
    file.set_modified(std::time::UNIX_EPOCH)
}

fn a_header_behind_one_of_cuspans_own_is_noticed_when_it_appears_or_changes() -> Outcome {
    for (lines, behind) in [
        ("#include <type_traits>", "cuda/std/type_traits"),
        ("#include <algorithm>", "utility"),
        ("#include <algorithm>", "cuda/std/utility"),
    ] {
        let folder = Folder::new();
        let program = store_after(lines)
            .define("VALUE", 4710)
            .include_path(folder.path(""));
        assert_stores(&program, 4710);
        for value in [4711, 4712] {
            write_value(&folder, behind, value)?;
            assert_stores(&program, value);
            let stored = entries();
            assert_stores(&program, value);
            assert_eq!(entries(), stored, "{behind} was not cached");
        }
    }

    // No include names this header. It comes with a name that nvcc declares unasked.
    let folder = Folder::new();
    let program =
        store_after("#define VALUE std::numeric_limits<int>::digits").include_path(folder.path(""));
    assert_stores(&program, 31);
    for value in [4711, 4712] {
        let own = format!(
            "namespace cuda::std {{ template <class> struct numeric_limits {{ enum {{ digits = {value} }}; }}; }}"
        );
        folder.write("cuda/std/limits", own);
        assert_stores(&program, value);
    }
    Ok(())
}

fn a_header_is_noticed_however_its_include_is_spelled() -> Outcome {
    let folder = Folder::new();
    let absolute = format!("#include <{}>", folder.path("v.h").display());
    let mut programs = vec![store_after(&absolute)];
    for line in ["%:include <v.h>", "#inc\\\nlude <v.h>"] {
        programs.push(store_after(line).include_path(folder.path("")));
    }
    for value in [4711, 4712] {
        write_value(&folder, "v.h", value)?;
        for program in &programs {
            assert_stores(program, value);
        }
    }
    Ok(())
}

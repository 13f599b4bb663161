//! The order in which places are searched. All libraries share it, so NVRTC stands for them.

use std::fs;
use std::path::{Path, PathBuf};

use cuspan_sys::nvrtc::Nvrtc;

use crate::harness::{Outcome, role, skip};
use crate::mock::{self, Mocks, NVRTC, answer, ask, assert_has, with_c_compiler};

tests! {
    places_are_searched_in_the_documented_order: with_c_compiler(),
    the_drivers_major_version_is_preferred_wherever_it_lies: with_c_compiler(),
    #[cfg(unix)]
    nothing_is_loaded_from_the_working_directory: with_c_compiler(),
    #[cfg(unix)]
    python_is_started_only_if_the_earlier_places_lack_the_library: with_c_compiler(),
    a_broken_copy_is_passed_over: with_c_compiler(),
    a_failed_search_lists_what_was_tried_and_the_cure: with_c_compiler(),
}

/// Skips where the machine's own NVRTC would come before a mock in `CUDA_HOME`.
fn require_none_from_the_loader() -> Outcome {
    // SAFETY: this runs the initialisers of NVIDIA's library, if there is one.
    let loads = |name| unsafe { libloading::Library::new(name) }.is_ok();
    if loads("libnvrtc.so.12") || loads("libnvrtc.so.13") {
        return Err(skip("the system loader has an NVRTC"));
    }
    Ok(())
}

fn places_are_searched_in_the_documented_order() -> Outcome {
    if role().is_some() {
        return answer(Nvrtc::load().map(Nvrtc::origin));
    }
    require_none_from_the_loader()?;
    let mocks = Mocks::new()?;
    let driver = mocks.library("libcuda.so.1", &mock::driver(13000))?;
    let order = [
        ("CUSPAN_LIBNVRTC", "named/libnvrtc.so.13", "named"),
        ("LD_PRELOAD", "loaded/libnvrtc.so.13", "loaded"),
        ("LD_LIBRARY_PATH", "system", "system"),
        ("CUDA_HOME", "home", "home/lib64"),
        ("CUDA_PATH", "path", "path/lib"),
        ("CONDA_PREFIX", "conda", "conda/lib"),
        (
            "VIRTUAL_ENV",
            "venv",
            "venv/lib/python3.12/site-packages/nvidia/cu13/lib",
        ),
    ];
    let values: Vec<PathBuf> = order
        .iter()
        .map(|(_, value, _)| mocks.path(value))
        .collect();
    let mut variables: Vec<(&str, &Path)> = vec![("CUSPAN_LIBCUDA", &driver)];
    for ((variable, _, folder), value) in order.iter().zip(&values).rev() {
        let library = mocks.library(&format!("{folder}/libnvrtc.so.13"), NVRTC)?;
        variables.push((variable, value));
        assert_eq!(
            ask(&variables)?,
            library.display().to_string(),
            "{variable} should come first"
        );
    }
    Ok(())
}

fn the_drivers_major_version_is_preferred_wherever_it_lies() -> Outcome {
    if role().is_some() {
        return answer(Nvrtc::load().map(Nvrtc::origin));
    }
    require_none_from_the_loader()?;
    let mocks = Mocks::new()?;
    let thirteen = mocks.library("system/libnvrtc.so.13", NVRTC)?;
    let twelve = mocks.library(
        "venv/lib/python3.9/site-packages/nvidia/cuda_nvrtc/lib/libnvrtc.so.12",
        NVRTC,
    )?;
    for (version, expected) in [(12040, twelve), (13000, thirteen)] {
        let driver = mocks.library("libcuda.so.1", &mock::driver(version))?;
        let (system, venv) = (mocks.path("system"), mocks.path("venv"));
        let found = ask(&[
            ("CUSPAN_LIBCUDA", &driver),
            ("LD_LIBRARY_PATH", &system),
            ("VIRTUAL_ENV", &venv),
        ])?;
        assert_eq!(found, expected.display().to_string());
    }
    Ok(())
}

#[cfg(unix)]
fn nothing_is_loaded_from_the_working_directory() -> Outcome {
    if role().is_some() {
        return answer(Nvrtc::load().map(Nvrtc::origin));
    }
    let mocks = Mocks::new()?;
    for folder in [
        r"C:\Program Files\NVIDIA GPU Computing Toolkit\CUDA/v13.0/lib64",
        "lib64",
        "lib",
        ".",
    ] {
        mocks.library(&format!("{folder}/libnvrtc.so.13"), NVRTC)?;
    }
    std::env::set_current_dir(mocks.path(""))?;
    let found = ask(&[])?;
    assert!(
        !found.contains(&*mocks.path("").to_string_lossy()) && !found.contains("Program Files"),
        "{found}"
    );
    Ok(())
}

fn a_broken_copy_is_passed_over() -> Outcome {
    if role().is_some() {
        return answer(Nvrtc::load().map(Nvrtc::origin));
    }
    require_none_from_the_loader()?;
    let mocks = Mocks::new()?;
    let driver = mocks.library("libcuda.so.1", &mock::driver(13000))?;
    mocks.library("home/lib64/libnvrtc.so.13", "int unrelated;")?;
    let good = mocks.library("conda/lib/libnvrtc.so.13", NVRTC)?;
    let (home, conda) = (mocks.path("home"), mocks.path("conda"));
    let found = ask(&[
        ("CUSPAN_LIBCUDA", &driver),
        ("CUDA_HOME", &home),
        ("CONDA_PREFIX", &conda),
    ])?;
    assert_eq!(found, good.display().to_string());
    Ok(())
}

fn a_failed_search_lists_what_was_tried_and_the_cure() -> Outcome {
    if role().is_some() {
        return answer(Nvrtc::load().map(Nvrtc::origin));
    }
    let mocks = Mocks::new()?;
    let wrong = mocks.library("home/lib64/libnvrtc.so.12", "int unrelated;")?;
    fs::create_dir_all(mocks.path("conda/lib"))?;
    let error = ask(&[
        ("CUDA_HOME", &mocks.path("home")),
        ("CONDA_PREFIX", &mocks.path("conda")),
    ])?;
    if Path::new(&error).is_file() {
        return Err(skip("this machine has an NVRTC"));
    }
    let (wrong, empty) = (
        format!("{} (it is not NVRTC)", wrong.display()),
        mocks.path("conda/lib"),
    );
    assert_has(
        &error,
        &[
            "libnvrtc.so.13",
            &wrong,
            &empty.to_string_lossy(),
            "pip install nvidia-cuda-nvrtc",
        ],
    );
    Ok(())
}

#[cfg(unix)]
fn python_is_started_only_if_the_earlier_places_lack_the_library() -> Outcome {
    use std::os::unix::fs::PermissionsExt;

    if role().is_some() {
        return answer(Nvrtc::load().map(Nvrtc::origin));
    }
    require_none_from_the_loader()?;
    let mocks = Mocks::new()?;
    let programs = mocks.path("");
    let started = mocks.path("started");
    let python = mocks.path("python3");
    fs::write(&python, format!("#!/bin/sh\n: > '{}'\n", started.display()))?;
    fs::set_permissions(&python, fs::Permissions::from_mode(0o755))?;
    let no_driver = mocks.path("no-driver.so");
    let search = |variable: &str, root: &str| {
        ask(&[
            ("CUSPAN_LIBCUDA", &no_driver),
            ("PATH", &programs),
            (variable, &mocks.path(root)),
        ])
    };

    for major in ["12", "13"] {
        let library = mocks.library(&format!("{major}/lib/libnvrtc.so.{major}"), NVRTC)?;
        for variable in ["CUDA_HOME", "CUDA_PATH"] {
            assert_eq!(search(variable, major)?, library.display().to_string());
            assert!(!started.exists(), "{variable} has NVRTC {major}");
        }
    }
    search("CUDA_HOME", "empty")?;
    assert!(started.exists());
    Ok(())
}

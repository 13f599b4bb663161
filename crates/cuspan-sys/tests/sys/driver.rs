//! Loading the driver, and resolving its functions by version.

use std::{env, fs, ptr};

use cuspan_sys::driver::Driver;

use crate::harness::{Outcome, host, role};
use crate::mock::{self, Mocks, Result, answer, ask, assert_has, with_c_compiler};

tests! {
    the_versioned_name_wins_over_the_stub_beside_it: with_c_compiler(),
    the_toolkits_stub_is_named_as_such: with_c_compiler(),
    a_driver_older_than_12_is_refused_by_name: with_c_compiler(),
    a_file_that_is_no_driver_is_an_error_that_names_it: with_c_compiler(),
    a_missing_function_names_its_version_and_spares_the_others: with_c_compiler(),
    each_abi_is_resolved_at_its_own_version: with_c_compiler(),
    an_abi_that_is_newer_than_the_driver_is_missing_whatever_the_driver_answers: with_c_compiler(),
    a_resolver_must_come_before_the_first_use: host().env("CUSPAN_LIBCUDA", "/nonexistent/libcuda.so.1"),
    a_resolver_that_is_no_driver_gives_an_error_on_load: host(),
}

const STUB: &str = "int cuInit() { return 34; } int cuGetProcAddress_v2() { return 34; }";

fn load_mock(version: u32) -> Result<&'static Driver> {
    let mocks = Mocks::new()?;
    let library = mocks.library("libcuda.so.1", &mock::driver(version))?;
    // SAFETY: the test has its process to itself, and no other thread reads the environment.
    unsafe { env::set_var("CUSPAN_LIBCUDA", library) };
    Ok(Driver::load()?)
}

fn the_versioned_name_wins_over_the_stub_beside_it() -> Outcome {
    if role().is_some() {
        return answer(Driver::load().map(Driver::origin));
    }
    let mocks = Mocks::new()?;
    mocks.library("lib/libcuda.so", STUB)?;
    let driver = mocks.library("lib/libcuda.so.1", &mock::driver(12000))?;
    assert_eq!(
        ask(&[("LD_LIBRARY_PATH", &mocks.path("lib"))])?,
        driver.display().to_string()
    );
    Ok(())
}

fn the_toolkits_stub_is_named_as_such() -> Outcome {
    if role().is_some() {
        return answer(Driver::load().map(Driver::origin));
    }
    let mocks = Mocks::new()?;
    let stub = mocks.library("stubs/libcuda.so", STUB)?;
    let error = ask(&[("CUSPAN_LIBCUDA", &stub)])?;
    assert_has(
        &error,
        &[
            "cannot load the CUDA driver",
            "the toolkit's stub",
            &stub.to_string_lossy(),
        ],
    );
    Ok(())
}

fn a_driver_older_than_12_is_refused_by_name() -> Outcome {
    if role().is_some() {
        return answer(Driver::load().map(Driver::origin));
    }
    let mocks = Mocks::new()?;
    let old = mocks.library("libcuda.so.1", "int cuInit() { return 0; }")?;
    assert_has(
        &ask(&[("CUSPAN_LIBCUDA", &old)])?,
        &["older than 12.0", &old.to_string_lossy()],
    );
    Ok(())
}

fn a_file_that_is_no_driver_is_an_error_that_names_it() -> Outcome {
    if role().is_some() {
        return answer(Driver::load().map(Driver::origin));
    }
    let mocks = Mocks::new()?;
    fs::write(mocks.path("text"), "no library")?;
    // The variable is the last word, so the good driver on the loader's path is not used.
    mocks.library("lib/libcuda.so.1", &mock::driver(12000))?;
    for file in [
        mocks.path("absent"),
        mocks.path("text"),
        mocks.library("other.so", mock::NVRTC)?,
    ] {
        let error = ask(&[
            ("CUSPAN_LIBCUDA", &file),
            ("LD_LIBRARY_PATH", &mocks.path("lib")),
        ])?;
        assert_has(
            &error,
            &[
                "install NVIDIA's driver",
                "`cuspan sim -- COMMAND`",
                &format!("CUSPAN_LIBCUDA={}", file.display()),
            ],
        );
    }
    Ok(())
}

fn a_missing_function_names_its_version_and_spares_the_others() -> Outcome {
    let driver = load_mock(12020)?;
    let error = driver
        .cuFuncGetParamInfo_v12040()
        .expect_err("12.2 has no parameter info");
    assert_eq!(error.name(), "cuFuncGetParamInfo_v12040");
    assert_has(
        &error.to_string(),
        &[
            "libcuda.so.1 lacks cuFuncGetParamInfo",
            "CUDA 12.4 or newer",
        ],
    );

    let mut version: i32 = 0;
    // SAFETY: `version` is a valid place for the answer.
    unsafe { driver.cuDriverGetVersion_v2020()?(&mut version) };
    assert_eq!(version, 12020);
    Ok(())
}

fn each_abi_is_resolved_at_its_own_version() -> Outcome {
    let driver = load_mock(13000)?;
    let (old, new) = (
        driver.cuCtxSynchronize_v2000()?,
        driver.cuCtxSynchronize_v13000()?,
    );
    // SAFETY: the mock's functions only return a number.
    let answers = unsafe { (old().0, new(ptr::null_mut()).0) };
    assert_eq!(answers, (2000, 13000));
    Ok(())
}

fn an_abi_that_is_newer_than_the_driver_is_missing_whatever_the_driver_answers() -> Outcome {
    let driver = load_mock(12090)?;
    assert!(driver.cuCtxSynchronize_v2000().is_ok());
    assert_has(
        &driver
            .cuCtxSynchronize_v13000()
            .expect_err("12.9 lacks it")
            .to_string(),
        &["CUDA 13.0 or newer"],
    );
    Ok(())
}

fn a_resolver_must_come_before_the_first_use() -> Outcome {
    assert!(Driver::load().is_err());
    // SAFETY: the resolver gives no address.
    let late = unsafe { Driver::install(|_| ptr::null()) };
    assert_has(
        &late.expect_err("it came too late").to_string(),
        &["the CUDA driver", "before the first use"],
    );
    Ok(())
}

fn a_resolver_that_is_no_driver_gives_an_error_on_load() -> Outcome {
    // SAFETY: the resolver gives no address.
    unsafe { Driver::install(|_| ptr::null())? };
    assert_has(
        &Driver::load().expect_err("it has no functions").to_string(),
        &["the installed resolver"],
    );
    Ok(())
}

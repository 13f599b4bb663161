//! The names that the driver's library exports.

use std::ffi::{CString, c_void};
use std::ptr::null_mut;

use crate::cuda::{CUresult, enter};
use crate::harness::{self, Outcome, gpu, host};

tests! {
    each_name_stands_for_the_abi_that_it_does_in_the_real_driver: gpu(),
    the_library_has_every_name_and_refuses_by_it: host().faults(),
}

macro_rules! exports {
    ($($name:ident: $signature:ident($($parameter:ident)*),)*) => {
        const EXPORTS: &[(&str, &str)] = &[$((stringify!($name), stringify!($signature)),)*];
    };
}

include!("../../src/generated/exports.rs");

fn open(path: &str) -> impl Fn(&str) -> *mut c_void + use<> {
    let text = |text: &str| CString::new(text).expect("it has no zero");
    // SAFETY: the library is a driver, and stays open.
    let library = unsafe { libc::dlopen(text(path).as_ptr(), libc::RTLD_NOW) };
    assert!(!library.is_null(), "{path}");
    // SAFETY: as above.
    move |name| unsafe { libc::dlsym(library, text(name).as_ptr()) }
}

fn each_name_stands_for_the_abi_that_it_does_in_the_real_driver() -> Outcome {
    enter(0)?;
    let (export, newest) = (open("libcuda.so.1"), get!(cuDriverGetVersion_v2020())?);
    for (name, signature) in EXPORTS {
        let (symbol, rest) = signature["PFN_".len()..]
            .rsplit_once("_v")
            .ok_or("no version")?;
        let (version, flags) = rest
            .split_once('_')
            .map_or((rest, 1), |(version, _)| (version, 2));
        let (symbol, version, mut address) = (CString::new(symbol)?, version.parse()?, null_mut());
        if version <= newest {
            call!(cuGetProcAddress_v12000(
                symbol.as_ptr(),
                &mut address,
                version,
                flags,
                null_mut()
            ))?;
            assert_eq!(export(name), address, "{name}");
        }
    }
    Ok(())
}

fn the_library_has_every_name_and_refuses_by_it() -> Outcome {
    if harness::role().is_none() {
        let said = String::from_utf8(
            harness::child("program")
                .env("CUSPAN_SIM_MACHINE", "nvlink:3,driver=12.0")
                .env_remove("CUSPAN_SIM_REPORT")
                .output()?
                .stderr,
        )?;
        let wanted = [
            "not modelled: cuIpcCloseMemHandle",
            "cuCtxSetFlags on this machine",
            "`driver=12.1`",
            "private to NVIDIA",
            "all answers are right",
        ];
        assert!(wanted.iter().all(|words| said.contains(words)), "{said}");
        return Ok(());
    }
    let export = open(&harness::simulator_library().display().to_string());
    assert!(EXPORTS.iter().all(|(name, _)| !export(name).is_null()));
    // SAFETY: each takes a word that it is given here, and what is refused reads none.
    let call = |name, argument: usize| unsafe { std::mem::transmute::<*mut c_void, extern "C" fn(usize) -> CUresult>(export(name))(argument) }.0;
    let mut count = 0i32;
    assert_eq!(
        [
            call("cuInit", 0),
            call("cuDeviceGetCount", &raw mut count as usize),
            count as u32
        ],
        [0, 0, 3]
    );
    assert_eq!(
        ["cuIpcCloseMemHandle", "cuCtxSetFlags", "cuGetExportTable"].map(|name| call(name, 0)),
        [801, 36, 801]
    );
    eprintln!("all answers are right");
    Ok(())
}

//! NVRTC's options, and its functions beyond compiling.

use std::ffi::{CString, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::ptr::{null, null_mut};

use cuspan_sim::FindingKind;
use cuspan_sys::nvrtc::{Nvrtc, nvrtcResult};

use crate::cuda::{Memory, Module, Result, arg, compile, enter, found};
use crate::harness::{self, Outcome, anywhere, sim};

tests! {
    the_options_of_other_programs_are_taken: anywhere(),
    without_fmad_a_product_is_rounded_before_it_is_added: anywhere(),
    ndebug_turns_assertions_off: anywhere(),
    a_program_may_bring_its_own_move_and_initializer_list: anywhere(),
    warnings_can_be_turned_off: anywhere(),
    an_nvrtc_before_12_8_cannot_precompile: sim("nvlink:1,driver=12.4"),
    a_flow_callback_cancels_the_compilation: sim("nvlink:1"),
    every_function_is_exported_and_other_outputs_are_refused: sim("nvlink:1"),
}

/// What `statements` leave in `out[0]`, which starts as `1 + 2^-12`.
fn result(before: &str, statements: &str, options: &[&str]) -> Result<f32> {
    enter(0)?;
    let (arch, out) = (
        Module::arch_option()?,
        Memory::from(&[1.0 + 2f32.powi(-12)])?,
    );
    let source: String =
        format!("{before}\nextern \"C\" __global__ void k(float* out) {{ {statements}; }}");
    let cubin: Vec<u8> = compile(&source, &[], &[&[arch.as_str()], options].concat(), &[])?.cubin;
    Module::load(&cubin)?.launch("k", 1, 1, null_mut(), &[arg(&out.0)])?;
    Ok(out.values(1)?[0])
}

fn the_options_of_other_programs_are_taken() -> Outcome {
    let sets = [
        "--ftz=true --prec-sqrt=false --prec-div=false --fmad=true --use_fast_math --maxrregcount=64",
        "--device-debug --dopt=on --ptxas-options=-O2 --extra-device-vectorization --restrict --device-int128 --minimal",
        "--relocatable-device-code=false --no-source-include --device-as-default-execution-space --diag-suppress=177",
        "-rdc=true -lineinfo --split-compile=2 --brief-diagnostics=true --no-display-error-number",
    ];
    for options in sets {
        assert_eq!(
            result("", "*out = 7", &options.split(' ').collect::<Vec<&str>>())?,
            7.0,
            "{options}"
        );
    }
    for wrong in ["--ftz=maybe", "--maxrregcount=many", "--no-such-option"] {
        assert!(compile("", &[], &[wrong], &[]).is_err(), "{wrong}");
    }
    Ok(())
}

fn without_fmad_a_product_is_rounded_before_it_is_added() -> Outcome {
    let square = "*out = *out * *out - 1";
    assert_eq!(result("", square, &["--fmad=false"])?, 2f32.powi(-11));
    #[cfg(target_arch = "x86_64")]
    if harness::simulated() && !std::arch::is_x86_feature_detected!("fma") {
        return Err(harness::skip("the processor cannot fuse"));
    }
    assert_eq!(result("", square, &[])?, 2f32.powi(-11) + 2f32.powi(-24));
    Ok(())
}

fn ndebug_turns_assertions_off() -> Outcome {
    assert_eq!(
        result("", "assert(*out < 0); *out = 7", &["-DNDEBUG"])?,
        7.0
    );
    Ok(())
}

fn a_program_may_bring_its_own_move_and_initializer_list() -> Outcome {
    let own = "namespace std { __device__ int move(int x) { return x + 4; } enum { initializer_list = 3 }; }";
    let options = [
        "--builtin-move-forward=false",
        "--builtin-initializer-list=false",
    ];
    assert_eq!(
        result(own, "*out = std::move(std::initializer_list)", &options)?,
        7.0
    );
    Ok(())
}

fn warnings_can_be_turned_off() -> Outcome {
    let (nvrtc, source) = (Nvrtc::load()?, c"__global__ void k() { int idle; }");
    for (count, warns) in [(0, true), (1, false)] {
        let (mut program, mut log_size) = (null_mut(), 0);
        // SAFETY: the texts end in a zero, and the program lives until it is destroyed.
        unsafe {
            nvrtc.nvrtcCreateProgram()?(&mut program, source.as_ptr(), null(), 0, null(), null());
            let code: nvrtcResult =
                nvrtc.nvrtcCompileProgram()?(program, count, &c"--disable-warnings".as_ptr());
            nvrtc.nvrtcGetProgramLogSize()?(program, &mut log_size);
            nvrtc.nvrtcDestroyProgram()?(&mut program);
            assert_eq!((code, log_size > 1), (nvrtcResult::NVRTC_SUCCESS, warns));
        }
    }
    Ok(())
}

fn an_nvrtc_before_12_8_cannot_precompile() -> Outcome {
    assert!(Nvrtc::load()?.nvrtcGetPCHCreateStatus().is_err());
    Ok(())
}

fn a_flow_callback_cancels_the_compilation() -> Outcome {
    unsafe extern "C" fn answer(payload: *mut c_void, _: *mut c_void) -> c_int {
        payload as c_int
    }
    let (nvrtc, mut program) = (Nvrtc::load()?, null_mut());
    // SAFETY: the texts end in a zero, and the program lives until it is destroyed.
    unsafe {
        nvrtc.nvrtcCreateProgram()?(&mut program, c"".as_ptr(), null(), 0, null(), null());
        for (cancels, wanted) in [
            (1, nvrtcResult::NVRTC_ERROR_CANCELLED),
            (0, nvrtcResult::NVRTC_SUCCESS),
        ] {
            nvrtc.nvrtcSetFlowCallback()?(
                program,
                Some(answer),
                std::ptr::without_provenance_mut(cancels),
            );
            assert_eq!(nvrtc.nvrtcCompileProgram()?(program, 0, null()), wanted);
        }
        assert_eq!(
            nvrtc.nvrtcGetPCHCreateStatus()?(program),
            nvrtcResult::NVRTC_ERROR_NO_PCH_CREATE_ATTEMPTED
        );
        nvrtc.nvrtcDestroyProgram()?(&mut program);
    }
    Ok(())
}

fn every_function_is_exported_and_other_outputs_are_refused() -> Outcome {
    let table = include_str!("../../../../cuspan-sys/src/generated/nvrtc_table.rs");
    let names: Vec<&str> = table
        .lines()
        .filter_map(|line| Some(line.trim().split_once(": PFN_")?.0))
        .collect();
    assert!(names.contains(&"nvrtcVersion"));
    let file = CString::new(harness::simulator_library().as_os_str().as_bytes())?;
    // SAFETY: the file is the simulator, the texts end in a zero, and the refusal reads no argument.
    unsafe {
        let library: *mut c_void = libc::dlopen(file.as_ptr(), libc::RTLD_NOW);
        assert!(!library.is_null());
        for name in names {
            assert!(
                !libc::dlsym(library, CString::new(name)?.as_ptr()).is_null(),
                "{name}"
            );
        }
        assert_ne!(
            Nvrtc::load()?.nvrtcGetLTOIRSize()?(null_mut(), &mut 0),
            nvrtcResult::NVRTC_SUCCESS
        );
    }
    found(FindingKind::Unsupported, &["nvrtcGetLTOIRSize"]);
    Ok(())
}

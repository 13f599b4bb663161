//! Built programs give the right values, whatever the versions of the GPU, the compiler and the driver.

use std::process::Command;

use cuspan_core::{
    Device, ErrorKind, LaunchConfig, Linker, Module, ObjectCode, ObjectKind, Program, Result,
};
use cuspan_sys::driver::Driver;

use super::fixture::{Folder, STORE, assert_fails, program, ptx, saved_forms, store_after};
use super::includes::STANDARD;
use super::linker::{CALLER, LIBRARY};
use crate::harness::{Outcome, anywhere, gpu, host, sim, skip};

tests! {
    every_saved_form_of_a_kernel_and_its_header_runs: anywhere(),
    half_and_the_standard_headers_give_the_right_values: anywhere(),
    cubins_and_ptx_run_from_files: anywhere(),
    a_template_runs_by_its_expression_from_the_cache_too: anywhere(),
    lto_ir_does_not_load_without_a_linker: anywhere().faults(),
    each_gpu_gets_code_for_its_own_architecture: sim("nvlink:2,arch=80+90"),
    a_gpu_newer_than_nvrtc_runs_ptx_for_the_highest_known_target: sim("nvlink:1,driver=12.0,arch=100"),
    a_gpu_older_than_nvrtc_13_supports_is_sent_to_nvrtc_12: sim("nvlink:1,driver=13.0,arch=70"),
    only_an_nvrtc_of_a_newer_major_version_than_the_driver_is_refused: host().nvrtc().faults(),
    linked_programs_run_with_and_without_optimisation: gpu(),
    a_fatbin_from_nvcc_runs_and_is_refused_when_cut: gpu().tool("nvcc"),
}

/// What a kernel makes of an `int` that holds 100.
fn result(module: &Module, kernel: &str, device: Device) -> Result<i32> {
    let (stream, kernel) = (device.create_stream()?, module.kernel(kernel)?);
    let mut value = stream.upload(&[100i32])?;
    // SAFETY: each kernel of this file touches the one `int`.
    unsafe { stream.launch(&kernel, LaunchConfig::new(1, 1), (&mut value,))? };
    Ok(stream.download(&value)?[0])
}

fn stored(program: Program, device: Device) -> Result<i32> {
    result(&program.build(device)?, "store", device)
}

fn storing(value: &str) -> Program {
    Program::new(STORE).define("VALUE", value)
}

fn every_saved_form_of_a_kernel_and_its_header_runs() -> Outcome {
    let (folder, device) = (Folder::new(), Device::new(0)?);
    let kernels = saved_forms(&format!("// caf\u{e9}\n#include \"value.h\"\n{STORE}"));
    let headers = saved_forms("// caf\u{e9}\n#include <stdint.h>\n#define VALUE \\\n INT16_MAX\n");
    for ((form, kernel), (_, header)) in kernels.into_iter().zip(headers) {
        folder.write("value.h", header);
        assert_eq!(
            stored(Program::from_file(folder.write("k.cu", kernel))?, device)?,
            32767,
            "{form}"
        );
    }
    Ok(())
}

fn half_and_the_standard_headers_give_the_right_values() -> Outcome {
    let device = Device::new(0)?;
    let rounding = Program::new(format!("#include <cuda_fp16.h>\n{STORE}"));
    assert_eq!(
        stored(
            rounding.define("VALUE", "__half2float(__float2half(*out * 50.01f))"),
            device
        )?,
        5000
    );

    let (stream, constants) = (
        device.create_stream()?,
        Program::new(STANDARD).build(device)?.kernel("constants")?,
    );
    let mut values = stream.upload(&[9.0f32; 5])?;
    // SAFETY: the kernel reads and writes five floats.
    unsafe { stream.launch(&constants, LaunchConfig::new(1, 1), (&mut values,))? };
    let mut values = stream.download(&values)?;
    assert!(values.remove(1).is_nan());
    assert_eq!(
        values,
        [f32::NEG_INFINITY, 3.0, f32::MAX, std::f32::consts::PI]
    );
    Ok(())
}

fn cubins_and_ptx_run_from_files() -> Outcome {
    let (folder, device) = (Folder::new(), Device::new(0)?);
    for kind in [ObjectKind::Cubin, ObjectKind::Ptx] {
        let made = storing("4711").arch(device.arch()).output(kind).compile()?;
        let read = ObjectCode::from_file(folder.write("code", made.as_bytes()))?;
        assert_eq!(
            result(&Module::load(&read, device)?, "store", device)?,
            4711,
            "{kind}"
        );
    }
    Ok(())
}

fn a_template_runs_by_its_expression_from_the_cache_too() -> Outcome {
    let device = Device::new(0)?;
    let source = "namespace ops { template <int N> __global__ void add(int* x) { *x += N; } }";
    let program = Program::new(source)
        .name_expression("ops::add<1>")
        .name_expression("ops::add<2>");
    for module in [program.build(device)?, program.build(device)?] {
        assert_eq!(
            [
                result(&module, "ops::add<1>", device)?,
                result(&module, "ops::add<2>", device)?
            ],
            [101, 102]
        );
    }
    Ok(())
}

fn lto_ir_does_not_load_without_a_linker() -> Outcome {
    let device = Device::new(0)?;
    assert_fails(
        storing("1").output(ObjectKind::LtoIr).build(device),
        ErrorKind::InvalidInput,
        &["Linker"],
    );
    let ir = ObjectCode::from_bytes([&b"\xed\x43\x4e\x7f"[..], &[0; 60]].concat())?;
    assert!(Module::load(&ir, device).is_err());
    Ok(())
}

fn each_gpu_gets_code_for_its_own_architecture() -> Outcome {
    let program = storing("__CUDA_ARCH__");
    assert_eq!(
        [
            stored(program.clone(), Device::new(0)?)?,
            stored(program, Device::new(1)?)?
        ],
        [800, 900]
    );
    Ok(())
}

fn a_gpu_newer_than_nvrtc_runs_ptx_for_the_highest_known_target() -> Outcome {
    assert_eq!(stored(storing("__CUDA_ARCH__"), Device::new(0)?)?, 900);
    Ok(())
}

fn a_gpu_older_than_nvrtc_13_supports_is_sent_to_nvrtc_12() -> Outcome {
    let parts = ["GPU 0", "sm_70", "install NVRTC 12"];
    assert_fails(
        storing("1").build(Device::new(0)?),
        ErrorKind::Unsupported,
        &parts,
    );
    Ok(())
}

fn only_an_nvrtc_of_a_newer_major_version_than_the_driver_is_refused() -> Outcome {
    // The search for NVRTC, which the first process has done, looks for a driver too.
    if crate::harness::role().is_none() {
        assert!(crate::harness::child("old driver").status()?.success());
        return Ok(());
    }
    cuspan_sim::set_machine("nvlink:1,driver=12.0".parse()?);
    // SAFETY: the simulator's functions are the driver's, and static.
    unsafe { Driver::install(cuspan_sim::resolve)? };
    let built = storing("1").build(Device::new(0)?);
    if ptx(&store_after("#define VALUE __CUDACC_VER_MAJOR__"))?.contains(", 12;") {
        // It gets as far as the driver, and a simulated one loads no real cubin.
        assert_fails(built, ErrorKind::Compile, &["cannot load a module"]);
    } else {
        let parts = [
            "too new for the driver",
            "CUDA 12.0",
            "pip install nvidia-cuda-nvrtc-cu12",
        ];
        assert_fails(built, ErrorKind::Unsupported, &parts);
    }
    Ok(())
}

fn linked_programs_run_with_and_without_optimisation() -> Outcome {
    let device = Device::new(0)?;
    for kind in [ObjectKind::Cubin, ObjectKind::Ptx, ObjectKind::LtoIr] {
        let part = |source| {
            program(source)
                .arch(device.arch())
                .relocatable(true)
                .output(kind)
        };
        let (library, caller) = (
            part(LIBRARY).compile()?,
            part(CALLER).name_expression("run<1>").compile()?,
        );
        let module = match Linker::new().input(&library).input(&caller).build(device) {
            Err(error) if error.kind() == ErrorKind::MissingLibrary => {
                return Err(skip("needs nvJitLink"));
            }
            built => built?,
        };
        assert_eq!(result(&module, "run<1>", device)?, 201, "{kind}");
    }
    Ok(())
}

fn a_fatbin_from_nvcc_runs_and_is_refused_when_cut() -> Outcome {
    let (folder, device) = (Folder::new(), Device::new(0)?);
    let mut nvcc = Command::new("nvcc");
    nvcc.args([
        "-fatbin",
        "-DVALUE=4711",
        &format!("-arch={}", device.arch()),
        "k.cu",
    ]);
    folder.write("k.cu", STORE);
    assert!(nvcc.current_dir(folder.path("")).status()?.success());

    let fatbin = ObjectCode::from_file(folder.path("k.fatbin"))?;
    assert_eq!(fatbin.kind(), ObjectKind::Fatbin);
    assert_eq!(
        result(&Module::load(&fatbin, device)?, "store", device)?,
        4711
    );
    let cut = &fatbin.as_bytes()[..fatbin.as_bytes().len() - 1];
    assert_fails(
        ObjectCode::from_bytes(cut),
        ErrorKind::InvalidInput,
        &["truncated"],
    );
    Ok(())
}

//! Cubins with one wrong bit. A crash of the linker or the driver ends the test's process, and so fails the test.

use std::ops::Range;

use cuspan_core::{Arch, Device, ErrorKind, Linker, Module, ObjectCode, Program};

use super::fixture::{assert_fails, program};
use crate::harness::{Outcome, gpu, host};

tests! {
    a_wrong_index_in_a_section_header_is_refused: host().nvrtc(),
    no_wrong_bit_in_the_section_headers_crashes_the_linker: host().nvrtc(),
    no_wrong_bit_in_the_section_headers_crashes_the_loader: gpu().alone(),
    cubins_of_every_architecture_and_option_pass_the_checks: host().nvrtc(),
}

const SOURCE: &str = r#"
    __device__ int counter = 3;
    __constant__ int table[4];
    __device__ __noinline__ int square(int x) { return x * x; }
    extern "C" __global__ void run(int* out) {
        __shared__ int tile[32];
        tile[threadIdx.x] = square(counter) + table[*out];
        __syncthreads();
        *out = tile[1];
    }"#;

const SECTION_HEADER: usize = 64;

fn section_table(cubin: &[u8]) -> Range<usize> {
    let start = u64::from_le_bytes(cubin[40..48].try_into().unwrap()) as usize;
    let count = usize::from(u16::from_le_bytes([cubin[60], cubin[61]]));
    start..start + count * SECTION_HEADER
}

/// The copies of a cubin that have one wrong bit in their section table, and that `from_bytes` accepts.
fn accepted_with_a_wrong_bit(cubin: &[u8]) -> impl Iterator<Item = ObjectCode> {
    section_table(cubin).filter_map(|at| {
        // One bit of each byte, and another for each section, keeps the test short.
        let mut damaged = cubin.to_vec();
        damaged[at] ^= 1 << (at / SECTION_HEADER % 8);
        ObjectCode::from_bytes(damaged).ok()
    })
}

fn a_wrong_index_in_a_section_header_is_refused() -> Outcome {
    let whole = program(SOURCE).relocatable(true).compile()?;
    for header in section_table(whole.as_bytes()).step_by(SECTION_HEADER) {
        // The third bytes of `sh_name`, `sh_link` and `sh_info`.
        for field in [2, 42, 46] {
            let mut damaged = whole.as_bytes().to_vec();
            damaged[header + field] ^= 0x40;
            assert_fails(
                ObjectCode::from_bytes(damaged),
                ErrorKind::InvalidInput,
                &["damaged"],
            );
        }
    }
    Ok(())
}

fn no_wrong_bit_in_the_section_headers_crashes_the_linker() -> Outcome {
    for arch in [Arch::new(8, 0), Arch::new(9, 0)] {
        let whole = program(SOURCE).arch(arch).relocatable(true).compile()?;
        for damaged in accepted_with_a_wrong_bit(whole.as_bytes()) {
            if let Err(error) = Linker::new().arch(arch).input(&damaged).link() {
                assert_eq!(error.kind(), ErrorKind::Compile, "{error}");
            }
        }
        Linker::new().arch(arch).input(&whole).link()?;
    }
    Ok(())
}

fn no_wrong_bit_in_the_section_headers_crashes_the_loader() -> Outcome {
    let gpu = Device::new(0)?;
    let whole = Program::new(SOURCE).arch(gpu.arch()).compile()?;
    for damaged in accepted_with_a_wrong_bit(whole.as_bytes()) {
        // Many bits do not matter, so the load may succeed or fail.
        let _ = Module::load(&damaged, gpu).and_then(|module| module.kernel("run"));
    }
    assert_eq!(Module::load(&whole, gpu)?.kernel("run")?.name(), "run");
    Ok(())
}

fn cubins_of_every_architecture_and_option_pass_the_checks() -> Outcome {
    let more = r#"
        __managed__ int managed;
        __device__ int (*pointer)(int) = square;
        extern __shared__ int dynamic[];
        __global__ void other(double* x) { printf("%d", pointer(managed) + dynamic[1]); assert(x); *x = sin(*x) / x[1]; }"#;
    for arch in ["sm_75", "sm_90a", "sm_100", "sm_120"] {
        let plain = Program::new(format!("{SOURCE}{more}")).arch(arch.parse()?);
        for variant in [
            plain.clone().flag("-G"),
            plain.clone().line_info(true),
            plain,
        ] {
            let part = variant.clone().relocatable(true).compile()?;
            let linked = Linker::new().arch(arch.parse()?).input(&part).link()?;
            for code in [variant.compile()?, part, linked] {
                assert_eq!(ObjectCode::from_bytes(code.as_bytes())?.kind(), code.kind());
            }
        }
    }
    Ok(())
}

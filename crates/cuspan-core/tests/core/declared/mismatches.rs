//! The compiler compares a declaration with its source.

use cuspan_core::{Device, ErrorKind};

use crate::harness::{Outcome, anywhere};

tests! {
    every_mismatch_is_refused_with_both_sides: anywhere(),
}

#[cuspan_core::kernels(source = r#"
    struct Point { float x; int y; double z; };
    struct Hidden { int rows; int stride; double scale; };
    struct Tagged { float x; int id; };
    #undef TILE
    #define TILE 16
    extern "C" __global__ void hidden(Hidden hidden) {}
    extern "C" __global__ void tagged(Tagged pair) {}
    extern "C" __global__ void address(float* x) {}
    extern "C" __global__ void element(const int* x) {}
    extern "C" __global__ void count(float a, float b) {}
    extern "C" __global__ void sign(int n) {}
    extern "C" __global__ void pointer(unsigned long long address) {}
    extern "C" __global__ void writes(double* x) {}
    extern "C" __global__ void reads(const short* x) {}
    extern "C" __global__ void vectors(const float4* x) {}
    extern "C" __global__ void layout(Point point) {}
    extern "C" __global__ void right(const void* any, const char* text, long n, float3 triple, float* const* table, const float (*m)[2][2]) {}
"#)]
#[allow(dead_code)]
// SAFETY: none of these can be loaded.
unsafe mod gpu {
    #[derive(Clone, Copy)]
    #[repr(C)]
    pub struct Point {
        x: f32,
        z: f64,
        y: f32,
    }

    #[derive(Clone, Copy)]
    #[repr(C)]
    pub struct Hidden {
        rows: i32,
        scale: f64,
    }

    const TILE: usize = 32;

    fn hidden(hidden: Hidden);
    fn tagged(pair: [f32; 2]);
    fn address(x: u64);
    unsafe fn element(x: &[f32]);
    fn count(a: f32);
    fn sign(n: u32);
    unsafe fn pointer(address: &[u64]);
    unsafe fn writes(x: &[f64]);
    unsafe fn reads(x: &mut [i16]);
    unsafe fn vectors(x: &[f32]);
    fn layout(point: Point);
    unsafe fn right(
        any: &[f32],
        text: &[u8],
        n: i64,
        triple: [f32; 3],
        table: &[u64],
        m: &[[[f32; 2]; 2]],
    );
}

fn every_mismatch_is_refused_with_both_sides() -> Outcome {
    let error = gpu::Kernels::load(Device::new(0)?).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Compile);
    let log = error.log().unwrap_or_default();
    let in_rust = [
        "struct 'Hidden' has padding in Rust where it has a field in CUDA",
        "kernel 'tagged' is 'pair: [f32; 2]' in Rust",
        "kernel 'address' is 'x: u64' in Rust",
        "'TILE' is a constant in Rust",
        "parameter 1 of kernel 'element' is 'x: &[f32]' in Rust, and another type in CUDA",
        "kernel 'count' has 1 parameters in Rust",
        "kernel 'sign' is 'n: u32' in Rust",
        "kernel 'pointer' is 'address: &[u64]' in Rust",
        "kernel 'writes' is 'x: &[f64]' in Rust, and not 'const' in CUDA",
        "kernel 'reads' is 'x: &mut [i16]' in Rust, and 'const' in CUDA",
        "kernel 'vectors' is 'x: &[f32]' in Rust, which is aligned to 4 bytes",
        "struct 'Point' has 24 bytes in Rust",
        "field 'Point::y' is 'f32' in Rust",
        "field 'Point::y' is at byte 16 in Rust",
    ];
    for words in in_rust {
        assert!(log.contains(words), "{words} is not in:\n{log}");
    }
    assert!(
        !log.contains("'right'") && !log.contains("'Point::x'"),
        "{log}"
    );
    // The compilers put spaces in different places.
    let tight = log.replace(' ', "");
    for in_cuda in ["void(constint*)", "void(float,float)", "void(constfloat4*)"] {
        assert!(tight.contains(in_cuda), "{in_cuda} is not in:\n{log}");
    }
    Ok(())
}

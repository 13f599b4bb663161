//! Flags, and launches with very many arguments. The examples `texture_filter` and `tensor_map` declare the other handles.

use cuspan_core::{Device, Flag};

use crate::harness::{Outcome, anywhere};

tests! {
    a_flag_and_more_than_32_arguments_are_passed: anywhere(),
}

#[cuspan_core::kernels(source = r#"
    #define EIGHT(p) int p##0, int p##1, int p##2, int p##3, int p##4, int p##5, int p##6, int p##7
    extern "C" __global__ void raise(volatile unsigned* flag, EIGHT(a), EIGHT(b), EIGHT(c), EIGHT(d), bool adds) {
        *flag = adds ? a0 + d7 : 0;
    }"#)]
// SAFETY: it writes only the flag.
unsafe mod gpu {
    #[grid(1)]
    #[block(1)]
    fn raise(
        flag: &Flag,
        a0: i32,
        a1: i32,
        a2: i32,
        a3: i32,
        a4: i32,
        a5: i32,
        a6: i32,
        a7: i32,
        b0: i32,
        b1: i32,
        b2: i32,
        b3: i32,
        b4: i32,
        b5: i32,
        b6: i32,
        b7: i32,
        c0: i32,
        c1: i32,
        c2: i32,
        c3: i32,
        c4: i32,
        c5: i32,
        c6: i32,
        c7: i32,
        d0: i32,
        d1: i32,
        d2: i32,
        d3: i32,
        d4: i32,
        d5: i32,
        d6: i32,
        stream: i32,
        config: bool,
    );
}

fn a_flag_and_more_than_32_arguments_are_passed() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    let flag = Flag::new(stream.device(), 0)?;
    gpu::Kernels::load(stream.device())?.raise(
        &stream, &flag, 3, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
        0, 0, 0, 0, 0, 0, 4, true,
    )?;
    stream.sync()?;
    assert_eq!(flag.get()?, 7);
    Ok(())
}

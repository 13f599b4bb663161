//! The types of arguments and elements.

use cuspan_core::{
    ByValue, Device, ErrorKind, LaunchConfig, Module, ObjectCode, ObjectKind, Program, Unpassed,
};

use crate::fixture::refused;
use crate::harness::{Outcome, anywhere};

tests! {
    an_integer_is_refused_for_a_float_and_the_reverse: anywhere(),
    a_struct_of_any_alignment_goes_by_value: anywhere(),
    an_element_may_be_an_array_of_any_length: anywhere(),
}

fn an_integer_is_refused_for_a_float_and_the_reverse() -> Outcome {
    let (gpu, one) = (Device::new(0)?, LaunchConfig::new(1, 1));
    let source = r#"extern "C" __global__ void mix(float* out, float a, int b, double c) { *out = a + b + c; }"#;
    let (program, stream) = (Program::new(source).arch(gpu.arch()), gpu.create_stream()?);
    let ptx = ObjectCode::from_bytes(
        program
            .clone()
            .output(ObjectKind::Ptx)
            .compile()?
            .as_bytes(),
    )?;
    // The second build comes from the cache.
    for module in [
        program.build(gpu)?,
        program.build(gpu)?,
        Module::load(&ptx, gpu)?,
    ] {
        let (mix, mut out, other) = (
            module.kernel("mix")?,
            stream.zeros::<f32>(1)?,
            stream.zeros::<u8>(1)?,
        );
        let (address, invalid) = (out.address(), ErrorKind::InvalidInput);
        // SAFETY: `mix` writes one float.
        unsafe {
            let launched = stream.launch(&mix, one, (&mut out, Unpassed(&other), 2, 3, 4.0));
            refused(launched, invalid, "for argument 2, but got an i32");
            refused(
                stream.launch(&mix, one, (&mut out, 2f32, 3f32, 4.0)),
                invalid,
                "argument 3, but got an f32",
            );
            refused(
                stream.launch(&mix, one, (&mut out, 2f32, 3, 4usize)),
                invalid,
                "argument 4, but got a usize",
            );
            stream.launch(
                &mix,
                one,
                (
                    address,
                    ByValue(2f32.to_bits()),
                    3u32,
                    4.0,
                    Unpassed(&mut out),
                ),
            )?;
        }
        assert_eq!(stream.download(&out)?, [9.0]);
    }
    Ok(())
}

fn a_struct_of_any_alignment_goes_by_value() -> Outcome {
    #[derive(Clone, Copy)]
    #[repr(C, align(128))]
    struct Wide(u32);
    let source = r#"struct alignas(128) Wide { unsigned n; };
        extern "C" __global__ void add(unsigned* out, Wide wide) { *out += wide.n; }"#;
    let gpu = Device::new(0)?;
    let (add, stream) = (
        Program::new(source).build(gpu)?.kernel("add")?,
        gpu.create_stream()?,
    );
    let mut out = stream.zeros::<u32>(1)?;
    // SAFETY: `add` writes one integer.
    (0..20).try_for_each(|n| unsafe {
        stream.launch(&add, LaunchConfig::new(1, 1), (&mut out, ByValue(Wide(n))))
    })?;
    assert_eq!(stream.download(&out)?, [190]);
    Ok(())
}

fn an_element_may_be_an_array_of_any_length() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    assert_eq!(
        stream.download(&stream.upload(&[[7i32; 34]; 2])?)?,
        [[7; 34]; 2]
    );
    Ok(())
}

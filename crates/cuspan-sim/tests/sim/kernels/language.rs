use std::ptr::null_mut;

use super::{assert_close, build_with_headers};
use crate::cuda::{Memory, Module, arg, enter, read, sync};
use crate::harness::{self, Outcome, anywhere};

const SOURCE: &str = include_str!("source/language.cu");
const NARROW: &str = include_str!("source/narrow.cu");

tests! {
    structs_and_vectors_have_the_layout_of_a_gpu: anywhere(),
    maths_functions_agree_with_the_cpu: anywhere(),
    lanes_of_bytes_wrap_or_saturate_and_alignment_is_kept: anywhere(),
    each_module_has_its_own_variables: anywhere(),
    templates_and_overloads_are_found_by_their_symbols: anywhere(),
    printf_reaches_standard_output: anywhere(),
    halves_round_to_nearest_even: anywhere(),
    arithmetic_on_halves_rounds_each_result: anywhere(),
}

#[repr(C, align(16))]
struct Affine {
    tag: u8,
    offset: f64,
    scale: [f32; 4],
}

fn structs_and_vectors_have_the_layout_of_a_gpu() -> Outcome {
    enter(0)?;
    let module = Module::build(SOURCE)?;
    let input = Memory::from(&[[1.25f32, 1.0, 2.0, 3.0], [1.75, 4.0, 5.0, 6.0]])?;
    let (out, rounded) = (Memory::new(32)?, Memory::new(8)?);
    let by = Affine {
        tag: 9,
        offset: 0.5,
        scale: [2.0, 3.0, 4.0, 5.0],
    };
    let arguments = [
        arg(&7u8),
        arg(&by),
        arg(&input.0),
        arg(&out.0),
        arg(&rounded.0),
    ];
    module.launch("transform", 1, 2, null_mut(), &arguments)?;
    assert_eq!(
        out.values::<f32>(8)?,
        [2.5, 3.0, 8.0, 15.5, 3.5, 12.0, 20.0, 30.5]
    );
    assert_eq!(rounded.values::<u8>(8)?, [2, 7, 9, 0, 4, 7, 9, 1]);

    for (index, wanted) in [(0, 1), (16, 32), (48, 8)].into_iter().enumerate() {
        let (mut offset, mut size) = (0, 0);
        call!(cuFuncGetParamInfo_v12040(
            module.function("transform")?,
            index,
            &mut offset,
            &mut size
        ))?;
        assert_eq!((offset, size), wanted);
    }
    Ok(())
}

fn maths_functions_agree_with_the_cpu() -> Outcome {
    enter(0)?;
    let values = [0.3f32, 1.0, 2.7, 9.5];
    let (input, results) = (Memory::from(&values)?, Memory::new(4 * 14 * 4)?);
    Module::build(SOURCE)?.launch("maths", 1, 4, null_mut(), &[arg(&input.0), arg(&results.0)])?;
    for (single, got) in values.into_iter().zip(results.values::<[f32; 14]>(4)?) {
        let x = f64::from(single);
        let power = x.log2().floor() + 1.0;
        let bits = single.to_bits().count_ones() + (power as i32 + 8).leading_zeros();
        let first = [
            x.sqrt(),
            1.0 / x.sqrt(),
            x.exp(),
            x.ln(),
            x.powf(1.5),
            x.tanh(),
            x * x + 1.0,
        ];
        let second = [
            x.floor(),
            x.atan2(2.0),
            x.max(2.0),
            x / power.exp2(),
            x.sin(),
            x.cos(),
            bits.into(),
        ];
        assert_close(&got, &[first, second].concat());
    }
    Ok(())
}

fn lanes_of_bytes_wrap_or_saturate_and_alignment_is_kept() -> Outcome {
    enter(0)?;
    // As signed lanes, from the lowest: 100, -100, 3, -1 and 100, 100, -2, -1.
    let (x, y, out) = (0xFF03_9C64u32, 0xFFFE_6464u32, Memory::new(40)?);
    Module::build(SOURCE)?.launch("lanes", 1, 1, null_mut(), &[arg(&x), arg(&y), arg(&out.0)])?;
    let dots = [0, 100 * 100 + 156 * 100 + 3 * 254 + 255 * 255 + 5];
    let lanes = [
        0xFE01_00C8,
        0x0005_3800,
        0xFE01_007F,
        0x0005_8000,
        0xFF00_00FF,
        0x00FF_FF00,
    ];
    assert_eq!(
        out.values::<u32>(10)?,
        [&dots[..], &lanes, &[0, 8]].concat()
    );
    Ok(())
}

fn each_module_has_its_own_variables() -> Outcome {
    enter(0)?;
    let modules = [Module::build(SOURCE)?, Module::build(SOURCE)?];
    let (weights, size) = modules[1].variable(c"weights")?;
    assert_eq!(size, 16);
    call!(cuMemcpyHtoD_v3020(weights, arg(&[10, 20, 30, 40]), 16))?;
    for (module, wanted) in modules.iter().zip([110, 200]) {
        module.launch("weigh", 1, 4, null_mut(), &[])?;
        assert_eq!(
            read::<i32>(null_mut(), module.variable(c"total")?.0, 1)?,
            [wanted]
        );
    }
    Ok(())
}

fn templates_and_overloads_are_found_by_their_symbols() -> Outcome {
    enter(0)?;
    let module = Module::with_names(SOURCE, &["shapes::ramp<float, 3>", "&total"])?;
    assert_eq!(module.lowered, ["_ZN6shapes4rampIfLi3EEEvPT_", "total"]);
    let out = Memory::new(12)?;
    module.launch(&module.lowered[0], 1, 3, null_mut(), &[arg(&out.0)])?;
    assert_eq!(out.values::<f32>(3)?, [0.0, 3.0, 6.0]);
    module.launch(
        "_ZN6shapes4rampIsLi7EEEvPT_",
        1,
        3,
        null_mut(),
        &[arg(&out.0)],
    )?;
    assert_eq!(out.values::<i16>(3)?, [0, 7, 14]);
    for (symbol, wanted) in [
        ("_Z10overloadedPi", 1),
        ("_Z10overloadedPii", 2),
        ("nested", 3),
    ] {
        module.launch(symbol, 1, 1, null_mut(), &[arg(&out.0), arg(&2)])?;
        assert_eq!(out.values::<i32>(1)?, [wanted]);
    }
    Ok(())
}

fn printf_reaches_standard_output() -> Outcome {
    if harness::role().is_some() {
        enter(0)?;
        Module::build(SOURCE)?.launch("greet", 1, 2, null_mut(), &[arg(&(1i64 << 40))])?;
        return sync();
    }
    let output = harness::child("printer").output()?;
    let text = String::from_utf8(output.stdout)?;
    assert!(
        output.status.success() && text.contains("thread 1 has 1.50, 1099511627776 and text\n"),
        "{text}"
    );
    Ok(())
}

fn halves_round_to_nearest_even() -> Outcome {
    enter(0)?;
    let tiniest = 2f32.powi(-24);
    // The input, then its bits and its value as a half.
    let cases = [
        (1.0, 0x3C00, 1.0),
        (-0.0, 0x8000, 0.0),
        (2049.0, 0x6800, 2048.0),
        (2051.0, 0x6802, 2052.0),
        (4095.0, 0x6C00, 4096.0),
        (65519.0, 0x7BFF, 65504.0),
        (-65520.0, 0xFC00, f32::NEG_INFINITY),
        (f32::MAX, 0x7C00, f32::INFINITY),
        (0.5 * tiniest, 0, 0.0),
        (1.5 * tiniest, 2, 2.0 * tiniest),
        (1e-40, 0, 0.0),
    ];
    let count = cases.len();
    let (input, bits, back) = (
        Memory::from(&cases.map(|case| case.0))?,
        Memory::new(4 * count)?,
        Memory::new(8 * count)?,
    );
    build_with_headers(NARROW)?.launch(
        "round_trip",
        1,
        count as u32,
        null_mut(),
        &[arg(&input.0), arg(&bits.0), arg(&back.0)],
    )?;
    let got = bits
        .values::<[u16; 2]>(count)?
        .into_iter()
        .zip(back.values::<[f32; 2]>(count)?);
    for (got, (input, half_bits, half)) in got.zip(cases) {
        let brain = (input.to_bits() + 0x7FFF + (input.to_bits() >> 16 & 1)) >> 16;
        assert_eq!(
            got,
            (
                [half_bits, brain as u16],
                [half, f32::from_bits(brain << 16)]
            ),
            "{input}"
        );
    }
    Ok(())
}

fn arithmetic_on_halves_rounds_each_result() -> Outcome {
    const THREE: u16 = 0x4200;
    const SIX: u16 = 0x4600;
    enter(0)?;
    let (total, out) = (Memory::from(&[0u16])?, Memory::new(20)?);
    build_with_headers(NARROW)?.launch(
        "arithmetic",
        1,
        2,
        null_mut(),
        &[arg(&THREE), arg(&total.0), arg(&out.0)],
    )?;
    assert_eq!(out.values::<f32>(5)?, [4.75, -5.75, 2048.0, 260.0, 1.0]);
    assert_eq!(total.values::<u16>(1)?, [SIX]);
    Ok(())
}

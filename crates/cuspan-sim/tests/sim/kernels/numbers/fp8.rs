//! `cuda_fp8.h`.

use super::format::{Exact, Format, Integer, Mode};
use super::sweep::{Input, Sweep, integers};
use crate::harness::{Outcome, anywhere};

tests! {
    every_pair_of_fp8_values_widens: anywhere(),
    every_half_and_many_integers_round_to_fp8: anywhere(),
    floats_round_to_fp8_and_saturate_if_asked: anywhere(),
    scales_round_to_a_power_of_two: anywhere(),
}

fn formats() -> [(&'static Format, &'static str); 2] {
    [(Format::e4m3(), "e4m3"), (Format::e5m2(), "e5m2")]
}

fn saturated(format: &Format, code: u64) -> u64 {
    code - u64::from(code & 0x7F == format.overflow)
}

fn narrowed(format: &Format, x: f64, saturates: bool) -> u64 {
    if saturates && !x.is_nan() {
        saturated(format, format.nearest(x))
    } else {
        format.nearest(x)
    }
}

fn float_bits(x: f64) -> u64 {
    if x.is_nan() {
        0x7FFF_FFFF
    } else {
        (x as f32).to_bits().into()
    }
}

fn every_pair_of_fp8_values_widens() -> Outcome {
    let (half, brain, mut sweep) = (Format::half(), Format::bfloat16(), Sweep::new(""));
    for (format, name) in formats() {
        let [one, two, four] = ["", "x2", "x4"].map(|pack| format!("as<__nv_fp8{pack}_{name}>(a)"));
        let halves = move |[a, ..]: Input| {
            half.nearest(format.value(a)) | half.nearest(format.value(a >> 8)) << 16
        };
        let floats =
            move |a: u64| float_bits(format.value(a)) | float_bits(format.value(a >> 8)) << 32;
        sweep.exact(format!("float({one})"), move |[a, ..]| {
            float_bits(format.value(a))
        });
        sweep.exact(format!("__half({one})"), move |[a, ..]| {
            half.nearest(format.value(a))
        });
        sweep.exact(format!("__nv_bfloat16({one})"), move |[a, ..]| {
            brain.nearest(format.value(a))
        });
        sweep.exact(format!("bool({one})"), move |[a, ..]| {
            (format.value(a) != 0.0).into()
        });
        sweep.exact(format!("__half2({two})"), halves);
        sweep.exact(
            format!(
                "__nv_cvt_fp8x2_to_halfraw2(a, __NV_{})",
                name.to_uppercase()
            ),
            halves,
        );
        sweep.exact(format!("float2({two})"), move |[a, ..]| floats(a));
        sweep.exact(
            format!("make_float2(float4({four}).x, float4({four}).y)"),
            move |[a, ..]| floats(a),
        );
        sweep.exact(
            format!("make_float2(float4({four}).z, float4({four}).w)"),
            move |[a, ..]| floats(a >> 16),
        );
        for integer in Integer::ALL {
            sweep.exact(format!("({}){one}", integer.name), move |[a, ..]| {
                integer.saturate(format.value(a).trunc(), false)
            });
        }
    }
    sweep.check(
        &(0..1 << 16)
            .map(|pair: u64| [pair | (pair ^ 0xA55A) << 16, 0, 0])
            .collect::<Vec<Input>>(),
    )
}

fn every_half_and_many_integers_round_to_fp8() -> Outcome {
    let mut sweep = Sweep::new("");
    for (format, name) in formats() {
        for (wide, word, of) in [
            (Format::half(), "half", "__half"),
            (Format::bfloat16(), "bfloat16", "__nv_bfloat16"),
        ] {
            let one = move |a: u64, saturates| narrowed(format, wide.value(a), saturates);
            let (pair, flipped) = (
                format!("{of}2(as<{of}>(a), as<{of}>(~a))"),
                format!("{of}2(as<{of}>(a + 1), as<{of}>(a))"),
            );
            sweep.exact(format!("__nv_fp8_{name}(as<{of}>(a))"), move |[a, ..]| {
                one(a, true)
            });
            sweep.exact(
                format!("__nv_fp8x4_{name}({pair}, {flipped})"),
                move |[a, ..]| {
                    [a, a.wrapping_add(1), !a, a]
                        .into_iter()
                        .fold(0, |all, code| all << 8 | one(code, true))
                },
            );
            let call = format!(
                "__nv_cvt_{word}raw2_to_fp8x2({pair}, __NV_NOSAT, __NV_{})",
                name.to_uppercase()
            );
            sweep.exact(call, move |[a, ..]| one(a, false) | one(!a, false) << 8);
        }
        for integer in Integer::ALL.into_iter().filter(|integer| integer.bits > 8) {
            sweep.exact(
                format!("__nv_fp8_{name}(({})a)", integer.name),
                move |[a, ..]| {
                    saturated(
                        format,
                        format.round(Exact::integer(integer.value(a)), Mode::Nearest),
                    )
                },
            );
        }
    }
    sweep.check(&integers())
}

fn floats_round_to_fp8_and_saturate_if_asked() -> Outcome {
    let mut sweep = Sweep::new("float x = as<float>(a); double y = as<double>(b);");
    for (format, name) in formats() {
        let single =
            move |a: u64, saturates| narrowed(format, f32::from_bits(a as u32).into(), saturates);
        // Only from a double does a NaN keep its sign, and in E5M2 a bit of its payload.
        let double = move |b: u64, saturates| match f64::from_bits(b) {
            y if y.is_nan() => b >> 63 << 7 | 0x7E | u64::from(name == "e4m3") | b >> 50 & 1,
            y => narrowed(format, y, saturates),
        };
        for (saturates, mode) in [(true, "__NV_SATFINITE"), (false, "__NV_NOSAT")] {
            let how: String = format!("{mode}, __NV_{}", name.to_uppercase());
            sweep.exact(
                format!("__nv_cvt_float_to_fp8(x, {how})"),
                move |[a, ..]| single(a, saturates),
            );
            sweep.exact(
                format!("__nv_cvt_double_to_fp8(y, {how})"),
                move |[_, b, _]| double(b, saturates),
            );
            sweep.exact(
                format!("__nv_cvt_float2_to_fp8x2(make_float2(0, x), {how})"),
                move |[a, ..]| single(a, saturates) << 8,
            );
        }
        sweep.exact(format!("__nv_fp8_{name}(x)"), move |[a, ..]| {
            single(a, true)
        });
        sweep.exact(
            format!("__nv_fp8x2_{name}(make_double2(y, 0))"),
            move |[_, b, _]| double(b, true),
        );
        sweep.exact(
            format!("__nv_fp8x4_{name}(make_float4(x, 0, 0, x))"),
            move |[a, ..]| single(a, true) * 0x100_0001,
        );
    }
    sweep.check(&formats().map(|(format, _)| format.boundaries()).concat())
}

fn scales_round_to_a_power_of_two() -> Outcome {
    let scale = |code: u64| {
        if code == 0xFF {
            f64::NAN
        } else {
            f64::from_bits((code + 1023 - 127) << 52)
        }
    };
    let (powers, brain) = (
        &*(0..0xFF).map(scale).collect::<Vec<f64>>().leak(),
        Format::bfloat16(),
    );
    let rounded = move |x: f64, up: bool, saturates: bool| -> u64 {
        let code: usize = match x.abs() {
            size if size.is_nan() => return 0xFF,
            size if up || size.is_infinite() => powers.partition_point(|power| *power < size),
            size => powers
                .partition_point(|power| *power <= size)
                .saturating_sub(1),
        };
        (code as u64).min(0xFF - u64::from(saturates))
    };
    let single = |a: u64| f64::from(f32::from_bits(a as u32));
    let mut sweep = Sweep::new("");
    for (up, direction) in [(false, "cudaRoundZero"), (true, "cudaRoundPosInf")] {
        for (saturates, mode) in [(true, "__NV_SATFINITE"), (false, "__NV_NOSAT")] {
            let call = |from: &str, value: &str| {
                format!("__nv_cvt_{from}_to_e8m0({value}, {mode}, {direction})")
            };
            sweep.exact(call("float", "as<float>(a)"), move |[a, ..]| {
                rounded(single(a), up, saturates)
            });
            sweep.exact(call("double", "as<double>(b)"), move |[_, b, _]| {
                rounded(f64::from_bits(b), up, saturates)
            });
            sweep.exact(
                call("bfloat16raw", "as<__nv_bfloat16>(a >> 16)"),
                move |[a, ..]| rounded(brain.value(a >> 16), up, saturates),
            );
        }
    }
    sweep.exact("__nv_fp8_e8m0(as<float>(a))", move |[a, ..]| {
        rounded(single(a), true, true)
    });
    sweep.exact("__nv_cvt_e8m0_to_bf16raw(a >> 17)", move |[a, ..]| {
        brain.nearest(scale(a >> 17 & 0xFF))
    });
    sweep.exact("float(as<__nv_fp8_e8m0>(a >> 17))", move |[a, ..]| {
        brain.nearest(scale(a >> 17 & 0xFF)) << 16
    });
    sweep.check(&brain.boundaries())
}

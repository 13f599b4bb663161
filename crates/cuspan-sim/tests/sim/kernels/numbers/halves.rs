//! `cuda_fp16.h` and `cuda_bf16.h`.

use super::format::{Exact, Format, Integer, Mode};
use super::sweep::{Input, Sweep, integers, scattered};
use crate::harness::{Outcome, anywhere};

tests! {
    every_half_converts_to_other_types_in_each_mode: anywhere(),
    floats_round_to_halves_in_each_mode: anywhere(),
    integers_round_to_halves_in_each_mode: anywhere(),
    functions_of_every_half_are_within_one_step: anywhere(),
    arithmetic_on_halves_is_rounded_once: anywhere(),
    halves_compare_and_pair_up: anywhere(),
}

type Unary = fn(f64) -> f64;
type Binary = fn(f64, f64) -> f64;

/// Runs `body` for each type with its spelling in function names, and a sweep in which `x`, `y` and `z` are of that type `T`, and
/// `p`, `q` and `r` pairs of it.
fn for_both(body: fn(&'static Format, &str, &mut Sweep) -> Vec<Input>) -> Outcome {
    let types = [
        (Format::half(), "half", "__half"),
        (Format::bfloat16(), "bfloat16", "__nv_bfloat16"),
    ];
    let failures = types.into_iter().filter_map(|(format, word, name)| {
        let mut sweep = Sweep::new(format!(
            "typedef {name} T; typedef {name}2 P;
            T x = as<T>(a), y = as<T>(b), z = as<T>(c);
            P p(x, as<T>(a >> 16)), q(y, as<T>(b >> 16)), r(z, as<T>(c >> 16));"
        ));
        let inputs: Vec<Input> = body(format, word, &mut sweep);
        sweep.check(&inputs).err()
    });
    failures
        .reduce(|first, second| format!("{first}\n{second}").into())
        .map_or(Ok(()), Err)
}

/// Every value in each half of `a`.
fn every_value() -> Vec<Input> {
    (0..1 << 16)
        .map(|code: u64| [code | (code ^ 0xA5A5) << 16, 0, 0])
        .collect()
}

/// All triples of special values, and a scattering: of any values, of close ones, and of ones near 1 with a tiny third.
fn triples(format: &Format) -> Vec<Input> {
    let one: u64 = format.nearest(1.0);
    let sizes = [
        0,
        1,
        one,
        one + 1,
        format.overflow - 1,
        format.overflow,
        format.overflow + 1,
        0x7FFF,
    ];
    let special = |at: usize| (sizes[at % 8] | (at as u64 & 8) << 12) * 0x1_0001;
    let all = (0..4096).map(|at| [special(at), special(at >> 4), special(at >> 8)]);
    let spread = scattered(8192).flat_map(|[a, b, c]| {
        let near_one = |word: u64| (word & 0x83F8_83F8) | (one * 0x1_0001);
        [
            [a, b, c],
            [a, a ^ (b & 0x87FF_87FF), a ^ (c & 0x87FF_87FF)],
            [near_one(a), near_one(b), c & 0x8003_8003],
        ]
    });
    all.chain(spread.map(|words| words.map(|word| word & 0xFFFF_FFFF)))
        .collect()
}

fn for_each_half(model: impl Fn(Input) -> u64) -> impl Fn(Input) -> u64 {
    move |words| {
        model(words.map(|word| word & 0xFFFF)) | model(words.map(|word| word >> 16 & 0xFFFF)) << 16
    }
}

/// Checks an expression of `x`, `y` and `z`, and its form for pairs.
fn with_pairs(
    sweep: &mut Sweep,
    one: &str,
    two: &str,
    model: impl Fn(Input) -> u64 + Copy + 'static,
) {
    sweep.exact(one, model);
    sweep.exact(two, for_each_half(model));
}

/// Whether each half of two words is at most `steps` values apart. CUDA does not say which NaN these functions give.
fn within(format: &'static Format, steps: u64) -> impl Fn(u64, u64) -> bool {
    move |got, wanted| {
        [0, 16]
            .map(|by| [got >> by & 0xFFFF, wanted >> by & 0xFFFF])
            .into_iter()
            .all(
                |codes| match codes.map(|code| format.value(code).is_nan()) {
                    [false, false] => codes[0].abs_diff(codes[1]) <= steps,
                    [first, second] => first && second,
                },
            )
    }
}

/// The same for two floats, which must be equal or both NaN.
fn same_floats(got: u64, wanted: u64) -> bool {
    let halves = [0, 32].map(|by| [(got >> by) as u32, (wanted >> by) as u32]);
    halves
        .into_iter()
        .all(|bits| bits[0] == bits[1] || bits.into_iter().all(|x| f32::from_bits(x).is_nan()))
}

fn every_half_converts_to_other_types_in_each_mode() -> Outcome {
    for_both(|format, word, sweep| {
        let widened = move |[a, ..]: Input| u64::from((format.value(a) as f32).to_bits());
        sweep.close(format!("__{word}2float(x)"), widened, same_floats);
        sweep.close("(float)x", widened, same_floats);
        let both = move |[a, ..]: Input| widened([a; 3]) | widened([a >> 16; 3]) << 32;
        sweep.close(format!("__{word}22float2(p)"), both, same_floats);
        sweep.exact("(bool)x", move |[a, ..]| (format.value(a) != 0.0).into());
        let (other, name) = if word == "half" {
            (Format::bfloat16(), "__nv_bfloat16")
        } else {
            (Format::half(), "__half")
        };
        sweep.close(
            format!("{name}(x)"),
            move |[a, ..]| other.nearest(format.value(a)),
            within(other, 0),
        );
        for integer in Integer::ALL {
            let model = |mode: Mode| {
                move |[a, ..]: Input| integer.saturate(mode.whole(format.value(a)), false)
            };
            sweep.exact(format!("({})x", integer.name), model(Mode::Zero));
            for (mode, suffix) in Mode::ALL
                .into_iter()
                .filter(|(mode, _)| integer.bits > 8 || *mode == Mode::Zero)
            {
                sweep.exact(
                    format!("__{word}2{}_{suffix}(x)", integer.word),
                    model(mode),
                );
            }
        }
        every_value()
    })
}

fn floats_round_to_halves_in_each_mode() -> Outcome {
    for_both(|format, word, sweep| {
        let single = |mode| {
            move |[a, ..]: Input| format.round(Exact(f32::from_bits(a as u32).into(), 0.0), mode)
        };
        for (mode, suffix) in Mode::ALL {
            sweep.exact(
                format!("__float2{word}_{suffix}(as<float>(a))"),
                single(mode),
            );
        }
        let nearest = single(Mode::Nearest);
        sweep.exact("T(as<float>(a))", nearest);
        sweep.exact(
            format!("__floats2{word}2_rn(0, as<float>(a))"),
            move |words| nearest(words) << 16,
        );
        let double = |[_, b, _]: Input| format.nearest(f64::from_bits(b));
        sweep.close(
            format!("__double2{word}(as<double>(b))"),
            double,
            within(format, 0),
        );
        format.boundaries()
    })
}

fn integers_round_to_halves_in_each_mode() -> Outcome {
    for_both(|format, word, sweep| {
        for integer in Integer::ALL.into_iter().filter(|integer| integer.bits > 8) {
            let model =
                |mode| move |[a, ..]: Input| format.round(Exact::integer(integer.value(a)), mode);
            sweep.exact(format!("T(({})a)", integer.name), model(Mode::Nearest));
            for (mode, suffix) in Mode::ALL {
                sweep.exact(
                    format!("__{}2{word}_{suffix}(a)", integer.word),
                    model(mode),
                );
            }
        }
        integers()
    })
}

fn functions_of_every_half_are_within_one_step() -> Outcome {
    for_both(|format, _, sweep| {
        let model =
            |function: Unary| move |[a, ..]: Input| format.nearest(function(format.value(a)));
        let exact: [(&str, &str, Unary); 7] = [
            ("hfloor(x)", "h2floor(p)", f64::floor),
            ("hceil(x)", "h2ceil(p)", f64::ceil),
            ("htrunc(x)", "h2trunc(p)", f64::trunc),
            ("hrint(x)", "h2rint(p)", f64::round_ties_even),
            ("__habs(x)", "__habs2(p)", f64::abs),
            ("-x", "-p", |x| -x),
            ("++(y = x)", "++(q = p)", |x| x + 1.0),
        ];
        for (one, two, function) in exact {
            sweep.close(one, model(function), within(format, 0));
            sweep.close(two, for_each_half(model(function)), within(format, 0));
        }
        with_pairs(
            sweep,
            "T(__hisnan(x) ? 1.0f : 0.0f)",
            "__hisnan2(p)",
            model(|x| x.is_nan().into()),
        );
        sweep.exact("__hisinf(x) + 1", |[a, ..]| match format.value(a) {
            x if x.is_infinite() => 2 * u64::from(x > 0.0),
            _ => 1,
        });
        let approximate: [(&str, Unary); 12] = [
            ("sqrt", f64::sqrt),
            ("rsqrt", |x| 1.0 / x.sqrt()),
            ("rcp", f64::recip),
            ("sin", f64::sin),
            ("cos", f64::cos),
            ("tanh", f64::tanh),
            ("exp", f64::exp),
            ("exp2", f64::exp2),
            ("exp10", |x| 10f64.powf(x)),
            ("log", f64::ln),
            ("log2", f64::log2),
            ("log10", f64::log10),
        ];
        for (name, function) in approximate {
            sweep.close(format!("h{name}(x)"), model(function), within(format, 1));
            sweep.close(
                format!("h2{name}(p)"),
                for_each_half(model(function)),
                within(format, 1),
            );
        }
        every_value()
    })
}

/// NaN and -0 give +0.
fn saturated(x: f64) -> f64 {
    if x > 0.0 { x.min(1.0) } else { 0.0 }
}

/// With -0 below +0, and passing over a NaN.
fn least(x: f64, y: f64) -> f64 {
    if y.is_nan() || (!x.is_nan() && x.total_cmp(&y).is_le()) {
        x
    } else {
        y
    }
}

fn arithmetic_on_halves_is_rounded_once() -> Outcome {
    for_both(|format, _, sweep| {
        let model = |function: Binary, after: Unary| {
            move |[a, b, _]: Input| {
                format.nearest(after(function(format.value(a), format.value(b))))
            }
        };
        let basic: [(&str, &str, Binary); 3] = [
            ("add", "+", |x, y| x + y),
            ("sub", "-", |x, y| x - y),
            ("mul", "*", |x, y| x * y),
        ];
        for (name, sign, function) in basic {
            with_pairs(
                sweep,
                &format!("x {sign} y"),
                &format!("p {sign} q"),
                model(function, |x| x),
            );
            for (suffix, after) in [("_rn", (|x| x) as Unary), ("_sat", saturated)] {
                let (one, two) = (
                    format!("__h{name}{suffix}(x, y)"),
                    format!("__h{name}2{suffix}(p, q)"),
                );
                with_pairs(sweep, &one, &two, model(function, after));
            }
        }
        let others: [(&str, &str, Binary); 5] = [
            ("x / y", "p / q", |x, y| x / y),
            ("__hmin(x, y)", "__hmin2(p, q)", least),
            ("__hmax(x, y)", "__hmax2(p, q)", |x, y| -least(-x, -y)),
            ("__hmin_nan(x, y)", "__hmin2_nan(p, q)", |x, y| {
                if x.is_nan() || y.is_nan() {
                    f64::NAN
                } else {
                    least(x, y)
                }
            }),
            ("__hmax_nan(x, y)", "__hmax2_nan(p, q)", |x, y| {
                if x.is_nan() || y.is_nan() {
                    f64::NAN
                } else {
                    -least(-x, -y)
                }
            }),
        ];
        others
            .into_iter()
            .for_each(|(one, two, function)| with_pairs(sweep, one, two, model(function, |x| x)));

        let fused = |[a, b, c]: Input| {
            format.round(
                Exact::sum(format.value(a) * format.value(b), format.value(c)),
                Mode::Nearest,
            )
        };
        let endings: [(&str, Unary); 3] = [
            ("", |x| x),
            ("_sat", saturated),
            ("_relu", |x| if x <= 0.0 { 0.0 } else { x }),
        ];
        for (suffix, after) in endings {
            let (one, two) = (
                format!("__hfma{suffix}(x, y, z)"),
                format!("__hfma2{suffix}(p, q, r)"),
            );
            with_pairs(sweep, &one, &two, move |words| {
                format.nearest(after(format.value(fused(words))))
            });
        }
        sweep.exact("__hcmadd(p, q, r)", move |[a, b, c]| {
            fused([(a >> 16) ^ 0x8000, b >> 16, fused([a, b, c])])
                | fused([a >> 16, b, fused([a, b >> 16, c >> 16])]) << 16
        });
        triples(format)
    })
}

fn halves_compare_and_pair_up() -> Outcome {
    for_both(|format, word, sweep| {
        // Whether each holds for less, equal and greater.
        let relations = [
            ("eq", "==", [0, 1, 0]),
            ("ne", "!=", [1, 0, 1]),
            ("lt", "<", [1, 0, 0]),
            ("le", "<=", [1, 1, 0]),
            ("gt", ">", [0, 0, 1]),
            ("ge", ">=", [0, 1, 1]),
        ];
        let one: u64 = format.nearest(1.0);
        for ((name, sign, answers), (suffix, unordered)) in relations
            .into_iter()
            .flat_map(|it| [(it, ("", 0)), (it, ("u", 1))])
        {
            let holds = move |[a, b, _]: Input| -> u64 {
                format
                    .value(a)
                    .partial_cmp(&format.value(b))
                    .map_or(unordered, |order| answers[(order as i32 + 1) as usize])
            };
            let both = move |words| u64::from(for_each_half(holds)(words) == 0x1_0001);
            sweep.exact(format!("__h{name}{suffix}(x, y)"), holds);
            sweep.exact(
                format!("__h{name}{suffix}2(p, q)"),
                for_each_half(move |words| holds(words) * one),
            );
            sweep.exact(
                format!("__h{name}{suffix}2_mask(p, q)"),
                for_each_half(move |words| holds(words) * 0xFFFF),
            );
            sweep.exact(format!("__hb{name}{suffix}2(p, q)"), both);
            if (name == "ne") == (unordered == 1) {
                sweep.exact(format!("x {sign} y"), holds);
                sweep.exact(format!("p {sign} q"), both);
            }
        }
        sweep.exact(format!("__lows2{word}2(p, q)"), |[a, b, _]| {
            a & 0xFFFF | (b & 0xFFFF) << 16
        });
        sweep.exact(format!("__highs2{word}2(p, q)"), |[a, b, _]| {
            a >> 16 | b & 0xFFFF_0000
        });
        sweep.exact(
            format!("__halves2{word}2(__high2{word}(p), __low2{word}(q))"),
            |[a, b, _]| a >> 16 | (b & 0xFFFF) << 16,
        );
        sweep.exact("__lowhigh2highlow(p)", |[a, ..]| {
            (a as u32).rotate_left(16).into()
        });
        triples(format)
    })
}

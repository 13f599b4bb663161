//! The built-in intrinsics of floats, doubles and packed integers.

use super::format::{Exact, Format, Integer, Mode};
use super::sweep::{Input, Sweep, integers, scattered};
use crate::harness::{Outcome, anywhere};

tests! {
    floats_become_integers_in_each_mode: anywhere(),
    floats_are_rounded_in_each_direction: anywhere(),
    packed_integers_are_worked_lane_by_lane: anywhere(),
}

fn single(word: u64) -> f64 {
    f32::from_bits(word as u32).into()
}

fn floats_become_integers_in_each_mode() -> Outcome {
    let mut sweep = Sweep::new("");
    for integer in Integer::ALL.into_iter().filter(|integer| integer.bits > 16) {
        for (mode, suffix) in Mode::ALL {
            let name: String = format!("2{}_{suffix}", integer.word);
            sweep.exact(format!("__float{name}(as<float>(a))"), move |[a, ..]| {
                integer.saturate(mode.whole(single(a)), false)
            });
            sweep.exact(
                format!("__double{name}(as<double>(b))"),
                move |[_, b, _]| integer.saturate(mode.whole(f64::from_bits(b)), true),
            );
        }
    }
    sweep.check(&Format::e5m2().boundaries())
}

/// Steps from the nearest float if that lies on the wrong side.
fn directed(Exact(x, short): Exact, mode: Mode) -> u64 {
    let nearest: f32 = x as f32;
    let (exact, rounded): ((f64, f64), (f64, f64)) = ((x, short), (nearest.into(), 0.0));
    let goes_up: bool = mode == Mode::Up || (mode == Mode::Zero && x < 0.0);
    let result: f32 = match goes_up {
        true if rounded < exact => nearest.next_up(),
        false if rounded > exact => nearest.next_down(),
        _ => nearest,
    };
    result.to_bits().into()
}

fn floats_are_rounded_in_each_direction() -> Outcome {
    let mut sweep = Sweep::new("float x = as<float>(b), y = as<float>(b >> 32), z = as<float>(c);");
    for (mode, suffix) in Mode::ALL.into_iter().skip(1) {
        type Operation = fn(f64, f64, f64) -> Exact;
        let operations: [(&str, Operation); 7] = [
            ("__fadd@(x, y)", |x, y, _| Exact::sum(x, y)),
            ("__fsub@(x, y)", |x, y, _| Exact::sum(x, -y)),
            ("__fmul@(x, y)", |x, y, _| Exact(x * y, 0.0)),
            ("__fdiv@(x, y)", |x, y, _| Exact(x / y, 0.0)),
            ("__fsqrt@(fabsf(x))", |x, _, _| Exact(x.abs().sqrt(), 0.0)),
            ("__fmaf@(x, y, z)", |x, y, z| Exact::sum(x * y, z)),
            ("__double2float@(__dadd@(x, y))", |x, y, _| Exact::sum(x, y)),
        ];
        for (call, exact) in operations {
            let model = move |[_, b, c]: Input| {
                directed(exact(single(b), single(b >> 32), single(c)), mode)
            };
            sweep.exact(call.replace('@', &format!("_{suffix}")), model);
        }
        for integer in Integer::ALL.into_iter().filter(|integer| integer.bits > 16) {
            let model = move |[a, ..]: Input| directed(Exact::integer(integer.value(a)), mode);
            sweep.exact(format!("__{}2float_{suffix}(a)", integer.word), model);
        }
    }
    // An exponent without its last bit is never that of a NaN.
    let finite = |word: u64| word & !(1 << 23 | 1 << 55);
    let pairs = integers().into_iter().skip(60_000).zip(scattered(1 << 16));
    sweep.check(
        &pairs
            .map(|([a, ..], [_, b, c])| [a, finite(b), finite(c)])
            .collect::<Vec<Input>>(),
    )
}

fn packed_integers_are_worked_lane_by_lane() -> Outcome {
    // In a name, `?` is `s` or `u`, and results of a name with `ss` or `us` saturate.
    type Operation = fn(i64, i64) -> i64;
    let operations: [(&str, Operation); 18] = [
        ("add", |x, y| x + y),
        ("sub", |x, y| x - y),
        ("add?s", |x, y| x + y),
        ("sub?s", |x, y| x - y),
        ("min?", i64::min),
        ("max?", i64::max),
        ("avg?", |x, y| ((x + y) as f64 / 2.0).round() as i64),
        ("haddu", |x, y| (x + y) / 2),
        ("absdiff?", |x, y| (x - y).abs()),
        ("cmpeq", |x, y| -i64::from(x == y)),
        ("setne", |x, y| i64::from(x != y)),
        ("cmplt?", |x, y| -i64::from(x < y)),
        ("cmpge?", |x, y| -i64::from(x >= y)),
        ("setgt?", |x, y| i64::from(x > y)),
        ("abs", |x, _| x.abs()),
        ("absss", |x, _| x.abs()),
        ("neg", |x, _| -x),
        ("negss", |x, _| -x),
    ];
    let mut sweep = Sweep::new("");
    for lane in Integer::ALL.into_iter().filter(|lane| lane.bits < 32) {
        let (letter, count): (&str, u32) = (
            if lane.word.starts_with('u') { "u" } else { "s" },
            32 / lane.bits,
        );
        let lanes =
            move |word: u64| (0..count).map(move |at| lane.value(word >> (at * lane.bits)) as i64);
        for (pattern, operation) in operations {
            if !pattern.contains('?') && pattern.ends_with('u') != (letter == "u") {
                continue;
            }
            let name: String = pattern.replace('?', letter);
            let saturates: bool = name.ends_with("ss") || name.ends_with("us");
            let arguments: &str =
                if ["abs", "neg"].contains(&name.strip_suffix("ss").unwrap_or(&name)) {
                    "a"
                } else {
                    "a, b"
                };
            sweep.exact(
                format!("__v{name}{count}({arguments})"),
                move |[a, b, _]| {
                    let results = lanes(a).zip(lanes(b)).map(|(x, y)| operation(x, y));
                    let fit = |x: i64| {
                        if saturates {
                            lane.saturate(x as f64, false)
                        } else {
                            x as u64 % (1 << lane.bits)
                        }
                    };
                    results
                        .zip(0..)
                        .map(|(x, at): (i64, u32)| fit(x) << (at * lane.bits))
                        .sum()
                },
            );
        }
        sweep.exact(format!("__vsad{letter}{count}(a, b)"), move |[a, b, _]| {
            lanes(a).zip(lanes(b)).map(|(x, y)| x.abs_diff(y)).sum()
        });
    }
    let (int, signed) = (
        |word: u64| i64::from(word as i32),
        |x: i64| u64::from(x as u32),
    );
    sweep.exact("__hadd((int)a, (int)b)", move |[a, b, _]| {
        signed((int(a) + int(b)).div_euclid(2))
    });
    sweep.exact("__urhadd(a, b)", |[a, b, _]| (a + b).div_ceil(2));
    sweep.exact("__sad(a, b, c)", move |[a, b, c]| {
        signed((int(a) - int(b)).abs() + int(c))
    });
    sweep.exact("__vimax3_s32_relu(a, b, c)", move |[a, b, c]| {
        signed(int(a).max(int(b)).max(int(c)).max(0))
    });
    sweep.exact("__viaddmin_u32(a, b, c)", |[a, b, c]| {
        ((a + b) & 0xFFFF_FFFF).min(c)
    });
    sweep.exact("__funnelshift_lc(a, b, c % 64)", |[a, b, c]| {
        (b << 32 | a) << (c % 64).min(32) >> 32
    });
    sweep.exact("__dp2a_hi((int)a, (int)b, (int)c)", move |[a, b, c]| {
        signed(
            int(c)
                + i64::from(a as i16) * i64::from((b >> 16) as i8)
                + i64::from((a >> 16) as i16) * i64::from((b >> 24) as i8),
        )
    });
    sweep.exact("__fns(a, b % 32, c % 8 + 1)", |[a, b, c]| {
        (b % 32..32)
            .filter(|bit| a >> bit & 1 == 1)
            .nth(c as usize % 8)
            .unwrap_or(0xFFFF_FFFF)
    });
    // The lowest lanes go through all pairs of bytes.
    let input = |(at, [a, b, c]): (u64, Input)| {
        [a << 8 | at & 0xFF, b << 8 | at >> 8, c].map(|word| word & 0xFFFF_FFFF)
    };
    sweep.check(
        &(0..)
            .zip(scattered(1 << 16))
            .map(input)
            .collect::<Vec<Input>>(),
    )
}

//! A small float format as the list of its values, and rounding as a search in that list.

use float8::{F8E4M3, F8E5M2};
use half::{bf16, f16};

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Nearest,
    Zero,
    Up,
    Down,
}

impl Mode {
    /// Each with the suffix of its functions.
    pub const ALL: [(Self, &str); 4] = [
        (Self::Nearest, "rn"),
        (Self::Zero, "rz"),
        (Self::Up, "ru"),
        (Self::Down, "rd"),
    ];

    pub fn whole(self, x: f64) -> f64 {
        [x.round_ties_even(), x.trunc(), x.ceil(), x.floor()][self as usize]
    }
}

/// An integer type of CUDA C++.
#[derive(Clone, Copy)]
pub struct Integer {
    pub name: &'static str,
    /// How intrinsics spell it.
    pub word: &'static str,
    pub bits: u32,
    signed: bool,
}

impl Integer {
    pub const ALL: [Self; 8] = [
        Self {
            name: "signed char",
            word: "char",
            bits: 8,
            signed: true,
        },
        Self {
            name: "unsigned char",
            word: "uchar",
            bits: 8,
            signed: false,
        },
        Self {
            name: "short",
            word: "short",
            bits: 16,
            signed: true,
        },
        Self {
            name: "unsigned short",
            word: "ushort",
            bits: 16,
            signed: false,
        },
        Self {
            name: "int",
            word: "int",
            bits: 32,
            signed: true,
        },
        Self {
            name: "unsigned",
            word: "uint",
            bits: 32,
            signed: false,
        },
        Self {
            name: "long long",
            word: "ll",
            bits: 64,
            signed: true,
        },
        Self {
            name: "unsigned long long",
            word: "ull",
            bits: 64,
            signed: false,
        },
    ];

    /// What the low bits of `word` stand for.
    pub fn value(self, word: u64) -> i128 {
        let top: u64 = word << (64 - self.bits);
        (if self.signed {
            i128::from(top as i64)
        } else {
            i128::from(top)
        }) >> (64 - self.bits)
    }

    /// The bits of the nearest value to a whole number. NaN gives the top bit where either side has 64 bits, and else 0.
    pub fn saturate(self, whole: f64, from_double: bool) -> u64 {
        let least: i128 = if self.signed {
            -1 << (self.bits - 1)
        } else {
            0
        };
        if whole.is_nan() {
            return u64::from(from_double || self.bits == 64) << (self.bits - 1);
        }
        (whole as i128).clamp(least, least + (1 << self.bits) - 1) as u64
            & (u64::MAX >> (64 - self.bits))
    }
}

/// A number as a double, and by how much that falls short of it.
#[derive(Clone, Copy)]
pub struct Exact(pub f64, pub f64);

impl Exact {
    pub fn integer(x: i128) -> Self {
        Self(x as f64, (x - (x as f64) as i128) as f64)
    }

    pub fn sum(x: f64, y: f64) -> Self {
        let (large, small): (f64, f64) = if x.abs() > y.abs() { (x, y) } else { (y, x) };
        Self(x + y, small - ((x + y) - large))
    }
}

pub struct Format {
    /// The sign's bit.
    pub sign: u64,
    /// Of every code below that.
    values: Vec<f64>,
    /// The code after the greatest finite one.
    pub overflow: u64,
}

impl Format {
    fn new(sign: u64, overflow: u64, value: fn(u64) -> f64) -> &'static Self {
        Box::leak(Box::new(Self {
            sign,
            overflow,
            values: (0..sign).map(value).collect(),
        }))
    }

    pub fn half() -> &'static Self {
        Self::new(0x8000, 0x7C00, |code| f16::from_bits(code as u16).to_f64())
    }

    pub fn bfloat16() -> &'static Self {
        Self::new(0x8000, 0x7F80, |code| bf16::from_bits(code as u16).to_f64())
    }

    pub fn e4m3() -> &'static Self {
        Self::new(0x80, 0x7F, |code| F8E4M3::from_bits(code as u8).to_f64())
    }

    pub fn e5m2() -> &'static Self {
        Self::new(0x80, 0x7C, |code| F8E5M2::from_bits(code as u8).to_f64())
    }

    /// What the low bits of `word` stand for.
    pub fn value(&self, word: u64) -> f64 {
        let size: f64 = self.values[(word % self.sign) as usize];
        if word & self.sign == 0 { size } else { -size }
    }

    pub fn nearest(&self, x: f64) -> u64 {
        self.round(Exact(x, 0.0), Mode::Nearest)
    }

    /// Halfway from a finite code to the next, which past the end is as far off as the one before.
    fn tie_above(&self, code: usize) -> f64 {
        let step: usize = code.min(self.overflow as usize - 2);
        self.values[code] + (self.values[step + 1] - self.values[step]) / 2.0
    }

    pub fn round(&self, Exact(x, short): Exact, mode: Mode) -> u64 {
        let sign: u64 = if x.is_sign_negative() { self.sign } else { 0 };
        if !x.is_finite() {
            return if x.is_nan() {
                self.sign - 1
            } else {
                sign | self.overflow
            };
        }
        let size: (f64, f64) = (x.abs(), short * x.signum());
        let below: usize = self.values[..self.overflow as usize]
            .partition_point(|value| (*value, 0.0) <= size)
            - 1;
        let tie: (f64, f64) = (self.tie_above(below), 0.0);
        let grows: bool = match mode {
            Mode::Nearest => size > tie || (size == tie && below % 2 == 1),
            Mode::Zero => false,
            Mode::Up | Mode::Down => {
                size > (self.values[below], 0.0) && (mode == Mode::Up) == (sign == 0)
            }
        };
        sign | (below as u64 + u64::from(grows))
    }

    /// Every finite value and every tie, each with its neighbours and with either sign, as the bits of a float and of a
    /// double. Then every exponent of those two, with infinities and NaNs.
    pub fn boundaries(&self) -> Vec<[u64; 3]> {
        let marks =
            (0..self.overflow as usize).flat_map(|code| [self.values[code], self.tie_above(code)]);
        let near = marks.flat_map(|x| [x, -x]).flat_map(|x| {
            [-1, 0, 1].map(|by: i32| {
                [
                    (x as f32).to_bits().wrapping_add_signed(by).into(),
                    x.to_bits().wrapping_add_signed(by.into()),
                    0,
                ]
            })
        });
        let far = (0..1 << 15).map(|top: u64| [top << 17, top << 49, 0]);
        near.chain(far).collect()
    }
}

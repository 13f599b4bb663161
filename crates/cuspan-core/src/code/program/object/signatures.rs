//! Which of a kernel's parameters are integers and which are floating-point, as its PTX tells.

use std::collections::BTreeMap;

use super::ptx::without_comments;

/// By each kernel's symbol, a letter for each parameter: `i`, `f` or `?`.
pub(in crate::code::program) type Signatures = BTreeMap<String, String>;

/// What kind of number a parameter or an argument is. Two go together unless they are an integer and a float.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Number {
    /// It is none, or that is not known.
    Other = 0,
    /// As a parameter, this may be a pointer too.
    Integer = 1,
    Float = 2,
}

impl Number {
    pub(crate) fn opposite(self) -> Self {
        match self {
            Self::Other => Self::Other,
            Self::Integer => Self::Float,
            Self::Float => Self::Integer,
        }
    }

    /// Two bits of a word, for a position. From the 33rd on, positions share them with earlier ones.
    #[inline]
    pub(crate) fn bits(self, position: usize) -> u64 {
        (self as u64) << (position % 32 * 2)
    }
}

pub(super) fn numbers(letters: &str) -> impl Iterator<Item = Number> {
    letters.chars().map(|letter| match letter {
        'i' => Number::Integer,
        'f' => Number::Float,
        _ => Number::Other,
    })
}

pub(in crate::code::program) fn in_ptx(ptx: &str) -> Signatures {
    let letter = |parameter: &str| match parameter
        .split_whitespace()
        .nth(1)
        .filter(|_| !parameter.contains('['))
    {
        Some(".f32" | ".f64") => 'f',
        Some(".u8" | ".u16" | ".u32" | ".u64" | ".s8" | ".s16" | ".s32" | ".s64") => 'i',
        _ => '?',
    };
    let signature = |entry: &str| {
        let (name, rest) = entry.split_once('(')?;
        Some((
            name.trim().to_owned(),
            rest.split_once(')')?.0.split(',').map(letter).collect(),
        ))
    };
    without_comments(ptx)
        .split(".entry")
        .skip(1)
        .filter_map(signature)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_typed_scalars_are_told() {
        let ptx = "// .entry no(.param .f32 x)\n.entry k(.param .u64 .ptr .align 1 a, .param .f32 b,\n\
                   .param .align 4 .b8 c[4], .param .b32 d, .param .f64 e[2]) { ret; }";
        assert_eq!(in_ptx(ptx), [("k".to_owned(), "if???".to_owned())].into());
    }
}

//! What is known of each kernel's parameters: their types from the [compiler](super::super::probe), or
//! else which of them PTX shows to be integers and which floating-point.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};

use borsh::{BorshDeserialize, BorshSerialize};

use super::ptx::without_comments;
use crate::code::{CudaType, Parameter};

/// By each kernel's symbol, a letter for each parameter: `i`, `f` or `?`.
pub(in crate::code::program) type Signatures = BTreeMap<String, String>;

/// By each kernel's symbol, the type of each parameter.
pub(in crate::code::program) type Types = BTreeMap<String, Vec<CudaType>>;

pub(super) fn parameter(letter: char) -> Parameter {
    match letter {
        'i' => Parameter::IntegerOrPointer,
        'f' => Parameter::Float,
        _ => Parameter::Unknown,
    }
}

/// Saved object code has these fields in this order.
impl BorshSerialize for CudaType {
    fn serialize<W: Write>(&self, writer: &mut W) -> io::Result<()> {
        let flags = [self.is_enum, self.is_pointer, self.is_const];
        (&self.base, self.base_size, flags).serialize(writer)
    }
}

impl BorshDeserialize for CudaType {
    fn deserialize_reader<R: Read>(reader: &mut R) -> io::Result<Self> {
        let (base, base_size, [is_enum, is_pointer, is_const]) =
            <(String, u32, [bool; 3])>::deserialize_reader(reader)?;
        Ok(Self {
            base,
            base_size,
            is_enum,
            is_pointer,
            is_const,
        })
    }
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

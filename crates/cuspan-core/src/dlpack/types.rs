//! The types of a tensor's elements.

use std::fmt;

use crate::memory::Element;

/// The type of a tensor's elements, in DLPack's terms. It prints as NumPy's name for it.
#[doc(alias = "DLDataType")]
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DataType {
    /// The kind of number, as a `DLDataTypeCode`.
    pub code: u8,
    /// The size of one lane.
    pub bits: u8,
    /// How many numbers make one element.
    pub lanes: u16,
}

/// An element that DLPack has a name for. Implement it for your own, such as a complex number.
pub trait Typed: Element {
    /// Its name there. A tensor is refused unless this has the element's size.
    const DATA_TYPE: DataType;
}

macro_rules! typed {
    ($code:literal: $($type:ty)*) => {$(
        impl Typed for $type {
            const DATA_TYPE: DataType = DataType { code: $code, bits: 8 * size_of::<Self>() as u8, lanes: 1 };
        }
    )*};
}

typed!(0: i8 i16 i32 i64);
typed!(1: u8 u16 u32 u64);
typed!(2: half::f16 f32 f64);
typed!(4: half::bf16);
#[cfg(feature = "fp8")]
typed!(10: crate::fp8::F8E4M3);
#[cfg(feature = "fp8")]
typed!(12: crate::fp8::F8E5M2);

impl DataType {
    pub(super) fn has_size_of<T>(self) -> bool {
        usize::from(self.bits) * usize::from(self.lanes) == 8 * size_of::<T>()
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { code, bits, lanes } = *self;
        match code {
            0 => write!(f, "int{bits}"),
            1 => write!(f, "uint{bits}"),
            2 => write!(f, "float{bits}"),
            4 => write!(f, "bfloat{bits}"),
            5 => write!(f, "complex{bits}"),
            6 => write!(f, "bool"),
            10 => write!(f, "float8_e4m3fn"),
            12 => write!(f, "float8_e5m2"),
            _ => write!(f, "type {code} of {bits} bits"),
        }?;
        if lanes == 1 {
            Ok(())
        } else {
            write!(f, " x {lanes}")
        }
    }
}

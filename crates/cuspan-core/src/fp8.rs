//! The 8-bit floats, as elements and kernel arguments.

use std::fmt;

macro_rules! floats {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        ///
        /// It is for storing, and has no arithmetic. To use another crate's type of the same format, [`cast`](crate::Buffer::cast) the buffer.
        #[derive(Clone, Copy, Default)]
        #[repr(transparent)]
        pub struct $name(u8);

        impl $name {
            /// The number with these bits.
            pub const fn from_bits(bits: u8) -> Self {
                Self(bits)
            }

            /// Its bits.
            pub const fn to_bits(self) -> u8 {
                self.0
            }

            /// The nearest finite one, with ties to even, or NaN for NaN.
            pub fn from_f32(value: f32) -> Self {
                Self(float8::$name::from_f32(value).to_bits())
            }

            /// Its exact value.
            pub fn to_f32(self) -> f32 {
                float8::$name::from_bits(self.0).to_f32()
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.to_f32() == other.to_f32()
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.to_f32().fmt(f)
            }
        }

        // SAFETY: it is one byte, and any bits are a value.
        unsafe impl bytemuck::Zeroable for $name {}
        // SAFETY: as above.
        unsafe impl bytemuck::Pod for $name {}
    )*};
}

floats! {
    /// A float with 4 bits of exponent and 3 of mantissa. It reaches 448, and has no infinity.
    #[doc(alias("__nv_fp8_e4m3", "float8_e4m3fn"))]
    F8E4M3;
    /// A float with 5 bits of exponent and 2 of mantissa. It reaches 57,344.
    #[doc(alias("__nv_fp8_e5m2", "float8_e5m2"))]
    F8E5M2;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_round_to_even_saturate_and_come_back() {
        let values = [17.0, 19.0, 1e9, f32::NEG_INFINITY];
        assert_eq!(
            values.map(|it| F8E4M3::from_f32(it).to_f32()),
            [16.0, 20.0, 448.0, -448.0]
        );
        assert_eq!(
            values.map(|it| F8E5M2::from_f32(it).to_f32()),
            [16.0, 20.0, 57_344.0, -57_344.0]
        );
        assert!(
            F8E4M3::from_f32(f32::NAN).to_f32().is_nan()
                && F8E5M2::from_f32(f32::NAN).to_f32().is_nan()
        );
        assert!(
            (0..0x7F)
                .all(|bits| F8E4M3::from_f32(F8E4M3::from_bits(bits).to_f32()).to_bits() == bits)
        );
        assert!(
            (0..0x7C)
                .all(|bits| F8E5M2::from_f32(F8E5M2::from_bits(bits).to_f32()).to_bits() == bits)
        );
    }
}

//! Spelling a Rust value as the C++ text of a macro.

use std::any::type_name;
use std::fmt::Display;

/// Returns the value as it prints, except that a float becomes a C++ floating-point constant of the same precision.
///
/// Rust prints `2.0` as `2`, which is an integer in C++.
pub(crate) fn spell<T: Display>(value: &T) -> String {
    let printed = value.to_string();
    if !prints_as_float(value, &printed) {
        return printed;
    }
    // The name also shows through references and boxes. The 16-bit floats print as `f32`.
    let name = type_name::<T>();
    let is_single = name.contains("f32") || name.contains("f16");
    let suffix = if is_single { "f" } else { "" };
    // C++ has no literal for infinity or NaN. NVRTC folds these divisions, in constant expressions too.
    match printed.as_str() {
        "inf" => format!("(1.0{suffix} / 0.0{suffix})"),
        "-inf" => format!("(-(1.0{suffix} / 0.0{suffix}))"),
        "NaN" => format!("(-(0.0{suffix} / 0.0{suffix}))"),
        digits if digits.contains('.') => format!("{digits}{suffix}"),
        digits => format!("{digits}.0{suffix}"),
    }
}

/// Tells a float by how it treats a precision, so that wrappers and trait objects count too.
///
/// A precision sets the decimals of a float, truncates a string, and has no effect on an integer.
fn prints_as_float(value: &impl Display, printed: &str) -> bool {
    if ["inf", "-inf", "NaN"].contains(&printed) {
        return format!("{value:.1}") == printed;
    }
    let is_decimal = printed
        .bytes()
        .all(|byte| byte.is_ascii_digit() || b"-.".contains(&byte));
    is_decimal && format!("{value:.0$}", printed.len() + 1).len() > printed.len()
}

#[cfg(test)]
mod tests {
    use super::spell;

    #[test]
    fn floats_keep_their_type_behind_references_and_boxes() {
        assert_eq!(spell(&2.0f32), "2.0f");
        assert_eq!(spell(&&&-0.0f32), "-0.0f");
        assert_eq!(spell(&Box::new(0.5f32)), "0.5f");
        assert_eq!(spell(&half::bf16::ONE), "1.0f");
        assert_eq!(spell(&1e3f64), "1000.0");
        assert_eq!(spell(&(&2.0 as &dyn std::fmt::Display)), "2.0");
    }

    #[test]
    fn integers_and_text_are_pasted_as_they_print() {
        assert_eq!(spell(&-2), "-2");
        for text in ["2", "2.", "inf", "NaN", "float", ""] {
            assert_eq!(spell(&text), text);
        }
    }
}

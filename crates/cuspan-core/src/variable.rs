//! Environment variables. A value that makes no sense is an error, never a silent default.

use crate::error::{Error, Result};

/// Reads a variable through `parse`. Unset and empty are `None`; `expected` describes a good value.
pub(crate) fn read<T>(
    name: &str,
    expected: &str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<Option<T>> {
    let value = std::env::var_os(name).unwrap_or_default();
    let value = value.to_string_lossy();
    match value.trim() {
        "" => Ok(None),
        text => parse(text)
            .map(Some)
            .ok_or_else(|| Error::invalid(format!("{name} must be {expected}, not {value:?}"))),
    }
}

pub(crate) fn flag(name: &str, default: bool) -> Result<bool> {
    let parse = |text: &str| match text.to_ascii_lowercase().as_str() {
        "1" | "true" | "on" | "yes" => Some(true),
        "0" | "false" | "off" | "no" => Some(false),
        _ => None,
    };
    Ok(read(name, "1 or 0", parse)?.unwrap_or(default))
}

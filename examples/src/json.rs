//! Reading the JSON files of a model.

use std::fs::File;
use std::io;
use std::path::Path;

use anyhow::{Context, Result};
use encoding_rs_io::DecodeReaderBytes;
use serde::de::DeserializeOwned;

/// Parses a file, which may begin with a byte-order mark. An error names the file.
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let parse = || -> Result<T> {
        let text = io::read_to_string(DecodeReaderBytes::new(File::open(path)?))?;
        Ok(serde_json::from_str(&text)?)
    };
    parse().with_context(|| format!("cannot read {}", path.display()))
}

//! Cuts each Rust sample out of the README and the manual, as `PAGE-N.rs`, and fails if the library leaves one out.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    let (out, library): (PathBuf, String) = (
        env::var("OUT_DIR")?.into(),
        fs::read_to_string("src/lib.rs")?,
    );
    for stale in fs::read_dir(&out)? {
        fs::remove_file(stale?.path())?;
    }
    let mut pages: Vec<PathBuf> = fs::read_dir("../../docs")?
        .map(|entry| Ok(entry?.path()))
        .collect::<std::io::Result<_>>()?;
    pages.push("../../README.md".into());
    for page in pages
        .iter()
        .filter(|page| page.extension().is_some_and(|it| it == "md"))
    {
        for (rest, number) in fs::read_to_string(page)?
            .split("```rust\n")
            .skip(1)
            .zip(1..)
        {
            let name: String = format!(
                "{}-{number}",
                page.file_stem().unwrap_or_default().display()
            );
            if !library.contains(&format!("sample!({name:?})")) {
                return Err(format!("src/lib.rs needs a function for the sample {name}").into());
            }
            fs::write(
                out.join(name + ".rs"),
                format!("{{\n{}}}\n", rest.split("```").next().unwrap_or_default()),
            )?;
        }
    }
    println!(
        "cargo::rerun-if-changed=../../docs\ncargo::rerun-if-changed=../../README.md\ncargo::rerun-if-changed=src/lib.rs"
    );
    Ok(())
}

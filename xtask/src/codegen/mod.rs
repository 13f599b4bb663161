//! `cargo xtask codegen [--check]`: makes the generated files, or proves them current.

#[cfg(feature = "bindgen")]
mod bindings;

use anyhow::Result;

use crate::shell;

/// Runs this task again in a build of xtask that has bindgen.
#[cfg(not(feature = "bindgen"))]
pub fn run(check: bool) -> Result<()> {
    let mut again = shell::cargo();
    again.args(["run", "--quiet", "--package", "xtask", "--features", "bindgen", "--", "codegen"]);
    shell::run(again.args(check.then_some("--check")))
}

/// Writes every generated file that is stale or, with `check`, fails if there is one.
#[cfg(feature = "bindgen")]
pub fn run(check: bool) -> Result<()> {
    let mut stale: Vec<String> = Vec::new();
    for (name, text) in bindings::generate()? {
        let path = shell::root().join(&name);
        if std::fs::read_to_string(&path).ok().as_ref() == Some(&text) {
            continue;
        }
        if check {
            stale.push(name);
        } else {
            std::fs::write(&path, text)?;
            println!("wrote {name}");
        }
    }
    anyhow::ensure!(stale.is_empty(), "stale: {}; run `cargo xtask codegen`", stale.join(", "));
    println!("the generated files are current");
    Ok(())
}

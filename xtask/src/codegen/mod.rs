//! `cargo xtask codegen`: makes the generated files, or proves them current.

#[cfg(feature = "bindgen")]
mod bindings;
mod chart;
#[cfg(feature = "bindgen")]
mod exports;
mod kernels;

use std::fs;

use anyhow::{Context, Result, ensure};

use crate::shell;

pub fn run(check: bool, only: Option<&str>) -> Result<()> {
    let is_wanted = |part: &str| only.is_none_or(|only| only == part);
    if is_wanted("chart") {
        update("charts", chart::generate()?, check)?;
    }
    if is_wanted("kernels") {
        update("kernels", kernels::generate()?, check)?;
    }
    if is_wanted("bindings") {
        update_bindings(check)?;
    }
    Ok(())
}

#[cfg(feature = "bindgen")]
fn update_bindings(check: bool) -> Result<()> {
    update("bindings", bindings::generate()?, check)
}

/// Hands the job to a build of xtask that has bindgen.
#[cfg(not(feature = "bindgen"))]
fn update_bindings(check: bool) -> Result<()> {
    let mut again = crate::cargo::command("run");
    again.args([
        "--quiet",
        "--package",
        "xtask",
        "--features",
        "bindgen",
        "--",
        "codegen",
        "bindings",
    ]);
    shell::run(again.args(check.then_some("--check")))
}

/// Writes every file that is stale or, with `check`, fails if there is one.
fn update(part: &str, files: Vec<(String, String)>, check: bool) -> Result<()> {
    let mut stale: Vec<String> = Vec::new();
    for (name, text) in files {
        let path = shell::root().join(&name);
        if fs::read_to_string(&path).ok().as_ref() == Some(&text) {
            continue;
        }
        if check {
            stale.push(name);
        } else {
            fs::write(&path, text).with_context(|| format!("cannot write {name}"))?;
            println!("wrote {name}");
        }
    }
    ensure!(
        stale.is_empty(),
        "stale: {}; run `cargo xtask codegen`",
        stale.join(", ")
    );
    println!("the generated {part} are current");
    Ok(())
}

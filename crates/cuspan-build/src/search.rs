//! Finding the declarations in a package's Rust files.

use std::fs;
use std::path::{Path, PathBuf};

use cuspan_core::Result;
use cuspan_declare::{Declaration, Unit};
use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{ItemMod, Meta};
use walkdir::WalkDir;

use crate::{invalid, io_error};

/// A declaration with its files.
pub(crate) struct Found {
    pub(crate) declaration: Declaration,
    pub(crate) unit: Unit,
}

/// Collects the modules with the attribute, wherever in a file they are.
#[derive(Default)]
struct Modules(Vec<syn::Result<Declaration>>);

impl Visit<'_> for Modules {
    fn visit_item_mod(&mut self, module: &ItemMod) {
        let mut bare = module.clone();
        let is_ours = |path: &syn::Path| {
            path.segments
                .last()
                .is_some_and(|last| last.ident == "kernels")
        };
        let attribute = bare.attrs.extract_if(.., |it| is_ours(it.path())).next();
        match attribute.map(|it| it.meta) {
            Some(Meta::List(list)) => self
                .0
                .push(Declaration::parse(list.tokens, bare.into_token_stream())),
            _ => visit::visit_item_mod(self, module),
        }
    }
}

/// Also tells cargo to run the build script again when any of the files changes.
///
/// A mistake in the Rust is left for rustc, which points at its place.
pub(crate) fn declarations(root: &Path, folders: &[PathBuf]) -> Result<Vec<Found>> {
    let mut found: Vec<Found> = Vec::new();
    let mut has_mistakes = false;
    for file in rust_files(root, folders)? {
        let bytes = fs::read(&file).map_err(|cause| io_error("read", &file, cause))?;
        let text = String::from_utf8_lossy(&bytes);
        if !text.contains("kernels") {
            continue;
        }
        let mut modules = Modules::default();
        match syn::parse_file(&text) {
            Ok(syntax) => modules.visit_file(&syntax),
            Err(mistake) => modules.0.push(Err(mistake)),
        }
        for declaration in modules.0 {
            let read = declaration.and_then(|it| Ok((Unit::read(&it, root)?, it)));
            match read {
                Ok((unit, declaration)) => found.push(Found { declaration, unit }),
                Err(mistake) => {
                    println!(
                        "cargo::warning=kernels in {} are not shipped: {mistake}",
                        file.display()
                    );
                    has_mistakes = true;
                }
            }
        }
    }
    if has_mistakes {
        // A file that does not exist counts as changed, so the next build looks again.
        println!(
            "cargo::rerun-if-changed={}",
            root.join("cuspan-until-mended").display()
        );
    } else if found.is_empty() {
        return Err(invalid(format!(
            "cannot ship kernels: no module in {folders:?} has `#[kernels(…)]`"
        )));
    }
    for file in found.iter().flat_map(|it| &it.unit.files) {
        println!("cargo::rerun-if-changed={}", file.display());
    }
    Ok(found)
}

fn rust_files(root: &Path, folders: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files: Vec<PathBuf> = Vec::new();
    for folder in folders {
        let folder = root.join(folder);
        println!("cargo::rerun-if-changed={}", folder.display());
        for entry in WalkDir::new(&folder).sort_by_file_name() {
            let path = entry
                .map_err(|cause| io_error("read", &folder, cause))?
                .into_path();
            if path.extension().is_some_and(|it| it == "rs") && path.is_file() {
                files.push(path);
            }
        }
    }
    Ok(files)
}

//! The simulator's exports: which ABI each name of the driver's library stands for.
//!
//! `cuda.h` declares `cuMemAlloc` and `cuMemAlloc_v2`, and `cudaTypedefs.h` has `cuMemAlloc_v2000` and `cuMemAlloc_v3020`.
//! Both count a function's ABIs from the oldest on, so they pair up in order.

use std::collections::BTreeMap;
use std::fmt::Write;

use anyhow::{Result, ensure};
use syn::{ForeignItem, Item, Type};

use super::bindings::inside_option;

/// By a function's plain name and its ending for the per-thread stream, and then by version: the whole name and how many parameters it has.
#[derive(Default)]
struct Families(BTreeMap<(String, String), BTreeMap<u32, (String, usize)>>);

impl Families {
    fn add(&mut self, name: &str, parameters: usize) {
        let stem: &str = name
            .strip_suffix("_ptds")
            .or(name.strip_suffix("_ptsz"))
            .unwrap_or(name);
        let numbered = stem
            .rsplit_once("_v")
            .and_then(|(plain, version)| Some((plain, version.parse().ok()?)));
        let (plain, version): (&str, u32) = numbered.unwrap_or((stem, 1));
        let family = self
            .0
            .entry((plain.into(), name[stem.len()..].into()))
            .or_default();
        family.insert(version, (name.into(), parameters));
    }
}

pub fn table(declared: &syn::File) -> Result<String> {
    let (mut exports, mut abis) = (Families::default(), Families::default());
    for item in &declared.items {
        match item {
            Item::Type(alias) => {
                if let Some(name) = alias.ident.to_string().strip_prefix("PFN_")
                    && let Some(Type::BareFn(function)) = inside_option(&alias.ty)
                {
                    abis.add(name, function.inputs.len());
                }
            }
            Item::ForeignMod(block) => block.items.iter().for_each(|item| {
                if let ForeignItem::Fn(function) = item {
                    exports.add(&function.sig.ident.to_string(), function.sig.inputs.len());
                }
            }),
            _ => {}
        }
    }
    let mut text = String::from("exports! {\n");
    for (family, abis) in abis.0 {
        let exports = exports.0.remove(&family).unwrap_or_default();
        let pair_up: bool = exports
            .values()
            .map(|it| it.1)
            .eq(abis.values().map(|it| it.1));
        ensure!(
            pair_up,
            "the declarations of {} do not pair up with its typedefs",
            family.0
        );
        for ((export, count), (abi, _)) in exports.values().zip(abis.values()) {
            let letters: Vec<String> = ('A'..='Z').take(*count).map(String::from).collect();
            writeln!(text, "    {export}: PFN_{abi}({}),", letters.join(" "))?;
        }
    }
    Ok(text + "}\n")
}

//! The bindings of cuspan-sys: bindgen's types, and a table of functions for each library.

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use syn::{FnArg, ForeignItem, GenericArgument, Item, PathArguments, Type, parse_quote};

use super::exports;
use crate::{shell, wheels};

const BANNER: &str = "// Made by `cargo xtask codegen`. Do not edit.\n\n";

struct Library {
    module: &'static str,
    table: &'static str,
    header: &'static str,
    /// The types and constants to keep.
    items: &'static str,
    /// The declared functions to bind. The driver's come from its `PFN_` typedefs instead.
    functions: &'static str,
}

const LIBRARIES: [Library; 5] = [
    Library {
        module: "driver",
        table: "Driver",
        // The internal switch reveals the ABIs that `cuda.h` no longer maps a name to.
        header: "#define __CUDA_API_VERSION_INTERNAL\n#include <cudaTypedefs.h>\n\
                 #include <cudaGLTypedefs.h>\n#include <cudaProfilerTypedefs.h>",
        items: "PFN_cu.*|CU.*|cuuint.*",
        functions: "^$",
    },
    Library {
        module: "nvrtc",
        table: "Nvrtc",
        header: "#include <nvrtc.h>",
        items: "nvrtc.*|NVRTC.*",
        functions: "nvrtc.*",
    },
    Library {
        module: "nvjitlink",
        table: "NvJitLink",
        header: "#define NVJITLINK_NO_INLINE\n#include <nvJitLink.h>",
        items: "nvJitLink.*",
        functions: "nvJitLink.*",
    },
    Library {
        module: "nccl",
        table: "Nccl",
        header: "#include <nccl.h>",
        items: "nccl.*|NCCL_.*",
        functions: "nccl.*",
    },
    Library {
        module: "cublaslt",
        table: "CublasLt",
        header: "#include <cublasLt.h>",
        items: "cublasLt.*|cublasOperation_t",
        functions: "cublasLt.*",
    },
];

/// Every file of bindings, as its path in the workspace and its text.
pub fn generate() -> Result<Vec<(String, String)>> {
    // bindgen would panic.
    clang_sys::load().map_err(|why| {
        anyhow!("the bindings need libclang: install `libclang-dev` (Debian) or `clang-devel` (Fedora), or set LIBCLANG_PATH: {why}")
    })?;
    let includes = [
        wheels::CUDA_13.install()?.join("cu13/include"),
        wheels::PROFILER.install()?.join("cu13/include"),
        wheels::NCCL.install()?.join("nccl/include"),
        wheels::CUBLAS.install()?.join("cu13/include"),
        shell::root().join("xtask/src/codegen/include"),
    ];
    let mut files = Vec::new();
    for library in &LIBRARIES {
        let (types, functions) = split(bind(library, &includes)?);
        let stem = format!("crates/cuspan-sys/src/generated/{}", library.module);
        files.push((
            format!("{stem}_types.rs"),
            format!("{BANNER}{}", prettyplease::unparse(&types)),
        ));
        files.push((format!("{stem}_table.rs"), table(library, &functions)?));
    }
    let declared = bind(
        &Library {
            functions: "cu.*",
            ..LIBRARIES[0]
        },
        &includes,
    )?;
    files.push((
        "crates/cuspan-sim/src/generated/exports.rs".into(),
        BANNER.to_owned() + &exports::table(&declared)?,
    ));
    Ok(files)
}

fn bind(library: &Library, includes: &[PathBuf]) -> Result<syn::File> {
    let mut builder = bindgen::Builder::default()
        .header_contents("wrapper.h", library.header)
        .clang_args(includes.iter().map(|dir| format!("-I{}", dir.display())))
        .allowlist_type(library.items)
        .allowlist_var(library.items)
        .allowlist_function(library.functions)
        .default_enum_style(bindgen::EnumVariation::NewType {
            is_bitfield: false,
            is_global: false,
        })
        .generate_comments(false)
        .layout_tests(false)
        .derive_default(true)
        .formatter(bindgen::Formatter::None)
        .ctypes_prefix("::core::ffi")
        .use_core();
    if library.module != "driver" {
        builder = builder.blocklist_type("CUstream_st");
        // It takes a C `FILE`.
        builder = builder
            .blocklist_function("cublasLtLoggerSetFile")
            .blocklist_type("FILE|_IO_.*|__off.*");
    }
    let text = builder
        .generate()
        .with_context(|| format!("bindgen failed on {}", library.module))?;
    Ok(syn::parse_file(&text.to_string())?)
}

/// Gives every function one non-null pointer type, `PFN_name`, and lists the names.
fn split(mut file: syn::File) -> (syn::File, Vec<String>) {
    let mut names: Vec<String> = Vec::new();
    let mut items: Vec<Item> = Vec::new();
    for item in file.items {
        match item {
            Item::Type(mut alias) if alias.ident.to_string().starts_with("PFN_") => {
                if let Some(pointer) = inside_option(&alias.ty) {
                    *alias.ty = pointer;
                    names.push(alias.ident.to_string()["PFN_".len()..].to_owned());
                }
                items.push(Item::Type(alias));
            }
            Item::ForeignMod(block) => {
                for item in block.items {
                    let ForeignItem::Fn(function) = item else {
                        continue;
                    };
                    let syn::Signature {
                        ident,
                        inputs,
                        output,
                        ..
                    } = function.sig;
                    let alias = syn::Ident::new(&format!("PFN_{ident}"), ident.span());
                    let inputs = inputs
                        .iter()
                        .filter(|input| matches!(input, FnArg::Typed(_)));
                    items.push(
                        parse_quote!(pub type #alias = unsafe extern "C" fn(#(#inputs),*) #output;),
                    );
                    names.push(ident.to_string());
                }
            }
            other => items.push(other),
        }
    }
    file.items = items;
    names.sort();
    (file, names)
}

pub(super) fn inside_option(option: &Type) -> Option<Type> {
    let Type::Path(path) = option else {
        return None;
    };
    let PathArguments::AngleBracketed(generics) = &path.path.segments.last()?.arguments else {
        return None;
    };
    let GenericArgument::Type(inner) = generics.args.first()? else {
        return None;
    };
    Some(inner.clone())
}

fn table(library: &Library, functions: &[String]) -> Result<String> {
    let mut text = format!("{BANNER}functions! {{\n    {}:\n", library.table);
    for name in functions {
        writeln!(text, "    {name}: PFN_{name},")?;
    }
    Ok(text + "}\n")
}

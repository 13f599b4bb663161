//! The module that a declaration becomes, with its struct `Kernels`.

use std::env;
use std::path::PathBuf;

use cuspan_declare::{Declaration, Define, SHIPPED_VARIABLE, Unit, WITHOUT_SOURCE_FILE};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Ident, Result};

use crate::{hidden, method, types};

pub(crate) fn expand(declaration: &Declaration) -> Result<TokenStream> {
    let root = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap_or_else(|| ".".into()));
    let unit = Unit::read(declaration, &root)?;

    let mut methods = TokenStream::new();
    let mut first: usize = 0;
    for kernel in &declaration.kernels {
        methods.extend(method::expand(kernel, first, &declaration.defines)?);
        first += kernel.instance_count();
    }
    let Declaration {
        attributes,
        visibility,
        name,
        items,
        ..
    } = declaration;
    let layout_checks = declaration.structs.iter().map(|it| types::layout_check(it));
    let traits = types::traits(declaration);
    let code = code(name, &unit);
    let loading = loading(declaration, &unit.name);
    let files = unit.files.iter().map(|file| file.to_string_lossy());
    Ok(quote! {
        #(#attributes)*
        #visibility mod #name {
            // Sizes may use the constants around the module.
            #[allow(unused_imports)]
            use super::*;
            use ::cuspan_core::internal::declared;

            // These make cargo build again after a change. They are not kept in the program.
            #(const _: &[u8] = ::core::include_bytes!(#files);)*
            const _: ::core::option::Option<&str> = ::core::option_env!(#SHIPPED_VARIABLE);

            #(#items)*
            #(#layout_checks)*
            #traits
            #code
            #loading

            impl Kernels {
                #methods
            }
        }
    })
}

/// The source, and the images that a build script has made of it.
fn code(name: &Ident, unit: &Unit) -> TokenStream {
    let folder = env::var_os(SHIPPED_VARIABLE).map(PathBuf::from);
    let list = folder
        .as_ref()
        .map(|folder| unit.images_in(folder))
        .filter(|list| list.exists());
    let images = match list.as_ref().map(|list| list.to_string_lossy()) {
        Some(path) => quote!(::core::include!(#path)),
        None => quote!(&[]),
    };
    let Unit {
        name: file_name,
        text,
        flags,
        kernels,
        ..
    } = unit;
    let headers = unit
        .headers
        .iter()
        .map(|(name, text)| quote!((#name, #text)));
    let source = match folder.is_some_and(|folder| folder.join(WITHOUT_SOURCE_FILE).exists()) {
        true => quote!(::core::option::Option::None),
        false => quote! {
            ::core::option::Option::Some(declared::Source {
                name: #file_name,
                text: #text,
                headers: &[#(#headers),*],
                flags: &[#(#flags),*],
            })
        },
    };
    let name = name.to_string();
    quote! {
        static __CODE: declared::Code = declared::Code {
            module: #name,
            kernels: &[#(#kernels),*],
            source: #source,
            images: #images,
        };
    }
}

/// The field of `Kernels` for a constant that is given at load.
pub(crate) fn field_of(define: &Define) -> Ident {
    format_ident!("given_{}", define.name.to_string().to_lowercase())
}

/// The constants, the struct `Kernels`, and the functions that make it.
fn loading(declaration: &Declaration, file_name: &str) -> TokenStream {
    let mut constants = TokenStream::new();
    let mut defines: Vec<TokenStream> = Vec::new();
    let mut arguments: Vec<Ident> = Vec::new();
    let mut fields: Vec<Ident> = Vec::new();
    let mut field_types: Vec<TokenStream> = Vec::new();
    let mut given_docs = String::new();
    for define in &declaration.defines {
        let Define {
            attributes,
            visibility,
            name,
            ..
        } = define;
        let number = types::number(define.number);
        let label = name.to_string();
        if let Some(value) = &define.fixed {
            constants.extend(quote!(#(#attributes)* #visibility const #name: #number = #value;));
            defines.push(quote!(declared::Define::new(#label, #name)));
            continue;
        }
        // A keyword, such as `type`, cannot be an argument's name.
        let argument = syn::parse_str(&label.to_lowercase()).unwrap_or_else(|_| field_of(define));
        given_docs += &format!(" `{argument}` is the macro `{label}`.");
        defines.push(quote!(declared::Define::new(#label, #argument)));
        arguments.push(argument);
        fields.push(field_of(define));
        field_types.push(number);
    }

    let device = hidden("device");
    let context = hidden("context");
    let summary = format!(
        "The loaded kernels of `{file_name}`. They can be launched on any GPU that can run their code."
    );
    let load_docs = format!(
        "Loads the kernels for a GPU, and first compiles them unless the build script has.{given_docs}"
    );
    quote! {
        #constants

        #[doc = #summary]
        #[derive(Clone, Debug)]
        pub struct Kernels {
            loaded: declared::Loaded,
            #(#[allow(dead_code)] #fields: #field_types,)*
        }

        #[allow(dead_code, clippy::too_many_arguments)]
        impl Kernels {
            #[doc = #load_docs]
            pub fn load(#device: ::cuspan_core::Device, #(#arguments: #field_types),*) -> ::cuspan_core::Result<Self> {
                Self::load_in(&#device.context()?, #(#arguments),*)
            }

            /// Like [`load`](Self::load), into a given context.
            pub fn load_in(#context: &::cuspan_core::Context, #(#arguments: #field_types),*) -> ::cuspan_core::Result<Self> {
                ::core::result::Result::Ok(Self {
                    loaded: __CODE.load(#context, &[#(#defines),*])?,
                    #(#fields: #arguments,)*
                })
            }

            /// The module, for its variables and for its kernels' attributes.
            pub fn module(&self) -> &::cuspan_core::Module {
                self.loaded.module()
            }
        }
    }
}

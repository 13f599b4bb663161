//! The declared types, as Rust again.

use std::collections::BTreeMap;

use cuspan_declare::{DataType, Declaration, Generic, Number, Struct};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::Ident;

/// A path that the user's imports cannot change, since the CUDA source is checked against this very type.
pub(crate) fn number(number: &Number) -> TokenStream {
    let name = format_ident!("{}", number.rust);
    match number.rust {
        "f16" | "bf16" => quote!(::cuspan_core::half::#name),
        "F8E4M3" | "F8E5M2" => quote!(::cuspan_core::#name),
        _ => quote!(::core::primitive::#name),
    }
}

pub(crate) fn data_type(declared: &DataType) -> TokenStream {
    match declared {
        DataType::Number(it) => number(it),
        DataType::Array(element, len) => {
            let element = data_type(element);
            quote!([#element; #len])
        }
        DataType::Struct(layout) => {
            let name = &layout.name;
            quote!(#name)
        }
        DataType::Generic(name) => quote!(#name),
    }
}

/// Has rustc confirm the layout that the CUDA source is checked against.
pub(crate) fn layout_check(layout: &Struct) -> TokenStream {
    let Struct {
        name,
        size,
        alignment,
        ..
    } = layout;
    let mut checks = TokenStream::new();
    for field in &layout.fields {
        let field_name = &field.name;
        let field_type = data_type(&field.data_type);
        let offset = field.offset;
        checks.extend(quote! {
            let _: fn(#name) -> #field_type = |value| value.#field_name;
            assert!(::core::mem::offset_of!(#name, #field_name) == #offset);
        });
    }
    quote! {
        const _: () = {
            assert!(size_of::<#name>() == #size && align_of::<#name>() == #alignment);
            #checks
        };
    }
}

/// The trait for a list of numbers, such as `F32OrBf16`.
pub(crate) fn trait_name(generic: &Generic) -> Ident {
    let mut names: Vec<String> = Vec::new();
    for number in &generic.numbers {
        let (first, rest) = number.rust.split_at(1);
        names.push(first.to_uppercase() + rest);
    }
    match &names[..] {
        [only] => format_ident!("Only{only}"),
        _ => format_ident!("{}", names.join("Or")),
    }
}

/// The traits of all the lists that the kernels have. Each knows a number's place in its list.
pub(crate) fn traits(declaration: &Declaration) -> TokenStream {
    let mut lists: BTreeMap<Ident, &Generic> = BTreeMap::new();
    for generic in declaration
        .kernels
        .iter()
        .flat_map(|kernel| &kernel.generics)
    {
        lists.insert(trait_name(generic), generic);
    }
    let mut sealed = TokenStream::new();
    let mut public = TokenStream::new();
    for (name, generic) in lists {
        let names: Vec<String> = generic
            .numbers
            .iter()
            .map(|it| format!("`{}`", it.rust))
            .collect();
        let doc = format!(
            "The types that some kernels are declared for: {}.",
            names.join(", ")
        );
        let message = format!(
            "the kernel is not declared for `{{Self}}`, only for {}",
            names.join(", ")
        );
        sealed.extend(quote!(pub trait #name { const INDEX: usize; }));
        public.extend(quote! {
            #[doc = #doc]
            #[diagnostic::on_unimplemented(message = #message)]
            pub trait #name: ::cuspan_core::Element + sealed::#name {}
        });
        for (index, declared) in generic.numbers.iter().enumerate() {
            let number = number(declared);
            sealed.extend(quote!(impl #name for #number { const INDEX: usize = #index; }));
            public.extend(quote!(impl #name for #number {}));
        }
    }
    quote! {
        mod sealed { #sealed }
        #public
    }
}

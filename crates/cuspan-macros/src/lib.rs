//! The macro behind `cuspan_core::kernels`, which has its docs. Depend on cuspan-core with the feature `macros`.

mod embed;
mod method;
mod module;
mod sizes;
mod types;

use proc_macro::TokenStream;

#[allow(
    missing_docs,
    reason = "they stand on the re-export, where their examples can run"
)]
#[proc_macro_attribute]
pub fn kernels(arguments: TokenStream, module: TokenStream) -> TokenStream {
    let expanded = cuspan_declare::Declaration::parse(arguments.into(), module.into())
        .and_then(|declaration| module::expand(&declaration));
    expanded
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

/// Expands to the bytes of a dependency's shared library for Linux, as an `Option`. It is only for cuspan-cli.
#[doc(hidden)]
#[proc_macro]
pub fn shared_library_of(dependency: TokenStream) -> TokenStream {
    embed::expand(&syn::parse_macro_input!(dependency)).into()
}

/// A local variable that none of the user's names can shadow.
fn hidden(name: &str) -> syn::Ident {
    syn::Ident::new(name, proc_macro2::Span::mixed_site())
}

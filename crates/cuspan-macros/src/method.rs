//! The method that checks and launches one kernel.

use cuspan_declare::{
    Access, Buffer, Define, Handle, Kernel, Parameter, ParameterKind, Shape, Size,
};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::{Ident, Result};

use crate::sizes::{self, Plan};
use crate::{hidden, types};

/// The longest tuple that a launch takes.
const LONGEST_TUPLE: usize = 32;

/// The pieces of a method, in the order in which they run.
struct Method<'a> {
    plan: Plan<'a>,
    stream: Ident,
    /// The `declared::Call` that makes the errors.
    call: Ident,
    config: Ident,
    /// What the caller passes.
    inputs: Vec<TokenStream>,
    /// Statements that turn buffers into views.
    views: TokenStream,
    checks: TokenStream,
    /// These come after all checks, so a refused call allocates nothing.
    allocations: TokenStream,
    /// What the kernel gets.
    arguments: Vec<TokenStream>,
    outputs: Vec<&'a Ident>,
    output_types: Vec<TokenStream>,
}

/// `first` is the place of the kernel's first instance among all of the module's.
pub(crate) fn expand(kernel: &Kernel, first: usize, defines: &[Define]) -> Result<TokenStream> {
    let mut method = Method {
        plan: Plan::new(kernel, defines)?,
        stream: hidden("stream"),
        call: hidden("call"),
        config: hidden("config"),
        inputs: Vec::new(),
        views: TokenStream::new(),
        checks: TokenStream::new(),
        allocations: TokenStream::new(),
        arguments: Vec::new(),
        outputs: Vec::new(),
        output_types: Vec::new(),
    };
    if let Shape::Passed = kernel.shape {
        let config = &method.config;
        method
            .inputs
            .push(quote!(#config: ::cuspan_core::LaunchConfig));
    }
    for parameter in &kernel.parameters {
        method.add_parameter(parameter);
    }
    for variable in &method.plan.extra_arguments {
        method.inputs.push(quote!(#variable: usize));
    }
    method.add_requirements(kernel);
    Ok(method.assemble(kernel, first))
}

impl<'a> Method<'a> {
    fn add_parameter(&mut self, parameter: &'a Parameter) {
        let name = &parameter.name;
        match &parameter.kind {
            ParameterKind::Value(declared) => {
                let data_type = types::data_type(declared);
                if self.plan.inferred.contains(&name) {
                    let call = &self.call;
                    let label = name.unraw().to_string();
                    let count = sizes::local(name);
                    self.checks
                        .extend(quote!(let #name: #data_type = #call.convert(#label, #count)?;));
                } else {
                    self.inputs.push(quote!(#name: #data_type));
                }
                self.arguments.push(quote!(::cuspan_core::ByValue(#name)));
            }
            ParameterKind::Handle(handle) => {
                let handle = match handle {
                    Handle::Texture => quote!(&::cuspan_core::texture::Texture),
                    Handle::Surface => quote!(&mut ::cuspan_core::texture::Surface),
                    Handle::TensorMap { is_written: false } => {
                        quote!(&::cuspan_core::tensor_map::TensorMap)
                    }
                    Handle::TensorMap { is_written: true } => {
                        quote!(&mut ::cuspan_core::tensor_map::TensorMap)
                    }
                    Handle::Flag => quote!(&::cuspan_core::Flag),
                };
                self.inputs.push(quote!(#name: #handle));
                self.arguments.push(quote!(#name));
            }
            ParameterKind::Buffer(buffer) if buffer.access == Access::Fill => {
                self.add_output(name, buffer)
            }
            ParameterKind::Buffer(buffer) => self.add_buffer(name, buffer),
        }
    }

    fn add_buffer(&mut self, name: &Ident, buffer: &Buffer) {
        let element = types::data_type(&buffer.element);
        // `None` needs one type, so an optional buffer is a view.
        self.inputs.push(match (buffer.access, buffer.is_optional) {
            (Access::Read, false) => {
                self.views
                    .extend(quote!(let #name = ::cuspan_core::AsView::as_view(&#name);));
                quote!(#name: impl ::cuspan_core::AsView<Element = #element>)
            }
            (_, false) => {
                self.views.extend(quote! {
                    let mut #name = #name;
                    let #name = ::cuspan_core::AsViewMut::as_view_mut(&mut #name);
                });
                quote!(#name: impl ::cuspan_core::AsViewMut<Element = #element>)
            }
            (Access::Read, true) => {
                quote!(#name: ::core::option::Option<::cuspan_core::View<'_, #element>>)
            }
            (_, true) => {
                quote!(#name: ::core::option::Option<::cuspan_core::ViewMut<'_, #element>>)
            }
        });

        let call = &self.call;
        let label = name.unraw().to_string();
        if let Some(length) = &buffer.length {
            let count = self.plan.compute(&length.size.expression);
            let text = &length.size.text;
            self.checks.extend(match length.is_least {
                true => quote!(let #name = #call.truncate(#label, #name, #count, #text)?;),
                false => quote!(#call.check_length(#label, &#name, #count, #text)?;),
            });
        }
        if let Some(bytes) = buffer.alignment {
            self.checks
                .extend(quote!(#call.check_alignment(#label, &#name, #bytes)?;));
        }
        self.arguments
            .push(quote!(declared::Memory::into_bytes(#name)));
    }

    fn add_output(&mut self, name: &'a Ident, buffer: &Buffer) {
        let Self { stream, config, .. } = &*self;
        let element = types::data_type(&buffer.element);
        let length = buffer.length.as_ref().expect("an output has a length");
        let len = self.value(&length.size);
        self.allocations.extend(quote! {
            let #name = #len;
            // SAFETY: the declaration promises that the kernel writes all of it.
            let mut #name = unsafe { declared::output::<#element>(#stream, #name, &#config) }?;
        });
        let view = quote!(::cuspan_core::AsViewMut::as_view_mut(&mut #name));
        self.arguments
            .push(quote!(declared::Memory::into_bytes(#view)));
        self.outputs.push(name);
        self.output_types
            .push(quote!(::cuspan_core::Buffer<#element>));
    }

    fn add_requirements(&mut self, kernel: &Kernel) {
        for requirement in &kernel.requirements {
            let [left, right] = &requirement.sides;
            let comparison = requirement.comparison.to_token_stream();
            let text = format!("{} {comparison} {}", left.text, right.text);
            let [left, right] = [left, right].map(|side| self.value(side));
            let call = &self.call;
            self.checks
                .extend(quote!(#call.require(#left #comparison #right, #text)?;));
        }
    }

    /// Code that gives a size as a `usize`, or returns the error.
    fn value(&self, size: &Size) -> TokenStream {
        let call = &self.call;
        let count = self.plan.compute(&size.expression);
        let text = &size.text;
        quote!(#call.value(#count, #text)?)
    }

    /// Code that gives three `usize`s.
    fn axes(&self, sizes: &[Size]) -> Vec<TokenStream> {
        let mut axes: Vec<TokenStream> = sizes.iter().map(|size| self.value(size)).collect();
        axes.resize(3, quote!(1usize));
        axes
    }

    fn launch_config(&self, kernel: &Kernel) -> TokenStream {
        let mut config = match &kernel.shape {
            Shape::Passed => self.config.to_token_stream(),
            Shape::Threads {
                threads,
                block: None,
            } => match &self.axes(threads)[..] {
                [len, ..] if threads.len() == 1 => {
                    quote!(::cuspan_core::LaunchConfig::for_len(#len))
                }
                axes => quote!(::cuspan_core::LaunchConfig::for_len_3d(#(#axes),*)),
            },
            Shape::Threads {
                threads,
                block: Some(block),
            } => {
                let [threads, block] = [threads, block].map(|sizes| self.axes(sizes));
                quote!(declared::covering([#(#threads),*], [#(#block),*]))
            }
            Shape::Grid { grid, block } => {
                let [grid, block] = [grid, block].map(|sizes| self.axes(sizes));
                quote!(::cuspan_core::LaunchConfig::new([#(#grid),*], [#(#block),*]))
            }
        };
        if let Some(size) = &kernel.shared_memory {
            let bytes = self.value(size);
            config.extend(quote!(.shared_memory(#bytes)));
        }
        if let Some(sizes) = &kernel.cluster {
            let blocks = self.axes(sizes);
            config.extend(quote!(.cluster([#(#blocks),*])));
        }
        if kernel.is_cooperative {
            config.extend(quote!(.cooperative(true)));
        }
        // Only the declaration knows whether the kernel waits, so it overrules a caller's config.
        let is_dependent = kernel.is_dependent;
        if is_dependent || matches!(kernel.shape, Shape::Passed) {
            config.extend(quote!(.dependent(#is_dependent)));
        }
        config
    }

    fn assemble(&self, kernel: &Kernel, first: usize) -> TokenStream {
        let Self {
            stream,
            call,
            config,
            inputs,
            views,
            checks,
            allocations,
            arguments,
            outputs,
            output_types,
            ..
        } = self;
        let Kernel {
            name, attributes, ..
        } = kernel;
        let label = name.unraw().to_string();
        let unsafety = kernel.is_unsafe.then(|| quote!(unsafe));
        let has_docs = attributes.iter().any(|it| it.path().is_ident("doc"));
        let summary = format!("Queues the kernel `{label}`.");
        let docs = (!has_docs).then(|| quote!(#[doc = #summary]));

        let mut generics: Vec<TokenStream> = Vec::new();
        let mut instance = quote!(0);
        for generic in &kernel.generics {
            let parameter = &generic.name;
            let bound = types::trait_name(generic);
            let choices = generic.numbers.len();
            generics.push(quote!(#parameter: #bound));
            instance = quote!((#instance * #choices + <#parameter as sealed::#bound>::INDEX));
        }

        let mut variables = TokenStream::new();
        let mut named_values: Vec<TokenStream> = Vec::new();
        for (variable, count) in &self.plan.steps {
            let local = sizes::local(variable);
            let label = variable.unraw().to_string();
            variables.extend(quote!(let #local = #count;));
            named_values.push(quote!((#label, #local)));
        }

        let launch_config = self.launch_config(kernel);
        let arguments = match arguments.len() <= LONGEST_TUPLE {
            true => quote!((#(#arguments,)*)),
            false => quote!(&*::cuspan_core::ArgList::new()#(.push(#arguments))*),
        };
        quote! {
            #docs
            #(#attributes)*
            #[inline]
            #[allow(clippy::too_many_arguments, clippy::type_complexity, unused_parens)]
            pub #unsafety fn #name<#(#generics),*>(&self, #stream: &::cuspan_core::Stream, #(#inputs),*)
                -> ::cuspan_core::Result<(#(#output_types),*)>
            {
                #views
                #variables
                #[allow(unused_variables)]
                let #call = declared::Call { kernel: #label, variables: [#(#named_values),*] };
                #checks
                let #config = #launch_config;
                #allocations
                // SAFETY: the module's `unsafe` vouches for the kernel, given the checks above.
                unsafe { #stream.launch(self.loaded.kernel(#first + #instance), #config, #arguments) }?;
                ::core::result::Result::Ok((#(#outputs),*))
            }
        }
    }
}

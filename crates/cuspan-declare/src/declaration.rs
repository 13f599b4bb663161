//! The module, and the arguments of its attribute.

use std::rc::Rc;

use proc_macro2::TokenStream;
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, ForeignItemFn, Ident, Item, ItemStruct, LitStr, Result, Token, Visibility};

use crate::data_type::Struct;
use crate::define::Define;
use crate::error;
use crate::kernel::Kernel;

const INCLUDING_FLAGS: [&str; 4] = ["-I", "--include-path", "-include", "--pre-include"];

/// A module of kernels, as the user wrote it.
#[derive(Debug)]
pub struct Declaration {
    /// The module's other attributes.
    pub attributes: Vec<Attribute>,
    /// The module's.
    pub visibility: Visibility,
    /// The module's.
    pub name: Ident,
    /// Its structs and its other items, which stay as they are.
    pub items: Vec<Item>,
    /// The layouts of its structs.
    pub structs: Vec<Rc<Struct>>,
    /// Its constants.
    pub defines: Vec<Define>,
    /// Its functions without a body.
    pub kernels: Vec<Kernel>,
    pub(crate) options: Options,
}

/// The arguments of `#[kernels(…)]`.
#[derive(Debug)]
pub(crate) struct Options {
    /// A path from the package's root, or the source itself.
    pub(crate) source: LitStr,
    pub(crate) is_inline: bool,
    pub(crate) include_folders: Vec<LitStr>,
    pub(crate) flags: Vec<String>,
}

impl Declaration {
    /// Reads the arguments of the attribute, and the module that it stands on.
    ///
    /// # Errors
    /// The first mistake, at its place.
    pub fn parse(arguments: TokenStream, module: TokenStream) -> Result<Self> {
        let options = Options::parse.parse2(arguments)?;
        let parse = |input: ParseStream<'_>| Self::parse_module(input, options);
        parse.parse2(module)
    }

    fn parse_module(input: ParseStream<'_>, options: Options) -> Result<Self> {
        let mut attributes = input.call(Attribute::parse_outer)?;
        let visibility: Visibility = input.parse()?;
        if input.parse::<Option<Token![unsafe]>>()?.is_none() {
            let message = "expected `unsafe mod`, since no compiler can check that a kernel stays within its lengths";
            return Err(input.error(message));
        }
        input.parse::<Token![mod]>()?;
        let name: Ident = input.parse()?;
        let content;
        syn::braced!(content in input);
        attributes.extend(content.call(Attribute::parse_inner)?);
        let mut declaration = Self {
            attributes,
            visibility,
            name,
            items: Vec::new(),
            structs: Vec::new(),
            defines: Vec::new(),
            kernels: Vec::new(),
            options,
        };
        while !content.is_empty() {
            declaration.parse_item(&content)?;
        }
        Ok(declaration)
    }

    fn parse_item(&mut self, input: ParseStream<'_>) -> Result<()> {
        let ahead = input.fork();
        ahead.call(Attribute::parse_outer)?;
        ahead.parse::<Visibility>()?;
        if ahead.peek(Token![fn]) || (ahead.peek(Token![unsafe]) && ahead.peek2(Token![fn])) {
            let item: ForeignItemFn = input.parse()?;
            self.kernels.push(Kernel::parse(item, &self.structs)?);
        } else if ahead.peek(Token![const]) {
            let attributes = input.call(Attribute::parse_outer)?;
            let visibility = input.parse()?;
            self.defines
                .push(Define::parse(input, attributes, visibility)?);
        } else if ahead.peek(Token![struct]) {
            let item: ItemStruct = input.parse()?;
            self.structs
                .push(Rc::new(Struct::parse(&item, &self.structs)?));
            self.items.push(Item::Struct(item));
        } else {
            match input.parse()? {
                item @ (Item::Use(_) | Item::Impl(_)) => self.items.push(item),
                other => {
                    return Err(error(
                        other,
                        "expected a kernel, a struct, a constant, a `use` or an `impl`",
                    ));
                }
            }
        }
        Ok(())
    }
}

impl Options {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let is_inline = input.peek(Ident) && input.fork().parse::<Ident>()? == "source";
        if is_inline {
            input.parse::<Ident>()?;
            input.parse::<Token![=]>()?;
        }
        if !input.peek(LitStr) {
            return Err(input.error(
                "expected the CUDA file's path from the package's root, or `source = \"…\"`",
            ));
        }
        let mut options = Self {
            source: input.parse()?,
            is_inline,
            include_folders: Vec::new(),
            flags: Vec::new(),
        };
        while input.parse::<Option<Token![,]>>()?.is_some() && !input.is_empty() {
            let key: Ident = input.parse()?;
            input.parse::<Token![=]>()?;
            let value: LitStr = input.parse()?;
            match key.to_string().as_str() {
                "include" => options.include_folders.push(value),
                "flag"
                    if INCLUDING_FLAGS
                        .iter()
                        .any(|it| value.value().trim().starts_with(it)) =>
                {
                    let message = "the program would not carry those headers: use `include = \"…\"` and `#include`";
                    return Err(error(value, message));
                }
                "flag" => options.flags.push(value.value()),
                _ => return Err(error(key, "expected `include` or `flag`")),
            }
        }
        Ok(options)
    }
}

//! A kernel's parameters.

use std::fmt;

use syn::{Attribute, FnArg, GenericArgument, Ident, LitInt, Pat, PathArguments, Result, Type};

use crate::data_type::{DataType, Scope};
use crate::size::Size;
use crate::{error, take_attribute};

/// One parameter, in the kernel's order.
#[derive(Debug)]
pub struct Parameter {
    /// Its name in Rust. That in C++ may differ.
    pub name: Ident,
    /// What is passed.
    pub kind: ParameterKind,
}

/// What is passed for a parameter.
#[derive(Debug)]
pub enum ParameterKind {
    /// A number, an array or a struct.
    Value(DataType),
    /// A pointer.
    Buffer(Buffer),
    /// An object of cuspan's that stands for memory.
    Handle(Handle),
}

/// A parameter that points to elements.
#[derive(Debug)]
pub struct Buffer {
    /// Their type.
    pub element: DataType,
    /// What the kernel does with them.
    pub access: Access,
    /// Whether the pointer may be null.
    pub is_optional: bool,
    /// Only an `unsafe fn` may leave it out.
    pub length: Option<Length>,
    /// What the address must be a multiple of, if the elements' own alignment is not enough.
    pub alignment: Option<usize>,
    /// Whether the kernel only reads through a pointer that is not `const`.
    pub(crate) lacks_const: bool,
}

/// What a kernel does with a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// `&[T]`
    Read,
    /// `&mut [T]`
    Write,
    /// `Out<T>`, which is allocated and returned.
    Fill,
}

/// How many elements a buffer has.
#[derive(Debug)]
pub struct Length {
    /// The number.
    pub size: Size,
    /// Whether the buffer may be longer, as with `#[min_len]`.
    pub is_least: bool,
}

/// The objects that stand for memory.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Handle {
    Texture,
    Surface,
    TensorMap { is_written: bool },
    Flag,
}

impl Parameter {
    pub(crate) fn parse(argument: &FnArg, scope: &Scope<'_>) -> Result<Self> {
        let FnArg::Typed(typed) = argument else {
            return Err(error(argument, "a kernel has no `self`"));
        };
        let Pat::Ident(pattern) = &*typed.pat else {
            return Err(error(&typed.pat, "expected the parameter's name"));
        };
        let mut attributes = typed.attrs.clone();
        let kind = if let Some(handle) = Handle::parse(&typed.ty) {
            ParameterKind::Handle(handle)
        } else if let Some(buffer) = Buffer::parse(&typed.ty, &mut attributes, scope)? {
            ParameterKind::Buffer(buffer)
        } else {
            ParameterKind::Value(DataType::parse(&typed.ty, scope)?)
        };
        if let Some(attribute) = attributes.first() {
            let message = "only a buffer has attributes, and they are `len`, `min_len`, `aligned` and `lacks_const`";
            return Err(error(attribute, message));
        }
        Ok(Self {
            name: pattern.ident.clone(),
            kind,
        })
    }

    /// `None` unless it is a buffer.
    pub fn buffer(&self) -> Option<&Buffer> {
        match &self.kind {
            ParameterKind::Buffer(buffer) => Some(buffer),
            _ => None,
        }
    }
}

impl Handle {
    fn parse(written: &Type) -> Option<Self> {
        let Type::Reference(reference) = written else {
            return None;
        };
        let Type::Path(path) = &*reference.elem else {
            return None;
        };
        let name = path.path.segments.last()?.ident.to_string();
        match (name.as_str(), reference.mutability.is_some()) {
            ("Texture", false) => Some(Self::Texture),
            ("Surface", true) => Some(Self::Surface),
            ("TensorMap", is_written) => Some(Self::TensorMap { is_written }),
            ("Flag", false) => Some(Self::Flag),
            _ => None,
        }
    }
}

impl Buffer {
    /// `None` for a type that is not a buffer's. This takes the attributes that it knows.
    fn parse(
        written: &Type,
        attributes: &mut Vec<Attribute>,
        scope: &Scope<'_>,
    ) -> Result<Option<Self>> {
        let optional = argument_of("Option", written);
        let (element, access) = match optional.unwrap_or(written) {
            Type::Reference(reference) => match (&*reference.elem, reference.mutability) {
                (Type::Slice(slice), None) => (&*slice.elem, Access::Read),
                (Type::Slice(slice), Some(_)) => (&*slice.elem, Access::Write),
                _ => {
                    let message = "expected `&[T]`, `&mut [T]`, `&Texture`, `&mut Surface`, `&TensorMap`, \
                                   `&mut TensorMap` or `&Flag`";
                    return Err(error(reference, message));
                }
            },
            Type::Ptr(pointer) => {
                return Err(error(
                    pointer,
                    "a pointer is declared as `&[T]` or `&mut [T]`",
                ));
            }
            other => match (argument_of("Out", other), optional) {
                (Some(element), None) => (element, Access::Fill),
                (None, None) => return Ok(None),
                (_, Some(_)) => {
                    return Err(error(written, "only `&[T]` and `&mut [T]` can be optional"));
                }
            },
        };
        let element = DataType::parse(element, scope)?;
        if element.to_string() == "bool" {
            return Err(error(written, "a buffer cannot hold `bool`: declare `u8`"));
        }
        let length = Length::take(attributes)?;
        if access == Access::Fill && length.as_ref().is_none_or(|length| length.is_least) {
            return Err(error(
                written,
                "an `Out` needs `#[len(…)]`, to be allocated",
            ));
        }
        Ok(Some(Self {
            element,
            access,
            is_optional: optional.is_some(),
            length,
            alignment: take_alignment(attributes)?,
            lacks_const: take_attribute(attributes, "lacks_const")?.is_some(),
        }))
    }
}

impl Length {
    fn take(attributes: &mut Vec<Attribute>) -> Result<Option<Self>> {
        let exact = take_attribute(attributes, "len")?;
        let least = take_attribute(attributes, "min_len")?;
        let attribute = match (&exact, &least) {
            (None, None) => return Ok(None),
            (Some(_), Some(least)) => {
                return Err(error(least, "a buffer has `len` or `min_len`, not both"));
            }
            (Some(attribute), None) | (None, Some(attribute)) => attribute,
        };
        Ok(Some(Self {
            size: attribute.parse_args()?,
            is_least: least.is_some(),
        }))
    }
}

fn take_alignment(attributes: &mut Vec<Attribute>) -> Result<Option<usize>> {
    let Some(attribute) = take_attribute(attributes, "aligned")? else {
        return Ok(None);
    };
    let bytes: usize = attribute.parse_args::<LitInt>()?.base10_parse()?;
    // No buffer is sure to be aligned to more.
    if !bytes.is_power_of_two() || bytes > 256 {
        return Err(error(
            attribute,
            "an alignment is a power of two, up to 256",
        ));
    }
    Ok(Some(bytes))
}

/// The `T` of `wrapper<T>`.
fn argument_of<'a>(wrapper: &str, written: &'a Type) -> Option<&'a Type> {
    let Type::Path(path) = written else {
        return None;
    };
    let last = path
        .path
        .segments
        .last()
        .filter(|last| last.ident == wrapper)?;
    let PathArguments::AngleBracketed(arguments) = &last.arguments else {
        return None;
    };
    match arguments.args.first()? {
        GenericArgument::Type(argument) => Some(argument),
        _ => None,
    }
}

/// As it was declared, without attributes.
impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let written = match &self.kind {
            ParameterKind::Value(data_type) => data_type.to_string(),
            ParameterKind::Handle(Handle::Texture) => "&Texture".into(),
            ParameterKind::Handle(Handle::Surface) => "&mut Surface".into(),
            ParameterKind::Handle(Handle::TensorMap { is_written: false }) => "&TensorMap".into(),
            ParameterKind::Handle(Handle::TensorMap { is_written: true }) => {
                "&mut TensorMap".into()
            }
            ParameterKind::Handle(Handle::Flag) => "&Flag".into(),
            ParameterKind::Buffer(Buffer {
                element, access, ..
            }) => match access {
                Access::Read => format!("&[{element}]"),
                Access::Write => format!("&mut [{element}]"),
                Access::Fill => format!("Out<{element}>"),
            },
        };
        match self.buffer().is_some_and(|buffer| buffer.is_optional) {
            true => write!(f, "{}: Option<{written}>", self.name),
            false => write!(f, "{}: {written}", self.name),
        }
    }
}

//! The types of values and of buffers' elements.
//!
//! A build script sees only tokens, so layouts are worked out here by C's rules. The macro has rustc confirm them.

use std::fmt;
use std::rc::Rc;

use syn::{Expr, Fields, Ident, ItemStruct, Lit, LitInt, Result, Type};

use crate::error;

/// A number that both languages have.
#[derive(Debug, PartialEq, Eq)]
pub struct Number {
    /// Its name in Rust.
    pub rust: &'static str,
    /// Its name in CUDA C++.
    pub cuda: &'static str,
    size: usize,
}

const fn number(rust: &'static str, cuda: &'static str, size: usize) -> Number {
    Number { rust, cuda, size }
}

static NUMBERS: [Number; 17] = [
    number("bool", "bool", 1),
    number("u8", "unsigned char", 1),
    number("u16", "unsigned short", 2),
    number("u32", "unsigned int", 4),
    number("u64", "unsigned long long", 8),
    number("usize", "size_t", 8),
    number("i8", "signed char", 1),
    number("i16", "short", 2),
    number("i32", "int", 4),
    number("i64", "long long", 8),
    number("isize", "ptrdiff_t", 8),
    number("f32", "float", 4),
    number("f64", "double", 8),
    number("f16", "__half", 2),
    number("bf16", "__nv_bfloat16", 2),
    number("F8E4M3", "__nv_fp8_e4m3", 1),
    number("F8E5M2", "__nv_fp8_e5m2", 1),
];

/// No GPU has a parameter or an element this large, and below it no sum of sizes overflows.
const MOST_BYTES: usize = 1 << 30;

impl Number {
    pub(crate) fn named(name: &Ident) -> Option<&'static Self> {
        NUMBERS.iter().find(|number| name == number.rust)
    }

    /// Whether a size may be computed from it.
    pub fn is_integer(&self) -> bool {
        self.rust.starts_with(['u', 'i'])
    }
}

/// The type of a value or an element.
#[derive(Clone, Debug)]
pub enum DataType {
    /// Such as `f32`.
    Number(&'static Number),
    /// Such as `[f32; 3]`.
    Array(Box<DataType>, usize),
    /// One of the module's structs.
    Struct(Rc<Struct>),
    /// One of the kernel's type parameters.
    Generic(Ident),
}

/// A `#[repr(C)]` struct.
#[derive(Debug)]
pub struct Struct {
    /// Its name in Rust. That in C++ may differ.
    pub name: Ident,
    /// In order.
    pub fields: Vec<Field>,
    /// In bytes.
    pub size: usize,
    /// In bytes.
    pub alignment: usize,
}

/// A field, which has the same name in both languages.
#[derive(Debug)]
pub struct Field {
    /// Its name.
    pub name: Ident,
    /// Its type.
    pub data_type: DataType,
    /// In bytes.
    pub offset: usize,
}

/// The names that a type may use.
pub(crate) struct Scope<'a> {
    pub(crate) structs: &'a [Rc<Struct>],
    pub(crate) generics: &'a [Ident],
}

impl DataType {
    pub(crate) fn parse(written: &Type, scope: &Scope<'_>) -> Result<Self> {
        match written {
            Type::Group(group) => return Self::parse(&group.elem, scope),
            Type::Array(array) => {
                let element = Self::parse(&array.elem, scope)?;
                let len: usize = integer_literal(&array.len)?.base10_parse()?;
                if len == 0 || len > MOST_BYTES / element.size() {
                    return Err(error(array, "an array has from 1 byte to 1 GiB"));
                }
                return Ok(Self::Array(Box::new(element), len));
            }
            Type::Path(path) => {
                let name = &path
                    .path
                    .segments
                    .last()
                    .expect("a path has a segment")
                    .ident;
                if scope.generics.contains(name) {
                    return Ok(Self::Generic(name.clone()));
                }
                if let Some(found) = scope.structs.iter().find(|it| it.name == *name) {
                    return Ok(Self::Struct(found.clone()));
                }
                if let Some(number) = Number::named(name) {
                    return Ok(Self::Number(number));
                }
            }
            _ => {}
        }
        let message = "expected a number, an array, or a struct that is defined earlier in this module, \
                       so that its layout can be checked";
        Err(error(written, message))
    }

    /// The same type with numbers in place of the type parameters.
    pub(crate) fn with(&self, choices: &[(Ident, &'static Number)]) -> Self {
        match self {
            Self::Generic(name) => {
                let choice = choices.iter().find(|(generic, _)| generic == name);
                choice.map_or_else(|| self.clone(), |(_, number)| Self::Number(number))
            }
            Self::Array(element, len) => Self::Array(Box::new(element.with(choices)), *len),
            Self::Number(_) | Self::Struct(_) => self.clone(),
        }
    }

    /// A type parameter counts as the largest number.
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Number(number) => number.size,
            Self::Array(element, len) => element.size() * len,
            Self::Struct(layout) => layout.size,
            Self::Generic(_) => size_of::<u64>(),
        }
    }

    pub(crate) fn alignment(&self) -> usize {
        match self {
            Self::Array(element, _) => element.alignment(),
            Self::Struct(layout) => layout.alignment,
            Self::Number(_) | Self::Generic(_) => self.size(),
        }
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => f.write_str(number.rust),
            Self::Array(element, len) => write!(f, "[{element}; {len}]"),
            Self::Struct(layout) => layout.name.fmt(f),
            Self::Generic(name) => name.fmt(f),
        }
    }
}

fn integer_literal(expression: &Expr) -> Result<&LitInt> {
    if let Expr::Lit(literal) = expression
        && let Lit::Int(integer) = &literal.lit
    {
        return Ok(integer);
    }
    Err(error(
        expression,
        "expected a literal, so that the layout can be checked",
    ))
}

impl Struct {
    pub(crate) fn parse(item: &ItemStruct, earlier: &[Rc<Self>]) -> Result<Self> {
        let (Fields::Named(named), true) = (&item.fields, item.generics.params.is_empty()) else {
            let message = "a kernel's struct has named fields and no type parameters";
            return Err(error(&item.ident, message));
        };
        let scope = Scope {
            structs: earlier,
            generics: &[],
        };
        let mut alignment = declared_alignment(item)?;
        let mut fields: Vec<Field> = Vec::new();
        let mut end: usize = 0;
        for field in &named.named {
            let data_type = DataType::parse(&field.ty, &scope)?;
            let offset = end.next_multiple_of(data_type.alignment());
            end = offset + data_type.size();
            alignment = alignment.max(data_type.alignment());
            fields.push(Field {
                name: field.ident.clone().expect("the fields are named"),
                data_type,
                offset,
            });
        }
        if !(1..=MOST_BYTES).contains(&end) {
            return Err(error(&item.ident, "a struct has from 1 byte to 1 GiB"));
        }
        Ok(Self {
            name: item.ident.clone(),
            fields,
            size: end.next_multiple_of(alignment),
            alignment,
        })
    }
}

/// The least alignment that `#[repr(C, align(…))]` asks for.
fn declared_alignment(item: &ItemStruct) -> Result<usize> {
    let mut is_c = false;
    let mut alignment: u32 = 1;
    for attribute in item.attrs.iter().filter(|it| it.path().is_ident("repr")) {
        attribute.parse_nested_meta(|meta| {
            if meta.path.is_ident("C") {
                is_c = true;
            } else if meta.path.is_ident("align") {
                let inside;
                syn::parenthesized!(inside in meta.input);
                alignment = alignment.max(inside.parse::<LitInt>()?.base10_parse()?);
            } else {
                return Err(meta.error("expected `C` or `align(…)`"));
            }
            Ok(())
        })?;
    }
    if !is_c {
        return Err(error(&item.ident, "a kernel's struct needs `#[repr(C)]`"));
    }
    Ok(alignment as usize)
}

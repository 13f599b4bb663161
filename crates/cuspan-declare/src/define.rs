//! A constant of the module, which the CUDA source gets as a macro.

use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, Ident, Lit, Result, Token, UnOp, Visibility};

use crate::data_type::Number;
use crate::{error, take_attribute};

/// `const TILE: usize = 32;`, or `const HEAD: usize;` for a value that is given at load.
#[derive(Debug)]
pub struct Define {
    /// Its docs.
    pub attributes: Vec<Attribute>,
    /// That of the constant in Rust.
    pub visibility: Visibility,
    /// Its name in both languages.
    pub name: Ident,
    /// Its type.
    pub number: &'static Number,
    /// `None` if it is given at load.
    pub fixed: Option<Expr>,
    /// What a build script compiles for: those of `#[values]`, or else a fixed literal.
    pub values: Vec<Value>,
}

/// A literal with its type, as far as that decides how C++ spells it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Value {
    Integer(i128),
    Bool(bool),
    F32(f32),
    F64(f64),
}

impl Define {
    /// The input is at `const`.
    pub(crate) fn parse(
        input: ParseStream<'_>,
        mut attributes: Vec<Attribute>,
        visibility: Visibility,
    ) -> Result<Self> {
        input.parse::<Token![const]>()?;
        let name: Ident = input.parse()?;
        if name.to_string().contains(char::is_lowercase) {
            return Err(error(name, "a constant's name is in upper case"));
        }
        input.parse::<Token![:]>()?;
        let written: Ident = input.parse()?;
        let is_spellable =
            |it: &&Number| it.is_integer() || ["bool", "f32", "f64"].contains(&it.rust);
        let number = Number::named(&written).filter(is_spellable);
        let number = number.ok_or_else(|| {
            error(
                written,
                "a constant is an integer, a `bool`, an `f32` or an `f64`",
            )
        })?;
        let fixed: Option<Expr> = match input.parse::<Option<Token![=]>>()? {
            Some(_) => Some(input.parse()?),
            None => None,
        };
        input.parse::<Token![;]>()?;

        let mut values: Vec<Value> = Vec::new();
        if let Some(attribute) = take_attribute(&mut attributes, "values")? {
            for written in
                attribute.parse_args_with(Punctuated::<Expr, Token![,]>::parse_terminated)?
            {
                let value = Value::of(&written, number);
                values.push(value.ok_or_else(|| {
                    error(written, format!("expected a literal `{}`", number.rust))
                })?);
            }
        } else if let Some(fixed) = &fixed {
            values.extend(Value::of(fixed, number));
        }
        Ok(Self {
            attributes,
            visibility,
            name,
            number,
            fixed,
            values,
        })
    }
}

impl Value {
    /// `None` unless it is a literal of that type.
    fn of(written: &Expr, number: &Number) -> Option<Self> {
        let (sign, unsigned) = match written {
            Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => ("-", &*unary.expr),
            other => ("", other),
        };
        let Expr::Lit(literal) = unsigned else {
            return None;
        };
        let signed = |digits: &str| format!("{sign}{digits}");
        match (&literal.lit, number.rust) {
            (Lit::Bool(value), "bool") => Some(Self::Bool(value.value)),
            (Lit::Float(value), "f32") => signed(value.base10_digits()).parse().ok().map(Self::F32),
            (Lit::Float(value), "f64") => signed(value.base10_digits()).parse().ok().map(Self::F64),
            (Lit::Int(value), _) if number.is_integer() => signed(value.base10_digits())
                .parse()
                .ok()
                .map(Self::Integer),
            _ => None,
        }
    }
}

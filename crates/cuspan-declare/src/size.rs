//! The expressions for lengths, grids and requirements. They are a small part of Rust.

use quote::ToTokens;
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{Attribute, BinOp, Expr, Ident, Lit, Result, Token};

use crate::error;

/// An expression with its text, for errors.
#[derive(Clone, Debug)]
pub struct Size {
    /// What it computes.
    pub expression: Expression,
    /// As the user wrote it.
    pub text: String,
}

/// Arithmetic on `usize`, where overflow is an error.
#[derive(Clone, Debug)]
pub enum Expression {
    /// Such as `256`.
    Literal(usize),
    /// A name in lower case: an integer parameter, or a name that only sizes use.
    Variable(Ident),
    /// What rustc evaluates: a constant, a parameter's field, or `size_of::<T>()`.
    Rust(Box<Expr>),
    /// Such as `rows * len` or `len.div_ceil(4)`.
    Binary(Box<Expression>, Operator, Box<Expression>),
}

/// The operators and the methods that an expression may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    DivCeil,
    NextMultipleOf,
    Min,
    Max,
}

/// A comparison that must hold for a call.
#[derive(Clone, Debug)]
pub struct Requirement {
    /// The two sizes.
    pub sides: [Size; 2],
    /// Such as `<=`.
    pub comparison: BinOp,
}

const UNKNOWN: &str = "a size is made of names, integers, a struct's fields, `size_of::<T>()`, `+ - * / %`, \
                       `div_ceil`, `next_multiple_of`, `min` and `max`";

impl Size {
    fn new(written: &Expr) -> Result<Self> {
        let mut text = written.to_token_stream().to_string();
        // Outside rustc, and in some of its versions, every token is printed with a space.
        for tight in [".", "::", "(", "<", ">"] {
            text = text.replace(&format!("{tight} "), tight);
        }
        Ok(Self {
            expression: Expression::new(written)?,
            text,
        })
    }

    /// The one to three sizes of an attribute such as `#[grid(x, y)]`.
    pub(crate) fn axes(attribute: &Attribute) -> Result<Vec<Self>> {
        let sizes = attribute.parse_args_with(Punctuated::<Self, Token![,]>::parse_terminated)?;
        if !(1..=3).contains(&sizes.len()) {
            return Err(error(attribute, "expected one, two or three sizes"));
        }
        Ok(sizes.into_iter().collect())
    }
}

impl Parse for Size {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        Self::new(&input.parse()?)
    }
}

impl Parse for Requirement {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        use BinOp::{Eq, Ge, Gt, Le, Lt, Ne};
        match input.parse()? {
            Expr::Binary(binary)
                if matches!(binary.op, Eq(_) | Ne(_) | Lt(_) | Le(_) | Gt(_) | Ge(_)) =>
            {
                Ok(Self {
                    sides: [Size::new(&binary.left)?, Size::new(&binary.right)?],
                    comparison: binary.op,
                })
            }
            other => Err(error(
                other,
                "expected one comparison, such as `len % 4 == 0`",
            )),
        }
    }
}

impl Expression {
    fn new(written: &Expr) -> Result<Self> {
        let unknown = || error(written, UNKNOWN);
        let binary = |left: &Expr, operator: Operator, right: &Expr| {
            Ok(Self::Binary(
                Box::new(Self::new(left)?),
                operator,
                Box::new(Self::new(right)?),
            ))
        };
        match written {
            Expr::Paren(inner) => Self::new(&inner.expr),
            Expr::Group(inner) => Self::new(&inner.expr),
            Expr::Lit(literal) => match &literal.lit {
                Lit::Int(integer) => Ok(Self::Literal(integer.base10_parse()?)),
                _ => Err(unknown()),
            },
            Expr::Path(path) => match path.path.get_ident() {
                Some(name) if !name.to_string().contains(char::is_uppercase) => {
                    Ok(Self::Variable(name.clone()))
                }
                _ => Ok(Self::Rust(Box::new(written.clone()))),
            },
            Expr::Field(_) | Expr::Index(_) if is_place(written) => {
                Ok(Self::Rust(Box::new(written.clone())))
            }
            Expr::Call(call) if call.args.is_empty() && is_size_of(&call.func) => {
                Ok(Self::Rust(Box::new(written.clone())))
            }
            Expr::Binary(operation) => {
                let operator = match operation.op {
                    BinOp::Add(_) => Operator::Add,
                    BinOp::Sub(_) => Operator::Subtract,
                    BinOp::Mul(_) => Operator::Multiply,
                    BinOp::Div(_) => Operator::Divide,
                    BinOp::Rem(_) => Operator::Remainder,
                    _ => return Err(unknown()),
                };
                binary(&operation.left, operator, &operation.right)
            }
            Expr::MethodCall(call) if call.args.len() == 1 => {
                let operator = match call.method.to_string().as_str() {
                    "div_ceil" => Operator::DivCeil,
                    "next_multiple_of" => Operator::NextMultipleOf,
                    "min" => Operator::Min,
                    "max" => Operator::Max,
                    _ => return Err(unknown()),
                };
                binary(&call.receiver, operator, &call.args[0])
            }
            _ => Err(unknown()),
        }
    }

    /// Its variables, as often as they occur.
    pub fn variables(&self) -> Vec<&Ident> {
        match self {
            Self::Variable(name) => vec![name],
            Self::Binary(left, _, right) => [left.variables(), right.variables()].concat(),
            Self::Literal(_) | Self::Rust(_) => Vec::new(),
        }
    }
}

/// Whether it is such as `shape.rows` or `sizes[1]`, which involve no arithmetic that could overflow unchecked.
fn is_place(written: &Expr) -> bool {
    match written {
        Expr::Path(_) => true,
        Expr::Field(field) => is_place(&field.base),
        Expr::Index(index) => matches!(*index.index, Expr::Lit(_)) && is_place(&index.expr),
        _ => false,
    }
}

fn is_size_of(function: &Expr) -> bool {
    let Expr::Path(path) = function else {
        return false;
    };
    path.path
        .segments
        .last()
        .is_some_and(|last| last.ident == "size_of")
}

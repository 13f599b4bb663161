//! Where each variable of a kernel's sizes gets its value, and the code that computes a size.
//!
//! A variable *follows* from a buffer if it is the only unknown in that buffer's length. In
//!
//! ```text
//! fn normalise(#[len(rows * len)] x: &[f32], #[len(len)] weights: &[f32], len: u32);
//! ```
//!
//! `len` follows from `weights`, and then `rows` from `x`. If none follows, the caller passes all parameters that are
//! still unknown. If still none follows, the caller passes the remaining variables too, as `usize`s.
//!
//! Solving rounds down and never fails. Every length is compared afterwards, so a buffer that fits no value is refused there.

use cuspan_declare::{
    Access, DataType, Define, Expression, Kernel, Operator, Parameter, ParameterKind,
};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Error, Expr, Ident, Result};

use crate::hidden;

/// How a call finds the values of its variables.
pub(crate) struct Plan<'a> {
    /// Each variable with the code for its value, which uses only earlier ones.
    pub(crate) steps: Vec<(&'a Ident, TokenStream)>,
    /// The variables that follow from buffers.
    pub(crate) inferred: Vec<&'a Ident>,
    /// The variables that are no parameters and follow from nothing.
    pub(crate) extra_arguments: Vec<&'a Ident>,
    defines: &'a [Define],
}

/// The local that holds a variable's value, as a `Count`.
pub(crate) fn local(variable: &Ident) -> Ident {
    hidden(&format!("count_{}", variable.unraw()))
}

impl<'a> Plan<'a> {
    pub(crate) fn new(kernel: &'a Kernel, defines: &'a [Define]) -> Result<Self> {
        let mut plan = Self {
            steps: Vec::new(),
            inferred: Vec::new(),
            extra_arguments: Vec::new(),
            defines,
        };
        let variables = variables_of(kernel)?;
        let is_parameter =
            |variable: &Ident| kernel.parameters.iter().any(|it| it.name == *variable);

        plan.infer(kernel);
        for variable in &variables {
            if is_parameter(variable) && !plan.knows(variable) {
                plan.pass(variable);
            }
        }
        plan.infer(kernel);
        for variable in variables {
            if !plan.knows(variable) {
                plan.pass(variable);
                plan.extra_arguments.push(variable);
            }
        }
        Ok(plan)
    }

    fn knows(&self, variable: &Ident) -> bool {
        self.steps.iter().any(|(known, _)| *known == variable)
    }

    fn pass(&mut self, variable: &'a Ident) {
        self.steps
            .push((variable, quote!(declared::Count::of(#variable))));
    }

    fn infer(&mut self, kernel: &'a Kernel) {
        // The plainest length comes first. It has the fewest factors that may be 0, and an error blames the other buffer.
        let mut candidates: Vec<(&Ident, &Expression)> = Vec::new();
        for parameter in &kernel.parameters {
            if let Some(buffer) = parameter
                .buffer()
                .filter(|it| it.access != Access::Fill && !it.is_optional)
                && let Some(length) = buffer.length.as_ref().filter(|it| !it.is_least)
            {
                candidates.push((&parameter.name, &length.size.expression));
            }
        }
        candidates.sort_by_key(|(_, expression)| {
            (
                expression.variables().len(),
                !matches!(expression, Expression::Variable(_)),
            )
        });
        while let Some(step) = candidates.iter().find_map(|(buffer, expression)| {
            self.solve(expression, quote!(declared::Count::of(#buffer.len())))
        }) {
            self.inferred.push(step.0);
            self.steps.push(step);
        }
    }

    /// The one unknown in `expression`, with the value that makes the expression equal to `target`.
    fn solve(
        &self,
        expression: &'a Expression,
        target: TokenStream,
    ) -> Option<(&'a Ident, TokenStream)> {
        let is_known = |part: &Expression| part.variables().into_iter().all(|it| self.knows(it));
        let (left, operator, right) = match expression {
            Expression::Variable(variable) if !self.knows(variable) => {
                return Some((variable, target));
            }
            Expression::Binary(left, operator, right) => (left, *operator, right),
            _ => return None,
        };
        let (unknown, known) = match (is_known(left), is_known(right), operator) {
            (false, true, _) => (left, self.compute(right)),
            (true, false, Operator::Add | Operator::Multiply) => (right, self.compute(left)),
            _ => return None,
        };
        let target = match operator {
            Operator::Multiply => quote!(#target.undo_multiply(#known)),
            Operator::Add => quote!(#target.undo_add(#known)),
            Operator::Subtract => quote!(#target.plus(#known)),
            _ => return None,
        };
        self.solve(unknown, target)
    }

    /// Code that gives the expression's value as a `Count`.
    pub(crate) fn compute(&self, expression: &Expression) -> TokenStream {
        let (left, operator, right) = match expression {
            Expression::Literal(value) => return quote!(declared::Count::of(#value)),
            Expression::Variable(variable) => {
                let local = local(variable);
                return quote!(#local);
            }
            Expression::Rust(written) => {
                return match self.given_at_load(written) {
                    Some(name) => quote!(declared::Count::of(self.#name)),
                    None => quote!(declared::Count::of(#written)),
                };
            }
            Expression::Binary(left, operator, right) => {
                (self.compute(left), operator, self.compute(right))
            }
        };
        let method = match operator {
            Operator::Add => "plus",
            Operator::Subtract => "minus",
            Operator::Multiply => "times",
            Operator::Divide => "over",
            Operator::Remainder => "remainder",
            Operator::DivCeil => "div_ceil",
            Operator::NextMultipleOf => "next_multiple_of",
            Operator::Min => "smaller",
            Operator::Max => "larger",
        };
        let method = format_ident!("{method}");
        quote!(#left.#method(#right))
    }

    /// The field of `Kernels` that holds the constant.
    fn given_at_load(&self, written: &Expr) -> Option<Ident> {
        let Expr::Path(path) = written else {
            return None;
        };
        let define = self
            .defines
            .iter()
            .find(|it| it.fixed.is_none() && path.path.is_ident(&it.name))?;
        Some(crate::module::field_of(define))
    }
}

/// Each variable once, in the order of first use.
fn variables_of(kernel: &Kernel) -> Result<Vec<&Ident>> {
    let mut uses: Vec<&Ident> = Vec::new();
    for size in kernel.sizes() {
        uses.extend(size.expression.variables());
    }
    let mut variables: Vec<&Ident> = Vec::new();
    for &variable in &uses {
        if variables.contains(&variable) {
            continue;
        }
        let is_used_once = uses.iter().filter(|it| **it == variable).count() == 1;
        match kernel.parameters.iter().find(|it| it.name == *variable) {
            Some(parameter) if !is_integer(parameter) => {
                let message =
                    format!("a size is computed from integers, and this is `{parameter}`");
                return Err(Error::new_spanned(variable, message));
            }
            // A misspelled parameter would be taken from the caller, and compared with nothing.
            None if is_used_once && !variable.to_string().starts_with('_') => {
                let message = format!(
                    "`{variable}` is no parameter, and no other size has it. If any value is fine, call it `_{variable}`"
                );
                return Err(Error::new_spanned(variable, message));
            }
            _ => variables.push(variable),
        }
    }
    Ok(variables)
}

fn is_integer(parameter: &Parameter) -> bool {
    matches!(parameter.kind, ParameterKind::Value(DataType::Number(number)) if number.is_integer())
}

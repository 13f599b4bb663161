//! Checking a launch's arguments against its kernel.

use super::args::{KernelArgs, Passed};
use crate::Private;
use crate::code::{Class, Function, Parameter};
use crate::error::Result;

impl Function {
    #[inline(always)]
    pub(super) fn check_arguments(&self, args: &impl KernelArgs) -> Result<()> {
        let parameters = self.parameters.as_deref();
        let mut position: usize = 0;
        let mut fits = true;
        args.for_each(
            Private,
            #[inline(always)]
            |arg| {
                let Some(size) = arg.passed.size() else {
                    return;
                };
                let expected = self.types.get(position);
                fits &= expected.is_none_or(|it| it.accepts(arg.passed.rust_type()));
                fits &= !matches!(arg.passed, Passed::Length(None));
                fits &= parameters.is_none_or(|sizes| sizes.get(position) == Some(&size));
                position += 1;
            },
        );
        fits &= parameters.is_none_or(|sizes| sizes.len() == position);
        if fits { Ok(()) } else { self.look_closer(args) }
    }

    #[cold]
    #[inline(never)]
    fn look_closer(&self, args: &impl KernelArgs) -> Result<()> {
        let mut passed: Vec<(usize, Passed)> = Vec::new();
        args.for_each(Private, |arg| {
            passed.extend(arg.passed.size().map(|size| (size, arg.passed)))
        });
        self.check_passed(&passed)
    }

    /// Each comes after its size.
    pub(super) fn check_passed(&self, passed: &[(usize, Passed)]) -> Result<()> {
        if let Some(sizes) = self
            .parameters
            .as_ref()
            .filter(|it| it.len() != passed.len())
        {
            return Err(self.refuse(format_args!(
                "takes {} arguments, but got {}",
                sizes.len(),
                passed.len()
            )));
        }
        for (index, (size, passed)) in passed.iter().enumerate() {
            self.check_one(index, *size, passed)?;
        }
        Ok(())
    }

    fn check_one(&self, index: usize, size: usize, passed: &Passed) -> Result<()> {
        let position = index + 1;
        let got = passed.rust_type();
        let expected = self.types.get(index);
        if let Passed::Length(None) = passed {
            return Err(self.refuse(format_args!(
                "got `Len` for argument {position}, with no buffer before it"
            )));
        }
        let wanted_size = self.parameters.as_ref().map_or(size, |sizes| sizes[index]);
        if wanted_size != size {
            let wanted = match expected.map(|it| &it.parameter) {
                Some(typed @ Parameter::Typed(_)) => format!(" ({typed})"),
                _ => String::new(),
            };
            return Err(self.refuse(format_args!(
                "takes {wanted_size} bytes for argument {position}{wanted}, but got {size} ({got})"
            )));
        }
        let Some(expected) = expected.filter(|it| !it.accepts(got)) else {
            return Ok(());
        };
        let wanted = &expected.parameter;
        let is_pointer = matches!(wanted, Parameter::Typed(typed) if typed.is_pointer);
        let fix = match (is_pointer, got.class) {
            (true, Class::Buffer(_)) => ". If that is meant, `cast` or `cast_mut` the buffer",
            (false, Class::Buffer(_)) => {
                ". If that is meant, pass its `address()`, and name it with `Unpassed`"
            }
            _ => "",
        };
        Err(self.refuse(format_args!(
            "takes {wanted} for argument {position}, but got {got}{fix}"
        )))
    }
}

//! Checking a launch's arguments against its kernel.

use super::args::{Arg, Passed};
use crate::code::{Function, Number};
use crate::error::{Error, Result};

impl Function {
    #[inline(always)]
    pub(super) fn check_arguments(&self, args: &[Arg<'_>]) -> Result<()> {
        if let Some(parameters) = &self.parameters
            && !args.iter().filter_map(|arg| arg.passed.size()).eq(parameters.iter().copied())
        {
            return Err(self.mismatch(parameters, args));
        }
        let (mut position, mut numbers): (usize, u64) = (0, 0);
        for Arg { passed, .. } in args {
            numbers |= passed.number().bits(position);
            position += usize::from(passed.size().is_some());
        }
        if numbers & self.wrong_numbers == 0 { Ok(()) } else { self.check_numbers(args) }
    }

    #[cold]
    fn check_numbers(&self, args: &[Arg<'_>]) -> Result<()> {
        let passed = args.iter().map(|arg| &arg.passed).filter(|passed| passed.size().is_some());
        for ((position, passed), wanted) in (1..).zip(passed).zip(&self.numbers) {
            let wanted = match (wanted, passed.number()) {
                (Number::Float, Number::Integer) => "a floating-point number",
                (Number::Integer, Number::Float) => "an integer or a pointer",
                _ => continue,
            };
            return Err(self.refuse(format_args!("takes {wanted} for argument {position}, but got {passed}")));
        }
        Ok(())
    }

    #[cold]
    fn mismatch(&self, parameters: &[usize], args: &[Arg<'_>]) -> Error {
        let passed: Vec<(usize, &Passed)> =
            args.iter().filter_map(|arg| Some((arg.passed.size()?, &arg.passed))).collect();
        let wrong = (1..).zip(parameters).zip(&passed).find(|((_, wanted), (size, _))| *wanted != size);
        match wrong.filter(|_| passed.len() == parameters.len()) {
            Some(((position, wanted), (size, passed))) => self.refuse(format_args!(
                "takes {wanted} bytes for argument {position}, but got {size} ({passed})"
            )),
            None => {
                self.refuse(format_args!("takes {} arguments, but got {}", parameters.len(), passed.len()))
            }
        }
    }
}

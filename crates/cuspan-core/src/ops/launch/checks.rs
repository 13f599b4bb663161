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
        let mut position: usize = 0;
        for Arg { passed, .. } in args {
            if self.numbers.get(position).is_some_and(|wanted| !wanted.goes_with(passed.number())) {
                return Err(self.wrong_number(position, passed));
            }
            position += usize::from(passed.size().is_some());
        }
        Ok(())
    }

    #[cold]
    fn wrong_number(&self, index: usize, passed: &Passed) -> Error {
        let wanted = if self.numbers[index] == Number::Float {
            "a floating-point number"
        } else {
            "an integer or a pointer"
        };
        self.refuse(format_args!("takes {wanted} for argument {}, but got {passed}", index + 1))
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

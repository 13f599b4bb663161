//! Checking a launch's arguments against its kernel.

use super::args::{KernelArgs, Passed};
use crate::Private;
use crate::code::{Function, Number};
use crate::error::Result;

impl Function {
    #[inline(always)]
    pub(super) fn check_arguments(&self, args: &impl KernelArgs) -> Result<()> {
        let parameters = self.parameters.as_deref();
        let (mut position, mut numbers, mut fits): (usize, u64, bool) = (0, 0, true);
        args.for_each(
            Private,
            #[inline(always)]
            |arg| {
                let Some(size) = arg.passed.size() else {
                    return;
                };
                numbers |= arg.passed.number().bits(position);
                fits &= parameters.is_none_or(|sizes| sizes.get(position) == Some(&size));
                position += 1;
            },
        );
        fits &= parameters.is_none_or(|sizes| sizes.len() == position);
        if fits && numbers & self.wrong_numbers == 0 {
            Ok(())
        } else {
            self.look_closer(args)
        }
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
        self.check_sizes(passed)
            .and_then(|()| self.check_numbers(passed))
    }

    fn check_sizes(&self, passed: &[(usize, Passed)]) -> Result<()> {
        let Some(parameters) = &self.parameters else {
            return Ok(());
        };
        if passed.len() != parameters.len() {
            return Err(self.refuse(format_args!(
                "takes {} arguments, but got {}",
                parameters.len(),
                passed.len()
            )));
        }
        let wrong = (1..)
            .zip(parameters)
            .zip(passed)
            .find(|((_, wanted), (size, _))| *wanted != size);
        wrong.map_or(Ok(()), |((position, wanted), (size, passed))| {
            Err(self.refuse(format_args!(
                "takes {wanted} bytes for argument {position}, but got {size} ({passed})"
            )))
        })
    }

    fn check_numbers(&self, passed: &[(usize, Passed)]) -> Result<()> {
        for ((position, (_, passed)), wanted) in (1..).zip(passed).zip(&self.numbers) {
            let wanted = match (wanted, passed.number()) {
                (Number::Float, Number::Integer) => "a floating-point number",
                (Number::Integer, Number::Float) => "an integer or a pointer",
                _ => continue,
            };
            return Err(self.refuse(format_args!(
                "takes {wanted} for argument {position}, but got {passed}"
            )));
        }
        Ok(())
    }
}

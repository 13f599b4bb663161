//! Checking a launch's arguments against its kernel.

use super::args::{Arg, Passed};
use crate::code::Function;
use crate::error::{Error, Result};

impl Function {
    #[inline(always)]
    pub(super) fn check_arguments(&self, args: &[Arg<'_>]) -> Result<()> {
        let Some(parameters) = &self.parameters else { return Ok(()) };
        let sizes = args.iter().filter_map(|arg| arg.passed.size());
        if sizes.eq(parameters.iter().copied()) { Ok(()) } else { Err(self.mismatch(parameters, args)) }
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

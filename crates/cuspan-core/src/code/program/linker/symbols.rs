//! Mistakes in the symbols of a link: a name that is defined twice, or with other parameter types than its caller expects.

use std::collections::BTreeMap;

use super::nvjitlink;
use crate::code::program::{ObjectCode, ObjectKind, Program};
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::Arch;

/// The symbols that the inputs define, as far as they can be read. Those of LTO IR cannot.
pub(super) struct Definitions {
    arch: Arch,
    /// The number of the input that defines each symbol.
    inputs: BTreeMap<String, usize>,
    has_lto_ir: bool,
}

impl Definitions {
    /// Refuses a symbol that is defined twice. nvJitLink would print a complaint, keep one definition, and report success.
    pub(super) fn collect(inputs: &[ObjectCode], arch: Arch) -> Result<Self> {
        let mut definitions = Self {
            arch,
            inputs: BTreeMap::new(),
            has_lto_ir: inputs.iter().any(|input| input.kind() == ObjectKind::LtoIr),
        };
        for (number, input) in (1..).zip(inputs) {
            let names = input
                .definitions(arch)
                .map_err(|why| super::invalid(format!("input {number} cannot be read: {why}")))?;
            for name in names {
                let log = match definitions.inputs.insert(name.clone(), number) {
                    None => continue,
                    Some(first) if first == number => {
                        format!("two objects in input {number} both define {name}")
                    }
                    Some(first) => format!("input {first} and input {number} both define {name}"),
                };
                return Err(definitions.failure(log));
            }
        }
        definitions.check_lto_ir(inputs)?;
        Ok(definitions)
    }

    /// Refuses a symbol that LTO IR defines again.
    ///
    /// Optimisation makes the functions of LTO IR private, so nvJitLink does not compare them with those of other inputs. It does
    /// refuse two definitions within LTO IR. So this links the IR with more IR, which has an empty function for each known symbol.
    fn check_lto_ir(&self, inputs: &[ObjectCode]) -> Result<()> {
        if !self.has_lto_ir || self.inputs.is_empty() {
            return Ok(());
        }
        let mut source = String::new();
        for name in self.inputs.keys() {
            let is_identifier = name
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            // NVRTC declares the runtime's names itself, with other types.
            let is_runtimes = name.starts_with("cuda") || name.starts_with("__");
            if is_identifier && !is_runtimes {
                source += &format!("extern \"C\" __device__ void {name}() {{}}\n");
            }
        }
        // Linking does not need NVRTC. Without it, only `check_log` remains.
        let Ok(stubs) = Program::new(source)
            .arch(self.arch)
            .output(ObjectKind::LtoIr)
            .compile()
        else {
            return Ok(());
        };
        let flags = [format!("-arch={}", self.arch), "-lto".into(), "-ptx".into()];
        for (number, input) in (1..).zip(inputs) {
            if input.kind() != ObjectKind::LtoIr {
                continue;
            }
            // Any other failure is left for the real link to report.
            if let Err(error) = nvjitlink::link(
                &[input.clone(), stubs.clone()],
                &flags,
                self.arch,
                ObjectKind::Ptx,
            ) && let Some(name) =
                quoted_after(error.log().unwrap_or_default(), "Linking globals named '").next()
                && let Some(other) = self.inputs.get(name)
            {
                return Err(self.failure(format!(
                    "input {other} and input {number} both define {name}"
                )));
            }
        }
        Ok(())
    }

    /// Refuses a link that nvJitLink calls a success, although it has logged an error such as a second definition.
    pub(super) fn check_log(&self, log: &str) -> Result<()> {
        if log.lines().any(|line| line.starts_with("error ")) {
            return Err(self.failure(log.to_owned()));
        }
        Ok(())
    }

    fn failure(&self, log: String) -> Error {
        Error::new(
            ErrorKind::Compile,
            format!("cannot link for {}:", self.arch),
        )
        .with_log(log)
    }

    /// Adds the cause to the error of a link that failed because NVRTC and nvcc disagree about the 64-bit integers.
    pub(super) fn explain(&self, error: Error) -> Error {
        let log = error.log().unwrap_or_default();
        for missing in undefined(log) {
            let Some(wanted) = MangledName::parse(missing).filter(MangledName::has_long) else {
                continue;
            };
            let twin = self.inputs.iter().find(|(symbol, _)| {
                MangledName::parse(symbol)
                    .is_some_and(|defined| defined.may_differ_in_long(&wanted))
            });
            let found = match twin {
                Some((symbol, number)) => format!("but input {number} defines {symbol}"),
                None if self.has_lto_ir => "perhaps because of its 64-bit integers".to_owned(),
                None => continue,
            };
            let message = format!(
                "cannot link for {}: {missing} is undefined, {found}. `int64_t` and `uint64_t` are `long` under nvcc, and \
                 `long long` under NVRTC, whose CUDA headers require that. C++ takes those for different functions. Declare the \
                 function `extern \"C\"` on both sides, or write `long` and `unsigned long` in the declaration that NVRTC compiles:",
                self.arch
            );
            return Error::new(ErrorKind::Compile, message).with_log(log);
        }
        error
    }
}

/// The symbols that a linker's log reports as undefined.
pub(super) fn undefined(log: &str) -> impl Iterator<Item = &str> {
    ["Undefined reference to '", "Unresolved extern function '"]
        .into_iter()
        .flat_map(|words| quoted_after(log, words))
}

/// `words` ends in the opening quote.
fn quoted_after<'a>(log: &'a str, words: &'a str) -> impl Iterator<Item = &'a str> {
    log.split(words)
        .skip(1)
        .filter_map(|rest| rest.split('\'').next())
}

/// A C++ symbol, such as `_ZN3ops3mixEPKmi`, split into its identifiers and the letters that stand for its types.
struct MangledName<'a> {
    identifiers: Vec<&'a str>,
    letters: String,
}

impl<'a> MangledName<'a> {
    /// The letters of `long`, `unsigned long`, `long long` and `unsigned long long`.
    const LONGS: [char; 4] = ['l', 'm', 'x', 'y'];

    fn parse(symbol: &'a str) -> Option<Self> {
        let mut name = Self {
            identifiers: Vec::new(),
            letters: String::new(),
        };
        let mut rest = symbol.strip_prefix("_Z")?;
        while let Some(start) = rest.find(|c: char| c.is_ascii_digit()) {
            name.letters += &rest[..start];
            let after = rest[start..].trim_start_matches(|c: char| c.is_ascii_digit());
            // A number is the length of the identifier that follows, unless it is a constant (`Li8E`) or an index (`S0_`).
            let is_length =
                !rest[..start].ends_with(['S', 'T', 'A']) && !is_constant(&rest[..start]);
            let length: usize = rest[start..rest.len() - after.len()].parse().ok()?;
            rest = after;
            if is_length && let Some((identifier, after)) = after.split_at_checked(length) {
                name.identifiers.push(identifier);
                rest = after;
            }
        }
        name.letters += rest;
        Some(name)
    }

    fn has_long(&self) -> bool {
        self.letters.contains(Self::LONGS)
    }

    /// Whether the two have the same name, and one has a `long long` that the other lacks.
    fn may_differ_in_long(&self, other: &Self) -> bool {
        let long_longs = |name: &Self| name.letters.matches(['x', 'y']).count();
        self.identifiers == other.identifiers
            && self.has_long()
            && long_longs(self) != long_longs(other)
    }
}

/// Whether a number that follows `letters` is a template's constant: an `L`, and then its type.
fn is_constant(letters: &str) -> bool {
    matches!(letters.as_bytes(), [.., b'L', _])
}

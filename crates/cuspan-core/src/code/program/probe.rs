//! Asking the compiler for the types of each kernel's parameters.
//!
//! NVRTC tells the mangled name of any template kernel that it is asked about. So `probe.h` goes after
//! the program, and the name expression `__cuspan_probe<…decltype(scale)…>` comes back as a name that
//! spells out each parameter of `scale`, with its size. The probe is never defined, so the program's
//! code stays the same, byte for byte.
//!
//! The kernels' names are known only after the compilation, and a second one would nearly double the
//! time for a small file. So the names are [guessed](guess) from the text first. Only the kernels that
//! the guess has missed, such as those that macros define, take a second, short compilation.

use cpp_demangle::Symbol;

use super::includes::is_in_word;
use super::nvrtc::{Compiler, Job};
use super::object::Notes;
use super::{ObjectCode, c_string};
use crate::code::CudaType;
use crate::error::{ErrorKind, Result};

pub(super) const HEADER: &str = include_str!("probe.h");

/// How to ask about one kernel.
#[derive(Clone, Debug, PartialEq)]
enum Subject {
    /// By a name that may be no kernel's, or may not be declared at all.
    Name(String),
    /// By one of the user's name expressions.
    Expression(String),
    /// By the parameter list in its mangled symbol. That gives the types, and the probe adds their sizes.
    Mangled { symbol: String, parameters: String },
}

#[derive(Clone, Copy, PartialEq)]
enum Pass {
    /// It makes the program's code, and its subjects are guesses.
    First,
    /// Its code is thrown away, and its subjects exist.
    NamesOnly,
}

/// Compiles `job` by calling `compile`, and adds the types to the result. `texts` are the user's
/// source and headers.
pub(super) fn compile_with_types(
    compiler: &Compiler,
    job: Job<'_>,
    texts: &[impl AsRef<str>],
    compile: impl Fn(Job<'_>) -> Result<ObjectCode>,
) -> Result<ObjectCode> {
    let mut subjects: Vec<Subject> = Vec::new();
    for expression in &job.expressions {
        subjects.push(Subject::Expression(expression.clone()));
    }
    for text in texts {
        for name in guess(text.as_ref()) {
            let subject = Subject::Name(name.to_owned());
            // The fallback for a guess would make an expression with that name ambiguous.
            let is_in_expression = job
                .expressions
                .iter()
                .any(|it| it.split(|c| !is_in_word(c)).any(|word| word == name));
            if !is_in_expression && !subjects.contains(&subject) {
                subjects.push(subject);
            }
        }
    }

    let code = match compile(with_probes(&job, &subjects, Pass::First)?) {
        // A guess may be the name of a type, or the program may end in the middle of something.
        Err(error)
            if error.kind() == ErrorKind::Compile
                && !subjects.is_empty()
                && is_about_probes(error.log()) =>
        {
            subjects.clear();
            compile(job.clone())?
        }
        outcome => outcome?,
    };
    let mut notes: Notes = code.notes().clone();
    let answers = notes.names.split_off(job.expressions.len());
    add_types(&mut notes, &subjects, &answers);

    ask_about_missed_kernels(compiler, &job, &mut notes)?;
    Ok(ObjectCode::made(code.kind(), code.as_bytes(), notes))
}

/// A kernel that cannot be named, as in a namespace, fails the compilation. The next one leaves it out.
fn ask_about_missed_kernels(compiler: &Compiler, job: &Job<'_>, notes: &mut Notes) -> Result<()> {
    let mut missed = missed_kernels(notes);
    while !missed.is_empty() {
        let error = match compiler.lower_names(with_probes(job, &missed, Pass::NamesOnly)?) {
            Ok(names) => {
                add_types(notes, &missed, &names[job.expressions.len()..]);
                break;
            }
            Err(error) => error,
        };
        tracing::debug!(%error, "some kernels' types are not known");
        let log = error.log().unwrap_or_default();
        let mut spared: Vec<Subject> = Vec::new();
        for (index, subject) in missed.iter().enumerate() {
            if !log.contains(&format!("__cuspan_probe_{index};")) {
                spared.push(subject.clone());
            }
        }
        if spared.len() == missed.len() {
            break;
        }
        missed = spared;
    }
    Ok(())
}

/// A log quotes the line of each error. `#line` would mark the added text better, but turns precompiled headers off.
fn is_about_probes(log: Option<&str>) -> bool {
    log.is_some_and(|log| log.contains("__cuspan_") || log.contains("__nv_name_map"))
}

/// The names of the kernels that `text` seems to define with C linkage.
fn guess(text: &str) -> Vec<&str> {
    let mut names: Vec<&str> = Vec::new();
    if !text.contains("\"C\"") {
        return names;
    }
    for (start, _) in text.match_indices("__global__") {
        let statement_so_far = text[..start].rsplit([';', '{', '}']).next();
        if statement_so_far.is_some_and(|it| it.contains("template")) {
            continue;
        }
        // The name is the first word before a parenthesis that is not an attribute's.
        let rest = text[start..].split([';', '{']).next().unwrap_or_default();
        let mut words = rest
            .match_indices('(')
            .map(|(at, _)| last_word(&rest[..at]));
        names.extend(
            words
                .find(|word| !word.starts_with("__"))
                .filter(|word| starts_like_name(word)),
        );
    }
    names
}

fn last_word(text: &str) -> &str {
    text.trim_end()
        .rsplit(|c| !is_in_word(c))
        .next()
        .unwrap_or_default()
}

fn starts_like_name(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
}

/// The kernels in the code whose types are not known yet.
fn missed_kernels(notes: &Notes) -> Vec<Subject> {
    let mut missed: Vec<Subject> = Vec::new();
    for symbol in notes.signatures.keys() {
        if notes.types.contains_key(symbol) {
            continue;
        }
        if let Some((expression, _)) = notes.names.iter().find(|(_, own)| own == symbol) {
            missed.push(Subject::Expression(expression.clone()));
        } else if !symbol.starts_with("_Z") {
            missed.push(Subject::Name(symbol.clone()));
        } else if let Some(parameters) = parameters_in(symbol) {
            let symbol = symbol.clone();
            missed.push(Subject::Mangled { symbol, parameters });
        }
    }
    missed
}

/// From the symbol of `ns::fill<float>(float*, int)` to `(float*, int)`, unless C++ cannot spell that.
fn parameters_in(symbol: &str) -> Option<String> {
    let name = demangle(symbol)?;
    let (_, list) = name.rsplit_once('(')?;
    let is_plain = list.matches(')').count() == 1 && !list.contains('{');
    is_plain.then(|| format!("({list}"))
}

fn with_probes<'a>(job: &Job<'a>, subjects: &[Subject], pass: Pass) -> Result<Job<'a>> {
    let mut job = job.clone();
    if subjects.is_empty() {
        return Ok(job);
    }
    // The blank line ends a `\` at the end of the program.
    let mut text = format!("\n\n{HEADER}");
    if pass == Pass::NamesOnly {
        // A probe for a type of an anonymous namespace must be defined.
        text += "template <class> __global__ void __cuspan_probe() {}\n";
    }
    for subject in subjects {
        if let (Subject::Name(name), Pass::First) = (subject, pass) {
            text += &format!(
                "#ifndef {name}\nnamespace __cuspan_fallback {{ enum {{ {name} }}; }}\n#endif\n"
            );
        }
    }
    for (index, subject) in subjects.iter().enumerate() {
        let kernel = match subject {
            Subject::Name(name) => format!("decltype(__cuspan_kernel_among(::{name}))"),
            Subject::Expression(expression) => format!("decltype({expression})"),
            Subject::Mangled { parameters, .. } => format!("void{parameters}"),
        };
        text += &format!(
            "typedef __cuspan_describe_kernel<{kernel}>::__type __cuspan_probe_{index};\n"
        );
        job.expressions
            .push(format!("__cuspan_probe<__cuspan_probe_{index}>"));
    }
    job.source = c_string([job.source.as_bytes(), text.as_bytes()].concat())?;
    Ok(job)
}

/// `answers` has the probe's expression and its symbol for each subject.
fn add_types(notes: &mut Notes, subjects: &[Subject], answers: &[(String, String)]) {
    for (subject, (_, answer)) in subjects.iter().zip(answers) {
        let symbol = match subject {
            Subject::Name(symbol) | Subject::Mangled { symbol, .. } => Some(symbol),
            Subject::Expression(expression) => {
                let named = notes.names.iter().find(|(own, _)| own == expression);
                named.map(|(_, symbol)| symbol)
            }
        };
        if let Some((symbol, types)) = symbol.zip(read_answer(answer)) {
            notes.types.insert(symbol.clone(), types);
        }
    }
}

fn demangle(symbol: &str) -> Option<String> {
    Symbol::new(symbol).ok()?.demangle().ok()
}

/// `None` if the subject is no kernel.
fn read_answer(symbol: &str) -> Option<Vec<CudaType>> {
    let name = demangle(symbol)?;
    let (_, signature) = name.split_once("__cuspan_signature")?;
    let mut types: Vec<CudaType> = Vec::new();
    for parameter in template_arguments(signature) {
        let [base, size, is_enum, is_pointer, is_const] = template_arguments(parameter)[..] else {
            return None;
        };
        types.push(CudaType {
            base: base.to_owned(),
            base_size: size.parse().ok()?,
            is_enum: is_enum == "1",
            is_pointer: is_pointer == "1",
            is_const: is_const == "1",
        });
    }
    Some(types)
}

/// What the first angle brackets of `text` hold.
fn template_arguments(text: &str) -> Vec<&str> {
    let mut arguments: Vec<&str> = Vec::new();
    let mut depth: usize = 0;
    let mut start: usize = 0;
    for (at, mark) in text.match_indices(['<', '(', ',', ')', '>']) {
        if depth == 1 && [",", ">"].contains(&mark) {
            arguments.extend(Some(text[start..at].trim()).filter(|it| !it.is_empty()));
        }
        match mark {
            "<" | "(" => depth += 1,
            ">" | ")" => depth = depth.saturating_sub(1),
            _ => {}
        }
        match (depth, mark) {
            (0, _) => break,
            (1, "<" | ",") => start = at + 1,
            _ => {}
        }
    }
    arguments
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kernels_are_guessed_past_attributes_and_templates_are_left_out() {
        let text = r#"
            extern "C" __global__ void __launch_bounds__(256, 2) first (int* x) {}
            template <class T> __global__ void generic(T* x) {}
            extern "C" { __global__ void
                second(void); }
            // __global__ functions are kernels (1)."#;
        assert_eq!(guess(text), ["first", "second", "kernels"]);
    }

    #[test]
    fn nested_arguments_stay_whole() {
        let text = "list<a<b, c>, void (*)(int, int), 3> >()";
        assert_eq!(
            template_arguments(text),
            ["a<b, c>", "void (*)(int, int)", "3"]
        );
        assert!(template_arguments("list<> >()").is_empty());
    }
}

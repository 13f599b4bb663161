//! From a place in a built library to the line or the variable of the program that it came from.

use std::ops::Range;
use std::path::Path;

use super::tools::Workshop;

/// As in `add.cu(4)`. Where the simulator's own headers were inlined there, it is the line that called them.
pub(crate) fn source_line(library: &Path, offset: usize) -> Option<String> {
    let workshop = Workshop::new().ok()?;
    let arguments = [
        "--inlines",
        "--exe",
        library.to_str()?,
        &format!("{offset:#x}"),
    ];
    let frames: String =
        String::from_utf8_lossy(&workshop.run("addr2line", arguments).ok()?.text).into();
    frames.lines().find_map(|frame| {
        let (file, line) = frame.split(" (discriminator").next()?.rsplit_once(':')?;
        let (file, line): (&str, u32) =
            (file.strip_prefix("./").unwrap_or(file), line.parse().ok()?);
        (line > 0 && file != "cuspan-sim" && !file.starts_with("ours/"))
            .then(|| format!("{file}({line})"))
    })
}

/// One of a library's thread-locals.
pub(crate) struct SharedVariable {
    pub(crate) name: String,
    /// Where it lies among them. An `extern` one is empty.
    pub(crate) offsets: Range<usize>,
    /// The compiler's own flag for whether a variable's constructor has run.
    pub(crate) is_guard: bool,
}

pub(crate) fn shared_variables(library: &Path) -> Option<Vec<SharedVariable>> {
    let arguments = ["--syms", "--wide", "--demangle", library.to_str()?];
    let table = Workshop::new().ok()?.run("readelf", arguments).ok()?.text;
    let mut variables: Vec<SharedVariable> = Vec::new();
    for row in String::from_utf8_lossy(&table).lines() {
        // The columns are a number, the value, the size, the type, three more, and the name.
        if let [_, value, size, "TLS", _, _, _, .., name] =
            row.split_whitespace().collect::<Vec<_>>()[..]
        {
            let start = usize::from_str_radix(value, 16).ok()?;
            variables.push(SharedVariable {
                name: name.rsplit("::").next()?.into(),
                offsets: start..start + size.parse::<usize>().ok()?,
                is_guard: row.contains(" guard variable for ") || name == "__tls_guard",
            });
        }
    }
    Some(variables)
}

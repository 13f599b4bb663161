//! From a place in a built library to the line of the program that it came from.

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

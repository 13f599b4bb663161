//! PTX for the project's own kernels, so that they need no NVRTC on a user's machine.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::nvrtc::{self, Nvrtc};
use crate::{shell, wheels};

/// Every `NAME.ptx` that lies beside a `NAME.cu` in the crates, as its path in the workspace and its new text. To
/// add one, start with an empty file. Other kernel files are compiled at run time.
pub fn generate() -> Result<Vec<(String, String)>> {
    let mut sources: Vec<PathBuf> = nvrtc::kernel_files(Path::new("crates"));
    sources.retain(|file| shell::root().join(file).with_extension("ptx").exists());
    let nvrtc = Nvrtc::open(&wheels::CUDA_12_0)?;
    let generate = |file: &PathBuf| {
        let ptx = nvrtc.compile(file, &["-arch=compute_50"])?;
        let source = fs::read_to_string(shell::root().join(file))?;
        Ok((
            file.with_extension("ptx").display().to_string(),
            with_source(&ptx, &source),
        ))
    };
    sources.iter().map(generate).collect()
}

/// Drops the compiler's banner, and appends the source, which is what the simulator runs.
fn with_source(ptx: &str, source: &str) -> String {
    let code: Vec<&str> = ptx
        .lines()
        .skip_while(|line| line.is_empty() || line.starts_with("//"))
        .collect();
    let quoted: String = source
        .lines()
        .flat_map(|line| ["// ", line, "\n"])
        .collect();
    format!(
        "{}\n\n// cuspan-source-begin\n{quoted}// cuspan-source-end\n",
        code.join("\n").trim_end()
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_banner_goes_and_the_source_follows_the_code() {
        let text = super::with_source("//\n// Banner\n//\n\n.version 8.0\n// kept\n\n", "a\n\nb\n");
        let expected = ".version 8.0\n// kept\n\n// cuspan-source-begin\n// a\n// \n// b\n// cuspan-source-end\n";
        assert_eq!(text, expected);
    }
}

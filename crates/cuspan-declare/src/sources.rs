//! Reading the CUDA file and the headers that it includes, so that the program can carry them along.
//!
//! NVRTC finds a header in memory only by the exact name in the `#include`. Two files may be spelled
//! the same from different folders, and one file in two ways. So each `#include` of a file that
//! exists is rewritten to the one name that the file gets here.

use std::path::{Path, PathBuf};
use std::{fs, io};

use syn::Result;

use crate::declaration::Options;
use crate::error;

pub(crate) struct Sources {
    pub(crate) name: String,
    pub(crate) text: String,
    /// The name and the text of each.
    pub(crate) headers: Vec<(String, String)>,
    /// All that was read.
    pub(crate) files: Vec<PathBuf>,
}

struct Reader {
    root: PathBuf,
    folders: Vec<PathBuf>,
    /// The headers that have been found so far, each with its name. Some have yet to be read.
    found: Vec<(PathBuf, String)>,
}

impl Sources {
    /// `root` is the package's.
    pub(crate) fn read(options: &Options, root: &Path) -> Result<Self> {
        let unreadable = |path: &Path, cause: io::Error| {
            error(
                &options.source,
                format!("cannot read {}: {cause}", path.display()),
            )
        };
        let mut reader = Reader {
            root: root
                .canonicalize()
                .map_err(|cause| unreadable(root, cause))?,
            folders: Vec::new(),
            found: Vec::new(),
        };
        for written in &options.include_folders {
            let folder = root.join(written.value());
            if !folder.is_dir() {
                return Err(error(written, format!("{} is no folder", folder.display())));
            }
            reader.folders.push(folder);
        }

        let mut sources = Self {
            name: "source.cu".into(),
            text: options.source.value(),
            headers: Vec::new(),
            files: Vec::new(),
        };
        let mut own_folder = root.to_owned();
        if !options.is_inline {
            sources.name = options.source.value();
            let path = root.join(&sources.name);
            sources.text = read_text(&path).map_err(|cause| unreadable(&path, cause))?;
            own_folder = folder_of(&path).to_owned();
            sources.files.push(path);
        }
        reader.folders.push(own_folder.clone());
        sources.text = reader.rewrite_includes(&sources.text, &own_folder);

        while let Some((path, name)) = reader.found.get(sources.headers.len()).cloned() {
            let text = read_text(&path).map_err(|cause| unreadable(&path, cause))?;
            sources
                .headers
                .push((name, reader.rewrite_includes(&text, folder_of(&path))));
            sources.files.push(path);
        }
        Ok(sources)
    }
}

impl Reader {
    /// `beside` is the folder of the file that has the text.
    fn rewrite_includes(&mut self, text: &str, beside: &Path) -> String {
        let mut rewritten = String::with_capacity(text.len());
        for line in text.split_inclusive(['\n', '\r']) {
            match self.rewrite_line(line, beside) {
                Some(line) => rewritten += &line,
                None => rewritten += line,
            }
        }
        rewritten
    }

    /// `None` for a line that includes none of the user's files.
    fn rewrite_line(&mut self, line: &str, beside: &Path) -> Option<String> {
        let directive = line.trim_start().strip_prefix('#')?.trim_start();
        let operand = directive.strip_prefix("include")?.trim_start();
        let is_quoted = operand.starts_with('"');
        let (spelled, rest) = operand.strip_prefix(['"', '<'])?.split_once(['"', '>'])?;

        let first = is_quoted.then_some(beside);
        let folders = first
            .into_iter()
            .chain(self.folders.iter().map(PathBuf::as_path));
        let mut candidates = folders.map(|folder| folder.join(spelled.replace('\\', "/")));
        let path = candidates
            .find(|path| path.is_file())?
            .canonicalize()
            .ok()?;
        Some(format!("#include \"{}\"{rest}", self.name_of(path)))
    }

    fn name_of(&mut self, path: PathBuf) -> String {
        if let Some((_, name)) = self.found.iter().find(|(known, _)| *known == path) {
            return name.clone();
        }
        let name = match path.strip_prefix(&self.root) {
            Ok(relative) => relative.to_string_lossy().into_owned(),
            // The program should not carry the build machine's folders.
            Err(_) => format!(
                "outside-{}/{}",
                self.found.len(),
                path.file_name().unwrap_or_default().display()
            ),
        };
        let name = name.replace('\\', "/").replace('"', "'");
        self.found.push((path, name.clone()));
        name
    }
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

/// A byte-order mark selects UTF-8 or UTF-16. Bytes of another encoding, which are usually in comments, are replaced.
fn read_text(path: &Path) -> io::Result<String> {
    Ok(encoding_rs::UTF_8.decode(&fs::read(path)?).0.into_owned())
}

#[cfg(test)]
mod tests {
    use quote::quote;

    use super::*;
    use crate::Declaration;

    fn read(files: &[(&str, &[u8])]) -> Result<Sources> {
        let folder = tempfile::tempdir().unwrap();
        for (name, bytes) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(folder_of(&path)).unwrap();
            fs::write(path, bytes).unwrap();
        }
        let arguments = quote!("src/main.cu", include = "../library");
        let declaration = Declaration::parse(
            arguments,
            quote!(
                unsafe mod gpu {}
            ),
        )?;
        Sources::read(&declaration.options, &folder.path().join("package"))
    }

    #[test]
    fn each_header_gets_one_name_however_it_is_spelled() {
        let main = b"#include \"util.h\"\r\n # include <util.h> // theirs\r#include \"../src/util.h\"\n#include <cuda_fp16.h>";
        let sources = read(&[
            ("package/src/main.cu", main),
            ("package/src/util.h", b"#include \"util.h\"\n// caf\xe9"),
            ("library/util.h", b"\xff\xfea\0"),
        ])
        .unwrap();
        assert_eq!(
            sources.text,
            "#include \"src/util.h\"\r\n#include \"outside-1/util.h\" // theirs\r#include \"src/util.h\"\n#include <cuda_fp16.h>"
        );
        let texts: Vec<&str> = sources.headers.iter().map(|(_, text)| &**text).collect();
        assert_eq!(texts, ["#include \"src/util.h\"\n// caf\u{fffd}", "a"]);
        assert_eq!(sources.files.len(), 3);
    }

    #[test]
    fn a_missing_file_is_named() {
        let error = read(&[("package/other.cu", b""), ("library/util.h", b"")])
            .err()
            .unwrap();
        assert!(error.to_string().contains("main.cu"), "{error}");
    }
}

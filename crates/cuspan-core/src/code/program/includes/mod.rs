//! The files that a program may include. The cache is keyed on them, and some need mending for NVRTC.

mod scan;
mod staging;
pub(super) mod standard;
pub(super) mod toolkit;

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{self, Path, PathBuf};
use std::sync::LazyLock;

pub(super) use staging::Staging;

use super::cache::KeyBuilder;
use super::text;

static LIBRARY: LazyLock<HashSet<&str>> =
    LazyLock::new(|| standard::library().map(|(name, _)| name).collect());

/// Everything that decides which text NVRTC reads.
#[derive(Clone)]
pub(super) struct Sources<'a> {
    /// NVRTC looks for quoted includes beside this, as if it were a file's path.
    pub(super) name: PathBuf,
    pub(super) text: String,
    /// The user's headers in memory. They win over any file.
    pub(super) headers: Vec<(&'a str, String)>,
    /// What flags include before the first line.
    pub(super) pre_included: Vec<&'a str>,
    pub(super) user_folders: Vec<PathBuf>,
    pub(super) toolkit_folders: &'a [PathBuf],
}

/// Every file that an include could mean. It is not only the first match that counts, so the answer does not
/// depend on the compiler's order of search.
#[derive(Default)]
pub(super) struct Survey {
    /// The user's files.
    files: Vec<File>,
    /// The names and states of all files.
    pub(super) key: KeyBuilder,
    /// Whether the output depends on something that the key cannot hold.
    pub(super) unpredictable: bool,
    /// Whether a file has the name of a standard header, which would hide it if given in memory.
    shadows_standard: bool,
    /// Whether the user's text names a header of [`standard::library`].
    pub(super) names_library: bool,
    /// The names that a file of the user's has.
    own_names: HashSet<String>,
}

struct File {
    path: PathBuf,
    text: String,
    /// Whether NVRTC would misread it as it is on disk.
    needs_mending: bool,
}

impl Sources<'_> {
    /// The headers to give in memory, unless the sources are [staged](Staging).
    pub(super) fn standard_headers(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        standard::HEADERS
            .iter()
            .copied()
            .filter(|(name, _)| !self.has_header(name))
    }

    /// The headers of [`standard::library`] that the user does not have.
    pub(super) fn library(&self, survey: &Survey) -> Vec<(&'static str, &'static str)> {
        standard::library()
            .filter(|(name, _)| !self.has_header(name) && !survey.own_names.contains(*name))
            .collect()
    }

    fn has_header(&self, name: &str) -> bool {
        self.headers.iter().any(|(given, _)| *given == name)
    }

    pub(super) fn survey(&self) -> Survey {
        let mut walk = Walk {
            sources: self,
            survey: Survey::default(),
            searched: HashSet::new(),
            tried: HashSet::new(),
            read: HashSet::new(),
            pending: Vec::new(),
        };
        for name in &self.pre_included {
            walk.include(name, Some((Path::new(""), Owner::User)));
        }
        walk.text(&self.text, &self.name, Owner::User);
        for (name, text) in &self.headers {
            walk.text(text, Path::new(name), Owner::User);
        }
        while let Some((path, owner)) = walk.pending.pop() {
            walk.file(path, owner);
        }
        walk.survey
    }
}

impl Survey {
    /// Whether NVRTC must read [copies](Staging) in place of the user's files.
    pub(super) fn needs_staging(&self) -> bool {
        self.shadows_standard || self.files.iter().any(|file| file.needs_mending)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Owner {
    User,
    Toolkit,
}

struct Walk<'a> {
    sources: &'a Sources<'a>,
    survey: Survey,
    /// Names that were looked for in the include folders.
    searched: HashSet<String>,
    tried: HashSet<OsString>,
    /// Files by their true folder, since `..` and links give one file endless names.
    read: HashSet<PathBuf>,
    pending: Vec<(PathBuf, Owner)>,
}

impl Walk<'_> {
    fn text(&mut self, text: &str, path: &Path, owner: Owner) {
        let found = scan::scan(text);
        // What NVIDIA's macros name are its own headers, which change only along with the others.
        if owner == Owner::User {
            let dated = text.contains("__DATE__") || text.contains("__TIME");
            self.survey.unpredictable |= found.computed || dated;
        }
        let beside = (path.parent().unwrap_or(path), owner);
        for include in found.includes {
            self.survey.names_library |= owner == Owner::User && LIBRARY.contains(include.name);
            self.include(include.name, include.quoted.then_some(beside));
        }
    }

    fn include(&mut self, name: &str, beside: Option<(&Path, Owner)>) {
        let sources = self.sources;
        if sources.has_header(name) {
            return;
        }
        let standard = standard::has(name);
        let mut folders: Vec<(&Path, Owner)> = beside.into_iter().collect();
        if self.searched.insert(name.to_owned()) {
            folders.extend(
                sources
                    .user_folders
                    .iter()
                    .map(|folder| (&**folder, Owner::User)),
            );
            // Debian keeps CUDA's headers among the host's, whose `stdint.h` NVRTC cannot use.
            if !standard {
                folders.extend(
                    sources
                        .toolkit_folders
                        .iter()
                        .map(|folder| (&**folder, Owner::Toolkit)),
                );
            }
        }
        for (folder, owner) in folders {
            let Ok(path) = path::absolute(folder.join(name)) else {
                continue;
            };
            if self.tried.insert(path.clone().into_os_string()) && path.is_file() {
                self.survey.shadows_standard |= standard;
                self.survey
                    .own_names
                    .extend((owner == Owner::User).then(|| name.to_owned()));
                self.pending.push((path, owner));
            }
        }
    }

    fn file(&mut self, path: PathBuf, owner: Owner) {
        let folder = path
            .parent()
            .and_then(|folder| folder.canonicalize().ok())
            .unwrap_or_default();
        let true_path = folder.join(path.file_name().unwrap_or_default());
        self.survey.key.path(&path).path(&true_path);
        if !self.read.insert(true_path) {
            return;
        }
        // A file that cannot be read may lie in a branch that is not taken. If not, NVRTC reports it.
        let Ok(bytes) = text::read(&path) else { return };
        if owner == Owner::Toolkit {
            self.survey.key.stamp(&path);
            return match str::from_utf8(&bytes) {
                Ok(text) => self.text(text, &path, owner),
                Err(_) => self.text(&String::from_utf8_lossy(&bytes), &path, owner),
            };
        }
        self.survey.key.bytes(&bytes);
        // NVRTC would skip a NUL in silence, so the copy of such a file holds the reason instead.
        let text = text::decode_source(&bytes)
            .unwrap_or_else(|why| format!("#error cannot read this file: {why}\n"));
        self.text(&text, &path, owner);
        let needs_mending = !text::reads_the_same(&bytes, &text);
        self.survey.files.push(File {
            path,
            text,
            needs_mending,
        });
    }
}

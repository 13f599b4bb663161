//! The files that a program may include.
//!
//! NVRTC reads headers by itself and does not say which ones, so a [`Survey`] follows the `#include` lines. The cache is keyed on
//! what the survey finds. The survey also tells when NVRTC would misread a file or pick the wrong one, and must be given
//! [copies](Staging) in place of the originals.

mod scan;
mod staging;
pub(super) mod standard;
pub(super) mod toolkit;

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::{self, Path, PathBuf};
use std::sync::LazyLock;

pub(super) use scan::{is_in_word, words_in_directives};
pub(super) use staging::Staging;

use super::cache::KeyBuilder;
use super::text;

static LIBRARY: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| standard::library().collect());

/// Everything that decides which text NVRTC reads.
#[derive(Clone)]
pub(super) struct Sources<'a> {
    /// NVRTC looks for quoted includes beside this, as if it were a file's path.
    pub(super) name: PathBuf,
    pub(super) text: Vec<u8>,
    /// The user's headers in memory. They win over any file.
    pub(super) headers: Vec<(&'a str, Vec<u8>)>,
    /// What flags include before the first line.
    pub(super) pre_included: Vec<PathBuf>,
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
    /// Every path that was looked at, whether or not it is a file.
    tried: HashMap<OsString, Owner>,
    /// Whether a macro names some header, so that the survey may have missed files.
    pub(super) is_incomplete: bool,
    /// Whether the user's text holds the date or the time of the compilation.
    is_dated: bool,
    /// Whether a file has the name of a standard header, which would hide it if given in memory.
    shadows_standard: bool,
    /// Whether a file in the working folder would hide a header on the include path.
    working_folder_hides: bool,
    /// The files in the working folder that are used, because no other place has their names.
    from_working_folder: Vec<PathBuf>,
    /// Whether the user's text names a header of [`standard::library`].
    pub(super) names_library: bool,
    /// The names that a file of the user's has.
    own_names: HashSet<String>,
}

struct File {
    path: PathBuf,
    text: Vec<u8>,
    /// Whether NVRTC would misread it as it is on disk.
    needs_mending: bool,
}

/// Who wrote a header.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Owner {
    User,
    Toolkit,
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

    /// The texts of the program and of all the user's headers that `survey` has found.
    pub(super) fn user_texts<'s>(&'s self, survey: &'s Survey) -> Vec<Cow<'s, str>> {
        let mut texts = vec![&self.text];
        texts.extend(self.headers.iter().map(|(_, text)| text));
        texts.extend(survey.files.iter().map(|file| &file.text));
        texts.into_iter().map(|text| searchable(text)).collect()
    }

    /// Finds the files that the user's own text leads to.
    pub(super) fn survey(&self) -> Survey {
        self.survey_with("", false)
    }

    /// Also finds the files that cuspan's additions lead to: a prelude, and the headers of [`standard::library`] if `with_library`.
    pub(super) fn survey_with(&self, prelude: &str, with_library: bool) -> Survey {
        let mut walk = Walk {
            sources: self,
            with_library,
            survey: Survey::default(),
            on_include_path: HashMap::new(),
            files: HashSet::new(),
            read: HashSet::new(),
            pending: Vec::new(),
        };
        for name in &self.pre_included {
            walk.include(
                &name.to_string_lossy(),
                Some(Includer::Memory(Path::new(""))),
            );
        }
        walk.text(&self.text, Includer::Memory(folder_of(&self.name)));
        for (name, text) in &self.headers {
            walk.text(text, Includer::Memory(folder_of(Path::new(name))));
        }
        walk.addition(prelude);
        while let Some((path, owner)) = walk.pending.pop() {
            walk.file(path, owner);
        }
        if walk.survey.is_incomplete {
            walk.compare_working_folder();
        }
        walk.survey
    }
}

impl Survey {
    /// Whether NVRTC must read [copies](Staging) in place of the user's files.
    pub(super) fn needs_staging(&self) -> bool {
        self.shadows_standard
            || self.working_folder_hides
            || self.files.iter().any(|file| file.needs_mending)
    }

    /// Whether the output depends on something that the key cannot hold.
    pub(super) fn is_unpredictable(&self) -> bool {
        self.is_incomplete || self.is_dated
    }

    /// The paths that this survey has looked at and `other` has not.
    pub(super) fn tried_beyond(&self, other: &Self) -> Vec<(&Path, Owner)> {
        self.tried
            .iter()
            .filter(|(path, _)| !other.tried.contains_key(*path))
            .map(|(path, owner)| (Path::new(path), *owner))
            .collect()
    }
}

/// Text to search for directives, which are ASCII.
fn searchable(text: &[u8]) -> Cow<'_, str> {
    // Checking first is several times faster for the usual, valid text.
    str::from_utf8(text).map_or_else(|_| String::from_utf8_lossy(text), Cow::Borrowed)
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

/// A text that includes a header, with the folder where NVRTC first looks for its quoted names.
#[derive(Clone, Copy)]
enum Includer<'a> {
    File(&'a Path, Owner),
    /// The folder follows from the text's name, so it is usually the working folder.
    Memory(&'a Path),
}

struct Walk<'a> {
    sources: &'a Sources<'a>,
    with_library: bool,
    survey: Survey,
    /// The names that were looked for in the include folders, each with its first match.
    on_include_path: HashMap<String, Option<PathBuf>>,
    /// The paths that were tried and are files.
    files: HashSet<OsString>,
    /// Files by their true folder, since `..` and links give one file endless names.
    read: HashSet<PathBuf>,
    pending: Vec<(PathBuf, Owner)>,
}

impl Walk<'_> {
    fn text(&mut self, text: &[u8], includer: Includer<'_>) {
        let text = searchable(text);
        let found = scan::scan(&text);
        // What NVIDIA's macros name are its own headers, which change only along with the others.
        let is_users = !matches!(includer, Includer::File(_, Owner::Toolkit));
        if is_users {
            self.survey.is_incomplete |= found.computed || scan::has_disguised_directive(&text);
            self.survey.is_dated |= text.contains("__DATE__") || text.contains("__TIME");
        }
        for include in found.includes {
            self.survey.names_library |= is_users && LIBRARY.contains_key(include.name);
            self.include(include.name, include.quoted.then_some(includer));
        }
    }

    /// Follows the includes of a text of cuspan's own.
    fn addition(&mut self, text: &str) {
        for include in scan::scan(text).includes {
            self.include(include.name, None);
        }
    }

    /// Follows one include. `quoted_by` is `None` for a name in angle brackets.
    fn include(&mut self, name: &str, quoted_by: Option<Includer<'_>>) {
        if self.sources.has_header(name) {
            return;
        }
        if Path::new(name).is_absolute() {
            self.try_path(name.into(), name, Owner::User);
            return;
        }
        if !self.on_include_path.contains_key(name) {
            self.search_include_path(name);
        }
        match quoted_by {
            Some(Includer::File(folder, owner)) => {
                if let Ok(path) = path::absolute(folder.join(name)) {
                    self.try_path(path, name, owner);
                }
            }
            Some(Includer::Memory(folder)) => self.try_working_folder(folder, name),
            None => {}
        }
    }

    fn search_include_path(&mut self, name: &str) {
        let sources = self.sources;
        let mut groups = vec![(&sources.user_folders[..], Owner::User)];
        // Debian keeps CUDA's headers among the host's, whose `stdint.h` NVRTC cannot use.
        if !standard::has(name) {
            groups.push((sources.toolkit_folders, Owner::Toolkit));
        }
        let mut first_match = None;
        for (folders, owner) in groups {
            for folder in folders {
                let Ok(path) = path::absolute(folder.join(name)) else {
                    continue;
                };
                self.try_path(path.clone(), name, owner);
                if first_match.is_none() && self.files.contains(path.as_os_str()) {
                    first_match = Some(path);
                }
            }
        }
        self.on_include_path.insert(name.to_owned(), first_match);
        if self.with_library
            && let Some(stand_in) = LIBRARY.get(name)
        {
            self.addition(stand_in);
        }
    }

    /// NVRTC looks in this folder first, but its file counts only if no other place has the name.
    fn try_working_folder(&mut self, folder: &Path, name: &str) {
        let Ok(path) = path::absolute(folder.join(name)) else {
            return;
        };
        match self.on_include_path.get(name).and_then(Option::as_ref) {
            Some(first_match) if *first_match == path => {}
            None if !standard::has(name) => {
                self.try_path(path.clone(), name, Owner::User);
                if self.files.contains(path.as_os_str()) {
                    self.survey.from_working_folder.push(path);
                }
            }
            _ => self.survey.working_folder_hides |= path.is_file(),
        }
    }

    /// A macro can name any header, so every name that the working folder shares with an include folder may hide one.
    fn compare_working_folder(&mut self) {
        let sources = self.sources;
        let Ok(program) = path::absolute(&sources.name) else {
            return;
        };
        let working_folder = folder_of(&program);
        for folder in &sources.user_folders {
            if path::absolute(folder).is_ok_and(|folder| folder == working_folder) {
                // From here on, the working folder comes first on the include path too.
                return;
            }
            self.survey.working_folder_hides |= share_a_file(folder, working_folder);
        }
    }

    fn try_path(&mut self, path: PathBuf, name: &str, owner: Owner) {
        if self.survey.tried.contains_key(path.as_os_str()) {
            return;
        }
        self.survey.tried.insert(path.clone().into(), owner);
        if !path.is_file() {
            return;
        }
        self.survey.shadows_standard |= standard::has(name);
        if owner == Owner::User {
            self.survey.own_names.insert(name.to_owned());
        }
        self.files.insert(path.clone().into());
        self.pending.push((path, owner));
    }

    fn file(&mut self, path: PathBuf, owner: Owner) {
        let true_folder = folder_of(&path).canonicalize().unwrap_or_default();
        let true_path = true_folder.join(path.file_name().unwrap_or_default());
        self.survey.key.path(&path).path(&true_path);
        if !self.read.insert(true_path) {
            return;
        }
        // A file that cannot be read may lie in a branch that is not taken. If not, NVRTC reports it.
        let Ok(bytes) = text::read(&path) else { return };
        let includer = Includer::File(folder_of(&path), owner);
        if owner == Owner::Toolkit {
            self.survey.key.stamp(&path);
            return self.text(&bytes, includer);
        }
        self.survey.key.bytes(&bytes);
        // NVRTC would skip a NUL in silence, so the copy of such a file holds the reason instead.
        let text = text::decode_source(&bytes)
            .unwrap_or_else(|why| format!("#error cannot read this file: {why}\n").into());
        self.text(&text, includer);
        let needs_mending = !text::reads_the_same(&bytes, &text);
        self.survey.files.push(File {
            path,
            text,
            needs_mending,
        });
    }
}

/// Whether some relative path is a file in both folders.
fn share_a_file(first: &Path, second: &Path) -> bool {
    for entry in first.read_dir().into_iter().flatten().flatten() {
        let twin = second.join(entry.file_name());
        // The entry's type does not follow links, so a loop of links cannot trap the search.
        let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
        if twin.is_file() || (is_folder && twin.is_dir() && share_a_file(&entry.path(), &twin)) {
            return true;
        }
    }
    false
}

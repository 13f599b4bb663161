//! The files that a program reaches only through what cuspan adds to it.
//!
//! Our `<type_traits>` includes `<cuda/std/type_traits>`, which may be the user's own copy. Whether a program gets such headers is
//! known only once it has been compiled, so they cannot be part of the key. The entry lists them, and a hit checks the list.

use std::collections::BTreeMap;
use std::path::Path;

use super::KeyBuilder;
use crate::code::program::includes::Owner;
use crate::code::program::text;

/// By each path: whether it is the user's, and its [`fingerprint`].
#[derive(Default)]
pub(in crate::code::program) struct IndirectFiles(pub(super) BTreeMap<String, (bool, u128)>);

impl IndirectFiles {
    /// Records the state of each path that a header was looked for at. Returns `None` for a path that is no UTF-8.
    pub(in crate::code::program) fn record(paths: &[(&Path, Owner)]) -> Option<Self> {
        let mut files = BTreeMap::new();
        for &(path, owner) in paths {
            let is_users = owner == Owner::User;
            // One missing folder stands for all the headers that could appear in it.
            let missing = path.ancestors().take_while(|path| !path.exists()).last();
            // New files appear in the toolkit only when its other files change.
            if is_users || missing.is_none() {
                let path = missing.unwrap_or(path);
                files.insert(
                    path.to_str()?.to_owned(),
                    (is_users, fingerprint(path, is_users)),
                );
            }
        }
        Some(Self(files))
    }

    pub(in crate::code::program) fn are_unchanged(&self) -> bool {
        self.0
            .iter()
            .all(|(path, &(is_users, recorded))| fingerprint(Path::new(path), is_users) == recorded)
    }
}

/// As in the key, the user's files count by content, and the toolkit's by size and time.
fn fingerprint(path: &Path, is_users: bool) -> u128 {
    let mut key = KeyBuilder::default();
    if is_users && path.is_file() {
        key.list(text::read(path));
    } else {
        key.stamp(path);
    }
    key.finish()
}

//! The caches and temporary files, as other users of the machine meet them.
#![cfg(unix)]

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use cuspan_core::PrecompiledHeaders;

use super::cache::entries;
use super::fixture::{Folder, assert_stores, store_after};
use crate::harness::{Outcome, child, host, role, skip};

tests! {
    only_its_user_can_read_the_cache: host().nvrtc(),
    an_entry_that_others_can_write_or_that_is_a_link_is_a_miss: host().nvrtc(),
    an_entry_of_another_user_is_a_miss: host().nvrtc(),
    precompiled_headers_are_private_and_are_gone_when_the_process_exits: host().nvrtc(),
}

/// Compiles one program, and returns the path of its entry.
fn compile() -> PathBuf {
    assert_stores(&store_after("#define VALUE 4711"), 4711);
    entries().into_keys().next().unwrap()
}

fn is_private(path: &Path) -> bool {
    let metadata = path.symlink_metadata().unwrap();
    metadata.mode() & 0o077 == 0
}

fn only_its_user_can_read_the_cache() -> Outcome {
    let entry = compile();
    assert!(is_private(&entry) && is_private(entry.parent().unwrap()));

    // Storing another program removes an entry that has become readable.
    fs::set_permissions(&entry, Permissions::from_mode(0o644))?;
    assert_stores(&store_after("#define VALUE 4712"), 4712);
    assert!(!entry.exists());
    Ok(())
}

fn an_entry_that_others_can_write_or_that_is_a_link_is_a_miss() -> Outcome {
    let entry = compile();
    fs::set_permissions(&entry, Permissions::from_mode(0o666))?;
    // A miss writes the entry again.
    assert!(is_private(&compile()));

    let elsewhere = entry.parent().unwrap().with_file_name("moved");
    fs::rename(&entry, &elsewhere)?;
    std::os::unix::fs::symlink(&elsewhere, &entry)?;
    assert!(!compile().is_symlink());
    Ok(())
}

fn an_entry_of_another_user_is_a_miss() -> Outcome {
    let entry = compile();
    let user = entry.metadata()?.uid();
    if chown(&entry, Some(user + 1), None).is_err() {
        return Err(skip("only root can give a file to another user"));
    }
    assert_eq!(compile().metadata()?.uid(), user);
    Ok(())
}

fn precompiled_headers_are_private_and_are_gone_when_the_process_exits() -> Outcome {
    static NEVER_DROPPED: LazyLock<PrecompiledHeaders> = LazyLock::new(PrecompiledHeaders::new);

    if role().is_some() {
        let program = store_after("#include <v.h>").header("v.h", "#define VALUE 4711");
        assert_stores(
            &program.precompiled_headers(&NEVER_DROPPED).cache(false),
            4711,
        );
        let folders: Vec<_> = fs::read_dir(std::env::temp_dir())?.collect::<Result<_, _>>()?;
        assert_eq!(folders.len(), NEVER_DROPPED.times_made());
        assert!(folders.iter().all(|folder| is_private(&folder.path())));
        return Ok(());
    }
    let folder = Folder::new();
    assert!(
        child("compiler")
            .env("TMPDIR", folder.path(""))
            .status()?
            .success()
    );
    assert_eq!(fs::read_dir(folder.path(""))?.count(), 0);
    Ok(())
}

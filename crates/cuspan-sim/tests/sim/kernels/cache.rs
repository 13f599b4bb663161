//! The simulator's cache and temporary files, as other users of the machine meet them.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::UNIX_EPOCH;

use crate::cuda::compile;
use crate::harness::{self, Outcome, sim};

tests! {
    entries_are_private_and_one_that_others_can_write_is_built_again: sim("nvlink:1"),
    an_entry_of_another_user_is_built_again: sim("nvlink:1"),
    a_full_cache_drops_old_entries_and_none_of_the_users_files: sim("nvlink:1"),
    the_compiler_runs_in_a_private_folder: sim("nvlink:1"),
}

/// What each test's child does.
fn compile_a_kernel() -> Outcome {
    compile("__global__ void idle() {}", &[], &[], &[])?;
    Ok(())
}

fn child_with_cache(cache: &Path) -> Command {
    let mut child = harness::child("compiler");
    child.env("CUSPAN_SIM_CACHE_DIR", cache);
    child
}

/// Has a child compile, and returns one of the files that are then in the cache.
fn fill(cache: &Path) -> PathBuf {
    assert!(child_with_cache(cache).status().unwrap().success());
    fs::read_dir(cache).unwrap().next().unwrap().unwrap().path()
}

fn is_private(path: &Path) -> bool {
    path.metadata().unwrap().mode() & 0o077 == 0
}

fn entries_are_private_and_one_that_others_can_write_is_built_again() -> Outcome {
    if harness::role().is_some() {
        return compile_a_kernel();
    }
    let folder = tempfile::tempdir()?;
    let cache = folder.path().join("cache");
    let entry = fill(&cache);
    assert!(is_private(&cache) && is_private(&entry));
    fs::set_permissions(&entry, Permissions::from_mode(0o666))?;
    assert!(is_private(&fill(&cache)));
    Ok(())
}

fn an_entry_of_another_user_is_built_again() -> Outcome {
    if harness::role().is_some() {
        return compile_a_kernel();
    }
    let cache = tempfile::tempdir()?;
    let entry = fill(cache.path());
    let user = entry.metadata()?.uid();
    if chown(&entry, Some(user + 1), None).is_err() {
        return Err(harness::skip("only root can give a file to another user"));
    }
    assert_eq!(fill(cache.path()).metadata()?.uid(), user);
    Ok(())
}

fn a_full_cache_drops_old_entries_and_none_of_the_users_files() -> Outcome {
    if harness::role().is_some() {
        return compile_a_kernel();
    }
    let cache = tempfile::tempdir()?;
    let names = [
        format!("{:032x}", 1),
        format!("{:032x}", 2),
        "notes.txt".into(),
    ];
    for name in &names {
        // The files have holes, so they take no room.
        let file = File::create(cache.path().join(name))?;
        file.set_len(300 << 20)?;
        file.set_modified(UNIX_EPOCH)?;
    }
    fill(cache.path());
    assert_eq!(
        names.map(|name| cache.path().join(name).exists()),
        [false, true, true]
    );
    assert_eq!(fs::read_dir(cache.path())?.count(), 3);
    Ok(())
}

fn the_compiler_runs_in_a_private_folder() -> Outcome {
    if harness::role().is_some() {
        return compile_a_kernel();
    }
    // This stand-in for g++ notes the permissions of its working folder and of its temporary folder, and fails.
    let folder = tempfile::tempdir()?;
    let modes = folder.path().join("modes");
    let compiler = folder.path().join("g++");
    fs::write(
        &compiler,
        format!(
            "#!/bin/sh\nstat -c %a . \"$TMPDIR\" > '{}'\nexit 1\n",
            modes.display()
        ),
    )?;
    fs::set_permissions(&compiler, Permissions::from_mode(0o755))?;
    let path = format!("{}:{}", folder.path().display(), std::env::var("PATH")?);
    child_with_cache(folder.path()).env("PATH", path).output()?;
    assert_eq!(fs::read_to_string(modes)?, "700\n700\n");
    Ok(())
}

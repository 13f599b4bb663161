//! A save replaces files whole, and an update changes them in place.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{env, io, process};

use cuspan_core::{Buffer, Device, ErrorKind, FileSave, FileUpdate, PinnedBuffer, Result};
use tempfile::TempDir;

use crate::fixture::{assert_fails, refused};
use crate::harness::{Outcome, anywhere, child, role, skip};

tests! {
    a_save_replaces_a_longer_or_a_shorter_file_whole: anywhere(),
    a_save_that_leaves_a_gap_names_the_update_and_changes_nothing: anywhere(),
    a_refused_save_leaves_every_file_as_it_was: anywhere(),
    one_file_under_two_names_is_refused: anywhere(),
    a_killed_save_keeps_the_old_files_and_the_next_save_removes_its_leftovers: anywhere(),
    a_save_to_a_full_disk_keeps_the_old_files: anywhere().alone(),
    a_panic_during_a_save_keeps_the_old_file: anywhere(),
    a_failed_rename_puts_the_earlier_files_back: anywhere(),
    a_save_leaves_other_saves_in_its_folder_alone: anywhere(),
    a_save_follows_symbolic_links_and_leaves_hard_links_with_the_old_file: anywhere(),
    a_save_keeps_the_mode_and_the_owner: anywhere(),
    a_save_keeps_the_access_control_list: anywhere(),
    a_write_protected_file_is_not_replaced: anywhere().alone(),
    a_save_of_many_files_needs_few_descriptors: anywhere().alone(),
    an_update_changes_only_its_ranges: anywhere(),
    an_update_that_cannot_be_done_names_its_file: anywhere(),
}

const MIB: usize = 1 << 20;
const OLD: &[u8] = b"the old checkpoint";

/// A folder that starts with one file, `a`, which holds [`OLD`].
struct Folder(TempDir);

impl Folder {
    fn new() -> io::Result<Self> {
        let folder = Self(tempfile::tempdir()?);
        fs::write(folder.path("a"), OLD)?;
        Ok(folder)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn names(&self) -> io::Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in fs::read_dir(&self.0)? {
            names.push(entry?.file_name().to_string_lossy().into_owned());
        }
        names.sort();
        Ok(names)
    }

    fn assert_untouched(&self) -> Outcome {
        assert_eq!(self.names()?, ["a"]);
        assert_eq!(fs::read(self.path("a"))?, OLD);
        Ok(())
    }
}

fn upload(bytes: &[u8]) -> Result<Buffer<u8>> {
    Device::new(0)?.create_stream()?.upload(bytes)
}

fn save_to<'a>(buffer: &'a Buffer<u8>, paths: &[PathBuf]) -> FileSave<'a> {
    let mut save = FileSave::new();
    for path in paths {
        save.add(buffer, path, 0);
    }
    save
}

fn a_save_replaces_a_longer_or_a_shorter_file_whole() -> Outcome {
    let folder = Folder::new()?;
    let paths = [folder.path("a"), folder.path(&"n".repeat(255))];
    for contents in [&b"short"[..], &[7; 3 * MIB], b""] {
        save_to(&upload(contents)?, &paths).run()?;
        for path in &paths {
            assert!(fs::read(path)? == contents);
        }
        assert_eq!(folder.names()?.len(), 2);
    }

    let body = upload(b"body")?;
    let mut save = FileSave::new();
    save.add_bytes(vec![b'!'; 2], &paths[0], 9)
        .add(&body, &paths[0], 5)
        .add_bytes(b"head ", &paths[0], 0)
        .add_bytes(b"index", &paths[1], 0);
    save.run()?;
    assert_eq!(fs::read(&paths[0])?, b"head body!!");
    assert_eq!(fs::read(&paths[1])?, b"index");
    Ok(())
}

fn a_save_that_leaves_a_gap_names_the_update_and_changes_nothing() -> Outcome {
    let folder = Folder::new()?;
    let piece = upload(b"new")?;
    let cases: [(&str, &[u64], &str); 4] = [
        ("a", &[4], "bytes 0..4"),
        ("a", &[8, 0], "bytes 3..8"),
        ("a", &[u64::MAX], "bytes 0..18446744073709551615"),
        ("missing", &[1], "bytes 0..1"),
    ];
    for (name, offsets, gap) in cases {
        let mut save = FileSave::new();
        for offset in offsets {
            save.add(&piece, folder.path(name), *offset);
        }
        assert_fails(save.run(), ErrorKind::InvalidInput, &[gap, "FileUpdate"]);
        folder.assert_untouched()?;
    }
    Ok(())
}

fn a_refused_save_leaves_every_file_as_it_was() -> Outcome {
    let folder = Folder::new()?;
    let others = tempfile::tempdir()?;
    let pipe = others.path().join("pipe");
    assert!(
        process::Command::new("mkfifo")
            .arg(&pipe)
            .status()?
            .success()
    );
    let cycle = others.path().join("cycle");
    symlink(&cycle, &cycle)?;
    let new = upload(b"new")?;
    for (path, kind, words) in [
        (folder.path("no/such"), ErrorKind::Io, "no/such"),
        (folder.path("slash/"), ErrorKind::Io, "slash/"),
        (cycle, ErrorKind::Io, "cycle"),
        (others.path().into(), ErrorKind::InvalidInput, "directory"),
        (pipe, ErrorKind::InvalidInput, "not a regular file"),
        (folder.path("a"), ErrorKind::InvalidInput, "byte 0 of"),
    ] {
        let save = save_to(&new, &[folder.path("a"), folder.path("b"), path]);
        refused(save.run(), kind, words);
        folder.assert_untouched()?;
    }

    // A buffer is refused only after the new files have been created.
    let mut held = PinnedBuffer::<u8>::zeros(new.device(), 4)?;
    std::mem::forget(held.write()?);
    let mut save = FileSave::new();
    save.add_bytes(b"new", folder.path("a"), 0)
        .add(&held, folder.path("b"), 0);
    assert_fails(save.run(), ErrorKind::InUse, &[]);
    folder.assert_untouched()
}

fn one_file_under_two_names_is_refused() -> Outcome {
    let folder = Folder::new()?;
    let links = tempfile::tempdir()?;
    let link = |name: &str| links.path().join(name);
    symlink(folder.path("a"), link("symbolic"))?;
    symlink(folder.path("missing"), link("dangling"))?;
    symlink(folder.0.path(), link("folder"))?;
    fs::hard_link(folder.path("a"), link("hard"))?;
    let new = upload(b"new")?;
    for (name, alias) in [
        ("a", "symbolic"),
        ("a", "hard"),
        ("a", "folder/a"),
        ("missing", "dangling"),
        ("missing", "folder/missing"),
    ] {
        let paths = [folder.path(name), link(alias)];
        let words = ["the same file", name, alias];
        assert_fails(save_to(&new, &paths).run(), ErrorKind::InvalidInput, &words);
        let mut update = FileUpdate::new();
        update.add(&new, &paths[0], 0).add(&new, &paths[1], 1);
        assert_fails(update.run(), ErrorKind::InvalidInput, &words);
        folder.assert_untouched()?;
    }
    Ok(())
}

fn a_killed_save_keeps_the_old_files_and_the_next_save_removes_its_leftovers() -> Outcome {
    const KILLED: i32 = 9;
    if let Some(folder) = role() {
        let paths = ["a", "b"].map(|name| Path::new(&folder).join(name));
        save_to(&upload(&vec![2; 32 * MIB])?, &paths).run_with_progress(|progress| {
            if progress.done > 0 {
                // SAFETY: `_exit` ends the process at once, and runs no destructor.
                unsafe { libc::_exit(KILLED) }
            }
        })?;
        return Ok(());
    }
    let folder = Folder::new()?;
    let status = child(&folder.0.path().to_string_lossy()).status()?;
    assert_eq!(status.code(), Some(KILLED));
    assert_eq!(fs::read(folder.path("a"))?, OLD);
    let names = folder.names()?;
    assert!(names.len() == 2 && names[0].starts_with(".cuspan-save-"));

    save_to(&upload(b"new")?, &[folder.path("c")]).run()?;
    assert_eq!(folder.names()?, ["a", "c"]);
    Ok(())
}

fn a_save_to_a_full_disk_keeps_the_old_files() -> Outcome {
    let folder = Folder::new()?;
    let large = upload(&vec![2; 8 * MIB])?;
    // A limit on the size of files fails a write half way, as a full disk does.
    let limit = libc::rlimit {
        rlim_cur: 4 * MIB as libc::rlim_t,
        rlim_max: 4 * MIB as libc::rlim_t,
    };
    // SAFETY: both calls get valid arguments, and this test has its process to itself.
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        assert_eq!(libc::setrlimit(libc::RLIMIT_FSIZE, &limit), 0);
    }
    let name = folder.path("b").display().to_string();
    for is_from_host in [false, true] {
        let mut save = FileSave::new();
        save.add(large.slice(..4)?, folder.path("a"), 0);
        if is_from_host {
            save.add_bytes(vec![2; 8 * MIB], &name, 0);
        } else {
            save.add(&large, &name, 0);
        }
        assert_fails(save.run(), ErrorKind::Io, &["cannot write bytes", &name]);
        folder.assert_untouched()?;
    }
    Ok(())
}

fn a_panic_during_a_save_keeps_the_old_file() -> Outcome {
    let folder = Folder::new()?;
    let new = upload(&vec![2; 8 * MIB])?;
    let save = save_to(&new, &[folder.path("a")]);
    let run = || save.run_with_progress(|_| panic!("the user cancels"));
    assert!(catch_unwind(AssertUnwindSafe(run)).is_err());
    folder.assert_untouched()
}

fn a_failed_rename_puts_the_earlier_files_back() -> Outcome {
    let folder = Folder::new()?;
    let new = upload(b"new")?;
    let paths = ["a", "b", "c"].map(|name| folder.path(name));
    // No file can be renamed over a directory.
    let block = |_| fs::create_dir_all(&paths[2]).expect("the folder is ours");
    let outcome = save_to(&new, &paths).run_with_progress(block);
    refused(outcome, ErrorKind::Io, &paths[2].display().to_string());
    fs::remove_dir(&paths[2])?;
    folder.assert_untouched()
}

fn a_save_leaves_other_saves_in_its_folder_alone() -> Outcome {
    let folder = Folder::new()?;
    let outer = upload(b"outer")?;
    let inner = upload(b"inner")?;
    save_to(&outer, &[folder.path("a")]).run_with_progress(|_| {
        let save = save_to(&inner, &[folder.path("b")]);
        save.run().expect("two saves can share a folder");
    })?;
    assert_eq!(fs::read(folder.path("a"))?, b"outer");
    assert_eq!(folder.names()?, ["a", "b"]);

    // Another host's lock may not show here, so its folder stays until it is old.
    let remote = folder.path(".cuspan-save-remote");
    fs::create_dir(&remote)?;
    fs::write(remote.join("lock"), "another host\n")?;
    save_to(&inner, &[folder.path("b")]).run()?;
    assert!(remote.exists());
    let last_week = SystemTime::now() - Duration::from_secs(7 * 24 * 60 * 60);
    File::open(remote.join("lock"))?.set_modified(last_week)?;
    save_to(&inner, &[folder.path("b")]).run()?;
    assert_eq!(folder.names()?, ["a", "b"]);
    Ok(())
}

fn a_save_follows_symbolic_links_and_leaves_hard_links_with_the_old_file() -> Outcome {
    let folder = Folder::new()?;
    symlink("a", folder.path("latest"))?;
    symlink("b", folder.path("next"))?;
    fs::hard_link(folder.path("a"), folder.path("backup"))?;
    let links = [folder.path("latest"), folder.path("next")];
    save_to(&upload(b"new")?, &links).run()?;
    assert!(links.iter().all(|link| link.is_symlink()));
    assert_eq!(fs::read(folder.path("a"))?, b"new");
    assert_eq!(fs::read(folder.path("b"))?, b"new");
    assert_eq!(fs::read(folder.path("backup"))?, OLD);
    Ok(())
}

fn a_save_keeps_the_mode_and_the_owner() -> Outcome {
    let folder = Folder::new()?;
    let new = upload(b"new")?;
    let path = folder.path("a");
    let access = |path: &Path| fs::metadata(path).map(|it| (it.mode(), it.uid(), it.gid()));

    // A new file gets what any other new file does.
    save_to(&new, &[folder.path("b")]).run()?;
    assert_eq!(access(&folder.path("b"))?, access(&path)?);

    // Only root can give the file away. For other users, the owner to keep is their own.
    let _ = chown(&path, Some(1234), Some(5678));
    for mode in [0o600, 0o666, 0o750] {
        fs::set_permissions(&path, Permissions::from_mode(mode))?;
        let before = access(&path)?;
        save_to(&new, &[folder.path("a")]).run()?;
        assert_eq!(access(&path)?, before);
    }
    Ok(())
}

#[cfg(target_os = "linux")]
fn a_save_keeps_the_access_control_list() -> Outcome {
    use rustix::fs::{XattrFlags, getxattr, setxattr};
    const NAME: &str = "system.posix_acl_access";
    const NOBODY: u32 = u32::MAX;

    // The kernel's format: a version, and then a tag, the rights and an ID for the owner, user 1234, the group, the
    // mask and everyone else.
    let mut list = 2u32.to_le_bytes().to_vec();
    let entries: [(u16, u16, u32); 5] = [
        (0x01, 6, NOBODY),
        (0x02, 4, 1234),
        (0x04, 0, NOBODY),
        (0x10, 4, NOBODY),
        (0x20, 0, NOBODY),
    ];
    for (tag, rights, id) in entries {
        list.extend(tag.to_le_bytes());
        list.extend(rights.to_le_bytes());
        list.extend(id.to_le_bytes());
    }
    let folder = Folder::new()?;
    let path = folder.path("a");
    if let Err(error) = setxattr(&path, NAME, &list, XattrFlags::empty()) {
        return Err(skip(format!("this file system takes no ACL: {error}")));
    }
    save_to(&upload(b"new")?, &[folder.path("a")]).run()?;
    let mut found = vec![0; list.len()];
    getxattr(&path, NAME, &mut found[..])?;
    assert_eq!(found, list);
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn a_save_keeps_the_access_control_list() -> Outcome {
    Err(skip("needs Linux"))
}

fn a_write_protected_file_is_not_replaced() -> Outcome {
    const UNPRIVILEGED: libc::uid_t = 65534;
    let folder = Folder::new()?;
    fs::set_permissions(folder.0.path(), Permissions::from_mode(0o777))?;
    fs::set_permissions(folder.path("a"), Permissions::from_mode(0o444))?;
    let mut save = FileSave::new();
    save.add_bytes(b"new", folder.path("a"), 0);

    // Root may write to any file, so it acts as another user meanwhile.
    // SAFETY: these calls take no pointers, and this test has its process to itself.
    let user = unsafe { libc::geteuid() };
    // SAFETY: as above.
    if user == 0 && unsafe { libc::seteuid(UNPRIVILEGED) } != 0 {
        return Err(skip("root cannot act as another user here"));
    }
    let outcome = save.run();
    // SAFETY: as above.
    assert_eq!(unsafe { libc::seteuid(user) }, 0);
    refused(outcome, ErrorKind::Io, "Permission denied");
    folder.assert_untouched()
}

fn a_save_of_many_files_needs_few_descriptors() -> Outcome {
    let folder = Folder::new()?;
    let new = upload(b"new")?;
    // Bare file names have no folder in them.
    env::set_current_dir(folder.0.path())?;
    let paths: Vec<PathBuf> = (0..200).map(|n| n.to_string().into()).collect();
    let open = || fs::read_dir("/proc/self/fd").map_or(0, Iterator::count);
    let before = open();
    save_to(&new, &paths).run_with_progress(|_| assert!(open() < before + 100))?;
    for path in &paths {
        assert_eq!(fs::read(path)?, b"new");
    }
    Ok(())
}

fn an_update_changes_only_its_ranges() -> Outcome {
    let folder = Folder::new()?;
    let path = folder.path("a");
    fs::hard_link(&path, folder.path("link"))?;
    let new = upload(b"new")?;
    let mut update = FileUpdate::new();
    update.add(&new, &path, 4).add_bytes(b"s", &path, 18);
    update.run()?;
    assert_eq!(fs::read(folder.path("link"))?, b"the new checkpoints");
    Ok(())
}

fn an_update_that_cannot_be_done_names_its_file() -> Outcome {
    let folder = Folder::new()?;
    let new = upload(b"new")?;
    for (name, offset, kind, words) in [
        ("a", 2, ErrorKind::InvalidInput, "byte 2 of"),
        ("a", u64::MAX - 1, ErrorKind::Io, "cannot write bytes"),
        ("missing", 0, ErrorKind::Io, "cannot update"),
    ] {
        let path = folder.path(name);
        let mut update = FileUpdate::new();
        update
            .add(&new, folder.path("a"), 0)
            .add(&new, &path, offset);
        assert_fails(update.run(), kind, &[words, &path.display().to_string()]);
        folder.assert_untouched()?;
    }

    let write_to = |device: &str| {
        let mut update = FileUpdate::new();
        update.add(&new, device, 0);
        update.run()
    };
    write_to("/dev/null")?;
    let words = "cannot write bytes 0..3 of /dev/full";
    refused(write_to("/dev/full"), ErrorKind::Io, words);
    Ok(())
}

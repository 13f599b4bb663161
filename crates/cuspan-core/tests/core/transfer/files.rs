//! Loading from files, and what loads and saves have in common.

use std::error::Error as _;
use std::io::{self, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{fs, thread};

use cuspan_core::{
    Buffer, Device, ErrorKind, FileLoad, FileProgress, FileSave, PinnedBuffer, Result,
};

use crate::fixture::{Rig, assert_fails, far_context, pattern, refused};
use crate::harness::{Outcome, anywhere};

tests! {
    ranges_of_many_files_arrive_in_buffers_on_several_gpus_and_go_back: anywhere(),
    more_files_than_there_are_descriptors_are_loaded: anywhere(),
    a_load_and_a_save_are_ordered_with_the_work_on_their_buffers: anywhere(),
    a_file_that_cannot_serve_is_named_before_anything_changes: anywhere(),
    a_file_that_is_cut_short_meanwhile_leaves_only_its_own_bytes_and_the_old_ones: anywhere(),
    a_file_that_is_replaced_meanwhile_is_an_error: anywhere(),
    a_file_that_is_overwritten_during_its_load_is_an_error: anywhere(),
    a_load_that_races_with_a_writer_never_gives_a_mixture: anywhere(),
    a_panic_in_the_callback_leaves_the_buffers_usable: anywhere(),
}

const MIB: usize = 1 << 20;

fn assert_progress(reports: &[FileProgress], total: usize) {
    assert!(
        reports.is_sorted_by_key(|it| it.done) && reports.iter().all(|it| it.total == total),
        "{reports:?}"
    );
    assert!(
        reports.len() > 1 && reports.last().is_some_and(|it| it.done == total),
        "{reports:?}"
    );
}

fn ranges_of_many_files_arrive_in_buffers_on_several_gpus_and_go_back() -> Outcome {
    let (folder, streams) = (
        tempfile::tempdir()?,
        [
            Device::new(0)?.create_stream()?,
            far_context()?.create_stream()?,
        ],
    );
    let files = [0, 1].map(|n| {
        (
            folder.path().join(format!("shard{n}")),
            pattern(12 * MIB, n),
        )
    });
    files
        .iter()
        .try_for_each(|(path, data)| fs::write(path, data))?;
    // The file, the offset and the length.
    let parts = [
        (0, 1, 5 * MIB + 3),
        (1, 0, 0),
        (1, 77, 1),
        (0, 6 * MIB, 6 * MIB),
        (1, 100, 9 * MIB),
        (1, 10 * MIB, 4099),
    ];
    let mut buffers: Vec<Buffer<u8>> = parts
        .iter()
        .zip(streams.iter().cycle())
        .map(|(it, stream)| stream.zeros(it.2))
        .collect::<Result<_>>()?;
    let (total, mut reports) = (parts.iter().map(|it| it.2).sum::<usize>(), Vec::new());
    let (mut load, mut pinned) = (
        FileLoad::new(),
        PinnedBuffer::<u16>::zeros(streams[0].device(), 2)?,
    );
    buffers
        .iter_mut()
        .zip(parts)
        .for_each(|(buffer, it)| _ = load.add(buffer, &files[it.0].0, it.1 as u64));
    load.add(&mut pinned, &files[0].0, 1);
    load.run_with_progress(|progress| reports.push(progress))?;
    assert_progress(&reports, total + 4);
    assert_eq!(
        cuspan_core::bytemuck::cast_slice::<u16, u8>(&pinned.read()?),
        &files[0].1[1..5]
    );

    let (copy, mut save, mut expected) = (
        folder.path().join("copy"),
        FileSave::new(),
        b"header".to_vec(),
    );
    save.add_bytes(b"header", &copy, 0);
    for ((buffer, (file, offset, len)), stream) in
        buffers.iter().zip(parts).zip(streams.iter().cycle())
    {
        assert!(
            stream.download(buffer)? == files[file].1[offset..][..len],
            "{len} bytes"
        );
        save.add(buffer, &copy, expected.len() as u64);
        expected.extend(&files[file].1[offset..][..len]);
    }
    reports.clear();
    save.run_with_progress(|progress| reports.push(progress))?;
    assert_progress(&reports, expected.len());
    assert!(fs::read(&copy)? == expected);
    Ok(FileLoad::new().run()?)
}

fn more_files_than_there_are_descriptors_are_loaded() -> Outcome {
    let (folder, stream) = (tempfile::tempdir()?, Device::new(0)?.create_stream()?);
    let (mut all, mut load) = (stream.zeros::<u32>(2000)?, FileLoad::new());
    for (element, n) in all.chunks_mut(1)?.zip(0u32..) {
        let path = folder.path().join(n.to_string());
        fs::write(&path, n.to_ne_bytes())?;
        load.add(element, path, 0);
    }
    let open = || fs::read_dir("/proc/self/fd").map_or(0, Iterator::count);
    let before = open();
    load.run_with_progress(|_| assert!(open() < before + 100))?;
    assert!(stream.download(&all)?.into_iter().eq(0..2000));
    Ok(())
}

fn a_load_and_a_save_are_ordered_with_the_work_on_their_buffers() -> Outcome {
    let (rig, file) = (Rig::new()?, tempfile::NamedTempFile::new()?);
    let (mut numbers, mut out) = (rig.a.upload(&[1u32, 2])?, rig.a.zeros::<u32>(2)?);
    rig.add(&rig.b, &mut numbers, 10)?;
    let mut save = FileSave::new();
    save.add(&numbers, file.path(), 0);
    save.run()?;
    rig.add(&rig.a, &mut numbers, 10)?;
    rig.scale(&rig.b, &mut out, &numbers, 2)?;
    let mut load = FileLoad::new();
    load.add(&mut numbers, file.path(), 0);
    load.run()?;
    assert_eq!(
        (rig.a.download(&numbers)?, rig.a.download(&out)?),
        (vec![11, 12], vec![42, 44])
    );
    rig.a.create_graph_builder().capture(|| {
        refused(FileLoad::new().run(), ErrorKind::Capture, "files");
        Ok(())
    })?;
    Ok(())
}

fn a_file_that_cannot_serve_is_named_before_anything_changes() -> Outcome {
    let (folder, stream) = (tempfile::tempdir()?, Device::new(0)?.create_stream()?);
    let [good, missing, pipe] = ["good", "missing", "pipe"].map(|name| folder.path().join(name));
    fs::write(&good, [1; 10])?;
    assert!(
        std::process::Command::new("mkfifo")
            .arg(&pipe)
            .status()?
            .success()
    );
    let (mut first, mut second) = (stream.zeros::<u8>(4)?, stream.zeros::<u8>(4)?);
    for (path, offset, words) in [
        (&*good, 7, "bytes 7..11"),
        (&good, u64::MAX, "ends at byte 10"),
        (&missing, 0, "bytes 0..4"),
        (&pipe, 0, "bytes 0..4"),
        (folder.path(), 0, "directory"),
    ] {
        let mut load = FileLoad::new();
        load.add(&mut first, &good, 0)
            .add(&mut second, path, offset);
        let error = assert_fails(
            load.run(),
            ErrorKind::Io,
            &[&path.display().to_string(), words],
        );
        assert!(
            error
                .source()
                .is_some_and(|source| source.is::<std::io::Error>())
        );
    }
    assert_eq!(stream.download(&first)?, [0; 4]);
    Ok(())
}

fn a_file_that_is_cut_short_meanwhile_leaves_only_its_own_bytes_and_the_old_ones() -> Outcome {
    let (file, stream) = (
        tempfile::NamedTempFile::new()?,
        Device::new(0)?.create_stream()?,
    );
    fs::write(&file, vec![1; 200 * MIB])?;
    // This leaves other bytes in the pipeline's memory.
    let mut buffer = stream.upload(&vec![9u8; 200 * MIB])?;
    stream.fill(&mut buffer, 0)?;
    let mut load = FileLoad::new();
    load.add(&mut buffer, &file, 0);
    let outcome = load.run_with_progress(|_| {
        file.as_file()
            .set_len(3 * MIB as u64 + 5)
            .expect("the file is ours")
    });
    assert_fails(
        outcome,
        ErrorKind::Io,
        &["cannot read bytes", &file.path().display().to_string()],
    );
    assert!(!stream.download(&buffer)?.contains(&9));
    Ok(())
}

fn a_file_that_is_replaced_meanwhile_is_an_error() -> Outcome {
    let (folder, stream) = (tempfile::tempdir()?, Device::new(0)?.create_stream()?);
    let [old, new] = ["old", "new"].map(|name| folder.path().join(name));
    fs::write(&old, [1; 4]).and(fs::write(&new, [2; 4]))?;
    let (mut buffer, mut load) = (stream.zeros::<u8>(4)?, FileLoad::new());
    load.add(&mut buffer, &old, 0);
    refused(
        load.run_with_progress(|_| drop(fs::rename(&new, &old))),
        ErrorKind::Io,
        "has been replaced",
    );
    assert_eq!(stream.download(&buffer)?, [0; 4]);
    Ok(())
}

fn a_file_that_is_overwritten_during_its_load_is_an_error() -> Outcome {
    let folder = tempfile::tempdir()?;
    let stream = Device::new(0)?.create_stream()?;
    let steady = folder.path().join("steady");
    let changing = folder.path().join("changing");
    fs::write(&steady, [1; 4])?;
    for restores_time in [false, true] {
        fs::write(&changing, [1; 4])?;
        let modified = fs::metadata(&changing)?.modified()?;
        let overwrite = || -> io::Result<()> {
            let mut file = fs::File::options().write(true).open(&changing)?;
            file.write_all(&[2])?;
            if restores_time {
                file.set_modified(modified)?;
            }
            Ok(())
        };
        let mut first = stream.zeros::<u8>(4)?;
        let mut second = stream.zeros::<u8>(4)?;
        let mut load = FileLoad::new();
        load.add(&mut first, &steady, 0)
            .add(&mut second, &changing, 0);
        assert_fails(
            load.run_with_progress(|_| overwrite().expect("the file is ours")),
            ErrorKind::Io,
            &["has been changed", &changing.display().to_string()],
        );
    }
    Ok(())
}

fn a_load_that_races_with_a_writer_never_gives_a_mixture() -> Outcome {
    const LEN: usize = 128 * MIB;
    let file = tempfile::NamedTempFile::new()?;
    let stream = Device::new(0)?.create_stream()?;
    let mut ends = stream.zeros::<u8>(2)?;
    fs::write(&file, vec![0; LEN])?;
    for version in 1..=4 {
        // One long `write` changes the file's time as it begins, and its last byte much later.
        let contents = vec![version; LEN];
        let mut writer = file.reopen()?;
        let writing = thread::spawn(move || writer.write_all(&contents));
        let mut first_byte = [0];
        while first_byte != [version] && !writing.is_finished() {
            file.reopen()?.read_exact(&mut first_byte)?;
        }
        let mut load = FileLoad::new();
        for (end, offset) in ends.chunks_mut(1)?.zip([0, LEN as u64 - 1]) {
            load.add(end, &file, offset);
        }
        match load.run() {
            Ok(()) => assert_eq!(stream.download(&ends)?, [version; 2]),
            failed => refused(failed, ErrorKind::Io, "has been changed"),
        }
        writing.join().expect("the writer does not panic")?;
    }
    Ok(())
}

fn a_panic_in_the_callback_leaves_the_buffers_usable() -> Outcome {
    let (file, stream) = (
        tempfile::NamedTempFile::new()?,
        Device::new(0)?.create_stream()?,
    );
    fs::write(&file, vec![1; 32 * MIB])?;
    let (mut buffer, mut load) = (stream.zeros::<u8>(32 * MIB)?, FileLoad::new());
    load.add(&mut buffer, &file, 0);
    assert!(
        catch_unwind(AssertUnwindSafe(
            || load.run_with_progress(|it| assert_eq!(it.done, 0))
        ))
        .is_err()
    );
    stream.fill(&mut buffer, 2)?;
    assert!(stream.download(&buffer)? == vec![2; 32 * MIB]);
    Ok(())
}

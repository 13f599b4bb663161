//! What a profiler is told.

use std::process::Command;
use std::{env, fs, thread};

use cuspan_core::{Device, ProfileRange};

use crate::harness::{Outcome, sim};

tests! {
    streams_are_named_and_ranges_end_on_any_thread_in_any_order: sim("nvlink:1").tool("gcc"),
}

fn streams_are_named_and_ranges_end_on_any_thread_in_any_order() -> Outcome {
    let folder = tempfile::tempdir()?;
    let [source, library, notes] =
        ["profiler.c", "profiler.so", "notes"].map(|name| folder.path().join(name));
    fs::write(&source, include_str!("profiler.c"))?;
    assert!(
        Command::new("gcc")
            .args(["-shared", "-fPIC", &format!("-DNOTES={notes:?}"), "-o"])
            .args([&library, &source])
            .status()?
            .success()
    );
    // SAFETY: the test has its process to itself.
    unsafe { env::set_var("NVTX_INJECTION64_PATH", &library) };

    let stream = Device::new(0)?.create_stream()?;
    stream.set_name("decode");
    let (first, second) = (ProfileRange::new("load"), ProfileRange::new("with\0zero"));
    thread::spawn(move || drop(first)).join().unwrap();
    drop(second);
    assert_eq!(
        fs::read_to_string(notes)?,
        format!(
            "{:p} is decode\nstart load\nstart with zero\nend 1\nend 2\n",
            stream.as_raw()
        )
    );
    Ok(())
}

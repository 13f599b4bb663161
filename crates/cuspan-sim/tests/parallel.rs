//! Tests that share a process get only their own findings.
//!
//! Rust's own harness runs these, as it does a user's. Their names share the 15 bytes that the system keeps. That harness may run
//! them one at a time, so the last test makes the overlap certain with threads of its own.

#![cfg(target_os = "linux")]

use std::ptr::null_mut;
use std::sync::{Barrier, Mutex, Once};
use std::thread;

use cuspan_sim::{FindingKind, take_findings};
use cuspan_sys::driver::{CUresult, CUstream, CUstreamCaptureMode, Driver};

macro_rules! call {
    ($name:ident($($argument:expr),*)) => {{
        let function = Driver::load().unwrap().$name().unwrap();
        // SAFETY: the host pointers are valid, and the simulator checks handles and device addresses.
        assert_eq!(unsafe { function($($argument),*) }, CUresult::CUDA_SUCCESS);
    }};
}

fn simulate() {
    static INSTALL: Once = Once::new();
    cuspan_sim::set_machine("nvlink:1,leaks=off".parse().unwrap());
    INSTALL.call_once(|| cuspan_sim::install().unwrap());
}

fn enter() {
    let mut context = null_mut();
    call!(cuInit_v2000(0));
    call!(cuDevicePrimaryCtxRetain_v7000(&mut context, 0));
    call!(cuCtxSetCurrent_v4000(context));
}

/// Two streams and some memory, as numbers that threads can share.
struct Racetrack {
    streams: [usize; 2],
    memory: u64,
}

impl Racetrack {
    const WORDS: u64 = 300;

    fn new() -> Self {
        enter();
        let mut memory = 0;
        call!(cuMemAlloc_v3020(&mut memory, 4 * Self::WORDS as usize));
        let streams = [(); 2].map(|()| {
            let mut stream = null_mut();
            call!(cuStreamCreate_v2000(&mut stream, 1));
            stream as usize
        });
        Self { streams, memory }
    }

    fn stream(&self, side: usize) -> CUstream {
        self.streams[side] as CUstream
    }

    fn write(&self, side: usize, word: u64) {
        enter();
        let address = self.memory + 4 * word;
        call!(cuMemsetD32Async_v3020(address, 1, 1, self.stream(side)));
    }

    fn write_by_graph(&self, side: usize, word: u64) {
        let stream = self.stream(side);
        let mut graph = null_mut();
        let mut executable = null_mut();
        let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        enter();
        call!(cuStreamBeginCapture_v10010(stream, mode));
        self.write(side, word);
        call!(cuStreamEndCapture_v10000(stream, &mut graph));
        call!(cuGraphInstantiateWithFlags_v11040(
            &mut executable,
            graph,
            0
        ));
        call!(cuGraphLaunch_v10000(executable, stream));
        call!(cuGraphExecDestroy_v10000(executable));
        call!(cuGraphDestroy_v10000(graph));
    }

    fn race(&self, word: u64) {
        self.write(0, word);
        self.write(1, word);
    }

    fn wait(&self) {
        enter();
        for side in 0..2 {
            call!(cuStreamSynchronize_v2000(self.stream(side)));
        }
    }
}

impl Drop for Racetrack {
    fn drop(&mut self) {
        // The memory stays, because a free waits for the whole context and would order the writes of other tests.
        self.wait();
    }
}

fn test_name() -> String {
    thread::current().name().unwrap().into()
}

fn on_thread(name: Option<&str>, work: impl FnOnce() + Send) {
    let mut builder = thread::Builder::new();
    if let Some(name) = name {
        builder = builder.name(name.into());
    }
    thread::scope(|scope| builder.spawn_scoped(scope, work).unwrap().join().unwrap());
}

/// Asserts that the test's only finding is a race, and returns the threads that it names.
#[track_caller]
fn threads_of_the_race() -> String {
    let findings = take_findings();
    assert_eq!(findings.len(), 1, "{findings:#?}");
    assert_eq!(findings[0].kind(), FindingKind::Race);
    findings[0]
        .to_string()
        .split_once("; from ")
        .unwrap()
        .1
        .into()
}

#[test]
fn a_parallel_test_is_named_in_full_by_its_finding() {
    simulate();
    Racetrack::new().race(0);
    assert_eq!(threads_of_the_race(), format!("thread {:?}", test_name()));
}

#[test]
fn a_parallel_test_gets_the_findings_of_the_threads_that_it_spawns() {
    simulate();
    on_thread(None, || on_thread(None, || Racetrack::new().race(0)));
    assert_eq!(
        threads_of_the_race(),
        format!("a thread of {:?}", test_name())
    );
}

#[test]
fn a_parallel_test_is_told_both_threads_of_a_race_with_a_graph() {
    simulate();
    let track = Racetrack::new();
    track.write(0, 0);
    on_thread(Some("the replaying worker"), || track.write_by_graph(1, 0));
    track.wait();
    let threads = threads_of_the_race();
    assert!(
        threads.contains("thread \"the replaying worker\""),
        "{threads}"
    );
    assert!(threads.contains(&test_name()), "{threads}");
}

#[test]
fn a_parallel_test_without_a_fault_has_no_findings() {
    simulate();
    let track = Racetrack::new();
    for word in 0..Racetrack::WORDS {
        track.write(0, word);
        track.wait();
        assert_eq!(take_findings(), []);
    }
}

#[test]
fn a_parallel_test_keeps_its_findings_whoever_runs_the_work_and_asks_first() {
    simulate();
    let flooding = |track: &Racetrack| {
        for word in 0..Racetrack::WORDS {
            track.race(word);
        }
    };
    let spawning = |track: &Racetrack| {
        on_thread(None, || {
            let own = Racetrack::new();
            own.race(0);
            own.race(1);
        });
        track.race(0);
    };
    let delegating = |track: &Racetrack| {
        on_thread(Some("a worker"), || {
            track.race(0);
            track.write_by_graph(0, 1);
            track.write_by_graph(1, 1);
        });
    };
    type Case = (fn(&Racetrack), usize);
    let cases: [Case; 3] = [(flooding, 200), (spawning, 3), (delegating, 2)];

    let queued = &Barrier::new(cases.len() + 1);
    let asked = &Barrier::new(cases.len() + 1);
    let streams = &Mutex::new(Vec::new());
    thread::scope(|scope| {
        for (queue, expected) in cases {
            let test = move || {
                simulate();
                let track = Racetrack::new();
                queue(&track);
                streams.lock().unwrap().extend(track.streams);
                queued.wait();
                asked.wait();
                assert_eq!(take_findings().len(), expected);
            };
            let builder = thread::Builder::new().name(format!("{}_{expected}", test_name()));
            builder.spawn_scoped(scope, test).unwrap();
        }
        queued.wait();
        enter();
        // Work runs when something waits for it, so the findings are made on this thread.
        for stream in streams.lock().unwrap().iter() {
            call!(cuStreamSynchronize_v2000(*stream as CUstream));
        }
        let findings = take_findings();
        asked.wait();
        assert_eq!(findings, []);
    });
}

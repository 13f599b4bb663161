//! How findings reach a person: repeats, backtraces, and code that cannot run.

use std::ptr::null_mut;

use cuspan_sim::FindingKind::{BadHandle, Race};

use crate::cuda::{CUstream, Memory, Result, enter, fill, stream, sync};
use crate::harness::{self, Outcome, sim};

tests! {
    a_fault_in_a_loop_does_not_crowd_out_a_later_one: sim("nvlink:1"),
    the_terminal_gets_each_fault_once_and_is_told_what_to_do_with_real_ptx: sim("nvlink:1"),
    a_finding_of_no_test_goes_to_whoever_asks_and_a_harness_can_take_all: sim("nvlink:1"),
    both_operations_have_a_backtrace_on_request: sim("nvlink:1").env("CUSPAN_SIM_BACKTRACE", "1"),
}

#[inline(never)]
fn first_writer(stream: CUstream, at: u64) -> Result {
    std::hint::black_box(fill(stream, at, 1, 1))
}

#[inline(never)]
fn second_writer(stream: CUstream, at: u64) -> Result {
    std::hint::black_box(fill(stream, at, 2, 1))
}

fn race(times: u64) -> Result {
    enter(0)?;
    let (memory, a, b) = (Memory::new(4 * times as usize)?, stream()?, stream()?);
    for at in (0..times).map(|word| memory.0 + 4 * word) {
        first_writer(a, at).and(second_writer(b, at))?;
    }
    sync()
}

fn a_fault_in_a_loop_does_not_crowd_out_a_later_one() -> Outcome {
    race(300)?;
    code!(cuEventQuery_v2000(0x40 as _));
    let kinds: Vec<_> = cuspan_sim::take_findings()
        .iter()
        .map(|finding| finding.kind())
        .collect();
    assert_eq!(kinds, [vec![Race; 199], vec![BadHandle]].concat());
    Ok(())
}

fn the_terminal_gets_each_fault_once_and_is_told_what_to_do_with_real_ptx() -> Outcome {
    if harness::role().is_some() {
        race(20)?;
        let ptx =
            c".version 8.0\n.target sm_50\n.address_size 64\n.visible .entry nothing() { ret; }\n";
        answers!(cuModuleLoadData_v2000(&mut null_mut(), ptx.as_ptr().cast()) => CUDA_ERROR_INVALID_PTX);
        assert_eq!(cuspan_sim::take_findings().len(), 20);
        return Ok(());
    }
    let output = harness::child("program").output()?;
    let said = String::from_utf8(output.stderr)?;
    assert!(
        output.status.success() && said.matches("race:").count() == 1,
        "{said}"
    );
    assert!(
        said.contains("never reads real PTX")
            && said.contains("with NVRTC")
            && !said.contains("called from"),
        "{said}"
    );
    Ok(())
}

fn a_finding_of_no_test_goes_to_whoever_asks_and_a_harness_can_take_all() -> Outcome {
    for is_a_test in [false, true] {
        let thread = std::thread::Builder::new().name("another".into());
        let thread = thread.spawn(move || {
            if is_a_test {
                assert_eq!(cuspan_sim::take_findings(), []);
            }
            race(1)
        })?;
        thread.join().expect("it does not panic")?;
        assert_eq!(cuspan_sim::take_findings().len(), usize::from(!is_a_test));
        assert_eq!(
            cuspan_sim::take_all_findings().len(),
            usize::from(is_a_test)
        );
    }
    Ok(())
}

fn both_operations_have_a_backtrace_on_request() -> Outcome {
    race(1)?;
    let finding = cuspan_sim::take_findings().pop().ok_or("no finding")?;
    let (line, whole) = (finding.to_string(), format!("{finding:#}"));
    assert!(
        !line.contains('\n') && whole.matches("was called from:").count() == 2,
        "{whole}"
    );
    // The bundle's programs have no symbols.
    if cfg!(debug_assertions) {
        assert!(
            ["first_writer", "second_writer", "reporting.rs"]
                .iter()
                .all(|words| whole.contains(words)),
            "{whole}"
        );
        assert!(
            !whole.contains("src/engine") && !whole.contains("/rustc/"),
            "{whole}"
        );
    }
    Ok(())
}

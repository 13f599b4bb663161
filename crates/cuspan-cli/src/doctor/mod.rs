//! `cuspan doctor`: which checks run, in which order.

mod condition;
mod problem;
mod report;
mod trials;

use cuspan_core::Device;

use crate::library::Library;
use crate::{machine, output};
use problem::Problem;
pub use report::Report;
use report::{Check, Subject};

pub fn examine() -> Report {
    let driver = library(Library::Driver);
    if !driver.passed() {
        return Report::new(false, vec![driver]);
    }
    let mut checks = vec![driver];
    let nvrtc = library(Library::Nvrtc);
    let can_compile = nvrtc.passed();
    checks.extend([nvrtc, library(Library::NvJitLink), library(Library::Nccl)]);

    let found = machine::gpus().map_err(Problem::from);
    let gpus = found.clone().unwrap_or_default();
    checks.push(
        Subject::new("gpus", "GPUs", &[])
            .outcome(found.map(|gpus| format!("{} visible", gpus.len()))),
    );
    checks.extend(exercise(&gpus, can_compile));
    checks.extend(condition::examine(&gpus));
    Report::new(machine::is_simulated(), checks)
}

fn library(library: Library) -> Check {
    let subject = Subject::new(library.key(), library.title(), &[]);
    match library.find().map_err(Problem::from) {
        Ok(found) => subject.outcome(Ok(format!(
            "{}, {}",
            library.version_text(found.version.as_deref()),
            found.path
        ))),
        Err(problem) if matches!(library, Library::Driver | Library::Nvrtc) => {
            subject.outcome(Err(problem))
        }
        Err(Problem { cure, .. }) => subject.skipped(
            format!("not found, and needed only for {}", library.needed_for()),
            Some(cure),
        ),
    }
}

fn exercise(gpus: &[Device], can_compile: bool) -> Vec<Check> {
    let pairs: Vec<[Device; 2]> = match gpus {
        [only] => vec![[*only; 2]],
        _ => gpus
            .iter()
            .flat_map(|&a| gpus.iter().filter(move |&&b| a < b).map(move |&b| [a, b]))
            .collect(),
    };
    let (mut checks, mut working) = (Vec::new(), Vec::new());
    let progress = output::progress(gpus.len() + pairs.len());
    for &gpu in gpus {
        progress.set_message(gpu.to_string());
        let subject =
            |check: &str| Subject::new(check, format!("GPU {} {check}", gpu.ordinal()), &[gpu]);
        let memory = subject("memory").outcome(trials::memory(gpu));
        let kernel = match (memory.passed(), can_compile) {
            (false, _) => subject("kernel").skipped("the GPU's memory does not work", None),
            (true, false) => subject("kernel").skipped("there is no NVRTC to compile it", None),
            (true, true) => subject("kernel").outcome(trials::kernel(gpu)),
        };
        working.extend(memory.passed().then_some(gpu));
        checks.extend([memory, kernel]);
        progress.inc(1);
    }
    for [a, b] in pairs {
        let title = match a == b {
            true => "Two contexts".to_owned(),
            false => format!("GPU {} and GPU {}", a.ordinal(), b.ordinal()),
        };
        progress.set_message(title.clone());
        let subject = Subject::new("link", title, &[a, b]);
        checks.push(match [a, b].iter().find(|gpu| !working.contains(gpu)) {
            Some(gpu) => subject.skipped(format!("GPU {} does not work", gpu.ordinal()), None),
            None if a == b => subject.outcome(trials::contexts(a)),
            None => subject.outcome(trials::link(a, b)),
        });
        progress.inc(1);
    }
    checks
}

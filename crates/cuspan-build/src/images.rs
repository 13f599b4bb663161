//! Compiling each declaration's images, and writing them where the macro looks.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, fs, thread};

use cuspan_core::internal::declared::{Define, Source};
use cuspan_core::{Arch, ObjectCode, ObjectKind, Program, Result};
use cuspan_declare::{Declaration, Unit, Value, WITHOUT_SOURCE_FILE, combinations};
use quote::quote;

use crate::search::Found;
use crate::{invalid, io_error};

/// Cargo repeats them on every build.
const MOST_WARNING_LINES: usize = 20;

/// One image to make.
struct Job {
    /// Its unit's.
    fingerprint: u64,
    program: Program,
    arch: Arch,
    is_ptx: bool,
    /// The values of the constants, as the program will describe them at load.
    defines: String,
    outcome: OnceLock<Result<ObjectCode>>,
}

/// `archs` are sorted.
pub(crate) fn write_all(
    found: &[Found],
    archs: &[Arch],
    has_source: bool,
    folder: &Path,
) -> Result<()> {
    let mut jobs: Vec<Job> = Vec::new();
    for Found { declaration, unit } in found {
        if !jobs.iter().any(|job| job.fingerprint == unit.fingerprint) {
            jobs.extend(jobs_of(declaration, unit, archs)?);
        }
    }
    run_in_parallel(&jobs);

    // Earlier builds have left the images of earlier sources.
    let _ = fs::remove_dir_all(folder);
    fs::create_dir_all(folder).map_err(|cause| io_error("create", folder, cause))?;
    let write = |path: &Path, bytes: &[u8]| {
        fs::write(path, bytes).map_err(|cause| io_error("write", path, cause))
    };
    let mut logs: BTreeSet<&str> = BTreeSet::new();
    for Found { unit, .. } in found {
        let list = unit.images_in(folder);
        let mut images = Vec::new();
        for job in jobs
            .iter()
            .filter(|job| job.fingerprint == unit.fingerprint)
        {
            // After a failure the later jobs have not run, and the failure comes first.
            let Some(outcome) = job.outcome.get() else {
                continue;
            };
            let code = outcome.as_ref().map_err(Clone::clone)?;
            logs.insert(code.log());
            let path = list.with_extension(format!("{}.bin", images.len()));
            write(&path, &code.to_bytes_with_names())?;
            let Job {
                is_ptx, defines, ..
            } = job;
            let arch = job.arch.to_string();
            let path = path.to_string_lossy();
            images.push(quote! {
                declared::Image { arch: #arch, is_ptx: #is_ptx, defines: #defines, bytes: ::core::include_bytes!(#path) }
            });
        }
        write(&list, quote!(&[#(#images),*]).to_string().as_bytes())?;
    }
    if !has_source {
        write(&folder.join(WITHOUT_SOURCE_FILE), &[])?;
    }
    let warnings: Vec<&str> = logs
        .into_iter()
        .flat_map(str::lines)
        .filter(|line| !line.is_empty())
        .collect();
    for line in warnings.iter().take(MOST_WARNING_LINES) {
        println!("cargo::warning={line}");
    }
    if warnings.len() > MOST_WARNING_LINES {
        println!(
            "cargo::warning=and {} more lines. `flag = \"-w\"` turns a module's warnings off",
            warnings.len() - MOST_WARNING_LINES
        );
    }
    Ok(())
}

fn jobs_of(declaration: &Declaration, unit: &Unit, archs: &[Arch]) -> Result<Vec<Job>> {
    let mut targets: Vec<(Arch, ObjectKind)> = archs
        .iter()
        .map(|arch| (*arch, ObjectKind::Cubin))
        .collect();
    for arch in ptx_archs(archs) {
        targets.push((arch, ObjectKind::Ptx));
    }

    let headers: Vec<(&str, &str)> = unit
        .headers
        .iter()
        .map(|(name, text)| (&**name, &**text))
        .collect();
    let flags: Vec<&str> = unit.flags.iter().map(String::as_str).collect();
    let kernels: Vec<&str> = unit.kernels.iter().map(String::as_str).collect();
    let source = Source {
        name: &unit.name,
        text: &unit.text,
        headers: &headers,
        flags: &flags,
    };
    let mut jobs: Vec<Job> = Vec::new();
    for defines in variants(declaration)? {
        for &(arch, kind) in &targets {
            jobs.push(Job {
                fingerprint: unit.fingerprint,
                program: source.program(&kernels, &defines).arch(arch).output(kind),
                arch,
                is_ptx: kind == ObjectKind::Ptx,
                defines: Define::describe(&defines),
                outcome: OnceLock::new(),
            });
        }
    }
    Ok(jobs)
}

/// The architectures after which the list has a gap, or ends. Machine code serves only its own major version.
fn ptx_archs(archs: &[Arch]) -> Vec<Arch> {
    let mut plain: Vec<Arch> = archs.to_vec();
    plain.retain(|arch| *arch == Arch::new(arch.major(), arch.minor()));
    let mut chosen: Vec<Arch> = Vec::new();
    for (index, arch) in plain.iter().enumerate() {
        if plain
            .get(index + 1)
            .is_none_or(|next| *next > Arch::new(arch.major() + 1, 0))
        {
            chosen.push(*arch);
        }
    }
    chosen
}

/// Every choice of values for the constants.
fn variants(declaration: &Declaration) -> Result<Vec<Vec<Define>>> {
    let mut choices: Vec<Vec<Define>> = Vec::new();
    for define in &declaration.defines {
        let name = define.name.to_string();
        if define.values.is_empty() {
            return Err(invalid(format!(
                "cannot ship the kernels `{}`: the value of `{name}` is no literal, so list those to compile for with `#[values(…)]`",
                declaration.name
            )));
        }
        let spell = |value: &Value| match *value {
            Value::Integer(value) => Define::new(&name, value),
            Value::Bool(value) => Define::new(&name, value),
            Value::F32(value) => Define::new(&name, value),
            Value::F64(value) => Define::new(&name, value),
        };
        choices.push(define.values.iter().map(spell).collect());
    }
    let lists: Vec<&[Define]> = choices.iter().map(Vec::as_slice).collect();
    Ok(combinations(&lists))
}

/// Takes the jobs in order, and begins no more once one has failed.
fn run_in_parallel(jobs: &[Job]) {
    let threads: usize = env::var("NUM_JOBS")
        .ok()
        .and_then(|it| it.parse().ok())
        .unwrap_or(1);
    let next = AtomicUsize::new(0);
    let work = || {
        while let Some(job) = jobs.get(next.fetch_add(1, Ordering::Relaxed)) {
            if job.outcome.get_or_init(|| job.program.compile()).is_err() {
                next.store(jobs.len(), Ordering::Relaxed);
            }
        }
    };
    thread::scope(|scope| {
        for _ in 1..threads.min(jobs.len()) {
            scope.spawn(work);
        }
        work();
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ptx_covers_each_gap_and_all_later_gpus() {
        let chosen = |names: &str| {
            let archs: Vec<Arch> = names.split(' ').map(|name| name.parse().unwrap()).collect();
            let names: Vec<String> = ptx_archs(&archs).iter().map(Arch::to_string).collect();
            names.join(" ")
        };
        assert_eq!(chosen("sm_75 sm_80 sm_86 sm_90"), "sm_90");
        assert_eq!(chosen("sm_75 sm_86 sm_90 sm_120"), "sm_75 sm_90 sm_120");
        assert_eq!(chosen("sm_80 sm_90a"), "sm_80");
    }
}

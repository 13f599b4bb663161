//! The docs of the library crates name the kinds of their errors, and can be searched by other libraries' names.

use std::fs;
use std::path::{Path, PathBuf};

const CRATES: [&str; 5] = [
    "cuspan-core",
    "cuspan-build",
    "cuspan-p2p",
    "cuspan-blas",
    "cuspan-cudarc",
];

const WELL_KNOWN: [&str; 14] = [
    "cuLaunchKernel",
    "cuMemAlloc",
    "cudaMalloc",
    "cudaMemcpyAsync",
    "cudaMemcpyPeerAsync",
    "cudaStreamSynchronize",
    "nvrtcCompileProgram",
    "nvJitLinkComplete",
    "ncclAllReduce",
    "cublasLtMatmul",
    "DeviceMemoryResource",
    "get_kernel",
    "CudaSlice",
    "clone_htod",
];

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    entries
        .flat_map(|path| {
            if path.is_dir() {
                files_in(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}

/// Every source file, with its text.
fn sources() -> Vec<(PathBuf, String)> {
    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let files = CRATES
        .iter()
        .flat_map(|name| files_in(&crates.join(name).join("src")));
    let rust = files.filter(|file| file.extension().is_some_and(|it| it == "rs"));
    rust.map(|file| (file.clone(), fs::read_to_string(file).unwrap()))
        .collect()
}

/// Each `# Errors` section as one line, with the number of its heading's line.
fn error_sections(text: &str) -> Vec<(usize, String)> {
    let docs: Vec<Option<&str>> = text
        .lines()
        .map(|line| line.trim().strip_prefix("///").map(str::trim))
        .collect();
    let section = |heading: usize| {
        let lines = docs[heading + 1..].iter().map_while(|line| *line);
        lines
            .take_while(|line| !line.starts_with("# ") && !line.starts_with("```"))
            .collect::<Vec<_>>()
    };
    (0..docs.len())
        .filter(|at| docs[*at] == Some("# Errors"))
        .map(|at| (at + 1, section(at).join(" ")))
        .collect()
}

fn names_its_kinds(section: &str) -> bool {
    ["ErrorKind::", "As for [`", "Those of [`", "those of [`"]
        .iter()
        .any(|words| section.contains(words))
}

fn aliases(text: &str) -> impl Iterator<Item = &str> {
    let lists = text
        .split("#[doc(alias")
        .skip(1)
        .map(|rest| rest.split(")]").next().unwrap());
    lists.flat_map(|list| list.split('"').skip(1).step_by(2))
}

#[test]
fn every_errors_section_names_a_kind_or_links_to_another() {
    let (mut seen, mut vague) = (0, Vec::new());
    for (file, text) in sources() {
        for (line, section) in error_sections(&text) {
            seen += 1;
            if !names_its_kinds(&section) {
                vague.push(format!("{}:{line}: {section}", file.display()));
            }
        }
    }
    assert!(seen > 100, "only {seen} sections were found");
    assert_eq!(vague, [""; 0]);
}

#[test]
fn a_section_without_a_kind_is_caught() {
    let passes =
        |body: &str| names_its_kinds(&error_sections(&format!("/// # Errors\n{body}"))[0].1);
    let vague = [
        "/// If the lengths differ.",
        "/// Unless there are [`LEN`](Self::LEN) of them.",
        "/// If it is null.\n///\n/// # Safety\n/// As for [`from_raw`].",
        "/// If it is null.\nfn adopt() {}\n/// [`ErrorKind::Io`]",
    ];
    assert_eq!(vague.map(passes), [false; 4]);
    assert_eq!(
        [
            "/// [`ErrorKind::Io`] if it is missing.",
            "/// As for\n/// [`run`]."
        ]
        .map(passes),
        [true; 2]
    );
}

#[test]
fn well_known_names_are_aliases() {
    let sources = sources();
    let known: Vec<&str> = sources.iter().flat_map(|(_, text)| aliases(text)).collect();
    assert_eq!(
        WELL_KNOWN
            .into_iter()
            .filter(|name| !known.contains(name))
            .collect::<Vec<_>>(),
        [""; 0]
    );
}

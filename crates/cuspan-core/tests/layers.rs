//! A module of core imports only from its own layer and from lower ones.

use std::fs;
use std::path::{Path, PathBuf};

/// Lowest first.
const LAYERS: [&[&str]; 6] = [
    &["error", "variable", "profile", "fp8", "driver"],
    &["runtime"],
    &["memory", "code"],
    &["ops"],
    &["declared", "graph", "ipc", "interop", "internal"],
    &["accounting", "dlpack"],
];

fn layer_of(module: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&module))
}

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

/// What is wrong with the code of a file, which is named by its path below `src`.
fn faults(file: &Path, text: &str) -> Vec<String> {
    let path: Vec<&str> = file
        .iter()
        .map(|part| part.to_str().unwrap().trim_end_matches(".rs"))
        .collect();
    let own = layer_of(path[0]).unwrap_or_else(|| panic!("{} is in no layer", file.display()));
    let to_the_root = "super::".repeat(path.len() - usize::from(path.last() == Some(&"mod")));
    let code = text
        .lines()
        .take_while(|line| *line != "#[cfg(test)]")
        .map(|line| line.split("//").next().unwrap());
    let is_wrong = |line: &&str| {
        // The crate's root re-exports every layer, so a path names the module that has the item.
        let goes_up = line.split("crate::").skip(1).any(|rest| {
            let module = rest
                .split(|letter: char| !letter.is_alphanumeric())
                .next()
                .unwrap();
            module != "Private" && layer_of(module).is_none_or(|layer| layer > own)
        });
        let calls_the_driver = line.contains("cu!(") || line.contains("Driver::load");
        goes_up || line.contains(&to_the_root) || (calls_the_driver && path[0] != "driver")
    };
    code.filter(is_wrong)
        .map(|line| format!("{}: {}", file.display(), line.trim()))
        .collect()
}

#[test]
fn imports_go_down_and_only_the_driver_module_calls_the_driver() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut files = files_in(&source);
    files.retain(|file| {
        file.extension().is_some_and(|it| it == "rs") && *file != source.join("lib.rs")
    });
    assert!(files.len() > LAYERS.len());
    let of = |file: &PathBuf| {
        faults(
            file.strip_prefix(&source).unwrap(),
            &fs::read_to_string(file).unwrap(),
        )
    };
    assert_eq!(files.iter().flat_map(of).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn every_way_up_is_caught() {
    let count = |line: &str| faults(Path::new("memory/pool.rs"), line).len();
    let wrong = [
        "use crate::ops::Download;",
        "use crate::Graph;",
        "use crate::{driver, graph};",
        "use super::super::graph;",
        "unsafe { cu!(cuInit_v2000(0)) }",
    ];
    assert_eq!(wrong.map(count), [1; 5]);
    assert_eq!(
        [
            "use crate::runtime::Stream;",
            "use super::cache;",
            "/// See [`crate::Graph`]."
        ]
        .map(count),
        [0; 3]
    );
}

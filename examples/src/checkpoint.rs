//! Finding the tensors of a safetensors checkpoint, which is one file or several.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use safetensors::Dtype;
use safetensors::tensor::Metadata;
use serde_json::Value;

/// The format's own limit.
const LARGEST_HEADER: u64 = 100_000_000;
/// The file that lists a checkpoint's shards.
pub const INDEX: &str = "model.safetensors.index.json";

/// Where one is stored.
#[derive(Debug)]
#[expect(missing_docs, reason = "they are the format's own words")]
pub struct Tensor {
    pub name: String,
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    pub file: PathBuf,
    pub offset: u64,
    pub bytes: usize,
}

/// `path` is a safetensors file, the index of a sharded checkpoint, or a folder with either.
pub fn tensors(path: &Path) -> Result<Vec<Tensor>> {
    let mut tensors: Vec<Tensor> = Vec::new();
    for (file, listed) in files(path).with_context(|| format!("cannot open {}", path.display()))? {
        let mut held = read_header(&file)
            .with_context(|| format!("{} is no safetensors file", file.display()))?;
        if let Some(mut listed) = listed {
            held.retain(|tensor| listed.remove(&tensor.name));
            ensure!(
                listed.is_empty(),
                "{} lacks {listed:?}, which the index lists",
                file.display()
            );
        }
        tensors.extend(held);
    }
    Ok(tensors)
}

/// Each with the tensors that the index lists in it, if there is an index.
fn files(path: &Path) -> Result<BTreeMap<PathBuf, Option<BTreeSet<String>>>> {
    let has_extension = |path: &Path, wanted: &str| path.extension().is_some_and(|it| it == wanted);
    let mut files: BTreeMap<PathBuf, Option<BTreeSet<String>>> = BTreeMap::new();
    if path.join(INDEX).exists() {
        return self::files(&path.join(INDEX));
    } else if fs::metadata(path)?.is_dir() {
        files = fs::read_dir(path)?
            .map(|entry| Ok((entry?.path(), None)))
            .collect::<Result<_>>()?;
        files.retain(|file, _| has_extension(file, "safetensors"));
        ensure!(!files.is_empty(), "it has no safetensors file");
    } else if has_extension(path, "json") {
        let index: Value = serde_json::from_slice(&fs::read(path)?)?;
        let is_beside = |name: &&str| {
            Path::new(name)
                .components()
                .all(|part| matches!(part, Component::Normal(_)))
        };
        for (tensor, file) in index["weight_map"]
            .as_object()
            .context("it has no weight_map")?
        {
            let name = file
                .as_str()
                .filter(is_beside)
                .with_context(|| format!("{tensor} is in no file beside the index"))?;
            let file = path.with_file_name(name);
            ensure!(file.exists(), "its shard {name} is missing");
            files
                .entry(file)
                .or_default()
                .get_or_insert_default()
                .insert(tensor.clone());
        }
    } else {
        files.insert(path.into(), None);
    }
    Ok(files)
}

fn read_header(path: &Path) -> Result<Vec<Tensor>> {
    let size = fs::metadata(path)?.len();
    ensure!(size >= 8, "it has only {size} bytes");
    let (mut file, mut length, mut header) = (File::open(path)?, [0u8; 8], Vec::<u8>::new());
    file.read_exact(&mut length)?;
    let length = u64::from_le_bytes(length);
    ensure!(
        length <= LARGEST_HEADER.min(size - 8),
        "it cannot have a header of {length} bytes"
    );
    file.take(length).read_to_end(&mut header)?;
    let (metadata, start): (Metadata, u64) = (serde_json::from_slice(&header)?, 8 + length);
    let (listed, held) = (metadata.data_len(), size - start);
    ensure!(
        listed as u64 == held,
        "its header lists {listed} bytes of tensors, and it has {held}"
    );
    let tensors = metadata.tensors().into_iter().map(|(name, info)| {
        let (first, end) = info.data_offsets;
        Tensor {
            name,
            dtype: info.dtype,
            shape: info.shape.clone(),
            file: path.into(),
            offset: start + first as u64,
            bytes: end - first,
        }
    });
    Ok(tensors.collect())
}

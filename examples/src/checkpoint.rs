//! Finding the tensors of a safetensors checkpoint, which is one file or several.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use safetensors::Dtype;
use safetensors::tensor::Metadata;
use serde::Deserialize;

use crate::json;

/// The format's own limit.
const LARGEST_HEADER: u64 = 100_000_000;
/// A checkpoint that is one file.
const SINGLE_FILE: &str = "model.safetensors";
/// The file that lists a checkpoint's shards.
pub const INDEX: &str = "model.safetensors.index.json";
/// What transformers loads when a folder has neither of the two above.
const PICKLED: [&str; 2] = ["pytorch_model.bin", "pytorch_model.bin.index.json"];

/// Where a tensor is stored.
#[derive(Debug)]
#[expect(missing_docs, reason = "they are the format's own words")]
pub struct Tensor {
    pub name: String,
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    pub file: PathBuf,
    pub offset: u64,
    pub bytes: usize,
    /// The file's modification time when its header was read.
    modified: SystemTime,
}

#[derive(Deserialize)]
struct Index {
    /// The file of each tensor.
    weight_map: BTreeMap<String, PathBuf>,
}

/// The one field of `config.json` that bears on which weights are loaded.
#[derive(Deserialize)]
struct WeightsChoice {
    transformers_weights: Option<PathBuf>,
}

impl Tensor {
    /// Fails if the file has changed since its header was read. Call it after loading the tensor: a `FileLoad` notices
    /// only what changes while it runs.
    pub fn check_unchanged(&self) -> Result<()> {
        let now = fs::metadata(&self.file).and_then(|file| file.modified());
        ensure!(
            now.is_ok_and(|now| now == self.modified),
            "{} has changed while the checkpoint was loading",
            self.file.display()
        );
        Ok(())
    }
}

/// `path` is a safetensors file, the index of a sharded checkpoint, or a model's folder.
pub fn tensors(path: &Path) -> Result<Vec<Tensor>> {
    let metadata = fs::metadata(path).with_context(|| format!("cannot open {}", path.display()))?;
    let by_name = if metadata.is_dir() {
        read_folder(path)?
    } else {
        read_file(path)?
    };
    Ok(by_name.into_values().collect())
}

/// Chooses among a folder's files in the order that transformers does, so an old copy of the weights is left alone.
fn read_folder(folder: &Path) -> Result<BTreeMap<String, Tensor>> {
    let config = folder.join("config.json");
    if config.is_file()
        && let Some(name) = json::read::<WeightsChoice>(&config)?.transformers_weights
    {
        return read_file(&named_by(&config, &name)?);
    }
    for name in [SINGLE_FILE, INDEX] {
        if folder.join(name).is_file() {
            return read_file(&folder.join(name));
        }
    }

    // No file has a standard name, so the safetensors files serve if they are the only weights.
    let mut files: Vec<PathBuf> = Vec::new();
    for entry in fs::read_dir(folder)? {
        let file = entry?.path();
        if file.extension().is_some_and(|it| it == "safetensors") {
            files.push(file);
        }
    }
    files.sort();
    ensure!(
        !files.is_empty(),
        "{} has no safetensors file",
        folder.display()
    );
    for name in PICKLED {
        ensure!(
            !folder.join(name).exists(),
            "cannot tell whether {name} or {} holds the weights. If the safetensors file does, name it {SINGLE_FILE}",
            files[0].display()
        );
    }
    read_headers(&files)
}

fn read_file(path: &Path) -> Result<BTreeMap<String, Tensor>> {
    if path.extension().is_some_and(|it| it == "json") {
        read_index(path)
    } else {
        read_headers(&[path.into()])
    }
}

fn read_index(path: &Path) -> Result<BTreeMap<String, Tensor>> {
    let index: Index = json::read(path)?;
    ensure!(
        !index.weight_map.is_empty(),
        "{} lists no tensors",
        path.display()
    );
    let mut shards: Vec<PathBuf> = Vec::new();
    for name in index.weight_map.values() {
        shards.push(named_by(path, name)?);
    }
    shards.sort();
    shards.dedup();

    let tensors = read_headers(&shards)?;
    for (name, shard) in &index.weight_map {
        let found = tensors.get(name).map(|tensor| &tensor.file);
        ensure!(
            found == Some(&path.with_file_name(shard)),
            "{} lists {name} in {}, which lacks it",
            path.display(),
            shard.display()
        );
    }
    Ok(tensors)
}

/// The path of a file that the JSON file `referrer` names. It must exist, within the same folder.
fn named_by(referrer: &Path, name: &Path) -> Result<PathBuf> {
    let stays_inside = name
        .components()
        .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    let path = referrer.with_file_name(name);
    ensure!(
        stays_inside && path.is_file(),
        "{} names {name:?}, which is not a file in its folder",
        referrer.display()
    );
    Ok(path)
}

/// The tensors of all the files. No two files may hold the same tensor.
fn read_headers(files: &[PathBuf]) -> Result<BTreeMap<String, Tensor>> {
    let mut tensors: BTreeMap<String, Tensor> = BTreeMap::new();
    for file in files {
        let held = read_header(file)
            .with_context(|| format!("{} is no safetensors file", file.display()))?;
        for tensor in held {
            if let Some(other) = tensors.insert(tensor.name.clone(), tensor) {
                bail!(
                    "both {} and {} hold {}: move the file that is out of date away",
                    other.file.display(),
                    file.display(),
                    other.name
                );
            }
        }
    }
    Ok(tensors)
}

fn read_header(path: &Path) -> Result<Vec<Tensor>> {
    let stored = fs::metadata(path)?;
    let size = stored.len();
    ensure!(size >= 8, "it has only {size} bytes");
    let mut file = File::open(path)?;
    let mut length = [0u8; 8];
    file.read_exact(&mut length)?;
    let length = u64::from_le_bytes(length);
    ensure!(
        length <= LARGEST_HEADER.min(size - 8),
        "it cannot have a header of {length} bytes"
    );

    let mut header = Vec::new();
    file.take(length).read_to_end(&mut header)?;
    let metadata: Metadata = serde_json::from_slice(&header)?;
    let start = 8 + length;
    ensure!(
        metadata.data_len() as u64 == size - start,
        "its header lists {} bytes of tensors, and it has {}",
        metadata.data_len(),
        size - start
    );

    let mut tensors = Vec::new();
    for (name, info) in metadata.tensors() {
        let (first, end) = info.data_offsets;
        tensors.push(Tensor {
            name,
            dtype: info.dtype,
            shape: info.shape.clone(),
            file: path.into(),
            offset: start + first as u64,
            bytes: end - first,
            modified: stored.modified()?,
        });
    }
    Ok(tensors)
}

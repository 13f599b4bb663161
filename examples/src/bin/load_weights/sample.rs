//! A checkpoint to load when none is given.

use std::fs;
use std::path::Path;

use anyhow::Result;
use cuspan_examples::checkpoint::INDEX;
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Map, Value, json};

/// Writes a small checkpoint of two shards and their index.
pub fn write(folder: &Path) -> Result<()> {
    let shapes = [
        ("embedding", Dtype::BF16, [2048, 1024]),
        ("attention", Dtype::F16, [512, 512]),
        ("norm", Dtype::F32, [1, 333]),
        ("mask", Dtype::U8, [7, 11]),
        ("empty", Dtype::F32, [0, 4]),
    ];
    let mut weight_map: Map<String, Value> = Map::new();
    for (shard, number) in shapes.chunks(3).zip(1..) {
        let file = format!("model-{number:05}-of-00002.safetensors");
        let data: Vec<Vec<u8>> = shard
            .iter()
            .map(|(_, dtype, [rows, columns])| {
                (0..rows * columns * dtype.bitsize() / 8)
                    .map(|_| fastrand::u8(..))
                    .collect()
            })
            .collect();
        let tensors = shard.iter().zip(&data).map(|((name, dtype, shape), data)| {
            Ok((*name, TensorView::new(*dtype, shape.to_vec(), data)?))
        });
        safetensors::serialize_to_file(
            tensors.collect::<Result<Vec<_>>>()?,
            None,
            &folder.join(&file),
        )?;
        weight_map.extend(
            shard
                .iter()
                .map(|(name, ..)| (name.to_string(), file.as_str().into())),
        );
    }
    Ok(fs::write(
        folder.join(INDEX),
        json!({ "weight_map": weight_map }).to_string(),
    )?)
}

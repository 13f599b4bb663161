//! Which weights are found in a model's folder.

use std::fs::{self, File};
use std::time::SystemTime;

use anyhow::Result;
use cuspan_examples::checkpoint::{INDEX, tensors};
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::json;
use tempfile::TempDir;

/// A folder of safetensors files, each of which holds the one tensor `w`.
fn folder_with(files: &[&str]) -> Result<TempDir> {
    let folder = tempfile::tempdir()?;
    for file in files {
        let tensor = TensorView::new(Dtype::U8, vec![1], &[0])?;
        safetensors::serialize_to_file([("w", tensor)], None, &folder.path().join(file))?;
    }
    Ok(folder)
}

fn index_of(file: &str) -> String {
    json!({ "weight_map": { "w": file } }).to_string()
}

fn assert_loads(folder: &TempDir, file: &str) -> Result<()> {
    let found = tensors(folder.path())?;
    assert_eq!(found.len(), 1);
    assert_eq!(found[0].file, folder.path().join(file));
    Ok(())
}

fn assert_error_names(folder: &TempDir, files: &[&str]) {
    let message = format!("{:#}", tensors(folder.path()).unwrap_err());
    assert!(files.iter().all(|file| message.contains(file)), "{message}");
}

#[test]
fn a_folder_gives_the_weights_that_transformers_loads() -> Result<()> {
    let folder = folder_with(&["a.safetensors", "model.safetensors", "z.safetensors"])?;
    let path = |name: &str| folder.path().join(name);
    assert_loads(&folder, "model.safetensors")?;
    fs::write(path(INDEX), index_of("z.safetensors"))?;
    assert_loads(&folder, "model.safetensors")?;

    let config = json!({ "transformers_weights": "a.safetensors" });
    fs::write(path("config.json"), config.to_string())?;
    assert_loads(&folder, "a.safetensors")?;

    fs::write(path("config.json"), "{}")?;
    fs::remove_file(path("model.safetensors"))?;
    assert_loads(&folder, "z.safetensors")
}

#[test]
fn weights_that_compete_are_an_error_that_names_both_files() -> Result<()> {
    let files = ["new.safetensors", "old.safetensors"];
    let folder = folder_with(&files)?;
    assert_error_names(&folder, &files);

    fs::remove_file(folder.path().join("new.safetensors"))?;
    assert_loads(&folder, "old.safetensors")?;
    fs::write(folder.path().join("pytorch_model.bin"), "")?;
    assert_error_names(&folder, &["pytorch_model.bin", "old.safetensors"]);
    Ok(())
}

#[test]
fn a_damaged_index_is_named() -> Result<()> {
    let folder = folder_with(&["shard.safetensors"])?;
    for index in [
        "",
        r#"{"weight_map": {"w": "sha"#,
        r#"{"metadata": {}}"#,
        r#"{"weight_map": {}}"#,
        r#"{"weight_map": {"w": 1}}"#,
        r#"{"weight_map": {"other": "shard.safetensors"}}"#,
        &index_of("missing.safetensors"),
        &index_of("../shard.safetensors"),
    ] {
        fs::write(folder.path().join(INDEX), index)?;
        assert_error_names(&folder, &[INDEX]);
    }
    Ok(())
}

#[test]
fn json_may_begin_with_a_byte_order_mark() -> Result<()> {
    let folder = folder_with(&["shard.safetensors", "old.safetensors"])?;
    let text = format!("\u{feff}{}", index_of("shard.safetensors"));
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &utf16] {
        fs::write(folder.path().join(INDEX), bytes)?;
        assert_loads(&folder, "shard.safetensors")?;
    }
    Ok(())
}

#[test]
fn a_file_that_changes_after_its_header_was_read_is_noticed() -> Result<()> {
    let folder = folder_with(&["model.safetensors"])?;
    let tensor = tensors(folder.path())?.remove(0);
    tensor.check_unchanged()?;
    let file = File::options().write(true).open(&tensor.file)?;
    file.set_modified(SystemTime::UNIX_EPOCH)?;
    let message = tensor.check_unchanged().unwrap_err().to_string();
    assert!(message.contains("model.safetensors has changed"));
    Ok(())
}

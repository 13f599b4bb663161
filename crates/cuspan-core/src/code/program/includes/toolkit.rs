//! CUDA's own headers, from the install that the loaded NVRTC belongs to.

use std::path::{Path, PathBuf};

/// Every install that has headers has this one.
const MARKER: &str = "cuda_fp16.h";

/// The include folders that go with an NVRTC file. None, if it was installed without headers.
pub(in crate::code::program) fn include_folders(library: &Path) -> Vec<PathBuf> {
    // A link such as conda's `lib/libnvrtc.so.12` leads into the true install.
    let library = library
        .canonicalize()
        .unwrap_or_else(|_| library.to_owned());
    // A toolkit or a 13.x wheel has them one folder up; Debian and the 12.x wheels have them two up.
    let roots = library.ancestors().skip(2).take(2);
    let mut layouts = roots.flat_map(|root| {
        let wheels = ["cuda_runtime", "cuda_nvcc", "cuda_cccl"]
            .map(|wheel| root.join(wheel).join("include"));
        let targets = root.join(format!("targets/{}/include", conda_target()));
        let with_cccl = |include: PathBuf| vec![include.clone(), include.join("cccl")];
        [
            with_cccl(root.join("include")),
            with_cccl(targets),
            wheels.into(),
        ]
    });
    let folders = layouts
        .find(|folders| folders[0].join(MARKER).is_file())
        .unwrap_or_default();
    folders
        .into_iter()
        .filter(|folder| folder.is_dir())
        .collect()
}

fn conda_target() -> &'static str {
    if cfg!(target_arch = "aarch64") {
        "sbsa-linux"
    } else {
        "x86_64-linux"
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// Makes the files, of which the first is NVRTC, and gives the folders that are found.
    fn found(files: &[&str]) -> Vec<String> {
        let root = tempfile::tempdir().unwrap();
        let root = root.path().canonicalize().unwrap();
        for file in files.iter().map(|file| root.join(file)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
        let relative = |folder: &PathBuf| {
            folder
                .strip_prefix(&root)
                .unwrap()
                .to_str()
                .unwrap()
                .replace('\\', "/")
        };
        include_folders(&root.join(files[0]))
            .iter()
            .map(relative)
            .collect()
    }

    #[test]
    fn headers_are_found_in_each_kind_of_install() {
        let toolkit = [
            "cuda/lib64/nvrtc",
            "cuda/include/cuda_fp16.h",
            "cuda/include/cccl/x",
        ];
        assert_eq!(found(&toolkit), ["cuda/include", "cuda/include/cccl"]);
        assert_eq!(
            found(&["usr/lib/x86_64-linux-gnu/nvrtc", "usr/include/cuda_fp16.h"]),
            ["usr/include"]
        );

        let conda = format!("env/targets/{}/include", conda_target());
        assert_eq!(
            found(&[
                "env/lib/nvrtc",
                "env/include/zlib.h",
                &format!("{conda}/cuda_fp16.h")
            ]),
            [conda]
        );

        let wheels = [
            "n/cuda_nvrtc/lib/nvrtc",
            "n/cuda_runtime/include/cuda_fp16.h",
            "n/cuda_cccl/include/x",
        ];
        assert_eq!(
            found(&wheels),
            ["n/cuda_runtime/include", "n/cuda_cccl/include"]
        );
    }

    #[test]
    fn another_installs_headers_are_not_taken() {
        assert!(found(&["local/cuda-12/lib/nvrtc", "local/cuda/include/cuda_fp16.h"]).is_empty());
    }
}

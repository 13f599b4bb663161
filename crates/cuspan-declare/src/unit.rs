//! What a declaration has NVRTC compile, and where a build script leaves the result.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use crate::checks;
use crate::declaration::Declaration;
use crate::sources::Sources;

/// The variable by which a build script tells the macro its folder.
pub const SHIPPED_VARIABLE: &str = "CUSPAN_SHIPPED_KERNELS";
/// If that folder has this file, the program is to have no kernel's source.
pub const WITHOUT_SOURCE_FILE: &str = "without-source";

/// A whole program, apart from the values of its defines.
#[derive(Debug)]
pub struct Unit {
    /// The file's name in logs.
    pub name: String,
    /// The user's source, and then the checks of the declaration.
    pub text: String,
    /// The name and the text of each.
    pub headers: Vec<(String, String)>,
    /// Options for NVRTC.
    pub flags: Vec<String>,
    /// The name expression of each instance of each kernel, in the order of the declaration.
    pub kernels: Vec<String>,
    /// All that was read.
    pub files: Vec<PathBuf>,
    /// Tells it from any other unit, within one build.
    pub fingerprint: u64,
}

impl Unit {
    /// Reads the declaration's files, whose paths start from the package's `root`.
    ///
    /// # Errors
    /// If a file cannot be read.
    pub fn read(declaration: &Declaration, root: &Path) -> syn::Result<Self> {
        let Sources {
            name,
            mut text,
            headers,
            files,
        } = Sources::read(&declaration.options, root)?;
        text += &checks::of(declaration);
        let flags = declaration.options.flags.clone();
        let mut kernels: Vec<String> = Vec::new();
        for kernel in &declaration.kernels {
            kernels.extend(kernel.instances().into_iter().map(|it| it.expression));
        }

        let mut hasher = DefaultHasher::new();
        (&name, &text, &headers, &flags, &kernels).hash(&mut hasher);
        for define in &declaration.defines {
            format!("{} {:?}", define.name, define.values).hash(&mut hasher);
        }
        Ok(Self {
            name,
            text,
            headers,
            flags,
            kernels,
            files,
            fingerprint: hasher.finish(),
        })
    }

    /// The file in a build script's `folder` that lists its images, as a Rust expression.
    pub fn images_in(&self, folder: &Path) -> PathBuf {
        folder.join(format!("{:016x}.rs", self.fingerprint))
    }
}

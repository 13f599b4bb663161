//! Compiled device code, as bytes.

mod cubin;
mod early_start;
mod elf;
mod fatbin;
mod format;
mod ptx;
mod saved;
pub(super) mod signatures;

use std::collections::BTreeSet;
use std::ffi::c_void;
use std::path::Path;
use std::sync::Arc;
use std::{fmt, ptr};

use signatures::{Signatures, Types};

use super::text;
use crate::code::Parameter;
use crate::error::{Error, Result};
use crate::runtime::Arch;

/// The forms of [`ObjectCode`].
#[doc(alias = "ObjectCodeFormatType")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ObjectKind {
    /// Machine code for one architecture.
    Cubin,
    /// Assembly text, which the driver translates for its architecture or any newer one.
    Ptx,
    /// Cubins and PTX for several architectures, of which the driver picks one.
    Fatbin,
    /// The input of link-time optimisation. Only a [`Linker`](crate::Linker) takes it.
    LtoIr,
    /// An object file from `nvcc -dc`, of which a [`Linker`](crate::Linker) takes the device code.
    HostObject,
    /// A static library of such files, of which a [`Linker`](crate::Linker) takes all the device code.
    Archive,
}

impl ObjectKind {
    pub(crate) fn is_loadable(self) -> bool {
        matches!(self, Self::Cubin | Self::Ptx | Self::Fatbin)
    }
}

impl fmt::Display for ObjectKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Cubin => "cubin",
            Self::Ptx => "PTX",
            Self::Fatbin => "fatbin",
            Self::LtoIr => "LTO IR",
            Self::HostObject => "a host object",
            Self::Archive => "an archive",
        })
    }
}

/// Compiled device code that belongs to no GPU yet, for [`Module::load`](crate::Module::load) or a
/// [`Linker`](crate::Linker). Clones share the bytes.
///
/// ```
/// # cuspan_sim::install().unwrap();
/// use cuspan_core::{Arch, ObjectCode, ObjectKind, Program};
///
/// let code = Program::new("__global__ void idle() {}").arch(Arch::new(9, 0)).compile()?;
/// let bytes = code.as_bytes();
/// assert_eq!(ObjectCode::from_bytes(bytes)?.kind(), ObjectKind::Cubin);
/// assert!(ObjectCode::from_bytes(&bytes[..bytes.len() / 2]).is_err());
/// # Ok::<(), cuspan_core::Error>(())
/// ```
#[doc(alias = "Ptx")]
#[derive(Clone)]
pub struct ObjectCode(Arc<Parts>);

struct Parts {
    kind: ObjectKind,
    /// The image and at least one zero. The words align it for the headers that the driver reads in place.
    words: Box<[u128]>,
    length: usize,
    notes: Notes,
}

/// What the compiler has told beside the code.
#[derive(Clone, Default)]
pub(super) struct Notes {
    pub(super) log: String,
    /// Name expressions, each with its symbol.
    pub(super) names: Vec<(String, String)>,
    pub(super) signatures: Signatures,
    pub(super) types: Types,
    /// The kernels that a dependent launch may [start early](early_start).
    pub(super) early_starters: BTreeSet<String>,
}

impl Notes {
    /// What PTX tells about its kernels.
    pub(super) fn from_ptx(ptx: &str) -> Self {
        Self {
            signatures: signatures::in_ptx(ptx),
            early_starters: early_start::kernels_in(ptx),
            ..Self::default()
        }
    }
}

impl ObjectCode {
    /// Takes a copy of a cubin, a fatbin, LTO IR, PTX, or an object or a static library from nvcc, telling which by the content.
    /// It also reads what [`to_bytes_with_names`](Self::to_bytes_with_names) gives.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if it is none of these, or is truncated or damaged.
    #[doc(alias(
        "from_cubin",
        "from_ptx",
        "from_ltoir",
        "from_fatbin",
        "from_object",
        "from_library"
    ))]
    #[doc(alias("from_src", "from_binary"))]
    pub fn from_bytes(bytes: impl AsRef<[u8]>) -> Result<Self> {
        Self::parse(bytes.as_ref())
            .map_err(|why| Error::invalid(format!("cannot use the bytes as object code: {why}")))
    }

    /// Reads a file of the kinds that [`from_bytes`](Self::from_bytes) takes.
    ///
    /// # Errors
    /// As for [`from_bytes`](Self::from_bytes), and [`ErrorKind::Io`](crate::ErrorKind::Io) if the file cannot be read.
    #[doc(alias(
        "from_cubin",
        "from_ptx",
        "from_ltoir",
        "from_fatbin",
        "from_object",
        "from_library"
    ))]
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::parse(&std::fs::read(path).map_err(|error| super::unreadable(path, error))?).map_err(
            |why| {
                Error::invalid(format!(
                    "cannot use {} as object code: {why}",
                    path.display()
                ))
            },
        )
    }

    /// For a cubin or PTX that cuspan itself has compiled and saved, so that the checksum is check enough.
    pub(crate) fn from_shipped(bytes: &[u8], kind: ObjectKind) -> Result<Self> {
        match saved::decode(bytes) {
            Ok(Some((image, notes))) => Ok(Self::made(kind, &image, notes)),
            _ => Err(Error::invalid(
                "the code that was built into the program is damaged",
            )),
        }
    }

    fn parse(bytes: &[u8]) -> Result<Self, String> {
        let Some((image, mut notes)) = saved::decode(bytes)? else {
            return Self::parse_image(bytes);
        };
        let bare = Self::parse_image(&image)?;
        // Format 1 does not list these, but PTX tells them.
        notes
            .early_starters
            .extend(bare.notes().early_starters.iter().cloned());
        Ok(Self::made(bare.kind(), bare.as_bytes(), notes))
    }

    fn parse_image(bytes: &[u8]) -> Result<Self, String> {
        if let Some(kind) = format::check_binary(bytes)? {
            return Ok(Self::made(kind, bytes, Notes::default()));
        }
        if bytes.is_empty() {
            return Err("it is empty".into());
        }
        // PTX that was saved from C often keeps its closing zero. In UTF-16, that byte is half a character.
        let ptx = text::decode(bytes)
            .or_else(|why| text::decode(without_closing_zeros(bytes)).map_err(|_| why))
            .map_err(|why| format!("it is no cubin, fatbin or LTO IR, and as PTX {why}"))?;
        let readable = String::from_utf8_lossy(&ptx);
        ptx::check(&readable)?;
        Ok(Self::made(
            ObjectKind::Ptx,
            &ptx,
            Notes::from_ptx(&readable),
        ))
    }

    /// The output of one of NVIDIA's tools, which needs no check.
    pub(super) fn made(kind: ObjectKind, bytes: &[u8], notes: Notes) -> Self {
        let bytes = if kind == ObjectKind::Ptx {
            without_closing_zeros(bytes)
        } else {
            bytes
        };
        let mut words = vec![0u128; bytes.len() / size_of::<u128>() + 1].into_boxed_slice();
        bytemuck::cast_slice_mut::<u128, u8>(&mut words)[..bytes.len()].copy_from_slice(bytes);
        Self(Arc::new(Parts {
            kind,
            words,
            length: bytes.len(),
            notes,
        }))
    }

    /// The bytes, as they would be in a file. PTX has no byte-order mark and no closing zero.
    #[doc(alias("nvrtcGetCUBIN", "nvrtcGetPTX", "nvrtcGetLTOIR", "code"))]
    pub fn as_bytes(&self) -> &[u8] {
        &self.padded()[..self.0.length]
    }

    /// The bytes together with the name expressions, and with what the compiler has told about each kernel: the types
    /// of its parameters, and whether it can [start early](crate::LaunchConfig::dependent). Only
    /// [`from_bytes`](Self::from_bytes) and [`from_file`](Self::from_file) read these, in this version and every later one.
    pub fn to_bytes_with_names(&self) -> Vec<u8> {
        saved::encode(self)
    }

    /// What stands for code that we do not have.
    pub(crate) fn empty() -> Self {
        Self::made(ObjectKind::Cubin, &[], Notes::default())
    }

    /// Which form the code has.
    #[doc(alias = "code_type")]
    pub fn kind(&self) -> ObjectKind {
        self.0.kind
    }

    /// The warnings of the compiler or linker that made it. Empty for code from bytes or a file.
    #[doc(alias("nvrtcGetProgramLog", "nvJitLinkGetInfoLog", "get_info_log"))]
    pub fn log(&self) -> &str {
        &self.0.notes.log
    }

    /// The symbol for an expression that was given to
    /// [`Program::name_expression`](crate::Program::name_expression). [`as_bytes`](Self::as_bytes) does not hold these.
    #[doc(alias = "nvrtcGetLoweredName")]
    pub fn lowered_name(&self, expression: &str) -> Option<&str> {
        self.0
            .notes
            .names
            .iter()
            .find(|(given, _)| given == expression)
            .map(|(_, symbol)| symbol.as_str())
    }

    /// Every name expression, with its symbol.
    #[doc(alias = "symbol_mapping")]
    pub fn lowered_names(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .notes
            .names
            .iter()
            .map(|(expression, symbol)| (&**expression, &**symbol))
    }

    pub(super) fn notes(&self) -> &Notes {
        &self.0.notes
    }

    /// What is known of each of a kernel's parameters. Empty where the compiler has not told.
    pub(crate) fn parameters(&self, symbol: &str) -> Vec<Parameter> {
        let notes = &self.0.notes;
        if let Some(types) = notes.types.get(symbol) {
            return types.iter().cloned().map(Parameter::Typed).collect();
        }
        let letters = notes.signatures.get(symbol).map_or("", String::as_str);
        letters.chars().map(signatures::parameter).collect()
    }

    /// Whether a [dependent](crate::LaunchConfig::dependent) launch starts a kernel early. If not, such a launch is a plain one.
    ///
    /// `kernel` is a name as [`Module::kernel`](crate::Module::kernel) takes it.
    pub fn can_start_early(&self, kernel: &str) -> bool {
        let symbol = self.lowered_name(kernel).unwrap_or(kernel);
        self.0.notes.early_starters.contains(symbol)
    }

    /// The symbols that this code defines in a link for `arch`, and that nothing else may define. Those of LTO IR are not known.
    pub(super) fn definitions(&self, arch: Arch) -> Result<Vec<String>, String> {
        let defined_in = |kind: Option<ObjectKind>, image: &[u8]| match kind {
            Some(ObjectKind::Cubin) => cubin::definitions(image),
            Some(ObjectKind::Ptx) => Ok(ptx::definitions(&String::from_utf8_lossy(image))),
            _ => Ok(Vec::new()),
        };
        let mut names = defined_in(Some(self.kind()), self.as_bytes())?;
        let wanted = arch.major() * 10 + arch.minor();
        for entries in format::fatbins(self.kind(), self.as_bytes())? {
            // The linker takes the newest entry that can run, and prefers a cubin. A cubin runs only within its major version.
            let usable = entries.iter().filter(|entry| match entry.kind {
                Some(ObjectKind::Cubin) => entry.arch <= wanted && entry.arch / 10 == arch.major(),
                kind => kind.is_some() && entry.arch <= wanted,
            });
            if let Some(entry) =
                usable.max_by_key(|entry| (entry.kind == Some(ObjectKind::Cubin), entry.arch))
            {
                names.extend(defined_in(entry.kind, &entry.image()?)?);
            }
        }
        Ok(names)
    }

    /// The image for the driver: aligned, followed by a zero, and valid while `self` lives.
    ///
    /// Nothing has checked the sizes inside code that only a linker takes, so for that it is empty, which the driver refuses.
    pub(crate) fn image(&self) -> *const c_void {
        if !self.0.kind.is_loadable() {
            ptr::from_ref(&0u128).cast()
        } else {
            self.padded().as_ptr().cast()
        }
    }

    /// The bytes, and the zeros that follow them.
    pub(super) fn padded(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0.words)
    }
}

impl fmt::Debug for ObjectCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ObjectCode({}, {} bytes)", self.0.kind, self.0.length)
    }
}

fn without_closing_zeros(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes
        .iter()
        .rposition(|byte| *byte != 0)
        .map_or(0, |last| last + 1)]
}

#[cfg(test)]
mod tests {
    use super::*;

    const PTX: &str = ".version 8.0\n.target sm_50\n";

    #[test]
    fn the_image_is_aligned_and_ends_in_a_zero_at_every_length() {
        for padding in 0..33 {
            let ptx = format!("{PTX}{}", " ".repeat(padding));
            let code = ObjectCode::from_bytes(&ptx).unwrap();
            assert_eq!(code.image().addr() % 8, 0);
            // SAFETY: `code` is alive, and its image ends in a zero.
            let image = unsafe { std::ffi::CStr::from_ptr(code.image().cast()) };
            assert_eq!(image.to_bytes(), ptx.as_bytes());
        }
    }

    #[test]
    fn ptx_is_the_same_however_it_was_saved() {
        let windows = format!("\u{feff}{}", PTX.replace('\n', "\r\n"));
        let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [format!("{PTX}\0").into_bytes(), windows.into_bytes(), utf16] {
            assert_eq!(
                ObjectCode::from_bytes(bytes).unwrap().as_bytes(),
                PTX.as_bytes()
            );
        }
    }

    #[test]
    fn ptx_with_a_zero_inside_is_refused_since_the_driver_would_stop_there() {
        assert!(ObjectCode::from_bytes(format!("{PTX}\0.entry k() {{}}")).is_err());
    }
}

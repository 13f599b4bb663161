//! Opening library files. A library that is kept is never unloaded.

use std::error::Error;
use std::ffi::{CStr, c_void};
use std::path::{Path, PathBuf};

use libloading::Library;

/// An open library.
pub(crate) struct File(Library);

impl File {
    /// Opens a path, or hands a bare name to the system loader.
    pub(crate) fn open(path: &Path) -> Result<Self, String> {
        // SAFETY: this runs the initialisers of an NVIDIA library, or of the file that the user named.
        unsafe { Library::new(path) }
            .map(Self)
            .map_err(|error| error.source().unwrap_or(&error).to_string())
    }

    /// The copy that the process has loaded already, if any.
    pub(crate) fn loaded(name: &str) -> Option<Self> {
        #[cfg(unix)]
        // SAFETY: `RTLD_NOLOAD` loads nothing, so no initialiser runs.
        let library = unsafe {
            libloading::os::unix::Library::open(Some(name), libc::RTLD_LAZY | libc::RTLD_NOLOAD)
        };
        #[cfg(windows)]
        let library = libloading::os::windows::Library::open_already_loaded(name);
        library.ok().map(|library| Self(library.into()))
    }

    /// The address of an exported name, or null.
    pub(crate) fn address(&self, name: &CStr) -> *const c_void {
        // SAFETY: the symbol is taken as a bare address and not called here.
        unsafe { self.0.get::<*const c_void>(name.to_bytes_with_nul()) }
            .map_or(std::ptr::null(), |symbol| *symbol)
    }

    /// Keeps the library loaded for the life of the process.
    pub(crate) fn keep(self) {
        std::mem::forget(self.0);
    }
}

/// The file that holds the code at `address`.
#[cfg(unix)]
pub(crate) fn path_of(address: *const c_void) -> Option<PathBuf> {
    use std::os::unix::ffi::OsStrExt;

    // SAFETY: `Dl_info` is all pointers, for which null is valid.
    let mut info: libc::Dl_info = unsafe { std::mem::zeroed() };
    // SAFETY: `dladdr` only compares the address, and `info` is a valid place.
    if unsafe { libc::dladdr(address, &mut info) } == 0 || info.dli_fname.is_null() {
        return None;
    }
    // SAFETY: the loader's name for an open library ends in a zero.
    let name = unsafe { CStr::from_ptr(info.dli_fname) };
    std::path::absolute(std::ffi::OsStr::from_bytes(name.to_bytes())).ok()
}

#[cfg(not(unix))]
pub(crate) fn path_of(_: *const c_void) -> Option<PathBuf> {
    None
}

/// Loads the shared libraries beside `path` that have `part` in their name.
pub(crate) fn load_neighbours(path: &Path, part: &str) {
    let Some(Ok(entries)) = path.parent().map(Path::read_dir) else {
        return;
    };
    for entry in entries.flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let shared = name.contains(".so.") || name.ends_with(".dll");
        if shared && name.contains(part) && !name.contains(".alt.") {
            // One that cannot be opened is reported by the library that needs it.
            let _ = File::open(&entry.path()).map(File::keep);
        }
    }
}

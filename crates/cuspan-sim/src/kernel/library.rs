//! A built program, loaded into the process. `compiler/include/runtime.h` holds the other side of these structs.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::fs::File;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::path::PathBuf;

use crate::compiler::{SharedVariable, shared_variables, source_line};
use crate::driver::attributes::SHARED_OPT_IN;
use crate::memory::memory_file;

#[repr(C)]
pub(super) struct Hooks {
    pub(super) run: *const c_void,
    /// By mode, and then for a volatile read and a volatile write.
    pub(super) access: [unsafe extern "C" fn(*const c_void, usize, usize, usize); 6],
    pub(super) copy: unsafe extern "C" fn(*const c_void, usize, usize, usize, usize),
    pub(super) meet:
        unsafe extern "C" fn(*const c_void, c_int, u32, u64, *const c_char, u32) -> u64,
    pub(super) fence: unsafe extern "C" fn(*const c_void),
    pub(super) fail: unsafe extern "C" fn(*const c_void, c_int, *const c_char, *const c_char, u32),
    pub(super) set_condition: unsafe extern "C" fn(*const c_void, u64, u32),
}

#[repr(C)]
pub(super) struct Runtime {
    pub(super) hooks: Hooks,
    pub(super) lanes: [u64; 32],
}

#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Indices {
    pub(super) thread: [u32; 3],
    pub(super) block: [u32; 3],
    pub(super) block_dim: [u32; 3],
    pub(super) grid_dim: [u32; 3],
}

#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub(super) function: *const c_void,
    pub(super) call: unsafe extern "C" fn(*const c_void, *const usize),
    pub(super) parameters: usize,
    /// The size and the alignment of each, and PTX's letter for its type.
    pub(super) layouts: *const [usize; 3],
}

/// For each of a library's kernels, the letter and the size of each parameter.
///
/// # Safety
/// `count` must be the number of kernels that the compiler found.
pub(crate) unsafe fn parameter_types(
    library: &[u8],
    count: usize,
) -> Result<Vec<Vec<(char, usize)>>, String> {
    let library = Library::load(library)?;
    let types = |entry: Entry| {
        // SAFETY: the library is open, and the entry has a layout for each parameter.
        let layouts = unsafe { std::slice::from_raw_parts(entry.layouts, entry.parameters) };
        layouts
            .iter()
            .map(|[size, _, letter]| (char::from(*letter as u8), *size))
            .collect()
    };
    // SAFETY: the caller's promise.
    Ok(unsafe { library.entries(count) }?
        .into_iter()
        .map(types)
        .collect())
}

struct Opened(*mut c_void);

impl Opened {
    fn symbol(&self, name: &str) -> Result<*mut c_void, String> {
        let text = CString::new(name).map_err(|error| error.to_string())?;
        // SAFETY: the library is open, and the name ends in a zero.
        let address = unsafe { libc::dlsym(self.0, text.as_ptr()) };
        if address.is_null() {
            Err(format!("the built kernels lack {name}"))
        } else {
            Ok(address)
        }
    }
}

impl Drop for Opened {
    fn drop(&mut self) {
        // SAFETY: the library is open, and whatever uses it keeps it alive.
        unsafe { libc::dlclose(self.0) };
    }
}

/// Every module gets a copy of its own, and so its own variables.
pub(super) struct Library {
    opened: Opened,
    /// Kept open until after the library is closed, or the loader would mistake the next file for this one.
    file: File,
    pub(super) runtime: *mut Runtime,
    pub(super) indices: *mut Indices,
    /// Its code and data.
    pub(super) image: Range<usize>,
    /// The part of that which can be written.
    pub(super) data: Range<usize>,
    dynamic_shared: unsafe extern "C" fn() -> usize,
    /// Where dynamic shared memory starts in the thread-local block, and how long that block is.
    dynamic_offset: usize,
    shared_len: usize,
    /// Those that have been looked up, by address.
    lines: RefCell<BTreeMap<usize, Option<String>>>,
    /// They are read for the first finding that needs them.
    shared_variables: OnceCell<Vec<SharedVariable>>,
}

#[derive(Default)]
struct Segments {
    path: CString,
    image: Range<usize>,
    /// Where the part ends that is only read once the library is loaded.
    constant_end: usize,
    thread_local: Range<usize>,
}

unsafe extern "C" fn note_segments(
    info: *mut libc::dl_phdr_info,
    _: usize,
    segments: *mut c_void,
) -> c_int {
    // SAFETY: the loader describes one library, and `segments` is what `Library::load` passed.
    let (info, segments) = unsafe { (&*info, &mut *segments.cast::<Segments>()) };
    // SAFETY: the loader's names end in a zero.
    if info.dlpi_name.is_null() || unsafe { CStr::from_ptr(info.dlpi_name) } != &*segments.path {
        return 0;
    }
    let (base, locals) = (info.dlpi_addr as usize, info.dlpi_tls_data as usize);
    // SAFETY: the loader gives that many headers.
    for header in unsafe { std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) } {
        match header.p_type {
            libc::PT_LOAD => {
                segments.image = base..base + (header.p_vaddr + header.p_memsz) as usize
            }
            libc::PT_GNU_RELRO => {
                segments.constant_end = base + (header.p_vaddr + header.p_memsz) as usize
            }
            libc::PT_TLS => segments.thread_local = locals..locals + header.p_memsz as usize,
            _ => {}
        }
    }
    1
}

impl Library {
    pub(super) fn load(bytes: &[u8]) -> Result<Self, String> {
        let file = memory_file(bytes)
            .map_err(|error| format!("cannot hold the built kernels: {error}"))?;
        let path = CString::new(format!("/proc/self/fd/{}", file.as_raw_fd())).unwrap_or_default();
        // SAFETY: the file is a library that the compiler built, and a failure leaves a message.
        let opened = unsafe {
            match libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL) {
                handle if handle.is_null() => {
                    return Err(CStr::from_ptr(libc::dlerror()).to_string_lossy().into());
                }
                handle => Opened(handle),
            }
        };
        type Locate = unsafe extern "C" fn() -> usize;
        let mut segments = Segments {
            path,
            ..Segments::default()
        };
        // SAFETY: the compiler gives the function this signature. Calling it makes this thread's block of
        // thread-locals, which the loader then reports.
        let (dynamic_shared, dynamic) = unsafe {
            let locate = std::mem::transmute::<*mut c_void, Locate>(
                opened.symbol("__cuspan_dynamic_shared")?,
            );
            let dynamic = locate();
            libc::dl_iterate_phdr(Some(note_segments), (&raw mut segments).cast());
            (locate, dynamic)
        };
        if !segments.thread_local.contains(&dynamic) {
            return Err(
                "the system's loader does not say where the kernels' shared memory is".into(),
            );
        }
        Ok(Self {
            runtime: opened.symbol("__cuspan")?.cast(),
            indices: opened.symbol("__cuspan_indices")?.cast(),
            data: segments.constant_end.max(segments.image.start)..segments.image.end,
            image: segments.image,
            dynamic_shared,
            dynamic_offset: dynamic - segments.thread_local.start,
            shared_len: segments.thread_local.len(),
            lines: RefCell::default(),
            shared_variables: OnceCell::new(),
            opened,
            file,
        })
    }

    /// Where another process finds it.
    fn path(&self) -> PathBuf {
        format!("/proc/{}/fd/{}", std::process::id(), self.file.as_raw_fd()).into()
    }

    /// The words for some bytes of this thread's shared memory.
    pub(super) fn describe_shared(&self, bytes: &Range<usize>) -> String {
        let (all, dynamic) = self.shared();
        let part = |start: usize| format!("bytes {}..{}", bytes.start - start, bytes.end - start);
        if (dynamic..dynamic + SHARED_OPT_IN).contains(&bytes.start) {
            return format!("{} of dynamic shared memory", part(dynamic));
        }
        match self.shared_variable_at(bytes.start) {
            Some(SharedVariable { name, offsets, .. }) => format!(
                "{} of shared variable {name:?}",
                part(all.start + offsets.start)
            ),
            None => format!("{} of static shared memory", part(all.start)),
        }
    }

    /// Whether the address is that of a shared variable's guard. Nothing writes one: the junk in it keeps the
    /// variable's constructor from running, as on a GPU.
    pub(super) fn is_guard(&self, address: usize) -> bool {
        self.shared().0.contains(&address)
            && self
                .shared_variable_at(address)
                .is_some_and(|it| it.is_guard)
    }

    fn shared_variable_at(&self, address: usize) -> Option<&SharedVariable> {
        let variables = self
            .shared_variables
            .get_or_init(|| shared_variables(&self.path()).unwrap_or_default());
        let offset = address - self.shared().0.start;
        variables.iter().find(|it| it.offsets.contains(&offset))
    }

    /// The source line of the call that returns to `address`.
    pub(super) fn line_before(&self, address: usize) -> Option<String> {
        let look_up = || source_line(&self.path(), address.checked_sub(self.image.start + 1)?);
        self.lines
            .borrow_mut()
            .entry(address)
            .or_insert_with(look_up)
            .clone()
    }

    pub(super) fn address(&self, symbol: &str) -> Result<usize, String> {
        self.opened.symbol(symbol).map(|address| address as usize)
    }

    /// # Safety
    /// `count` must be the number of kernels that the compiler found.
    pub(super) unsafe fn entries(&self, count: usize) -> Result<Vec<Entry>, String> {
        type Describe = unsafe extern "C" fn(*mut Entry);
        let mut entries = Vec::with_capacity(count);
        // SAFETY: the function has this signature, and fills in an entry for each kernel.
        unsafe {
            std::mem::transmute::<*mut c_void, Describe>(self.opened.symbol("__cuspan_kernels")?)(
                entries.as_mut_ptr(),
            );
            entries.set_len(count);
        }
        Ok(entries)
    }

    /// This thread's shared memory: the static variables of all kernels, and where the dynamic part starts.
    pub(super) fn shared(&self) -> (Range<usize>, usize) {
        // SAFETY: the function only gives an address.
        let dynamic = unsafe { (self.dynamic_shared)() };
        let start = dynamic - self.dynamic_offset;
        (start..start + self.shared_len, dynamic)
    }
}

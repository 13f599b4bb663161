//! Whether the machine has a real GPU. This asks the driver's file directly, so `Driver::install` stays possible
//! afterwards.

/// Whether a driver is present and sees a GPU that is not simulated.
#[cfg(unix)]
pub fn real_gpu() -> bool {
    use std::ffi::{CStr, CString, c_char, c_int, c_void};
    use std::mem::transmute;

    unsafe extern "C" {
        fn dlopen(file: *const c_char, flags: c_int) -> *mut c_void;
        fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    }
    const RTLD_LAZY: c_int = 1;
    type Init = unsafe extern "C" fn(u32) -> c_int;
    type GetName = unsafe extern "C" fn(*mut c_char, c_int, c_int) -> c_int;

    let files: Vec<String> = match std::env::var("CUSPAN_LIBCUDA") {
        Ok(file) if file.contains("cuspan_sim") => Vec::new(),
        Ok(file) if !file.is_empty() => vec![file],
        _ => [
            "",
            "/usr/lib/wsl/lib/",
            "/usr/local/nvidia/lib64/",
            "/usr/local/nvidia/lib/",
        ]
        .map(|folder| format!("{folder}libcuda.so.1"))
        .into(),
    };
    files
        .into_iter()
        .filter_map(|file| CString::new(file).ok())
        .any(|file| {
            let mut name = [0 as c_char; 256];
            // SAFETY: the file is a CUDA driver, which gives these two names these signatures. `name` is longer
            // than the length passed, so it ends in a zero.
            unsafe {
                let library = dlopen(file.as_ptr(), RTLD_LAZY);
                if library.is_null() {
                    return false;
                }
                let init =
                    transmute::<*mut c_void, Option<Init>>(dlsym(library, c"cuInit".as_ptr()));
                let get = transmute::<*mut c_void, Option<GetName>>(dlsym(
                    library,
                    c"cuDeviceGetName".as_ptr(),
                ));
                let (Some(init), Some(get)) = (init, get) else {
                    return false;
                };
                init(0) == 0
                    && get(name.as_mut_ptr(), 255, 0) == 0
                    && !CStr::from_ptr(name.as_ptr())
                        .to_bytes()
                        .starts_with(b"Simulated GPU")
            }
        })
}

/// Whether a driver is present and sees a GPU that is not simulated.
#[cfg(not(unix))]
pub fn real_gpu() -> bool {
    std::process::Command::new("nvidia-smi")
        .arg("-L")
        .output()
        .is_ok_and(|output| output.status.success())
}

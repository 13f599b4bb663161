//! Compiling, loading and launching.

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::null_mut;

use cuspan_sys::nvrtc::{Nvrtc, nvrtcResult};

use super::{CUdevice_attribute as Attribute, CUfunction, CUmodule, CUresult, CUstream, Result};

macro_rules! nvrtc {
    ($name:ident($($argument:expr),*)) => {{
        let function = Nvrtc::load()?.$name()?;
        // SAFETY: every pointer is to a live value, with the room that NVRTC asked for.
        unsafe { function($($argument),*) }
    }};
}

pub struct Compiled {
    pub cubin: Vec<u8>,
    pub ptx: Vec<u8>,
    pub lowered: Vec<String>,
}

fn texts<'a>(texts: impl IntoIterator<Item = &'a str>) -> (Vec<CString>, Vec<*const c_char>) {
    let owned: Vec<_> = texts.into_iter().flat_map(CString::new).collect();
    let pointers = owned.iter().map(|text| text.as_ptr()).collect();
    (owned, pointers)
}

/// Compiles `test.cu` with headers given by name and text. The error is the log.
pub fn compile(
    source: &str,
    headers: &[(&str, &str)],
    options: &[&str],
    names: &[&str],
) -> Result<Compiled> {
    let (source, options, names) = (
        CString::new(source)?,
        texts(options.iter().copied()),
        texts(names.iter().copied()),
    );
    let (files, bodies) = (
        texts(headers.iter().map(|header| header.0)),
        texts(headers.iter().map(|header| header.1)),
    );
    let (mut program, count) = (null_mut(), headers.len() as i32);
    nvrtc!(nvrtcCreateProgram(
        &mut program,
        source.as_ptr(),
        c"test.cu".as_ptr(),
        count,
        bodies.1.as_ptr(),
        files.1.as_ptr()
    ));
    for name in &names.1 {
        nvrtc!(nvrtcAddNameExpression(program, *name));
    }
    macro_rules! fetch {
        ($size:ident, $get:ident) => {{
            let mut size = 0;
            nvrtc!($size(program, &mut size));
            let mut bytes = vec![0u8; size];
            nvrtc!($get(program, bytes.as_mut_ptr().cast()));
            bytes
        }};
    }
    if nvrtc!(nvrtcCompileProgram(
        program,
        options.1.len() as i32,
        options.1.as_ptr()
    )) != nvrtcResult::NVRTC_SUCCESS
    {
        return Err(
            String::from_utf8_lossy(&fetch!(nvrtcGetProgramLogSize, nvrtcGetProgramLog)).into(),
        );
    }
    let (cubin, ptx) = (
        fetch!(nvrtcGetCUBINSize, nvrtcGetCUBIN),
        fetch!(nvrtcGetPTXSize, nvrtcGetPTX),
    );
    let mut lowered = Vec::new();
    for name in &names.1 {
        let mut symbol = c"".as_ptr();
        nvrtc!(nvrtcGetLoweredName(program, *name, &mut symbol));
        // SAFETY: the text ends in a zero, and lives as long as the program.
        lowered.push(unsafe { CStr::from_ptr(symbol) }.to_str()?.into());
    }
    nvrtc!(nvrtcDestroyProgram(&mut program));
    Ok(Compiled {
        cubin,
        ptx,
        lowered,
    })
}

/// A module of the current context. It stays loaded.
pub struct Module {
    pub handle: CUmodule,
    pub lowered: Vec<String>,
}

impl Module {
    pub fn build(source: &str) -> Result<Self> {
        Self::with_names(source, &[])
    }

    pub fn with_names(source: &str, names: &[&str]) -> Result<Self> {
        let Compiled { cubin, lowered, .. } =
            compile(source, &[], &[&Self::arch_option()?], names)?;
        Ok(Self {
            lowered,
            ..Self::load(&cubin)?
        })
    }

    /// The option that compiles for the current context's GPU.
    pub fn arch_option() -> Result<String> {
        let gpu = get!(cuCtxGetDevice_v2000())?;
        let major = get!(cuDeviceGetAttribute_v2000(
            Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
            gpu
        ))?;
        let minor = get!(cuDeviceGetAttribute_v2000(
            Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
            gpu
        ))?;
        Ok(format!("--gpu-architecture=sm_{major}{minor}"))
    }

    pub fn load(image: &[u8]) -> Result<Self> {
        Ok(Self {
            handle: get!(cuModuleLoadData_v2000(image.as_ptr().cast()))?,
            lowered: Vec::new(),
        })
    }

    pub fn function(&self, name: &str) -> Result<CUfunction> {
        Ok(get!(cuModuleGetFunction_v2000(
            self.handle,
            CString::new(name)?.as_ptr()
        ))?)
    }

    /// The address and size of a variable.
    pub fn variable(&self, name: &CStr) -> Result<(u64, usize)> {
        let mut size = 0;
        Ok((
            get!(cuModuleGetGlobal_v3020(
                &mut size,
                self.handle,
                name.as_ptr()
            ))?,
            size,
        ))
    }

    /// Launches a grid and a block with dynamic shared memory, and gives the code.
    pub fn try_launch(
        &self,
        name: &str,
        ([gx, gy, gz], [bx, by, bz], shared): ([u32; 3], [u32; 3], u32),
        stream: CUstream,
        arguments: &[*mut c_void],
    ) -> Result<CUresult> {
        let (function, arguments) = (self.function(name)?, arguments.as_ptr().cast_mut());
        Ok(code!(cuLaunchKernel_v4000(
            function,
            gx,
            gy,
            gz,
            bx,
            by,
            bz,
            shared,
            stream,
            arguments,
            null_mut()
        )))
    }

    /// Launches one-dimensional blocks.
    pub fn launch(
        &self,
        name: &str,
        blocks: u32,
        threads: u32,
        stream: CUstream,
        arguments: &[*mut c_void],
    ) -> Result {
        let code = self.try_launch(
            name,
            ([blocks, 1, 1], [threads, 1, 1], 0),
            stream,
            arguments,
        )?;
        Ok(super::checked("cuLaunchKernel", code)?)
    }
}

// Made by `cargo xtask codegen`. Do not edit.

pub const NVRTC_INSTALL_HEADERS_SKIP_IF_EXISTS: u32 = 0;
pub const NVRTC_INSTALL_HEADERS_FORCE_OVERWRITE: u32 = 1;
pub const NVRTC_INSTALL_HEADERS_NO_WAIT: u32 = 2;
impl nvrtcResult {
    pub const NVRTC_SUCCESS: nvrtcResult = nvrtcResult(0);
    pub const NVRTC_ERROR_OUT_OF_MEMORY: nvrtcResult = nvrtcResult(1);
    pub const NVRTC_ERROR_PROGRAM_CREATION_FAILURE: nvrtcResult = nvrtcResult(2);
    pub const NVRTC_ERROR_INVALID_INPUT: nvrtcResult = nvrtcResult(3);
    pub const NVRTC_ERROR_INVALID_PROGRAM: nvrtcResult = nvrtcResult(4);
    pub const NVRTC_ERROR_INVALID_OPTION: nvrtcResult = nvrtcResult(5);
    pub const NVRTC_ERROR_COMPILATION: nvrtcResult = nvrtcResult(6);
    pub const NVRTC_ERROR_BUILTIN_OPERATION_FAILURE: nvrtcResult = nvrtcResult(7);
    pub const NVRTC_ERROR_NO_NAME_EXPRESSIONS_AFTER_COMPILATION: nvrtcResult = nvrtcResult(
        8,
    );
    pub const NVRTC_ERROR_NO_LOWERED_NAMES_BEFORE_COMPILATION: nvrtcResult = nvrtcResult(
        9,
    );
    pub const NVRTC_ERROR_NAME_EXPRESSION_NOT_VALID: nvrtcResult = nvrtcResult(10);
    pub const NVRTC_ERROR_INTERNAL_ERROR: nvrtcResult = nvrtcResult(11);
    pub const NVRTC_ERROR_TIME_FILE_WRITE_FAILED: nvrtcResult = nvrtcResult(12);
    pub const NVRTC_ERROR_NO_PCH_CREATE_ATTEMPTED: nvrtcResult = nvrtcResult(13);
    pub const NVRTC_ERROR_PCH_CREATE_HEAP_EXHAUSTED: nvrtcResult = nvrtcResult(14);
    pub const NVRTC_ERROR_PCH_CREATE: nvrtcResult = nvrtcResult(15);
    pub const NVRTC_ERROR_CANCELLED: nvrtcResult = nvrtcResult(16);
    pub const NVRTC_ERROR_TIME_TRACE_FILE_WRITE_FAILED: nvrtcResult = nvrtcResult(17);
    pub const NVRTC_ERROR_BUSY: nvrtcResult = nvrtcResult(18);
}
#[repr(transparent)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub struct nvrtcResult(pub ::core::ffi::c_uint);
pub type PFN_nvrtcGetErrorString = unsafe extern "C" fn(
    result: nvrtcResult,
) -> *const ::core::ffi::c_char;
pub type PFN_nvrtcVersion = unsafe extern "C" fn(
    major: *mut ::core::ffi::c_int,
    minor: *mut ::core::ffi::c_int,
) -> nvrtcResult;
pub type PFN_nvrtcGetNumSupportedArchs = unsafe extern "C" fn(
    numArchs: *mut ::core::ffi::c_int,
) -> nvrtcResult;
pub type PFN_nvrtcGetSupportedArchs = unsafe extern "C" fn(
    supportedArchs: *mut ::core::ffi::c_int,
) -> nvrtcResult;
#[repr(C)]
#[derive(Debug)]
pub struct _nvrtcProgram {
    _unused: [u8; 0],
}
pub type nvrtcProgram = *mut _nvrtcProgram;
pub type PFN_nvrtcCreateProgram = unsafe extern "C" fn(
    prog: *mut nvrtcProgram,
    src: *const ::core::ffi::c_char,
    name: *const ::core::ffi::c_char,
    numHeaders: ::core::ffi::c_int,
    headers: *const *const ::core::ffi::c_char,
    includeNames: *const *const ::core::ffi::c_char,
) -> nvrtcResult;
pub type PFN_nvrtcDestroyProgram = unsafe extern "C" fn(
    prog: *mut nvrtcProgram,
) -> nvrtcResult;
pub type PFN_nvrtcCompileProgram = unsafe extern "C" fn(
    prog: nvrtcProgram,
    numOptions: ::core::ffi::c_int,
    options: *const *const ::core::ffi::c_char,
) -> nvrtcResult;
pub type PFN_nvrtcGetPTXSize = unsafe extern "C" fn(
    prog: nvrtcProgram,
    ptxSizeRet: *mut usize,
) -> nvrtcResult;
pub type PFN_nvrtcGetPTX = unsafe extern "C" fn(
    prog: nvrtcProgram,
    ptx: *mut ::core::ffi::c_char,
) -> nvrtcResult;
pub type PFN_nvrtcGetCUBINSize = unsafe extern "C" fn(
    prog: nvrtcProgram,
    cubinSizeRet: *mut usize,
) -> nvrtcResult;
pub type PFN_nvrtcGetCUBIN = unsafe extern "C" fn(
    prog: nvrtcProgram,
    cubin: *mut ::core::ffi::c_char,
) -> nvrtcResult;
pub type PFN_nvrtcGetLTOIRSize = unsafe extern "C" fn(
    prog: nvrtcProgram,
    LTOIRSizeRet: *mut usize,
) -> nvrtcResult;
pub type PFN_nvrtcGetLTOIR = unsafe extern "C" fn(
    prog: nvrtcProgram,
    LTOIR: *mut ::core::ffi::c_char,
) -> nvrtcResult;
pub type PFN_nvrtcGetOptiXIRSize = unsafe extern "C" fn(
    prog: nvrtcProgram,
    optixirSizeRet: *mut usize,
) -> nvrtcResult;
pub type PFN_nvrtcGetOptiXIR = unsafe extern "C" fn(
    prog: nvrtcProgram,
    optixir: *mut ::core::ffi::c_char,
) -> nvrtcResult;
pub type PFN_nvrtcGetProgramLogSize = unsafe extern "C" fn(
    prog: nvrtcProgram,
    logSizeRet: *mut usize,
) -> nvrtcResult;
pub type PFN_nvrtcGetProgramLog = unsafe extern "C" fn(
    prog: nvrtcProgram,
    log: *mut ::core::ffi::c_char,
) -> nvrtcResult;
pub type PFN_nvrtcAddNameExpression = unsafe extern "C" fn(
    prog: nvrtcProgram,
    name_expression: *const ::core::ffi::c_char,
) -> nvrtcResult;
pub type PFN_nvrtcGetLoweredName = unsafe extern "C" fn(
    prog: nvrtcProgram,
    name_expression: *const ::core::ffi::c_char,
    lowered_name: *mut *const ::core::ffi::c_char,
) -> nvrtcResult;
pub type PFN_nvrtcGetPCHHeapSize = unsafe extern "C" fn(ret: *mut usize) -> nvrtcResult;
pub type PFN_nvrtcSetPCHHeapSize = unsafe extern "C" fn(size: usize) -> nvrtcResult;
pub type PFN_nvrtcGetPCHCreateStatus = unsafe extern "C" fn(
    prog: nvrtcProgram,
) -> nvrtcResult;
pub type PFN_nvrtcGetPCHHeapSizeRequired = unsafe extern "C" fn(
    prog: nvrtcProgram,
    size: *mut usize,
) -> nvrtcResult;
pub type PFN_nvrtcSetFlowCallback = unsafe extern "C" fn(
    prog: nvrtcProgram,
    callback: ::core::option::Option<
        unsafe extern "C" fn(
            arg1: *mut ::core::ffi::c_void,
            arg2: *mut ::core::ffi::c_void,
        ) -> ::core::ffi::c_int,
    >,
    payload: *mut ::core::ffi::c_void,
) -> nvrtcResult;
pub type PFN_nvrtcGetTileIRSize = unsafe extern "C" fn(
    prog: nvrtcProgram,
    TileIRSizeRet: *mut usize,
) -> nvrtcResult;
pub type PFN_nvrtcGetTileIR = unsafe extern "C" fn(
    prog: nvrtcProgram,
    TileIR: *mut ::core::ffi::c_char,
) -> nvrtcResult;
pub type PFN_nvrtcInstallBundledHeaders = unsafe extern "C" fn(
    installPath: *const ::core::ffi::c_char,
    flags: ::core::ffi::c_uint,
    errorLog: *mut *const ::core::ffi::c_char,
) -> nvrtcResult;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct nvrtcBundledHeadersInfo {
    pub available: ::core::ffi::c_int,
    pub compressedSize: usize,
    pub uncompressedSize: usize,
    pub cudaVersionMajor: ::core::ffi::c_int,
    pub cudaVersionMinor: ::core::ffi::c_int,
    pub numFiles: ::core::ffi::c_uint,
}
pub type PFN_nvrtcGetBundledHeadersInfo = unsafe extern "C" fn(
    info: *mut nvrtcBundledHeadersInfo,
    errorLog: *mut *const ::core::ffi::c_char,
) -> nvrtcResult;
pub type PFN_nvrtcRemoveBundledHeaders = unsafe extern "C" fn(
    installPath: *const ::core::ffi::c_char,
    errorLog: *mut *const ::core::ffi::c_char,
) -> nvrtcResult;

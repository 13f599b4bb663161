// Made by `cargo xtask codegen`. Do not edit.

pub const NCCL_MAJOR: u32 = 2;
pub const NCCL_MINOR: u32 = 32;
pub const NCCL_PATCH: u32 = 7;
pub const NCCL_SUFFIX: &[u8; 1] = b"\0";
pub const NCCL_VERSION_CODE: u32 = 23207;
pub const NCCL_UNIQUE_ID_BYTES: u32 = 128;
pub const NCCL_SPLIT_NOCOLOR: i32 = -1;
pub const NCCL_UNDEF_FLOAT: f64 = -1.0;
pub const NCCL_API_MAGIC: u32 = 3405692655;
pub const NCCL_WIN_DEFAULT: u32 = 0;
pub const NCCL_WIN_COLL_SYMMETRIC: u32 = 1;
pub const NCCL_WIN_STRICT_ORDERING: u32 = 2;
pub const NCCL_WIN_GIN_ONLY: u32 = 4;
pub const NCCL_WIN_CFT_COUNTED: u32 = 8;
pub const NCCL_WIN_REQUIRED_ALIGNMENT: u32 = 4096;
pub const NCCL_CTA_POLICY_DEFAULT: u32 = 0;
pub const NCCL_CTA_POLICY_EFFICIENCY: u32 = 1;
pub const NCCL_CTA_POLICY_ZERO: u32 = 2;
pub const NCCL_SHRINK_DEFAULT: u32 = 0;
pub const NCCL_SHRINK_ABORT: u32 = 1;
pub const NCCL_REVOKE_DEFAULT: u32 = 0;
pub const NCCL_SUSPEND_MEM: u32 = 1;
pub type cudaStream_t = *mut CUstream_st;
#[repr(C)]
#[derive(Debug)]
pub struct CUevent_st {
    _unused: [u8; 0],
}
pub type cudaEvent_t = *mut CUevent_st;
#[repr(C)]
#[derive(Debug)]
pub struct ncclComm {
    _unused: [u8; 0],
}
pub type ncclComm_t = *mut ncclComm;
#[repr(C)]
#[derive(Debug)]
pub struct ncclWindow_vidmem {
    _unused: [u8; 0],
}
pub type ncclWindow_t = *mut ncclWindow_vidmem;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct ncclUniqueId {
    pub internal: [::core::ffi::c_char; 128usize],
}
impl Default for ncclUniqueId {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
impl ncclResult_t {
    pub const ncclSuccess: ncclResult_t = ncclResult_t(0);
    pub const ncclUnhandledCudaError: ncclResult_t = ncclResult_t(1);
    pub const ncclSystemError: ncclResult_t = ncclResult_t(2);
    pub const ncclInternalError: ncclResult_t = ncclResult_t(3);
    pub const ncclInvalidArgument: ncclResult_t = ncclResult_t(4);
    pub const ncclInvalidUsage: ncclResult_t = ncclResult_t(5);
    pub const ncclRemoteError: ncclResult_t = ncclResult_t(6);
    pub const ncclInProgress: ncclResult_t = ncclResult_t(7);
    pub const ncclTimeout: ncclResult_t = ncclResult_t(8);
    pub const ncclNumResults: ncclResult_t = ncclResult_t(9);
}
#[repr(transparent)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub struct ncclResult_t(pub ::core::ffi::c_uint);
impl ncclHostCftMode_t {
    pub const ncclHostCftDefault: ncclHostCftMode_t = ncclHostCftMode_t(-2147483648);
    pub const ncclHostCftEnable: ncclHostCftMode_t = ncclHostCftMode_t(1);
    pub const ncclHostCftDisable: ncclHostCftMode_t = ncclHostCftMode_t(2);
    pub const ncclHostCftFallback: ncclHostCftMode_t = ncclHostCftMode_t(3);
}
#[repr(transparent)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub struct ncclHostCftMode_t(pub ::core::ffi::c_int);
impl ncclNvlsHostMode_t {
    pub const ncclNvlsHostModeDefault: ncclNvlsHostMode_t = ncclNvlsHostMode_t(
        -2147483648,
    );
    pub const ncclNvlsHostModeEnable: ncclNvlsHostMode_t = ncclNvlsHostMode_t(0);
    pub const ncclNvlsHostModeDisableTransport: ncclNvlsHostMode_t = ncclNvlsHostMode_t(
        1,
    );
    pub const ncclNvlsHostModeDisableSymmetricMultimem: ncclNvlsHostMode_t = ncclNvlsHostMode_t(
        2,
    );
    pub const ncclNvlsHostModeDisable: ncclNvlsHostMode_t = ncclNvlsHostMode_t(
        2147483647,
    );
}
#[repr(transparent)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub struct ncclNvlsHostMode_t(pub ::core::ffi::c_int);
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct ncclConfig_v23100 {
    pub size: usize,
    pub magic: ::core::ffi::c_uint,
    pub version: ::core::ffi::c_uint,
    pub blocking: ::core::ffi::c_int,
    pub cgaClusterSize: ::core::ffi::c_int,
    pub minCTAs: ::core::ffi::c_int,
    pub maxCTAs: ::core::ffi::c_int,
    pub netName: *const ::core::ffi::c_char,
    pub splitShare: ::core::ffi::c_int,
    pub trafficClass: ::core::ffi::c_int,
    pub commName: *const ::core::ffi::c_char,
    pub collnetEnable: ::core::ffi::c_int,
    pub CTAPolicy: ::core::ffi::c_int,
    pub shrinkShare: ::core::ffi::c_int,
    pub nvlsCTAs: ::core::ffi::c_int,
    pub nChannelsPerNetPeer: ::core::ffi::c_int,
    pub nvlinkCentricSched: ::core::ffi::c_int,
    pub graphUsageMode: ::core::ffi::c_int,
    pub numRmaCtx: ::core::ffi::c_int,
    pub maxP2pPeers: ::core::ffi::c_int,
    pub graphStreamOrdering: ::core::ffi::c_int,
    pub launchOrderImplicit: ::core::ffi::c_int,
    pub numRmaSig: ::core::ffi::c_int,
    pub rmaEagerInit: ::core::ffi::c_int,
    pub hostCftMode: ::core::ffi::c_int,
    pub nvlsHostMode: ::core::ffi::c_int,
}
impl Default for ncclConfig_v23100 {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub type ncclConfig_t = ncclConfig_v23100;
#[repr(C)]
#[derive(Copy, Clone)]
pub struct ncclConfigExt {
    pub next: *mut ncclConfigExt,
    pub key: ncclConfigExt__bindgen_ty_1,
    pub val: ncclConfigExt__bindgen_ty_2,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct ncclConfigExt__bindgen_ty_1 {
    pub vendorId: ::core::ffi::c_int,
    pub optionId: ::core::ffi::c_int,
}
#[repr(C)]
#[derive(Copy, Clone)]
pub union ncclConfigExt__bindgen_ty_2 {
    pub i: ::core::ffi::c_int,
    pub s: *const ::core::ffi::c_char,
    pub raw: *mut ::core::ffi::c_void,
}
impl Default for ncclConfigExt__bindgen_ty_2 {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
impl Default for ncclConfigExt {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub type ncclConfigExt_t = ncclConfigExt;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct ncclCollConfig_v23200 {
    pub size: usize,
    pub magic: ::core::ffi::c_uint,
    pub version: ::core::ffi::c_uint,
    pub ext: *mut ncclConfigExt_t,
    pub minCTAs: ::core::ffi::c_int,
    pub maxCTAs: ::core::ffi::c_int,
    pub nvlsCTAs: ::core::ffi::c_int,
    pub cgaClusterSize: ::core::ffi::c_int,
    pub algSelection: *const ::core::ffi::c_char,
    pub forceAlgSelection: ::core::ffi::c_int,
    pub CTAPolicy: ::core::ffi::c_int,
    pub userProfilerTag: u64,
    pub launchCompletionEvent: cudaEvent_t,
}
impl Default for ncclCollConfig_v23200 {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub type ncclCollConfig_t = ncclCollConfig_v23200;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct ncclSimInfo_v22200 {
    pub size: usize,
    pub magic: ::core::ffi::c_uint,
    pub version: ::core::ffi::c_uint,
    pub estimatedTime: f32,
}
pub type ncclSimInfo_t = ncclSimInfo_v22200;
pub type PFN_ncclMemAlloc = unsafe extern "C" fn(
    ptr: *mut *mut ::core::ffi::c_void,
    size: usize,
) -> ncclResult_t;
pub type PFN_ncclMemFree = unsafe extern "C" fn(
    ptr: *mut ::core::ffi::c_void,
) -> ncclResult_t;
pub type PFN_ncclGetVersion = unsafe extern "C" fn(
    version: *mut ::core::ffi::c_int,
) -> ncclResult_t;
pub type PFN_ncclGetUniqueId = unsafe extern "C" fn(
    uniqueId: *mut ncclUniqueId,
) -> ncclResult_t;
pub type PFN_ncclCommInitRankConfig = unsafe extern "C" fn(
    comm: *mut ncclComm_t,
    nranks: ::core::ffi::c_int,
    commId: ncclUniqueId,
    rank: ::core::ffi::c_int,
    config: *mut ncclConfig_t,
) -> ncclResult_t;
pub type PFN_ncclCommInitRank = unsafe extern "C" fn(
    comm: *mut ncclComm_t,
    nranks: ::core::ffi::c_int,
    commId: ncclUniqueId,
    rank: ::core::ffi::c_int,
) -> ncclResult_t;
pub type PFN_ncclCommInitAll = unsafe extern "C" fn(
    comm: *mut ncclComm_t,
    ndev: ::core::ffi::c_int,
    devlist: *const ::core::ffi::c_int,
) -> ncclResult_t;
pub type PFN_ncclCommFinalize = unsafe extern "C" fn(comm: ncclComm_t) -> ncclResult_t;
pub type PFN_ncclCommDestroy = unsafe extern "C" fn(comm: ncclComm_t) -> ncclResult_t;
pub type PFN_ncclCommAbort = unsafe extern "C" fn(comm: ncclComm_t) -> ncclResult_t;
pub type PFN_ncclCommRevoke = unsafe extern "C" fn(
    comm: ncclComm_t,
    revokeFlags: ::core::ffi::c_int,
) -> ncclResult_t;
pub type PFN_ncclCommSplit = unsafe extern "C" fn(
    comm: ncclComm_t,
    color: ::core::ffi::c_int,
    key: ::core::ffi::c_int,
    newcomm: *mut ncclComm_t,
    config: *mut ncclConfig_t,
) -> ncclResult_t;
pub type PFN_ncclCommShrink = unsafe extern "C" fn(
    comm: ncclComm_t,
    excludeRanksList: *mut ::core::ffi::c_int,
    excludeRanksCount: ::core::ffi::c_int,
    newcomm: *mut ncclComm_t,
    config: *mut ncclConfig_t,
    shrinkFlags: ::core::ffi::c_int,
) -> ncclResult_t;
pub type PFN_ncclCommGetUniqueId = unsafe extern "C" fn(
    comm: ncclComm_t,
    uniqueId: *mut ncclUniqueId,
) -> ncclResult_t;
pub type PFN_ncclCommGrow = unsafe extern "C" fn(
    comm: ncclComm_t,
    nRanks: ::core::ffi::c_int,
    uniqueId: *const ncclUniqueId,
    rank: ::core::ffi::c_int,
    newcomm: *mut ncclComm_t,
    config: *mut ncclConfig_t,
) -> ncclResult_t;
pub type PFN_ncclCommInitRankScalable = unsafe extern "C" fn(
    newcomm: *mut ncclComm_t,
    nranks: ::core::ffi::c_int,
    myrank: ::core::ffi::c_int,
    nId: ::core::ffi::c_int,
    commIds: *mut ncclUniqueId,
    config: *mut ncclConfig_t,
) -> ncclResult_t;
pub type PFN_ncclGetErrorString = unsafe extern "C" fn(
    result: ncclResult_t,
) -> *const ::core::ffi::c_char;
pub type PFN_ncclGetLastError = unsafe extern "C" fn(
    comm: ncclComm_t,
) -> *const ::core::ffi::c_char;
pub type PFN_ncclCommGetAsyncError = unsafe extern "C" fn(
    comm: ncclComm_t,
    asyncError: *mut ncclResult_t,
) -> ncclResult_t;
pub type PFN_ncclCommCount = unsafe extern "C" fn(
    comm: ncclComm_t,
    count: *mut ::core::ffi::c_int,
) -> ncclResult_t;
pub type PFN_ncclCommCuDevice = unsafe extern "C" fn(
    comm: ncclComm_t,
    device: *mut ::core::ffi::c_int,
) -> ncclResult_t;
pub type PFN_ncclCommUserRank = unsafe extern "C" fn(
    comm: ncclComm_t,
    rank: *mut ::core::ffi::c_int,
) -> ncclResult_t;
pub type PFN_ncclCommRegister = unsafe extern "C" fn(
    comm: ncclComm_t,
    buff: *mut ::core::ffi::c_void,
    size: usize,
    handle: *mut *mut ::core::ffi::c_void,
) -> ncclResult_t;
pub type PFN_ncclCommDeregister = unsafe extern "C" fn(
    comm: ncclComm_t,
    handle: *mut ::core::ffi::c_void,
) -> ncclResult_t;
pub type PFN_ncclCommSuspend = unsafe extern "C" fn(
    comm: ncclComm_t,
    flags: ::core::ffi::c_int,
) -> ncclResult_t;
pub type PFN_ncclCommResume = unsafe extern "C" fn(comm: ncclComm_t) -> ncclResult_t;
impl ncclCommMemStat_t {
    pub const ncclStatGpuMemSuspend: ncclCommMemStat_t = ncclCommMemStat_t(0);
    pub const ncclStatGpuMemSuspended: ncclCommMemStat_t = ncclCommMemStat_t(1);
    pub const ncclStatGpuMemPersist: ncclCommMemStat_t = ncclCommMemStat_t(2);
    pub const ncclStatGpuMemTotal: ncclCommMemStat_t = ncclCommMemStat_t(3);
}
#[repr(transparent)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub struct ncclCommMemStat_t(pub ::core::ffi::c_uint);
pub type PFN_ncclCommMemStats = unsafe extern "C" fn(
    comm: ncclComm_t,
    stat: ncclCommMemStat_t,
    value: *mut u64,
) -> ncclResult_t;
pub type PFN_ncclCommWindowRegister = unsafe extern "C" fn(
    comm: ncclComm_t,
    buff: *mut ::core::ffi::c_void,
    size: usize,
    win: *mut ncclWindow_t,
    winFlags: ::core::ffi::c_int,
) -> ncclResult_t;
pub type PFN_ncclCommWindowDeregister = unsafe extern "C" fn(
    comm: ncclComm_t,
    win: ncclWindow_t,
) -> ncclResult_t;
pub type PFN_ncclWinGetUserPtr = unsafe extern "C" fn(
    comm: ncclComm_t,
    win: ncclWindow_t,
    outUserPtr: *mut *mut ::core::ffi::c_void,
) -> ncclResult_t;
impl ncclRedOp_dummy_t {
    pub const ncclNumOps_dummy: ncclRedOp_dummy_t = ncclRedOp_dummy_t(5);
}
#[repr(transparent)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub struct ncclRedOp_dummy_t(pub ::core::ffi::c_uint);
impl ncclRedOp_t {
    pub const ncclSum: ncclRedOp_t = ncclRedOp_t(0);
    pub const ncclProd: ncclRedOp_t = ncclRedOp_t(1);
    pub const ncclMax: ncclRedOp_t = ncclRedOp_t(2);
    pub const ncclMin: ncclRedOp_t = ncclRedOp_t(3);
    pub const ncclAvg: ncclRedOp_t = ncclRedOp_t(4);
    pub const ncclNumOps: ncclRedOp_t = ncclRedOp_t(5);
    pub const ncclMaxRedOp: ncclRedOp_t = ncclRedOp_t(2147483647);
}
#[repr(transparent)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub struct ncclRedOp_t(pub ::core::ffi::c_uint);
impl ncclDataType_t {
    pub const ncclInt8: ncclDataType_t = ncclDataType_t(0);
    pub const ncclChar: ncclDataType_t = ncclDataType_t(0);
    pub const ncclUint8: ncclDataType_t = ncclDataType_t(1);
    pub const ncclInt32: ncclDataType_t = ncclDataType_t(2);
    pub const ncclInt: ncclDataType_t = ncclDataType_t(2);
    pub const ncclUint32: ncclDataType_t = ncclDataType_t(3);
    pub const ncclInt64: ncclDataType_t = ncclDataType_t(4);
    pub const ncclUint64: ncclDataType_t = ncclDataType_t(5);
    pub const ncclFloat16: ncclDataType_t = ncclDataType_t(6);
    pub const ncclHalf: ncclDataType_t = ncclDataType_t(6);
    pub const ncclFloat32: ncclDataType_t = ncclDataType_t(7);
    pub const ncclFloat: ncclDataType_t = ncclDataType_t(7);
    pub const ncclFloat64: ncclDataType_t = ncclDataType_t(8);
    pub const ncclDouble: ncclDataType_t = ncclDataType_t(8);
    pub const ncclBfloat16: ncclDataType_t = ncclDataType_t(9);
    pub const ncclFloat8e4m3: ncclDataType_t = ncclDataType_t(10);
    pub const ncclFloat8e5m2: ncclDataType_t = ncclDataType_t(11);
    pub const ncclNumTypes: ncclDataType_t = ncclDataType_t(12);
}
#[repr(transparent)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub struct ncclDataType_t(pub ::core::ffi::c_uint);
impl ncclScalarResidence_t {
    pub const ncclScalarDevice: ncclScalarResidence_t = ncclScalarResidence_t(0);
    pub const ncclScalarHostImmediate: ncclScalarResidence_t = ncclScalarResidence_t(1);
}
#[repr(transparent)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub struct ncclScalarResidence_t(pub ::core::ffi::c_uint);
pub type PFN_ncclRedOpCreatePreMulSum = unsafe extern "C" fn(
    op: *mut ncclRedOp_t,
    scalar: *mut ::core::ffi::c_void,
    datatype: ncclDataType_t,
    residence: ncclScalarResidence_t,
    comm: ncclComm_t,
) -> ncclResult_t;
pub type PFN_ncclRedOpDestroy = unsafe extern "C" fn(
    op: ncclRedOp_t,
    comm: ncclComm_t,
) -> ncclResult_t;
pub type PFN_ncclReduce = unsafe extern "C" fn(
    sendbuff: *const ::core::ffi::c_void,
    recvbuff: *mut ::core::ffi::c_void,
    count: usize,
    datatype: ncclDataType_t,
    op: ncclRedOp_t,
    root: ::core::ffi::c_int,
    comm: ncclComm_t,
    stream: cudaStream_t,
) -> ncclResult_t;
pub type PFN_ncclBcast = unsafe extern "C" fn(
    buff: *mut ::core::ffi::c_void,
    count: usize,
    datatype: ncclDataType_t,
    root: ::core::ffi::c_int,
    comm: ncclComm_t,
    stream: cudaStream_t,
) -> ncclResult_t;
pub type PFN_ncclBroadcast = unsafe extern "C" fn(
    sendbuff: *const ::core::ffi::c_void,
    recvbuff: *mut ::core::ffi::c_void,
    count: usize,
    datatype: ncclDataType_t,
    root: ::core::ffi::c_int,
    comm: ncclComm_t,
    stream: cudaStream_t,
) -> ncclResult_t;
pub type PFN_ncclAllReduce = unsafe extern "C" fn(
    sendbuff: *const ::core::ffi::c_void,
    recvbuff: *mut ::core::ffi::c_void,
    count: usize,
    datatype: ncclDataType_t,
    op: ncclRedOp_t,
    comm: ncclComm_t,
    stream: cudaStream_t,
) -> ncclResult_t;
pub type PFN_ncclReduceScatter = unsafe extern "C" fn(
    sendbuff: *const ::core::ffi::c_void,
    recvbuff: *mut ::core::ffi::c_void,
    recvcount: usize,
    datatype: ncclDataType_t,
    op: ncclRedOp_t,
    comm: ncclComm_t,
    stream: cudaStream_t,
) -> ncclResult_t;
pub type PFN_ncclAllGather = unsafe extern "C" fn(
    sendbuff: *const ::core::ffi::c_void,
    recvbuff: *mut ::core::ffi::c_void,
    sendcount: usize,
    datatype: ncclDataType_t,
    comm: ncclComm_t,
    stream: cudaStream_t,
) -> ncclResult_t;
pub type PFN_ncclAlltoAll = unsafe extern "C" fn(
    sendbuff: *const ::core::ffi::c_void,
    recvbuff: *mut ::core::ffi::c_void,
    count: usize,
    datatype: ncclDataType_t,
    comm: ncclComm_t,
    stream: cudaStream_t,
) -> ncclResult_t;
pub type PFN_ncclGather = unsafe extern "C" fn(
    sendbuff: *const ::core::ffi::c_void,
    recvbuff: *mut ::core::ffi::c_void,
    count: usize,
    datatype: ncclDataType_t,
    root: ::core::ffi::c_int,
    comm: ncclComm_t,
    stream: cudaStream_t,
) -> ncclResult_t;
pub type PFN_ncclScatter = unsafe extern "C" fn(
    sendbuff: *const ::core::ffi::c_void,
    recvbuff: *mut ::core::ffi::c_void,
    count: usize,
    datatype: ncclDataType_t,
    root: ::core::ffi::c_int,
    comm: ncclComm_t,
    stream: cudaStream_t,
) -> ncclResult_t;
pub type PFN_ncclAllReduceConfig = unsafe extern "C" fn(
    sendbuff: *const ::core::ffi::c_void,
    recvbuff: *mut ::core::ffi::c_void,
    count: usize,
    datatype: ncclDataType_t,
    op: ncclRedOp_t,
    comm: ncclComm_t,
    stream: cudaStream_t,
    config: *const ncclCollConfig_t,
) -> ncclResult_t;
pub type PFN_ncclBroadcastConfig = unsafe extern "C" fn(
    sendbuff: *const ::core::ffi::c_void,
    recvbuff: *mut ::core::ffi::c_void,
    count: usize,
    datatype: ncclDataType_t,
    root: ::core::ffi::c_int,
    comm: ncclComm_t,
    stream: cudaStream_t,
    config: *const ncclCollConfig_t,
) -> ncclResult_t;
pub type PFN_ncclReduceConfig = unsafe extern "C" fn(
    sendbuff: *const ::core::ffi::c_void,
    recvbuff: *mut ::core::ffi::c_void,
    count: usize,
    datatype: ncclDataType_t,
    op: ncclRedOp_t,
    root: ::core::ffi::c_int,
    comm: ncclComm_t,
    stream: cudaStream_t,
    config: *const ncclCollConfig_t,
) -> ncclResult_t;
pub type PFN_ncclAllGatherConfig = unsafe extern "C" fn(
    sendbuff: *const ::core::ffi::c_void,
    recvbuff: *mut ::core::ffi::c_void,
    sendcount: usize,
    datatype: ncclDataType_t,
    comm: ncclComm_t,
    stream: cudaStream_t,
    config: *const ncclCollConfig_t,
) -> ncclResult_t;
pub type PFN_ncclReduceScatterConfig = unsafe extern "C" fn(
    sendbuff: *const ::core::ffi::c_void,
    recvbuff: *mut ::core::ffi::c_void,
    recvcount: usize,
    datatype: ncclDataType_t,
    op: ncclRedOp_t,
    comm: ncclComm_t,
    stream: cudaStream_t,
    config: *const ncclCollConfig_t,
) -> ncclResult_t;
pub type PFN_ncclAlltoAllConfig = unsafe extern "C" fn(
    sendbuff: *const ::core::ffi::c_void,
    recvbuff: *mut ::core::ffi::c_void,
    count: usize,
    datatype: ncclDataType_t,
    comm: ncclComm_t,
    stream: cudaStream_t,
    config: *const ncclCollConfig_t,
) -> ncclResult_t;
pub type PFN_ncclGatherConfig = unsafe extern "C" fn(
    sendbuff: *const ::core::ffi::c_void,
    recvbuff: *mut ::core::ffi::c_void,
    count: usize,
    datatype: ncclDataType_t,
    root: ::core::ffi::c_int,
    comm: ncclComm_t,
    stream: cudaStream_t,
    config: *const ncclCollConfig_t,
) -> ncclResult_t;
pub type PFN_ncclScatterConfig = unsafe extern "C" fn(
    sendbuff: *const ::core::ffi::c_void,
    recvbuff: *mut ::core::ffi::c_void,
    count: usize,
    datatype: ncclDataType_t,
    root: ::core::ffi::c_int,
    comm: ncclComm_t,
    stream: cudaStream_t,
    config: *const ncclCollConfig_t,
) -> ncclResult_t;
pub type PFN_ncclSend = unsafe extern "C" fn(
    sendbuff: *const ::core::ffi::c_void,
    count: usize,
    datatype: ncclDataType_t,
    peer: ::core::ffi::c_int,
    comm: ncclComm_t,
    stream: cudaStream_t,
) -> ncclResult_t;
pub type PFN_ncclRecv = unsafe extern "C" fn(
    recvbuff: *mut ::core::ffi::c_void,
    count: usize,
    datatype: ncclDataType_t,
    peer: ::core::ffi::c_int,
    comm: ncclComm_t,
    stream: cudaStream_t,
) -> ncclResult_t;
pub type PFN_ncclPutSignal = unsafe extern "C" fn(
    localbuff: *const ::core::ffi::c_void,
    count: usize,
    datatype: ncclDataType_t,
    peer: ::core::ffi::c_int,
    peerWin: ncclWindow_t,
    peerWinOffset: usize,
    sigIdx: ::core::ffi::c_int,
    ctx: ::core::ffi::c_int,
    flags: ::core::ffi::c_uint,
    comm: ncclComm_t,
    stream: cudaStream_t,
) -> ncclResult_t;
pub type PFN_ncclSignal = unsafe extern "C" fn(
    peer: ::core::ffi::c_int,
    sigIdx: ::core::ffi::c_int,
    ctx: ::core::ffi::c_int,
    flags: ::core::ffi::c_uint,
    comm: ncclComm_t,
    stream: cudaStream_t,
) -> ncclResult_t;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct ncclWaitSignalDesc_t {
    pub opCnt: ::core::ffi::c_int,
    pub peer: ::core::ffi::c_int,
    pub sigIdx: ::core::ffi::c_int,
    pub ctx: ::core::ffi::c_int,
}
pub type PFN_ncclWaitSignal = unsafe extern "C" fn(
    nDesc: ::core::ffi::c_int,
    signalDescs: *mut ncclWaitSignalDesc_t,
    comm: ncclComm_t,
    stream: cudaStream_t,
) -> ncclResult_t;
pub type PFN_ncclGroupStart = unsafe extern "C" fn() -> ncclResult_t;
pub type PFN_ncclGroupEnd = unsafe extern "C" fn() -> ncclResult_t;
pub type PFN_ncclGroupSimulateEnd = unsafe extern "C" fn(
    simInfo: *mut ncclSimInfo_t,
) -> ncclResult_t;
impl ncclEncryptionMode_t {
    pub const NCCL_ENCRYPTION_MODE_NONE: ncclEncryptionMode_t = ncclEncryptionMode_t(0);
    pub const NCCL_ENCRYPTION_MODE_PSK: ncclEncryptionMode_t = ncclEncryptionMode_t(1);
}
#[repr(transparent)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub struct ncclEncryptionMode_t(pub ::core::ffi::c_uint);
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct ncclEncryptionConfig_v23200 {
    pub size: usize,
    pub magic: ::core::ffi::c_uint,
    pub version: ::core::ffi::c_uint,
    pub mode: ::core::ffi::c_int,
    pub psk: *const ::core::ffi::c_char,
}
impl Default for ncclEncryptionConfig_v23200 {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub type ncclEncryptionConfig_t = ncclEncryptionConfig_v23200;
pub type PFN_ncclSetEncryption = unsafe extern "C" fn(
    config: *const ncclEncryptionConfig_t,
) -> ncclResult_t;
#[repr(C)]
#[derive(Debug)]
pub struct ncclParamHandle {
    _unused: [u8; 0],
}
pub type ncclParamHandle_t = *mut ncclParamHandle;
pub type PFN_ncclParamBind = unsafe extern "C" fn(
    out: *mut ncclParamHandle_t,
    key: *const ::core::ffi::c_char,
) -> ncclResult_t;
pub type PFN_ncclParamGetI8 = unsafe extern "C" fn(
    h: ncclParamHandle_t,
    out: *mut i8,
) -> ncclResult_t;
pub type PFN_ncclParamGetI16 = unsafe extern "C" fn(
    h: ncclParamHandle_t,
    out: *mut i16,
) -> ncclResult_t;
pub type PFN_ncclParamGetI32 = unsafe extern "C" fn(
    h: ncclParamHandle_t,
    out: *mut i32,
) -> ncclResult_t;
pub type PFN_ncclParamGetI64 = unsafe extern "C" fn(
    h: ncclParamHandle_t,
    out: *mut i64,
) -> ncclResult_t;
pub type PFN_ncclParamGetU8 = unsafe extern "C" fn(
    h: ncclParamHandle_t,
    out: *mut u8,
) -> ncclResult_t;
pub type PFN_ncclParamGetU16 = unsafe extern "C" fn(
    h: ncclParamHandle_t,
    out: *mut u16,
) -> ncclResult_t;
pub type PFN_ncclParamGetU32 = unsafe extern "C" fn(
    h: ncclParamHandle_t,
    out: *mut u32,
) -> ncclResult_t;
pub type PFN_ncclParamGetU64 = unsafe extern "C" fn(
    h: ncclParamHandle_t,
    out: *mut u64,
) -> ncclResult_t;
pub type PFN_ncclParamGetStr = unsafe extern "C" fn(
    h: ncclParamHandle_t,
    out: *mut *const ::core::ffi::c_char,
) -> ncclResult_t;
pub type PFN_ncclParamGet = unsafe extern "C" fn(
    h: ncclParamHandle_t,
    out: *mut ::core::ffi::c_void,
    maxLen: ::core::ffi::c_int,
    len: *mut ::core::ffi::c_int,
) -> ncclResult_t;
pub type PFN_ncclParamGetParameter = unsafe extern "C" fn(
    key: *const ::core::ffi::c_char,
    value: *mut *const ::core::ffi::c_char,
    valueLen: *mut ::core::ffi::c_int,
) -> ncclResult_t;
pub type PFN_ncclParamGetAllParameterKeys = unsafe extern "C" fn(
    table: *mut *mut *const ::core::ffi::c_char,
    tableLen: *mut ::core::ffi::c_int,
) -> ncclResult_t;
pub type PFN_ncclParamDumpAll = unsafe extern "C" fn();

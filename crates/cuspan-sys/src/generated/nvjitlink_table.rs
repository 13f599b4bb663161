// Made by `cargo xtask codegen`. Do not edit.

functions! {
    NvJitLink:
    nvJitLinkAddData: PFN_nvJitLinkAddData,
    nvJitLinkAddFile: PFN_nvJitLinkAddFile,
    nvJitLinkComplete: PFN_nvJitLinkComplete,
    nvJitLinkCreate: PFN_nvJitLinkCreate,
    nvJitLinkDestroy: PFN_nvJitLinkDestroy,
    nvJitLinkGetErrorLog: PFN_nvJitLinkGetErrorLog,
    nvJitLinkGetErrorLogSize: PFN_nvJitLinkGetErrorLogSize,
    nvJitLinkGetInfoLog: PFN_nvJitLinkGetInfoLog,
    nvJitLinkGetInfoLogSize: PFN_nvJitLinkGetInfoLogSize,
    nvJitLinkGetLinkedCubin: PFN_nvJitLinkGetLinkedCubin,
    nvJitLinkGetLinkedCubinSize: PFN_nvJitLinkGetLinkedCubinSize,
    nvJitLinkGetLinkedLTOIR: PFN_nvJitLinkGetLinkedLTOIR,
    nvJitLinkGetLinkedLTOIRSize: PFN_nvJitLinkGetLinkedLTOIRSize,
    nvJitLinkGetLinkedPtx: PFN_nvJitLinkGetLinkedPtx,
    nvJitLinkGetLinkedPtxSize: PFN_nvJitLinkGetLinkedPtxSize,
    nvJitLinkVersion: PFN_nvJitLinkVersion,
}

//! The functions that are not modelled.

use cuspan_sys::nccl::ncclResult_t as Code;

use super::answer::answer;
use super::group;
use crate::code;
use crate::engine::collective::Failure;

pub(super) fn refuse(name: &str) -> Code {
    answer(|| {
        code::refuse(name);
        Err(group::spoil(Failure::usage(format!(
            "the simulator does not model {name}"
        ))))
    })
}

/// Defines each twice, as `exports!` does. A C caller cleans up its own arguments, so one signature serves for all.
macro_rules! refusals {
    ($($name:ident,)*) => {
        pub(super) fn function(name: &str) -> Option<usize> {
            match name {
                $(stringify!($name) => {
                    extern "C" fn private() -> Code {
                        refuse(stringify!($name))
                    }

                    #[unsafe(no_mangle)]
                    #[allow(non_snake_case)]
                    extern "C" fn $name() -> Code {
                        private()
                    }

                    Some(private as extern "C" fn() -> Code as usize)
                })*
                _ => None,
            }
        }
    };
}

refusals! {
    ncclAllGatherConfig, ncclAllReduceConfig, ncclAlltoAllConfig, ncclBroadcastConfig,
    ncclCommGetUniqueId, ncclCommGrow, ncclCommInitRankScalable, ncclCommMemStats, ncclCommResume,
    ncclCommRevoke, ncclCommShrink, ncclCommSuspend, ncclCommWindowDeregister, ncclCommWindowRegister,
    ncclGatherConfig, ncclParamBind, ncclParamDumpAll, ncclParamGet, ncclParamGetAllParameterKeys,
    ncclParamGetI16, ncclParamGetI32, ncclParamGetI64, ncclParamGetI8, ncclParamGetParameter,
    ncclParamGetStr, ncclParamGetU16, ncclParamGetU32, ncclParamGetU64, ncclParamGetU8, ncclPutSignal,
    ncclRedOpCreatePreMulSum, ncclRedOpDestroy, ncclReduceConfig, ncclReduceScatterConfig,
    ncclScatterConfig, ncclSetEncryption, ncclSignal, ncclWaitSignal, ncclWinGetUserPtr,
}

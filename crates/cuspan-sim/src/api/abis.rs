//! Every ABI of the real driver, under the name that its library exports. One that is not modelled is refused by that name.

#![allow(non_snake_case)]

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use cuspan_sys::driver::{self as sys, CUresult};

use super::arguments::Signature;
use super::{errors, lookup, table};
use crate::code::{self, refuse};
use crate::driver::Scope;
use crate::machine;

thread_local! {
    static PER_THREAD: Cell<bool> = const { Cell::new(false) };
}

/// Whether the call under way reads the null stream as the per-thread one.
pub(crate) fn is_per_thread_call() -> bool {
    PER_THREAD.get()
}

#[derive(Clone, Copy)]
pub(super) struct Abi {
    name: &'static str,
    /// Without its version.
    pub(super) symbol: &'static str,
    pub(super) version: i32,
    pub(super) per_thread: bool,
}

impl Abi {
    /// Takes apart a name such as `cuMemcpyAsync_v7000_ptsz`.
    pub(super) fn parse(name: &'static str) -> Option<Self> {
        let plain = name.strip_suffix("_ptds").or(name.strip_suffix("_ptsz"));
        let (symbol, version) = plain.unwrap_or(name).rsplit_once("_v")?;
        Some(Self {
            name,
            symbol,
            version: version.parse().ok()?,
            per_thread: plain.is_some(),
        })
    }
}

pub(super) struct Export {
    pub(super) name: &'static str,
    pub(super) abi: Abi,
    /// That of a private copy: the exported name could bind to a real driver in the process.
    pub(super) address: usize,
}

macro_rules! exports {
    ($($name:ident: $signature:ident($($parameter:ident)*),)*) => {
        #[allow(non_camel_case_types, clippy::enum_variant_names)]
        enum Slot { $($name,)* }

        /// By slot.
        pub(super) static EXPORTS: LazyLock<Vec<Export>> = LazyLock::new(|| {
            let export = |&(name, signature, address): &(&'static str, &'static str, *const ())| Export {
                name,
                abi: Abi::parse(&signature["PFN_".len()..]).expect("every signature has a version"),
                address: address as usize,
            };
            const ALL: &[(&str, &str, *const ())] = &[$((stringify!($name), stringify!($signature), private::$name as _),)*];
            ALL.iter().map(export).collect()
        });

        mod private {
            use super::*;
            $(
                pub(super) unsafe extern "C" fn $name($($parameter: <sys::$signature as Signature>::$parameter),*) -> CUresult {
                    // SAFETY: the address is of a function with this signature, whose contract the program keeps.
                    let call = |address: usize| unsafe { std::mem::transmute::<usize, sys::$signature>(address)($($parameter),*) };
                    serve(Slot::$name as usize, &call)
                }
            )*
        }

        $(
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name($($parameter: <sys::$signature as Signature>::$parameter),*) -> CUresult {
                // SAFETY: the program's promises are passed on.
                unsafe { private::$name($($parameter),*) }
            }
        )*
    };
}

include!("../generated/exports.rs");

/// The function that serves each slot. A per-thread ABI has the signature of the newest plain one that is no newer.
static MODELS: LazyLock<Vec<Option<usize>>> = LazyLock::new(|| {
    let mut modelled: BTreeMap<(&str, i32), Option<usize>> = EXPORTS
        .iter()
        .filter(|it| !it.abi.per_thread)
        .map(|it| ((it.abi.symbol, it.abi.version), None))
        .collect();
    let unhindered = [
        (
            "cuGetErrorName_v6000",
            errors::text::<0> as sys::PFN_cuGetErrorName_v6000 as usize,
        ),
        (
            "cuGetErrorString_v6000",
            errors::text::<1> as sys::PFN_cuGetErrorString_v6000 as usize,
        ),
        (
            "cuGetProcAddress_v11030",
            lookup::without_status as sys::PFN_cuGetProcAddress_v11030 as usize,
        ),
        (
            "cuGetProcAddress_v12000",
            lookup::get_proc_address as sys::PFN_cuGetProcAddress_v12000 as usize,
        ),
    ];
    for (name, address) in table::entries()
        .map(|entry| (entry.name, entry.address))
        .chain(unhindered)
    {
        modelled.extend(Abi::parse(name).map(|abi| ((abi.symbol, abi.version), Some(address))));
    }
    let model = |Export { abi, .. }: &Export| {
        *modelled
            .range((abi.symbol, 0)..=(abi.symbol, abi.version))
            .next_back()?
            .1
    };
    EXPORTS.iter().map(model).collect()
});

#[inline(never)]
fn serve(slot: usize, call: &dyn Fn(usize) -> CUresult) -> CUresult {
    let _scope = Scope::enter();
    let Export { name, abi, .. } = &EXPORTS[slot];
    let Some(address) = MODELS[slot] else {
        let why = match abi.symbol {
            "cuGetExportTable" => {
                ", which is private to NVIDIA: its runtime, and libraries on that such as cuBLAS, cannot run here"
            }
            _ => "",
        };
        return refuse(format!("{}{why}", abi.name));
    };
    if abi.version > machine::driver_version() {
        let (major, minor) = (abi.version / 1000, abi.version % 1000 / 10);
        refuse(format!(
            "{name} on this machine, whose driver lacks it: add `driver={major}.{minor}` to the machine"
        ));
        return code::CALL_REQUIRES_NEWER_DRIVER;
    }
    let outer: bool = PER_THREAD.replace(abi.per_thread);
    let answer: CUresult = call(address);
    PER_THREAD.set(outer);
    answer
}

//! Function tables, and the one seam that fills them: a resolver from names to pointers.

use std::ffi::{CStr, CString, c_void};
use std::fmt;
use std::path::{Path, PathBuf};

use crate::declare::Declare;
use crate::error::MissingFunction;

/// Gives the address of an exported name, or null.
pub(crate) type Resolver<'a> = &'a dyn Fn(&CStr) -> *const c_void;

/// Where a table's functions came from: a library file, or a resolver installed in the process.
#[derive(Clone, Debug)]
pub struct Origin {
    pub(crate) path: Option<PathBuf>,
}

impl Origin {
    /// The file that was loaded. `None` for an installed resolver.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.path {
            Some(path) => path.display().fmt(f),
            None => f.write_str("the installed resolver"),
        }
    }
}

/// The addresses of one library's functions, null where it lacks one.
pub(crate) struct Table {
    pub(crate) origin: Origin,
    names: &'static [&'static str],
    addresses: Box<[*const c_void]>,
    /// Only a driver may have one.
    pub(crate) declare: Option<Declare>,
}

// SAFETY: the pointers are addresses of code in a library that is never unloaded.
unsafe impl Send for Table {}
// SAFETY: as above, and the table never changes.
unsafe impl Sync for Table {}

impl Table {
    pub(crate) fn fill(
        origin: Origin,
        names: &'static [&'static str],
        find: impl Fn(&str) -> *const c_void,
    ) -> Self {
        Self {
            origin,
            names,
            addresses: names.iter().map(|name| find(name)).collect(),
            declare: None,
        }
    }

    #[inline(always)]
    pub(crate) fn get(&'static self, slot: usize) -> Result<*const c_void, MissingFunction> {
        self.addresses
            .get(slot)
            .copied()
            .filter(|address| !address.is_null())
            .ok_or_else(|| self.missing(slot))
    }

    #[cold]
    fn missing(&'static self, slot: usize) -> MissingFunction {
        MissingFunction {
            name: self.names[slot],
            origin: &self.origin,
        }
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.origin.fmt(f)
    }
}

/// Asks a resolver for a name.
pub(crate) fn resolve(resolver: Resolver<'_>, name: &str) -> *const c_void {
    CString::new(name).map_or(std::ptr::null(), |name| resolver(&name))
}

/// Gives a table one accessor for each function, and the ways to get the table. The module that uses it
/// supplies `SEARCH` and `fn fill(Origin, Resolver) -> Result<Table, String>`.
macro_rules! functions {
    ($library:ident: $($name:ident: $pointer:ident,)*) => {
        #[allow(non_camel_case_types, clippy::enum_variant_names)]
        enum Slot { $($name,)* }

        pub(crate) const NAMES: &[&str] = &[$(stringify!($name),)*];

        static LOADED: std::sync::OnceLock<Result<$library, crate::LoadError>> = std::sync::OnceLock::new();

        impl $library {
            /// The process's table. The first call finds the library; later calls give the same answer.
            ///
            /// # Errors
            /// If there is no usable copy of the library.
            #[inline]
            pub fn load() -> Result<&'static Self, crate::LoadError> {
                #[cold]
                fn search() -> Result<&'static $library, crate::LoadError> {
                    LOADED.get_or_init(|| SEARCH.run(fill).map($library)).as_ref().map_err(Clone::clone)
                }
                if let Some(Ok(loaded)) = LOADED.get() { Ok(loaded) } else { search() }
            }

            /// Makes [`load`](Self::load) use `resolver` in place of a library file. It gets exported names
            /// and answers with an address, or null for any that it does not know.
            ///
            /// # Errors
            /// If the process has looked for the library already.
            ///
            /// # Safety
            /// Every address must be of a function with the signature and behaviour that its name stands
            /// for, and stay valid for the life of the process.
            pub unsafe fn install(
                resolver: impl Fn(&std::ffi::CStr) -> *const std::ffi::c_void,
            ) -> Result<(), crate::AlreadyLoaded> {
                let table = fill(crate::Origin { path: None }, &resolver)
                    .map_err(|why| SEARCH.failure(vec![format!("the installed resolver ({why})")]));
                LOADED.set(table.map(Self)).map_err(|_| crate::AlreadyLoaded { library: SEARCH.library })
                    .inspect(|()| crate::offer::note(&SEARCH, &resolver))
            }

            /// Where the functions came from.
            pub fn origin(&self) -> &crate::Origin {
                &self.0.origin
            }
        }

        #[allow(non_snake_case)]
        impl $library {
            $(
                #[doc = concat!("`", stringify!($name), "`, if the loaded library has it.")]
                #[inline(always)]
                pub fn $name(&'static self) -> Result<$pointer, crate::MissingFunction> {
                    let address = self.0.get(Slot::$name as usize)?;
                    // SAFETY: the address is not null, and was resolved under this function's name.
                    Ok(unsafe { std::mem::transmute::<*const std::ffi::c_void, $pointer>(address) })
                }
            )*
        }
    };
}

/// Pulls in a library's generated types and its table.
macro_rules! generated {
    ($module:literal $(, $import:path)?) => {
        #[allow(missing_docs, missing_debug_implementations, nonstandard_style, unsafe_op_in_unsafe_fn)]
        #[allow(unnecessary_transmutes, clippy::all, clippy::undocumented_unsafe_blocks)]
        mod types {
            $(use $import;)?
            include!(concat!("generated/", $module, "_types.rs"));
        }
        pub use types::*;

        include!(concat!("generated/", $module, "_table.rs"));
    };
}

//! Reads a module with the attribute `#[kernels]`, for the macro and for the build script. It has no stable API.
//!
//! Both start from the same tokens and arrive at the same [`Unit`], which is all that NVRTC is given.
//! So the macro finds what a build script has compiled by the unit's fingerprint.
//!
//! | Module | Job |
//! | --- | --- |
//! | `declaration` | The module and its attribute |
//! | `kernel`, `parameter`, `define` | Its items |
//! | `data_type` | Numbers, arrays and structs, with their layouts and their names in C++ |
//! | `size` | The expressions for lengths and grids |
//! | `sources` | Reading the CUDA file and its headers |
//! | `checks` | The C++ that has the compiler compare the declaration with the source |

mod checks;
mod data_type;
mod declaration;
mod define;
mod kernel;
mod parameter;
mod size;
mod sources;
mod unit;

pub use data_type::{DataType, Field, Number, Struct};
pub use declaration::Declaration;
pub use define::{Define, Value};
pub use kernel::{Generic, Kernel, Shape};
pub use parameter::{Access, Buffer, Handle, Length, Parameter, ParameterKind};
pub use size::{Expression, Operator, Requirement, Size};
pub use unit::{SHIPPED_VARIABLE, Unit, WITHOUT_SOURCE_FILE};

/// Every way to choose one item from each list. The last list changes fastest.
pub fn combinations<T: Clone>(lists: &[&[T]]) -> Vec<Vec<T>> {
    let mut all: Vec<Vec<T>> = vec![Vec::new()];
    for list in lists {
        let mut longer: Vec<Vec<T>> = Vec::new();
        for start in &all {
            for item in *list {
                longer.push([start, std::slice::from_ref(item)].concat());
            }
        }
        all = longer;
    }
    all
}

/// Removes the attribute `name` from a list, and returns it.
fn take_attribute(
    attributes: &mut Vec<syn::Attribute>,
    name: &str,
) -> syn::Result<Option<syn::Attribute>> {
    let mut found = attributes.extract_if(.., |attribute| attribute.path().is_ident(name));
    let first = found.next();
    match found.next() {
        Some(second) => Err(error(second, format!("`#[{name}]` is given twice"))),
        None => Ok(first),
    }
}

fn error(at: impl quote::ToTokens, message: impl std::fmt::Display) -> syn::Error {
    syn::Error::new_spanned(at, message)
}

//! Compiling, linking and object code.

mod cache;
mod files;
mod fixture;
mod includes;
mod linker;
mod nvcc;
mod object;
mod options;
mod precompiled;
mod running;
mod saved;

//! Compiling, linking and object code.

mod cache;
mod damage;
mod early_start;
mod files;
mod fixture;
mod includes;
mod linker;
mod nvcc;
mod object;
mod options;
mod precompiled;
mod predefined;
mod privacy;
mod running;
mod saved;
mod working_folder;

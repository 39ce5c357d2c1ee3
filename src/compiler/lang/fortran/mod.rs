//! The Fortran language: its parser, its lowering to the IR, and edits of its source.

mod edit;
mod frontend;
#[cfg(test)]
mod fuzz;
mod host;
mod interface;
mod lower;
pub mod module_file;
mod notation;
mod outline;
pub mod preprocess;
mod scope;
mod settings;
mod syntax;
pub mod toolchain;

pub use self::settings::{Form, STDPAR};

pub struct Fortran;

//! The Fortran language: its parser, its lowering to the IR, and edits of its source.

mod edit;
mod frontend;
mod interface;
pub mod module_file;
mod notation;
pub mod preprocess;
mod settings;
mod syntax;
pub mod toolchain;

pub use self::settings::{Form, STDPAR};

pub struct Fortran;

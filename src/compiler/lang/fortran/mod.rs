//! The Fortran language: its parser, its lowering to the IR, and edits of its source.

mod edit;
mod frontend;
mod interface;
mod notation;
mod settings;
mod syntax;

pub use self::settings::{Form, STDPAR};

pub struct Fortran;

//! The steps of a build that are Fortran's own: `include` lines, modules, and gfortran's flags.

mod compile;
mod interfaces;
mod modules;
mod preprocess;

pub use self::compile::{REWRITTEN_FLAGS, constructors};
pub use self::interfaces::{Interface, Interfaces};
pub use self::modules::module_flags;

/// nvfortran reads long lines. The user's own flags come after this one.
pub const LONG_LINES: &str = "-ffree-line-length-none";

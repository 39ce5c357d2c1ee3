//! Stand-ins for the functions of CUDA's libraries that a file calls.

use crate::syntax::Parsed;

/// C to put after the file's own text.
pub fn stubs(_source: &Parsed) -> String {
    String::new()
}

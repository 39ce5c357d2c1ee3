//! The little that accscope knows of OpenMP: enough to list its target regions as unchecked, and to
//! keep its directives out of the way. Each function takes the text from a pragma's sentinel on.

use super::words::outer_names;

pub const TARGET_CONSTRUCT: &str = "omp target";
pub const TARGET_IS_SKIPPED: &str =
    "this `omp target` region is not checked, since accscope translates only OpenACC";

/// The names after the sentinel. None if the pragma is not OpenMP's.
fn names(pragma: &[u8]) -> Option<std::vec::IntoIter<String>> {
    let mut names = outer_names(pragma).into_iter();
    (names.next()? == "omp").then_some(names)
}

pub fn is_directive(pragma: &[u8]) -> bool {
    names(pragma).is_some()
}

/// Whether it is a directive that belongs to a statement, rather than to declarations.
pub fn is_executable(pragma: &[u8]) -> bool {
    names(pragma).is_some_and(|mut names| {
        !matches!(names.next().as_deref(), Some("declare" | "begin" | "end"))
    })
}

pub fn is_target_region(pragma: &[u8]) -> bool {
    names(pragma).is_some_and(|mut names| {
        names.next().as_deref() == Some("target")
            && !matches!(names.next().as_deref(), Some("data" | "enter" | "exit" | "update"))
    })
}

/// Whether it is a directive for one Fortran loop, or if `is_end`, the optional end of one.
pub fn is_on_loop(pragma: &[u8], is_end: bool) -> bool {
    names(pragma).is_some_and(|names| {
        let mut names = names.peekable();
        names.next_if_eq("end").is_some() == is_end
            && names.any(|name| ["do", "loop", "simd", "distribute"].contains(&&*name))
    })
}

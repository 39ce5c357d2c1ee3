//! Views of a recording as text and JSON, and the wording that they share with the TUI.
//!
//! Only [`progress`] does I/O; the rest turn a recording into strings.

pub mod entry;
pub mod escape;
#[cfg(test)]
pub mod fixture;
pub mod json;
pub mod progress;
pub mod text;
pub mod words;

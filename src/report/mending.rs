//! What `fix` did, for any view to put into words.

use crate::recording::Kind;
use crate::source::Span;

#[derive(Default)]
pub struct Mending {
    /// The verified ones, in order, at their lines in the files as they were.
    pub edits: Vec<Attempt>,
    /// The cures of the findings that remain, each with why it was not taken.
    pub refused: Vec<(Attempt, String)>,
    /// All the edits, as a unified diff.
    pub patch: Vec<u8>,
    pub written: bool,
    /// Why the files could not be written.
    pub failure: Option<String>,
}

/// A cure, and the finding that it is for.
pub struct Attempt {
    pub kind: Kind,
    pub span: Span,
    pub title: String,
}

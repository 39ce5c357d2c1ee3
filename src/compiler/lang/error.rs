//! The two ways in which lowering fails.

use crate::base::source::Diagnostic;

#[derive(Clone)]
pub enum LowerError {
    /// The program is wrong, so the build fails.
    Invalid(Diagnostic),
    /// The program may be right, but accscope cannot translate it. Only one region or routine fails.
    Unsupported(Diagnostic),
}

impl LowerError {
    pub fn diagnostic(self) -> Diagnostic {
        let (Self::Invalid(diagnostic) | Self::Unsupported(diagnostic)) = self;
        diagnostic
    }
}

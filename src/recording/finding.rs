//! What a check has to say about the program.

use serde::{Deserialize, Serialize};

use crate::source::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Kind {
    /// A region's result differs from the CPU's by more than rounding.
    Mismatch,
    /// A difference that the rounding of floating-point operations accounts for.
    Rounding,
    /// Data that was never mapped, or only in part.
    NotPresent,
    /// A region that accscope could not translate, so did not check.
    Unsupported,
    /// A kernel fault, or the program's death while accscope was working in it.
    Crash,
    /// A loop left to the compiler's judgement, which a dependence keeps sequential.
    SequentialLoop,
}

impl Kind {
    /// The name that reports and scripts use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Mismatch => "mismatch",
            Self::Rounding => "rounding",
            Self::NotPresent => "not-present",
            Self::Unsupported => "unsupported",
            Self::Crash => "crash",
            Self::SequentialLoop => "sequential-loop",
        }
    }

    pub fn severity(self) -> Severity {
        match self {
            Self::Mismatch | Self::NotPresent | Self::Unsupported | Self::Crash => Severity::Error,
            Self::Rounding | Self::SequentialLoop => Severity::Note,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Note,
    Error,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Note => "note",
            Self::Error => "error",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub kind: Kind,
    /// For a difference, the region's directive; otherwise the line at fault.
    pub span: Span,
    /// An index into [`super::Recording::regions`].
    pub region: Option<usize>,
    pub variable: Option<String>,
    /// One line that stands by itself.
    pub message: String,
    /// Other lines that take part, each with a few words on how.
    pub labels: Vec<(Span, String)>,
    /// Evidence and advice, a sentence each.
    pub notes: Vec<String>,
    /// How many launches had this finding. The rest of it describes the first.
    pub count: u64,
    pub difference: Option<Difference>,
}

impl Finding {
    pub fn new(kind: Kind, span: Span, message: impl Into<String>) -> Self {
        Self {
            kind,
            span,
            region: None,
            variable: None,
            message: message.into(),
            labels: Vec::new(),
            notes: Vec::new(),
            count: 1,
            difference: None,
        }
    }

    /// Whether both speak of one fault, so that the later only adds to the count.
    pub fn same_site(&self, other: &Self) -> bool {
        (self.kind, &self.span, self.region, &self.variable)
            == (other.kind, &other.span, other.region, &other.variable)
    }
}

/// How one variable differed from the CPU's after one launch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Difference {
    /// Which of the region's launches, from 1.
    pub launch: u64,
    pub differing: u64,
    pub compared: u64,
    /// The first differing elements in memory order: at least one, and at most a few hundred.
    pub elements: Vec<Element>,
    pub worst: Element,
    /// What wrote the first element.
    pub writer: Option<Writer>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Element {
    /// As the user would write it: `grid[17][3]`, `bodies[4].x`, `sum`.
    pub path: String,
    pub device: String,
    pub reference: String,
    /// The absolute difference; infinite for NaN against a number.
    pub error: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Writer {
    pub span: Span,
    /// The variables of the enclosing loops with their values, outermost first.
    pub iteration: Vec<(String, i64)>,
}

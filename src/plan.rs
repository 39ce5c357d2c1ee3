//! What the translator hands on: to the runner, which carries it out, and to the views of a run.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::analysis::Schedule;
use crate::ir::{Action, Directive, Module, Region};
use crate::source::Span;

/// A whole program, translated. Regions and directives are numbered across its files.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    pub modules: Vec<Module>,
    /// None for a region that is unsupported.
    pub regions: Vec<Option<Translated>>,
    pub directives: Vec<Directive>,
    /// The number of each directive, by the key under which the program reports it.
    pub keys: BTreeMap<u64, usize>,
    /// The names that spans give the program's files.
    pub files: Vec<std::sync::Arc<str>>,
    /// Where to point when no directive has run yet.
    pub start: Option<Span>,
}

impl Plan {
    /// The region that a directive launches, if it is one that has been translated.
    pub fn region_of(&self, directive: usize) -> Option<usize> {
        match self.directives.get(directive)?.action {
            Action::Compute { region, .. } => self.regions[region].as_ref().map(|_| region),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Translated {
    pub module: usize,
    pub region: Region,
    pub schedule: Schedule,
    pub prints: bool,
    /// Whether it computes with floating-point numbers.
    pub rounds: bool,
    /// Whether it has atomics whose results may differ with their order.
    pub depends_on_order: bool,
}

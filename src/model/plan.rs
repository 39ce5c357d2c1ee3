//! The plan: the translated program, which the runner carries out and the views of a run describe.

use std::collections::BTreeMap;

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use crate::base::source::Span;
use crate::base::source::dialects::Dialects;
use crate::base::source::includes::Includers;
use crate::model::ir::{
    Action, Copying, DataItem, Directive, Expr, HostPlace, Kernel, Module, Outline, Region, Spread,
    VarId, VarSet, compact,
};

/// A whole program, translated. Regions and directives are numbered across its files.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    pub modules: Vec<Module>,
    /// None for a region that is unsupported.
    pub regions: Vec<Option<Translated>>,
    pub directives: Vec<Directive>,
    /// The number of each directive, by the key under which the program reports it.
    pub keys: BTreeMap<u64, usize>,
    /// The string constants that lie in device memory, by the keys under which regions link to them.
    #[serde(default)]
    pub strings: BTreeMap<u64, Vec<u8>>,
    pub outline: Outline,
    /// The lines of directives that ask for a comparison with a baseline, and get none.
    pub ignored_comparisons: Vec<Span>,
    /// The lines of host code that may only copy what they load.
    pub host_copies: BTreeMap<Span, Copying>,
    /// The names that spans give the program's files.
    pub files: Vec<std::sync::Arc<str>>,
    pub includers: Includers,
    pub dialects: Dialects,
    /// A directive requires that the device can reach all the host's memory.
    pub needs_unified_memory: bool,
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

    /// The items of all data clauses whose variable has this name, which has no spaces.
    pub fn items_named(&self, name: &str) -> impl Iterator<Item = (&Directive, &DataItem)> {
        let items = self
            .directives
            .iter()
            .flat_map(|directive| directive.items.iter().map(move |it| (directive, it)));
        items.filter(move |(_, item)| compact(&item.name) == name)
    }

    /// A data item that covers all of a variable and means the same at `place`, with the line of
    /// its directive. The directive at `mapping` is preferred. An update comes last, since it may
    /// name only a part.
    pub fn item_in_scope(
        &self,
        place: HostPlace,
        name: &str,
        mapping: Option<&Span>,
    ) -> Option<(&Span, &DataItem)> {
        let sized = self.items_named(name).filter(|(_, item)| !item.dimensions.is_empty());
        let mut items: Vec<_> = sized.collect();
        items.sort_by_key(|(directive, _)| {
            let distance = directive.span.line.abs_diff(place.span.line);
            (Some(&directive.span) != mapping, matches!(directive.action, Action::Update), distance)
        });
        items.into_iter().map(|(directive, item)| (&directive.span, item)).find(|(span, item)| {
            self.outline.directive(span).is_some_and(|written| written.agrees_on(&item.text, place))
        })
    }
}

/// A region that device code can run, with its kernels.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Translated {
    pub module: usize,
    /// The function that holds the region, or the OpenCL kernel that it is.
    pub function: String,
    pub region: Region,
    pub schedule: Schedule,
    pub prints: bool,
    /// Whether the region computes with floating-point numbers.
    pub rounds: bool,
    #[serde(skip)]
    pub facts: OnceLock<RegionFacts>,
}

/// What each launch needs to know of its region's code. It is worked out for the first.
#[derive(Clone, Debug)]
pub struct RegionFacts {
    /// Each captured variable with its position among the captures, sorted.
    pub positions: Vec<(VarId, usize)>,
    /// The variables that the region changes.
    pub changed: VarSet,
    /// Those of them whose values at its start it never reads, such as the counters of its loops.
    pub overwritten: VarSet,
    /// The trip counts of all its loops, each None if the region changes a variable in it.
    pub trips: Vec<Option<Expr>>,
    /// The loops at the top of its body, and the branches there that hold loops.
    pub nests: Vec<LoopNest>,
    /// Whether `nests` has all its loops and their trips, so that no data can make a launch long.
    pub is_steady: bool,
    /// Whether it converts a number to an address.
    pub makes_addresses: bool,
    /// Whether it may leave an address in memory, as a pointer or as a number.
    pub stores_addresses: bool,
    /// The first line that computes in `long double`.
    pub first_in_long_double: Option<Span>,
    /// Whether its kernels have a variant for launches of few threads.
    pub gains_from_registers: bool,
    /// One for each of the checked kernels.
    pub kernels: Vec<KernelFacts>,
}

#[derive(Clone, Debug)]
pub struct LoopNest {
    /// As in [`RegionFacts::trips`].
    pub trips: Option<Expr>,
    /// The loops at the top of its body.
    pub inner: Vec<LoopNest>,
}

#[derive(Clone, Debug)]
pub struct KernelFacts {
    /// The size of the smallest number that it accesses in device memory, and of the smallest that it
    /// stores through a pointer.
    pub smallest_access: u64,
    pub smallest_store: u64,
    /// Whether it has barriers, reductions or atomics.
    pub has_epochs: bool,
    /// The arrays of which no two iterations share an element, each with the levels of its loops.
    pub exclusive: BTreeMap<VarId, Vec<Spread>>,
}

/// How one region runs on a device.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Schedule {
    /// The kernels, which are launched one after another.
    pub kernels: Vec<Kernel>,
    /// The same kernels, scheduled to expose races to the checked variant.
    pub checked_kernels: Vec<Kernel>,
    /// One for each of the region's captures.
    pub bindings: Vec<Binding>,
    /// The region's local variables that pass from kernel to kernel, with their sizes.
    pub locals: Vec<(VarId, Expr)>,
    /// The scalars in data clauses that were made private to the loop at each span.
    #[serde(skip)]
    pub privatized: Vec<(Span, VarId)>,
}

/// What the runtime must provide for one of the host's variables that a region uses.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Binding {
    pub need: Need,
    /// The kernels may write the memory that the binding gives them.
    pub written: bool,
    /// The kernels may follow pointers that are kept in that memory.
    pub deep: bool,
    /// For each access whose last index is known at launch, the length that a section from 0 needs.
    pub lengths: Vec<Expr>,
    /// Where the region first assigns this scalar, other than in loops that it is private to.
    pub assigned: Option<Span>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Need {
    /// The scalar's value: the device's if it is shared and present, else the host's.
    Value,
    /// The variable's mapping.
    Mapping,
    /// The device's counterpart of the pointer.
    Pointee {
        followed: bool,
        /// The first and last index of each access, if all are known. With these, data that no
        /// clause has mapped is copied for the launch, as nvc does.
        footprint: Option<Vec<(Expr, Expr)>>,
    },
    /// A copy of the variable, or of this start and length of what it points to.
    Copy(Option<(Expr, Expr)>),
}

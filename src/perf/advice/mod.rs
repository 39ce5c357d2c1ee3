//! What would make a program faster, from its IR and its profile.
//!
//! Advice is about the schedule that accscope really uses, and only about code that ran. A fix is
//! legal as far as the IR, the outline of the host code and the launches' memory can show; where
//! they cannot, its title states the condition. With a GPU's times, advice that would save little
//! is dropped. A new kind takes one file, and one line in [`KINDS`].

mod atomic_reduction;
pub mod beside;
mod call_chain;
mod copy_overlap;
mod distribution;
mod double_constant;
mod external;
mod fusion;
mod independent_regions;
mod launch_bound;
mod little_parallelism;
mod occupancy;
pub mod opencl;
mod region_in_loop;
mod register_sum;
mod rewrite;
mod run;
mod sequential_loop;
mod transfer_in_loop;
mod uncoalesced;

use std::cmp::Reverse;

use self::run::ProfiledRun;
use crate::base::source::Span;
use crate::compiler::directive::{ClauseKind, NewClause, NewDirective};
use crate::model::recording::{Change, Fix, Recording};

type Rule = fn(&ProfiledRun) -> Vec<Advice>;

/// The rules, by the names that reports and scripts use. With no times, this order ranks their advice.
const KINDS: [(&str, Rule); 12] = [
    ("transfer-in-loop", transfer_in_loop::advise),
    ("sequential-loop", sequential_loop::advise),
    ("little-parallelism", little_parallelism::advise),
    ("atomic-reduction", atomic_reduction::advise),
    ("uncoalesced", uncoalesced::advise),
    ("double-constant", double_constant::advise),
    ("launch-bound", launch_bound::advise),
    ("region-in-loop", region_in_loop::advise),
    ("fusion", fusion::advise),
    ("register-sum", register_sum::advise),
    ("independent-regions", independent_regions::advise),
    ("copy-overlap", copy_overlap::advise),
];

/// The share of [`ProfiledRun::steady_ns`] that advice must save.
const WORTHWHILE: f64 = 0.005;

/// Where the saving of a piece of advice comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    /// The saving is the measured time of work that would no longer be done, or of a trial.
    Measured,
    /// The saving comes from a model, or there is no time at all.
    Estimated,
}

#[derive(Clone, Debug)]
pub struct Advice {
    pub kind: &'static str,
    pub span: Span,
    /// An index into [`Recording::regions`].
    pub region: Option<usize>,
    /// One line that stands by itself.
    pub message: String,
    /// Other lines that take part, each with a few words on how.
    pub labels: Vec<(Span, String)>,
    /// The facts behind the advice, a sentence each.
    pub evidence: Vec<String>,
    /// What to do by hand, where the fix does not say it all.
    pub help: Option<String>,
    pub fix: Option<Fix>,
    /// The fix is legal only on a condition that its title states.
    pub is_conditional: bool,
    /// The time that it would save over the whole run. Only a GPU's profile gives one.
    pub saving_ns: Option<u64>,
    pub basis: Basis,
}

impl Basis {
    pub fn name(self) -> &'static str {
        match self {
            Self::Measured => "measured",
            Self::Estimated => "estimated",
        }
    }
}

impl Advice {
    /// [`advise`] fills in the kind.
    fn new(span: &Span, message: String, saving_ns: Option<f64>) -> Self {
        Self {
            kind: "",
            span: span.clone(),
            region: None,
            message,
            labels: Vec::new(),
            evidence: Vec::new(),
            help: None,
            fix: None,
            is_conditional: false,
            saving_ns: saving_ns.map(|saving| saving as u64),
            basis: Basis::Estimated,
        }
    }
}

/// All the advice for a run, the greatest saving first. It may schedule regions anew, which is slow, so
/// a view should keep the result.
pub fn advise(recording: &Recording) -> Vec<Advice> {
    advise_above(recording, WORTHWHILE)
}

/// As [`advise`], with the pieces that save too little to be shown. Many of those may add up.
pub fn advise_in_full(recording: &Recording) -> Vec<Advice> {
    advise_above(recording, WORTHWHILE / 10.0)
}

fn advise_above(recording: &Recording, share: f64) -> Vec<Advice> {
    let mut list = match ProfiledRun::of(recording) {
        _ if recording.profile.external.is_some() => external::advise(recording),
        Some(run) => advise_by_plan(&run, share),
        None => Vec::new(),
    };
    list.sort_by_key(|advice| Reverse(advice.saving_ns));
    list
}

fn advise_by_plan(run: &ProfiledRun, share: f64) -> Vec<Advice> {
    let least = (share * run.steady_ns()) as u64;
    let mut list: Vec<Advice> = Vec::new();
    for (kind, rule) in KINDS {
        for advice in rule(run) {
            let is_new = advice.fix.is_none() || list.iter().all(|known| known.fix != advice.fix);
            if is_new && advice.saving_ns.is_none_or(|saving| saving > least) {
                list.push(Advice { kind, ..advice });
            }
        }
    }
    list.extend(opencl::advise(run.recording));
    list
}

/// The change that puts a region on a queue.
fn enqueue(region: &Span, queue: usize) -> Change {
    NewClause::new(ClauseKind::Async, queue).add_to(region)
}

/// The change that waits for the queues from 1 to `count` after a statement.
fn wait_after(statement: &Span, count: usize) -> Change {
    NewDirective::Wait((1..=count).map(|queue| queue.to_string()).collect()).insert_after(statement)
}

/// The distinct items as a list for a sentence: "`a`, `b` and `c`".
fn listed(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut quoted: Vec<String> = Vec::new();
    for item in items.into_iter().map(|item| format!("`{}`", item.as_ref())) {
        if !quoted.contains(&item) {
            quoted.push(item);
        }
    }
    match quoted.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => quoted.concat(),
    }
}

//! Regions after scheduling: what each thread of a launch runs.
//!
//! A gang is a block, a worker is a row of its threads (y), and a vector lane is one thread of a row
//! (x). Outside vector loops, all threads of a [`ThreadScope`] run the same statements on equal
//! copies of the scalars, and [`StmtKind::Single`](super::StmtKind::Single) lets just one of them
//! write to memory.

use serde::{Deserialize, Serialize};

use super::{Block, Counter, Expr, Sizes, VarId};
use crate::base::source::Span;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Kernel {
    pub parameters: Vec<Parameter>,
    pub body: Block,
    /// Each axis of each partitioned loop with its trip count, if that is known at launch.
    pub axes: Vec<(Spread, Option<Expr>)>,
    /// The numbers of gangs, workers and lanes that the clauses of the kernel's loops ask for.
    pub sizes: Sizes<Expr>,
    /// Whether the user has chosen the number of gangs, here or on the region.
    pub counts_gangs: bool,
    /// Whether the lanes of a worker synchronize apart from the rest of their gang.
    pub syncs_workers: bool,
    /// What must hold at launch for the loops to be independent. If not, one thread runs them.
    pub assumptions: Vec<Assumption>,
}

impl Kernel {
    /// Whether a launch is free to start a thread for each iteration along an axis. A kernel with
    /// memory for each gang has few gangs, which go first to the grid's innermost dimension.
    pub fn can_cover(&self, spread: Spread) -> bool {
        let is_row =
            spread.gangs == Some(0) && self.axes.iter().any(|(other, _)| other.gangs == Some(1));
        let is_light = self
            .parameters
            .iter()
            .all(|parameter| matches!(parameter.passing, Passing::Value | Passing::Address));
        spread.gangs.is_some()
            && !self.counts_gangs
            && (is_light || is_row)
            && self.axes.iter().all(|(spread, trips)| spread.gangs.is_none() || trips.is_some())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Parameter {
    pub var: VarId,
    pub passing: Passing,
    /// No other parameter reaches this one's memory, provided that the launch's mappings are
    /// distinct.
    pub unaliased: bool,
    /// Whether the kernel writes this memory, and also has barriers or atomics.
    pub is_exchanged: bool,
}

impl Parameter {
    /// Whether it may be `restrict`. That would undo a barrier, which must show one thread's writes to the others.
    pub fn is_restricted(&self) -> bool {
        self.unaliased && !self.is_exchanged
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Passing {
    Value,
    /// The variable lives in device memory, and the kernel gets its address.
    Address,
    /// The kernel gets the address of memory that lasts for the launch, and holds an instance of
    /// the variable for each lane, worker or gang, as `per` says.
    Scratch {
        per: ThreadScope,
        bytes: Expr,
    },
    /// As for scratch, with one instance for each gang, all of which every gang can index.
    PerGang {
        bytes: Expr,
    },
}

/// A set of threads that run a statement together: one lane, all lanes of a worker, or a whole
/// gang.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum ThreadScope {
    Lane,
    Worker,
    Gang,
}

/// A nest of loops whose iterations are distributed among threads.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Partition {
    /// The axes, outermost first. Their bounds do not depend on each other.
    pub axes: Vec<Axis>,
    /// The directive that made each of the axes' counters parallel.
    pub directives: Vec<Option<Span>>,
    /// Private scalars that keep what the thread's last iteration left in them.
    pub carried: Vec<VarId>,
    /// The threads that run one iteration together.
    pub scope: ThreadScope,
    /// The statements that each thread runs before its first iteration.
    pub prologue: Block,
    pub body: Block,
    /// Whether a thread has many iterations, so that unrolling pays.
    pub unroll: bool,
}

/// Loops collapsed into one sequence of iterations, and the threads that share it cyclically.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Axis {
    pub counters: Vec<Counter>,
    pub spread: Spread,
}

/// The levels of parallelism over which the iterations of an axis are spread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spread {
    /// The dimension of the grid of gangs, if gangs share the axis.
    pub gangs: Option<usize>,
    pub workers: bool,
    pub lanes: bool,
}

impl Spread {
    /// The levels that share the axis, the largest first.
    pub fn scopes(self) -> impl Iterator<Item = ThreadScope> {
        [
            (self.gangs.is_some(), ThreadScope::Gang),
            (self.workers, ThreadScope::Worker),
            (self.lanes, ThreadScope::Lane),
        ]
        .into_iter()
        .filter_map(|(is_used, scope)| is_used.then_some(scope))
    }
}

/// A condition that the proof of a loop's independence needs, and that only a launch can test.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assumption {
    /// The loop whose proof needs the condition.
    pub span: Span,
    pub condition: LaunchCondition,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum LaunchCondition {
    /// No mapping that the region writes can be reached in two ways.
    Unaliased,
    NonNegative(Expr),
}

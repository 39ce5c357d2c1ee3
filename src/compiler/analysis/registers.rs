//! Finds the kernels that run faster with more registers, when a launch has few threads.
//!
//! A GPU's compiler saves registers so that many threads fit, and hide each other's waits for memory. With few
//! threads each one waits for its loads in turn, unless it has the registers to start them all at once.

use crate::model::ir::{Kernel, Passing, Stmt, StmtKind, Use, statements};

/// With fewer loads than this, the usual registers are enough.
const MANY_LOADS: usize = 12;

/// Whether a kernel's launches may well have few threads, each with many loads. They have few if the program counts
/// its gangs, or each thread runs through a loop. The loads of a loop that also stores come one after another,
/// and so do those of any loop where the program or a reduction keeps the gangs few.
pub fn gains_from_registers(kernel: &Kernel) -> bool {
    let accesses = |block: &[Stmt], kind: Use| {
        let uses = statements(block).flat_map(Stmt::uses);
        uses.filter(|(place, how)| *how == kind && place.as_variable().is_none()).count()
    };
    let has_many_loads = accesses(&kernel.body, Use::Read) >= MANY_LOADS;
    let has_few_gangs = kernel.counts_gangs
        || kernel.parameters.iter().any(|it| matches!(it.passing, Passing::PerGang { .. }));
    let is_long = |stmt: &Stmt| {
        matches!(&stmt.kind, StmtKind::For(counted) if has_many_loads
            || accesses(&counted.body, Use::Read) > 0 && (has_few_gangs || accesses(&counted.body, Use::Write) > 0))
    };
    has_many_loads && kernel.counts_gangs || statements(&kernel.body).any(is_long)
}

//! What the checked variant adds for a work-item: its ids, and the barriers that the user wrote.

use super::ParallelLoop;
use crate::base::source::Span;
use crate::compiler::codegen::writer::KernelWriter;
use crate::model::ir::{Expr, VarId, WorkItem};

impl KernelWriter<'_> {
    /// Makes the work-item's ids the parallel loops of every site, in the kernel and in its
    /// routines.
    pub(in crate::compiler::codegen) fn use_work_item_ids(&mut self, item: &WorkItem) {
        let module = self.module;
        let each = |&var: &VarId| ParallelLoop {
            var,
            counter: module[var].name.clone(),
            directive: None,
            across_gangs: true,
        };
        self.checker()
            .into_iter()
            .for_each(|checker| checker.loops = item.coordinates().iter().map(each).collect());
    }

    pub(in crate::compiler::codegen) fn checked_item(&mut self, item: &WorkItem) {
        for (depth, &var) in item.coordinates().iter().enumerate() {
            self.line(format!("acc_ctx->iteration[{depth}] = {};", self.name(var)));
        }
        self.block(&item.body);
        if self.checker().is_some_and(|checker| checker.ordering.copy_capacity() > 0) {
            self.line("acc_abandon_copies(acc_ctx);");
        }
    }

    /// Writes a checked barrier. With no `fences` it is the kernel's end, whose site has no text.
    pub(in crate::compiler::codegen) fn checked_group_barrier(
        &mut self,
        fences: Option<&Expr>,
        span: &Span,
    ) {
        let text = if fences.is_some() { "barrier" } else { "" };
        let fences = fences.map_or("0".into(), |fences| self.expr(fences));
        self.set_site_line(span);
        let site = self.plain_site(text).unwrap_or(0);
        self.line(format!("acc_checked_group_barrier(acc_ctx, {site}, {fences});"));
    }
}

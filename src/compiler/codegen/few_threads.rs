//! What the text for [few threads](super::Flavor::FewThreads) does to wait less for memory.

use super::writer::KernelWriter;
use crate::compiler::analysis::{Run, ScalarReplacement, Segment};
use crate::model::ir::{For, Place, Stmt, StmtKind};

impl KernelWriter<'_> {
    /// Writes a block with the elements of each of its runs in registers.
    pub(super) fn block_in_runs(&mut self, replacement: &ScalarReplacement, block: &[Stmt]) {
        let outer = self.origin.clone();
        for segment in replacement.segments(block) {
            match segment {
                Segment::Run(run) if run.elements.is_empty() => self.run(&run),
                Segment::Run(run) => self.braces("", |this| this.run(&run)),
                Segment::Other(stmt) => self.statement(stmt),
            }
            self.origin = outer.clone();
        }
    }

    fn run(&mut self, Run { steps, elements, .. }: &Run) {
        let mut names = Vec::new();
        for element in elements {
            let name = element.is_in_register.then(|| self.fresh("element"));
            if let Some(name) = &name {
                self.origin = Some(element.span.clone());
                let declaration = self.declaration(&element.place.ty, name);
                let value = element.is_loaded.then(|| format!(" = {}", self.place(&element.place)));
                self.line(format!("{declaration}{};", value.unwrap_or_default()));
            }
            names.push(name);
        }
        for (position, step) in steps.iter().enumerate() {
            let StmtKind::Assign(place, value) = &step.stmt.kind else { continue };
            let named = |(place, at): &(Place, usize)| Some((place.clone(), names[*at].clone()?));
            self.registers = step.places.iter().filter_map(named).collect();
            self.origin = Some(step.stmt.span.clone());
            let Some(name) = self.register(place) else {
                self.statement(&step.stmt);
                continue;
            };
            let value = self.expr(value);
            self.line(format!("{name} = {value};"));
            if step.places.iter().any(|(_, at)| elements[*at].last_store == Some(position)) {
                let place = self.place(place);
                self.line(format!("ACC_STORE({place}, {name});"));
            }
        }
        self.registers.clear();
    }

    /// The name of the register that stands for a place in the current statement.
    pub(super) fn register(&self, place: &Place) -> Option<String> {
        self.registers.iter().find(|(known, _)| known == place).map(|(_, name)| name.clone())
    }

    /// Writes a loop whose iterations fetch what later ones will load.
    pub(super) fn prefetching_loop(
        &mut self,
        replacement: &ScalarReplacement,
        counted: &For,
        head: String,
    ) {
        let Some(prefetch) = replacement.prefetch(counted) else {
            return self.braces(head, |this| this.block(&counted.body));
        };
        self.braces(head, |this| {
            let head = format!("if (ACC_PREFETCHES && {})", this.expr(&prefetch.condition));
            this.braces(head, |this| {
                for place in &prefetch.places {
                    let address = this.address(place);
                    this.line(format!("acc_prefetch({address});"));
                }
            });
            this.block(&counted.body);
        });
        self.line("acc_await_prefetches();");
    }
}

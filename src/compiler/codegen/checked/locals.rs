//! How the checked variant tracks a thread's local variables.
//!
//! A variable that is indexed or pointed to is *described* to `c/access.h`, which checks each
//! access. So is a struct or a vector that may be unset. A scalar that may be unset gets a
//! companion variable, `NAME_unset`, for the origin of its unset value. Other variables need nothing.

use crate::compiler::codegen::kernel::scope_name;
use crate::compiler::codegen::writer::KernelWriter;
use crate::model::ir::{
    Place, PlaceKind, Stmt, StmtKind, ThreadScope, VarId, VarSet, declared, mentioned, statements,
};

/// An array that is pointed to has this many bytes after it, so that a pointer which overruns it
/// does not reach the next.
const GUARD_BYTES: u64 = 16;

/// The tracked variables of the current function.
#[derive(Default)]
pub struct TrackedLocals {
    described: VarSet,
    /// The described variables that have a validity for each byte, and the scalars with an origin.
    followed: VarSet,
}

impl KernelWriter<'_> {
    /// Declares the descriptors and validities of the locals of a kernel or a routine.
    pub(in crate::compiler::codegen) fn describe_locals(
        &mut self,
        body: &[Stmt],
        parameters: &[VarId],
    ) {
        let (module, indirect) = (self.module, self.indirect.clone());
        let Some(checker) = self.checker() else { return };
        let mut locals = &declared(body) | &mentioned(body);
        locals.extend(parameters);
        locals.retain(|var| !indirect.contains(var) && module.size(&module[*var].ty).is_some());
        let places = statements(body).flat_map(Stmt::uses).map(|(place, _)| place);
        let indexed: VarSet =
            places.filter(|place| is_indexed(place)).filter_map(Place::owner).collect();
        let (followed, escaped) =
            (&locals & &checker.flows.may_be_unset, &locals & &checker.flows.escaped);
        let pointers = locals.clone();
        locals.retain(|var| {
            indexed.contains(var)
                || escaped.contains(var)
                || (followed.contains(var) && !module[*var].ty.is_scalar())
        });
        checker.privates = TrackedLocals { described: locals.clone(), followed: followed.clone() };

        for var in pointers {
            if let Some(part) = self.subobject_name(var) {
                self.line(format!("acc_subobject {part} = {{0, 0}};"));
            }
        }
        for &var in &followed {
            let (name, size) = (self.name(var), module.size(&module[var].ty).unwrap_or(0).max(1));
            self.line(match locals.contains(&var) {
                true => format!("unsigned char {name}_validity[{size}];"),
                false => format!("acc_word {name}_unset;"),
            });
            self.start_life(var);
        }
        self.line("struct acc_private *acc_privates = acc_ctx->privates;");
        for &var in &locals {
            let (name, address) = (self.name(var), self.address(&module.place(var)));
            let size = module.size(&module[var].ty).unwrap_or(0);
            let validity = if followed.contains(&var) { &format!("{name}_validity") } else { "0" };
            let number = self.numbers.variables.of(var.0);
            let fields = format!("(char *){address}, {size}, {number}, {validity}, acc_privates");
            self.line(format!("struct acc_private {name}_descriptor = {{{fields}}};"));
            if escaped.contains(&var) {
                self.line(format!("acc_ctx->privates = acc_privates = &{name}_descriptor;"));
            }
        }
    }

    /// How many guard elements follow a local array.
    pub(in crate::compiler::codegen) fn guard_elements(&mut self, var: VarId) -> u64 {
        let size = self.module.size(self.module[var].ty.innermost()).unwrap_or(1).max(1);
        let is_escaped = self.checker().is_some_and(|checker| checker.flows.escaped.contains(&var));
        if is_escaped { GUARD_BYTES.div_ceil(size) } else { 0 }
    }

    /// Whether the place is part of a variable that has been described.
    pub(in crate::compiler::codegen) fn is_described(&mut self, place: &Place) -> bool {
        let described = self.checker().map(|checker| &checker.privates.described);
        described.zip(place.owner()).is_some_and(|(described, var)| described.contains(&var))
    }

    /// The name of the validity or origin that says whether the variable is unset, if it may be.
    pub(in crate::compiler::codegen) fn validity_of(&mut self, var: VarId) -> Option<String> {
        let TrackedLocals { described, followed } = &self.checker()?.privates;
        let suffix = if described.contains(&var) { "validity" } else { "unset" };
        followed.contains(&var).then(|| format!("{}_{suffix}", self.name(var)))
    }

    /// The name of the companion variable that holds the origin of the place's unset value. None unless
    /// the place is a whole scalar that may be unset.
    pub(super) fn origin_of(&mut self, place: &Place) -> Option<String> {
        let var = place.as_variable().filter(|_| !self.is_described(place))?;
        self.validity_of(var)
    }

    fn mark(&mut self, var: VarId, is_unset: bool) {
        let Some(name) = self.validity_of(var) else { return };
        let line = match (self.is_described(&self.module.place(var)), is_unset) {
            (true, true) => format!("memset({name}, ACC_IS_UNSET, sizeof {name});"),
            (true, false) => format!("memset({name}, ACC_IS_NEW, sizeof {name});"),
            (false, true) => {
                format!("{name} = ACC_ORIGIN_IN({});", self.numbers.variables.of(var.0))
            }
            (false, false) => format!("{name} = 0;"),
        };
        self.line(line);
    }

    fn start_life(&mut self, var: VarId) {
        let is_unset =
            self.checker().is_some_and(|checker| checker.flows.start_unset.contains(&var));
        self.mark(var, is_unset);
    }

    /// Updates the validity of the variables that a statement declares, or sets other than through
    /// a place.
    pub(super) fn before_statement(&mut self, stmt: &Stmt) {
        match &stmt.kind {
            StmtKind::Declare(var) => {
                self.start_life(*var);
                let renewed =
                    self.checker().and_then(|checker| checker.redeclared.get(var).copied());
                if let Some((area, scope)) = renewed {
                    self.line(format!("acc_redeclare(acc_ctx, {area}, {});", scope_name(scope)));
                }
            }
            StmtKind::Zero(place) if self.origin_of(place).is_some() => {
                place.owner().into_iter().for_each(|var| self.mark(var, false));
            }
            StmtKind::Call { .. } => {}
            _ => stmt.parts().sets.into_iter().for_each(|&var| self.mark(var, false)),
        }
    }
}

/// A test for the variables in scratch memory that `body` may declare more than once, and whose
/// scope can synchronize to reset their validity.
pub fn is_redeclared(body: &[Stmt], syncs_workers: bool) -> impl Fn(VarId, ThreadScope) -> bool {
    let repeated = statements(body).filter_map(|stmt| match &stmt.kind {
        StmtKind::Partition(partition) => Some(&partition.body),
        StmtKind::For(counted) => Some(&counted.body),
        StmtKind::Loop(body) => Some(body),
        _ => None,
    });
    let variables: VarSet = repeated.flat_map(|body| declared(body)).collect();
    move |var, scope| variables.contains(&var) && (scope != ThreadScope::Worker || syncs_workers)
}

fn is_indexed(place: &Place) -> bool {
    match &place.kind {
        PlaceKind::Var(_) => false,
        PlaceKind::Field(record, _) => is_indexed(record),
        PlaceKind::Index(..) => true,
    }
}

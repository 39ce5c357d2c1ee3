//! What the checked variant adds for a work-item: its barriers, and its own variables.
//!
//! A variable that is indexed or pointed to is described to `c/probe_item.h`, which checks each
//! access. A scalar that may be read before it is set has a flag. The rest need nothing.

use super::{ParallelLoop, Site};
use crate::codegen::writer::Writer;
use crate::ir::{
    Expr, ExprKind, Extent, Label, Place, PlaceKind, Stmt, StmtKind, Type, Use, VarId, VarSet,
    WorkItem, declared, statements, used,
};
use crate::source::Span;

/// Those of the function in hand.
#[derive(Default)]
pub struct Privates {
    described: VarSet,
    /// Declared with no value.
    unset: VarSet,
}

impl Writer<'_> {
    /// Opens the body of a kernel or of a routine.
    pub(in crate::codegen) fn describe_privates(&mut self, body: &[Stmt], parameters: &[VarId]) {
        let module = self.module;
        if self.item.is_none() || self.probes().is_none() {
            return;
        }
        let mut own = declared(body);
        own.extend(parameters);
        let own = &own - &self.indirect;
        let blocks = statements(body).flat_map(|stmt| stmt.parts().blocks).map(Vec::as_slice);
        let mut unset: VarSet = blocks.chain([body]).flat_map(starting_unset).collect();
        unset.retain(|&var| own.contains(&var) && !module[var].name.is_empty());
        let places = statements(body).flat_map(Stmt::uses).map(|(place, _)| place);
        let mut reached = used(body, &[Use::Escape]);
        reached.extend(places.filter(|place| is_indexed(place)).filter_map(Place::owner));
        let needs_description = |var: &VarId| {
            reached.contains(var) || (unset.contains(var) && !module[*var].ty.is_scalar())
        };
        let described: VarSet = own.into_iter().filter(needs_description).collect();

        for &var in &unset {
            let size = if described.contains(&var) { module.size(&module[var].ty) } else { None };
            let length = size.map_or(String::new(), |size| format!("[{}]", size.max(1)));
            self.line(format!("char {}_set{length} = {{0}};", self.name(var)));
        }
        self.line("struct acc_private *acc_privates = acc_p->privates;");
        for &var in &described {
            let (name, address) = (self.name(var), self.address(&module.place(var)));
            let is_set = if unset.contains(&var) { format!("{name}_set") } else { "0".into() };
            let fields =
                format!("(char *){address}, sizeof {name}, {}, {is_set}, acc_privates", var.0);
            self.line(format!("struct acc_private {name}_own = {{{fields}}};"));
            self.line(format!("acc_p->privates = acc_privates = &{name}_own;"));
        }
        self.probes().into_iter().for_each(|probes| {
            probes.privates = Privates { described: described.clone(), unset: unset.clone() }
        });
    }

    /// Whether the place is part of a variable that has been described.
    pub(in crate::codegen) fn is_described(&mut self, place: &Place) -> bool {
        let described = self.probes().map(|probes| &probes.privates.described);
        described.zip(place.owner()).is_some_and(|(described, var)| described.contains(&var))
    }

    /// The name of the variable's flag, if it has one.
    fn flag(&mut self, var: VarId) -> Option<String> {
        let Privates { described, unset } = &self.probes()?.privates;
        (unset.contains(&var) && !described.contains(&var))
            .then(|| format!("{}_set", self.name(var)))
    }

    /// An expression to evaluate at each use of a scalar that has a flag.
    pub(super) fn flagged(&mut self, place: &Place, writes: bool) -> Option<String> {
        let var = place.as_variable()?;
        let flag = self.flag(var)?;
        if writes {
            return Some(format!("{flag} = 1"));
        }
        let (site, area) = (self.site(place, 0)?, format!("ACC_PRIVATE_AREA | {}", var.0));
        Some(format!("({flag} ? (void)0 : acc_note(*acc_p, ACC_UNSET, {site}, 0, {area}, 0, 0))"))
    }

    /// For each subscript of an array that is part of another, or of a struct. A member with one
    /// element may be meant to run on.
    pub(super) fn subscript_checks(&mut self, place: &Place, site: usize) -> Vec<String> {
        let (array, index) = match &place.kind {
            _ if self.item.is_none() => return Vec::new(),
            PlaceKind::Field(record, _) => return self.subscript_checks(record, site),
            PlaceKind::Index(Expr { kind: ExprKind::Address(array), .. }, index) => (array, index),
            _ => return Vec::new(),
        };
        let is_inner = match &array.kind {
            PlaceKind::Var(_) => false,
            PlaceKind::Index(..) => true,
            PlaceKind::Field(..) => !matches!(array.ty, Type::Array(_, Extent::Fixed(..=1))),
        };
        let mut checks = self.subscript_checks(array, site);
        if let Type::Array(element, Extent::Fixed(extent)) = &array.ty
            && is_inner
            && **element == place.ty
        {
            checks.push(format!("acc_subscript(acc_p, {}, {extent}, {site})", self.expr(index)));
        }
        checks
    }

    /// Keeps up with what a statement is about to do other than through a place.
    pub(super) fn before_item_statement(&mut self, stmt: &Stmt) {
        if let StmtKind::Declare(var) = stmt.kind
            && self.probes().is_some_and(|probes| probes.privates.unset.contains(&var))
        {
            self.line(format!("memset(&{0}_set, 0, sizeof {0}_set);", self.name(var)));
        }
        for &var in stmt.parts().sets {
            if self.probes().is_some_and(|probes| probes.privates.unset.contains(&var)) {
                self.line(format!("memset(&{0}_set, 1, sizeof {0}_set);", self.name(var)));
            }
        }
    }

    /// The callee's variables have ended.
    pub(in crate::codegen) fn after_routine(&mut self) {
        if self.item.is_some() && self.probes().is_some() {
            self.line("acc_p->privates = acc_privates;");
        }
    }

    /// Every site of the kernel and of its routines is in the work-item's iteration.
    pub(in crate::codegen) fn number_by(&mut self, item: &WorkItem) {
        let module = self.module;
        let each = |&var: &VarId| ParallelLoop {
            counter: module[var].name.clone(),
            directive: None,
            across_gangs: true,
        };
        self.probes()
            .into_iter()
            .for_each(|probes| probes.loops = item.coordinates().iter().map(each).collect());
    }

    pub(in crate::codegen) fn checked_item(&mut self, item: &WorkItem) {
        for (depth, &var) in item.coordinates().iter().enumerate() {
            self.line(format!("acc_p->iteration[{depth}] = {};", self.name(var)));
        }
        self.block(&item.body);
    }

    /// The site of the kernel's end has no text.
    pub(in crate::codegen) fn checked_meeting(&mut self, fences: Option<&Expr>, span: &Span) {
        let text = if fences.is_some() { "barrier" } else { "" };
        let fences = fences.map_or("0".into(), |fences| self.expr(fences));
        let site = self.add_site(Site::at(span.clone(), text.into())).unwrap_or(0);
        self.line(format!("acc_checked_meet(acc_p, {site}, {fences});"));
    }
}

/// The variables that `block` declares, and that may be used before they are set as a whole.
fn starting_unset(block: &[Stmt]) -> impl Iterator<Item = VarId> {
    block.iter().enumerate().filter_map(|(position, stmt)| {
        let StmtKind::Declare(var) = stmt.kind else { return None };
        follow(var, &block[position + 1..], false, &mut Vec::new()).is_none().then_some(var)
    })
}

/// Whether `var` is sure to be set after `block`, or None if it may be used too soon there.
/// `early` gathers the labels that are jumped to before it is set.
fn follow(var: VarId, block: &[Stmt], mut is_set: bool, early: &mut Vec<Label>) -> Option<bool> {
    for stmt in block {
        let is_assigned =
            |place: &Place, how| how == Use::Write && place.as_variable() == Some(var);
        let mut uses = stmt.uses();
        uses.retain(|(place, _)| place.owner() == Some(var));
        if !is_set && uses.iter().any(|&(place, how)| !is_assigned(place, how)) {
            return None;
        }
        let parts = stmt.parts();
        is_set |= !uses.is_empty() || parts.sets.contains(&&var);
        let ends = parts.blocks.iter().map(|inner| follow(var, inner, is_set, early));
        let is_set_by_all = ends.collect::<Option<Vec<_>>>()?.into_iter().all(|own| own);
        match stmt.kind {
            StmtKind::Block(_) | StmtKind::If(..) => is_set = is_set_by_all,
            StmtKind::Goto(label) if !is_set => early.push(label),
            StmtKind::Label(label) => is_set &= !early.contains(&label),
            _ => {}
        }
    }
    Some(is_set)
}

fn is_indexed(place: &Place) -> bool {
    match &place.kind {
        PlaceKind::Var(_) => false,
        PlaceKind::Field(record, _) => is_indexed(record),
        PlaceKind::Index(..) => true,
    }
}

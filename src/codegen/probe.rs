//! The checked variant's hooks in the writer, and what is known beforehand of each place they watch.

mod item;

use std::collections::BTreeMap;

use self::item::Privates;
use super::writer::{Variant, Writer};
use crate::analysis::update_operator;
use crate::ir::{
    BinaryOp, Expr, ExprKind, Kernel, Partition, Passing, Place, PlaceKind, ReductionOp, Stmt,
    StmtKind, Team, VarId,
};
use crate::source::Span;

/// `ACC_DEPTH` and `ACC_SITES`.
pub const DEPTH: usize = 4;
const MOST_SITES: usize = 1 << 13;

/// The flags of `acc_access`.
const WRITES: u16 = 1;
const ATOMIC: u16 = 2;
const AGGREGATE: u16 = 4;
const UNRACED: u16 = 8;
const BIT_FIELD: u16 = 16;
const ALIGNMENT_SHIFT: u16 = 8;

/// An access in the source.
#[derive(Clone)]
pub struct Site {
    pub span: Span,
    /// As the user wrote it.
    pub text: String,
    /// The variable that it starts from.
    pub root: Option<VarId>,
    pub writes: bool,
    pub atomic: bool,
    /// It is atomic, and writes only if it finds the value that it expects.
    pub compares: bool,
    /// Its statement folds a value into the place that it writes, as `x[i] += y` does.
    pub update: Option<ReductionOp>,
    /// The names of the variables in its subscripts.
    pub subscripts: Vec<String>,
    /// A subscript comes from memory, or from a computation on real numbers.
    pub indirect: bool,
    /// The parallel loops around it, outermost first.
    pub loops: Vec<ParallelLoop>,
    /// The start of the region's statement that it is in.
    pub statement: Span,
    /// Its loops stand for the ids of a work-item.
    pub in_work_item: bool,
}

impl Site {
    /// One that reads, and is in no loop.
    fn at(span: Span, text: String) -> Self {
        Self {
            text,
            root: None,
            writes: false,
            atomic: false,
            compares: false,
            update: None,
            subscripts: Vec::new(),
            indirect: false,
            loops: Vec::new(),
            statement: span.clone(),
            in_work_item: false,
            span,
        }
    }

    /// There are so many that some have been left unchecked.
    pub fn overflow(sites: &[Self]) -> bool {
        sites.len() == MOST_SITES
    }
}

#[derive(Clone, PartialEq)]
pub struct ParallelLoop {
    pub counter: String,
    /// None if the loop has no directive.
    pub directive: Option<Span>,
    pub across_gangs: bool,
}

#[derive(Default)]
pub struct Probes {
    pub sites: Vec<Site>,
    /// The position among the kernel's parameters of each variable that has an area of its own.
    areas: BTreeMap<VarId, usize>,
    loops: Vec<ParallelLoop>,
    /// The statement in hand with its operator, and the region's statement around it.
    current: Option<(Span, Option<ReductionOp>)>,
    outermost: Option<Span>,
    compares: bool,
    /// The scalars that an iteration should write before it reads them.
    carried: Vec<VarId>,
    /// The gangs' results are being combined, which waits for them all.
    unraced: bool,
    privates: Privates,
}

/// The variable that a place is part of, or that holds the pointer which leads to it.
fn root(place: &Place, through_memory: bool) -> Option<VarId> {
    match &place.kind {
        PlaceKind::Var(var) => Some(*var),
        PlaceKind::Field(record, _) => root(record, through_memory),
        PlaceKind::Index(pointer, _) => match &pointer.uncast().kind {
            ExprKind::Address(array) => root(array, through_memory),
            ExprKind::Load(holder) if through_memory => root(holder, true),
            ExprKind::Load(holder) => holder.as_variable(),
            _ => None,
        },
    }
}

fn compares(stmt: &Stmt) -> bool {
    let StmtKind::Atomic { value: Some(value), .. } = &stmt.kind else { return false };
    matches!(&value.kind, ExprKind::Select(test, ..) if matches!(test.kind, ExprKind::Binary(BinaryOp::Eq, ..)))
}

impl Writer<'_> {
    pub(super) fn probes(&mut self) -> Option<&mut Probes> {
        if let Variant::Checked(probes) = &mut self.variant { Some(probes) } else { None }
    }

    pub(super) fn probe_areas(&mut self, kernel: &Kernel) {
        let module = self.module;
        let Some(probes) = self.probes() else { return };
        // A pointer that is itself in memory has that memory for its area, and not its target.
        let own = kernel.parameters.iter().enumerate().filter(|(_, parameter)| {
            matches!(parameter.passing, Passing::Value) == module[parameter.var].ty.is_pointer()
        });
        probes.areas = own.map(|(position, parameter)| (parameter.var, position)).collect();
    }

    pub(super) fn probe_kernel(&mut self, kernel: &Kernel) {
        self.probe_areas(kernel);
        let Some(probes) = self.probes() else { return };
        probes.unraced = false;
        self.line("acc_probe acc_own = acc_start_probe(acc_checks), *acc_p = &acc_own;");
        let parameters: Vec<VarId> = kernel.parameters.iter().map(|own| own.var).collect();
        self.describe_privates(&kernel.body, &parameters);
    }

    /// Writes one of the statements of a kernel's own body.
    pub(super) fn outermost(&mut self, stmt: &Stmt) {
        if let Some(probes) = self.probes() {
            let directive = match &stmt.kind {
                StmtKind::Partition(partition) => partition.directives.first().cloned().flatten(),
                _ => None,
            };
            probes.outermost = Some(directive.unwrap_or(stmt.span.clone()));
            probes.unraced |= matches!(stmt.kind, StmtKind::LastGang(_));
        }
        self.block(std::slice::from_ref(stmt));
    }

    pub(super) fn probe_statement(&mut self, stmt: &Stmt) {
        if let Some(probes) = self.probes() {
            let update = match &stmt.kind {
                StmtKind::Assign(place, value) => update_operator(place, value),
                _ => None,
            };
            probes.current = Some((stmt.span.clone(), update));
            probes.compares = compares(stmt);
            self.before_item_statement(stmt);
        }
    }

    pub(super) fn probe_barrier(&mut self, team: Team) {
        if self.probes().is_some() {
            self.line(format!("acc_passed(acc_p, {});", super::kernel::team_name(team)));
        }
    }

    /// Writes a partition's body, which knows its iteration.
    pub(super) fn iteration(&mut self, partition: &Partition) {
        let module = self.module;
        let Some(probes) = self.probes() else { return self.block(&partition.body) };
        let (depth, carried) = (probes.loops.len(), probes.carried.len());
        let counters: Vec<_> = partition
            .axes
            .iter()
            .flat_map(|axis| axis.counters.iter().map(|counter| (counter.var, axis.spread)))
            .collect();
        for ((var, spread), directive) in counters.iter().zip(&partition.directives) {
            probes.loops.push(ParallelLoop {
                counter: module[*var].name.clone(),
                directive: directive.clone(),
                across_gangs: spread.gangs.is_some(),
            });
        }
        probes.carried.extend(&partition.carried);
        for (position, (var, _)) in (depth..DEPTH).zip(counters) {
            let line = format!("acc_p->iteration[{position}] = {};", self.variable(var));
            self.line(line);
        }
        for &var in &partition.carried {
            self.line(format!("acc_bool {}_set = 0;", self.name(var)));
        }
        self.block(&partition.body);
        if let Some(probes) = self.probes() {
            probes.loops.truncate(depth);
            probes.carried.truncate(carried);
        }
    }

    fn site(&mut self, place: &Place, how: u16) -> Option<usize> {
        let module = self.module;
        let probes = self.probes()?;
        let ((span, update), compares) = (probes.current.clone()?, probes.compares);
        let parts = || {
            place
                .inputs()
                .into_iter()
                .filter(|input| input.ty.is_integer())
                .flat_map(Expr::descendants)
        };
        self.add_site(Site {
            root: root(place, true),
            writes: how & WRITES != 0,
            atomic: how & ATOMIC != 0,
            compares: compares && how & ATOMIC != 0,
            update,
            subscripts: parts()
                .filter_map(Expr::as_variable)
                .map(|var| module[var].name.clone())
                .collect(),
            indirect: parts().any(|part| {
                part.ty.float().is_some()
                    || (matches!(part.kind, ExprKind::Load(_)) && part.as_variable().is_none())
            }),
            ..Site::at(span, module.show_place(place))
        })
    }

    fn add_site(&mut self, site: Site) -> Option<usize> {
        let in_work_item = self.item.is_some();
        let probes = self.probes().filter(|probes| probes.sites.len() < MOST_SITES)?;
        let statement = probes.outermost.clone().unwrap_or(site.statement.clone());
        probes.sites.push(Site { loops: probes.loops.clone(), statement, in_work_item, ..site });
        Some(probes.sites.len() - 1)
    }

    /// The place, reached through `acc_access` if it is in memory and this is the checked variant.
    /// `hash` is that of the value to be stored.
    pub(super) fn accessed(
        &mut self,
        place: &Place,
        writes: bool,
        atomic: bool,
        hash: &str,
    ) -> String {
        if self.probes().is_none() || (self.is_local(place) && !self.is_described(place)) {
            return self.place(place);
        }
        let mut how = u16::from(writes) * WRITES + u16::from(atomic) * ATOMIC;
        how |= u16::from(self.module.bit_field(place).is_some()) * BIT_FIELD;
        self.through(place, |this, whole| {
            let (address, size) = (this.address(whole), this.size_of(&whole.ty));
            this.checked_address(whole, &address, &size, how, hash)
        })
    }

    fn checked_address(
        &mut self,
        place: &Place,
        address: &str,
        size: &str,
        mut how: u16,
        hash: &str,
    ) -> String {
        let (origin, is_item) = match &self.item {
            Some(item) => (
                item.origins.of(place).only().or(place.owner().filter(|_| self.is_local(place))),
                true,
            ),
            None => (root(place, false), false),
        };
        how |= (self.alignment(place) - 1) << ALIGNMENT_SHIFT;
        let is_local = self.is_local(place);
        let (Some(site), Some(probes)) = (self.site(place, how), self.probes()) else {
            return address.to_owned();
        };
        how |= u16::from(probes.unraced) * UNRACED + u16::from(!place.ty.is_scalar()) * AGGREGATE;
        let head = format!("acc_p, (void *){address}, {size}, {site}");
        let area = origin.and_then(|var| probes.areas.get(&var)).filter(|_| !is_local);
        let access = match (area.copied(), origin) {
            (Some(area), _) => format!("acc_access({head}, {area}, {how}, {hash})"),
            _ if !is_item => format!("acc_access({head}, -1, {how}, {hash})"),
            (None, Some(var)) => format!("acc_private_access({head}, {}, {how})", var.0),
            (None, None) => format!("acc_any_access({head}, -1, {how}, {hash})"),
        };
        self.subscript_checks(place, site)
            .into_iter()
            .fold(access, |rest, own| format!("({own}, {rest})"))
    }

    /// What a work-item's access must be aligned to, if that is in doubt. A vector's first component
    /// stands for it.
    fn alignment(&self, place: &Place) -> u16 {
        let whole = match &place.kind {
            PlaceKind::Field(vector, 0) if self.module.vector(&vector.ty).is_some() => vector,
            _ => place,
        };
        let is_in_doubt = self.item.as_ref().is_some_and(|item| item.casts_pointers);
        self.module.align(&whole.ty).filter(|_| is_in_doubt).unwrap_or(1) as u16
    }

    /// What must hold for a library function to be given these arguments, in the checked variant.
    pub(super) fn library_guard(&mut self, name: &str, arguments: &[Expr]) -> String {
        let mut conditions = Vec::new();
        for (position, pointer) in
            arguments.iter().enumerate().filter(|(_, argument)| argument.ty.is_pointer())
        {
            if self.probes().is_none() {
                break;
            }
            let target = pointer.clone().index(Expr::long(0));
            let size = if name.starts_with("mem") {
                self.expr(&arguments[2])
            } else {
                self.size_of(&target.ty)
            };
            let how = if name == "memcpy" && position == 1 { 0 } else { WRITES };
            let address = self.expr(pointer);
            conditions.push(format!(
                "{} == (void *){address}",
                self.checked_address(&target, &address, &size, how, "acc_thread_number")
            ));
        }
        if conditions.is_empty() {
            String::new()
        } else {
            format!("if ({}) ", conditions.join(" && "))
        }
    }

    /// An expression to evaluate at each use of a scalar that may have no value of its own yet.
    pub(super) fn scalar_check(&mut self, place: &Place, writes: bool) -> Option<String> {
        self.carried(place, writes).or_else(|| self.flagged(place, writes))
    }

    /// For one that may carry a value between iterations.
    fn carried(&mut self, place: &Place, writes: bool) -> Option<String> {
        let var = place
            .as_variable()
            .filter(|var| self.probes().is_some_and(|probes| probes.carried.contains(var)))?;
        let (site, set) = (self.site(place, u16::from(writes))?, format!("{}_set", self.name(var)));
        let problem = if writes { "ACC_CARRIED_OUT" } else { "ACC_CARRIED_IN" };
        let note = format!("{set} ? (void)0 : acc_note(*acc_p, {problem}, {site}, 0, 0, 0, 0)");
        Some(if writes { format!("({note}), {set} = 1") } else { format!("({note})") })
    }
}

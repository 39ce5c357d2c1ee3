//! Keeps the array elements that a run of assignments uses in registers.
//!
//! A GPU's compiler moves no load before a store to the same array, unless their addresses are close. A thread
//! then waits for each load in turn. So a *run* loads its elements at its start, all at once, and stores each
//! when it has its last value. Short loops are unrolled into the run.
//!
//! Two elements of one array are distinct if some subscript differs by a constant, which assumes that subscripts
//! stay within their dimensions.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::access::{PathStep, paths};
use super::symbolic::SymbolicContext;
use crate::base::source::Span;
use crate::model::ir::{
    BinaryOp, Expr, ExprKind, For, Kernel, Module, Place, PlaceKind, Stmt, StmtKind, Type, Use,
    VarId, VarSet, changed, mentioned, used,
};

/// A run ends once it has this many elements, so that its doubles fit in a thread's 255 registers.
const MAX_ELEMENTS: usize = 80;
/// The limits on a loop that is unrolled: its trips, and the statements that it becomes.
const MAX_TRIPS: i64 = 8;
const MAX_UNROLLED: usize = 160;
/// A variable's value is followed up to this many nodes, since an expression can grow without bound.
const MAX_SIZE: usize = 60;

/// A part of a block.
pub enum Segment<'a> {
    Run(Run<'a>),
    Other(&'a Stmt),
}

#[derive(Default)]
pub struct Run<'a> {
    pub steps: Vec<Step<'a>>,
    pub elements: Vec<Element>,
    /// The value of each variable that the steps assign, in terms of the run's start, if it can be put so.
    values: BTreeMap<VarId, Option<Expr>>,
}

/// An assignment or a declaration.
pub struct Step<'a> {
    pub stmt: Cow<'a, Stmt>,
    /// The places that it uses, with the positions of their elements.
    pub places: Vec<(Place, usize)>,
}

pub struct Element {
    /// Where it is, in terms of the variables at the run's start.
    pub place: Place,
    pub span: Span,
    pub root: VarId,
    pub path: Vec<PathStep>,
    /// Whether the run uses the value that it has at the start.
    pub is_loaded: bool,
    /// The position of the last step that assigns it.
    pub last_store: Option<usize>,
    /// Whether it is accessed under no condition, so that its address is valid.
    pub is_certain: bool,
    /// Whether it is certain, and no store can reach it in another way.
    pub is_in_register: bool,
}

/// Cuts one kernel's blocks into runs.
pub struct ScalarReplacement<'m> {
    pub(super) symbolic: SymbolicContext<'m>,
    /// The parameters whose memory no other reaches.
    unaliased: VarSet,
    /// The variables that a pointer or a routine may change.
    pub(super) escaped: VarSet,
}

impl<'m> ScalarReplacement<'m> {
    pub fn new(module: &'m Module, kernel: &Kernel) -> Self {
        let changed = changed(&kernel.body);
        let unaliased = kernel.parameters.iter().filter(|it| it.unaliased).map(|it| it.var);
        let has_elements = |var: &VarId| match &module[*var].ty {
            Type::Pointer(_) => !changed.contains(var),
            ty => !ty.is_scalar(),
        };
        Self {
            symbolic: SymbolicContext::new(module, &[]),
            unaliased: unaliased.filter(has_elements).collect(),
            escaped: &used(&kernel.body, &[Use::Escape]) | &module.globals_of_callees(&kernel.body),
        }
    }

    pub fn segments<'a>(&self, block: &'a [Stmt]) -> Vec<Segment<'a>> {
        let (mut segments, mut run) = (Vec::new(), Run::default());
        for stmt in block {
            let Some(steps) = self.straightened(stmt) else {
                segments.extend(std::mem::take(&mut run).finish());
                segments.push(Segment::Other(stmt));
                continue;
            };
            for step in steps {
                if run.elements.len() >= MAX_ELEMENTS || self.needs_new_value(&run, &step) {
                    segments.extend(std::mem::take(&mut run).finish());
                }
                self.add(&mut run, step);
            }
        }
        segments.extend(run.finish());
        segments
    }

    /// A statement as the steps of a run. None if it branches, or follows a pointer that may lead anywhere.
    fn straightened<'a>(&self, stmt: &'a Stmt) -> Option<Vec<Cow<'a, Stmt>>> {
        let is_traced =
            |(place, _): &(&Place, Use)| place.owner().is_some() || self.locate(place).is_some();
        match &stmt.kind {
            StmtKind::Declare(_) | StmtKind::Assign(..) => {
                stmt.uses().iter().all(is_traced).then(|| vec![Cow::Borrowed(stmt)])
            }
            StmtKind::Block(body) => self.all_straightened(body),
            StmtKind::For(counted) => self.unrolled(counted, &stmt.span),
            _ => None,
        }
    }

    fn all_straightened<'a>(&self, block: &'a [Stmt]) -> Option<Vec<Cow<'a, Stmt>>> {
        let parts = block.iter().map(|stmt| self.straightened(stmt));
        Some(parts.collect::<Option<Vec<_>>>()?.concat())
    }

    fn unrolled<'a>(&self, counted: &'a For, span: &Span) -> Option<Vec<Cow<'a, Stmt>>> {
        let For { counter, body, .. } = counted;
        let trips = counter.trips().constant().filter(|trips| (0..=MAX_TRIPS).contains(trips))?;
        let (start, step) = counter.start.constant().zip(counter.step.constant())?;
        let steps = self.all_straightened(body)?;
        let fits = (steps.len() + 1) * trips as usize <= MAX_UNROLLED;
        (fits && !changed(body).contains(&counter.var)).then_some(())?;
        let count = |trip: i64| {
            let value =
                Expr::int(start.wrapping_add(trip.wrapping_mul(step)), counter.start.ty.clone());
            Cow::Owned(self.symbolic.module.assign(counter.var, value, span))
        };
        let trip = |trip| std::iter::once(count(trip)).chain(steps.iter().cloned());
        Some((0..trips).flat_map(trip).chain([count(trips)]).collect())
    }

    /// The unaliased parameter that a place is in, and the path from there.
    pub(super) fn locate(&self, place: &Place) -> Option<(VarId, Vec<PathStep>)> {
        let [(root, path)] = <[_; 1]>::try_from(paths(&self.symbolic, place)).ok()?;
        let is_direct = path.iter().skip(1).all(|step| *step != PathStep::Follow);
        (self.unaliased.contains(&root) && is_direct).then_some((root, path))
    }

    /// The places of a statement that are parts of unaliased parameters, its store last.
    fn accesses<'s>(&self, stmt: &'s Stmt) -> impl Iterator<Item = (&'s Place, Use)> {
        stmt.uses().into_iter().filter(|(place, how)| {
            let is_scalar_variable = place.as_variable().is_some() && place.ty.is_scalar();
            *how != Use::Escape && !is_scalar_variable && self.locate(place).is_some()
        })
    }

    /// Whether a subscript needs a value that cannot be had at the run's start, such as an index from memory.
    fn needs_new_value(&self, run: &Run, stmt: &Stmt) -> bool {
        let inputs = self.accesses(stmt).flat_map(|(place, _)| place.inputs());
        inputs.flat_map(Expr::variables).any(|var| run.values.get(&var) == Some(&None))
    }

    fn add<'a>(&self, run: &mut Run<'a>, stmt: Cow<'a, Stmt>) {
        let (certain, mut places) = (certain_loads(&stmt), Vec::new());
        for (place, how) in self.accesses(&stmt) {
            let position = self.element(run, place, how, &stmt.span);
            let element = &mut run.elements[position];
            element.is_certain |= how == Use::Write || certain.contains(&place);
            if how == Use::Write {
                element.last_store = Some(run.steps.len());
            }
            places.push((place.clone(), position));
        }
        if let StmtKind::Assign(place, value) = &stmt.kind
            && let Some(var) = place.owner().filter(|&var| self.symbolic.module[var].ty.is_scalar())
        {
            let value = run
                .at_start(value)
                .filter(|it| it.ty.is_integer() && place.as_variable().is_some());
            run.values.insert(var, value.filter(|it| it.descendants().count() <= MAX_SIZE));
        }
        run.steps.push(Step { stmt, places });
    }

    /// The position of a place's element, which is added if this is its first use.
    fn element(&self, run: &mut Run, place: &Place, how: Use, span: &Span) -> usize {
        let start = run
            .place_at_start(place, span)
            .filter(|it| it.ty.is_arithmetic() && !counts_from_element(it));
        let exact = start.as_ref().and_then(|place| self.locate(place));
        let (root, path) = exact.unwrap_or_else(|| {
            let (root, _) = self.locate(place).expect("only located places are accesses");
            (root, vec![PathStep::Anywhere])
        });
        let is_same = |it: &Element| it.root == root && it.path == path && it.is_exact();
        run.elements.iter().position(is_same).unwrap_or_else(|| {
            run.elements.push(Element {
                place: start.unwrap_or_else(|| place.clone()),
                span: span.clone(),
                root,
                path,
                is_loaded: how == Use::Read,
                last_store: None,
                is_certain: false,
                is_in_register: false,
            });
            run.elements.len() - 1
        })
    }
}

impl<'a> Run<'a> {
    /// An expression of scalars, in terms of their values at the run's start.
    fn at_start(&self, expr: &Expr) -> Option<Expr> {
        let is_known = |(place, _): (&Place, Use)| {
            let var = place.as_variable().filter(|_| place.ty.is_scalar());
            var.is_some_and(|var| self.values.get(&var) != Some(&None))
        };
        let mut expanded = expr.uses().all(is_known).then(|| expr.clone())?;
        expanded.substitute(&mut |part| self.values.get(&part.as_variable()?)?.clone());
        Some(expanded)
    }

    fn place_at_start(&self, place: &Place, span: &Span) -> Option<Place> {
        let mut start = place.clone();
        for input in start.inputs_mut() {
            *input = self.at_start(input)?;
        }
        // Extents are in the types, where nothing is substituted.
        let extents = &needed_variables(place, span)
            - &place.inputs().into_iter().flat_map(Expr::variables).collect();
        extents.iter().all(|var| !self.values.contains_key(var)).then_some(start)
    }

    fn finish(mut self) -> Option<Segment<'a>> {
        for position in 0..self.elements.len() {
            let element = &self.elements[position];
            let is_harmless = |(at, other): (usize, &Element)| {
                let are_only_read = element.last_store.or(other.last_store).is_none();
                at == position || are_only_read || element.is_distinct_from(other)
            };
            self.elements[position].is_in_register = element.is_exact()
                && element.is_certain
                && self.elements.iter().enumerate().all(is_harmless);
        }
        (!self.steps.is_empty()).then_some(Segment::Run(self))
    }
}

impl Element {
    pub(super) fn is_exact(&self) -> bool {
        !self.path.contains(&PathStep::Anywhere)
    }

    fn is_distinct_from(&self, other: &Self) -> bool {
        let differ = |steps| match steps {
            (&PathStep::Field(a), &PathStep::Field(b)) => a != b,
            // Unsigned subscripts wrap.
            (PathStep::At(a), PathStep::At(b)) => {
                (a - b).as_constant().is_some_and(|it| it as u32 != 0)
            }
            _ => false,
        };
        self.root != other.root || self.path.iter().zip(&other.path).any(differ)
    }
}

/// Whether a place is some way from the address of an element or a member, and so may lie outside that one's array.
fn counts_from_element(place: &Place) -> bool {
    match &place.kind {
        PlaceKind::Var(_) => false,
        PlaceKind::Field(record, _) => counts_from_element(record),
        PlaceKind::Index(pointer, _) => match &pointer.without_extents().kind {
            ExprKind::Address(start) => {
                pointer.ty.element() == Some(&start.ty) || counts_from_element(start)
            }
            ExprKind::Load(_) => false,
            _ => true,
        },
    }
}

/// The variables that a place's address depends on, extents included.
pub(super) fn needed_variables(place: &Place, span: &Span) -> VarSet {
    mentioned(&[StmtKind::Zero(place.clone()).at(span)])
}

/// The places that a statement reads whatever the values of its conditions.
fn certain_loads(stmt: &Stmt) -> Vec<&Place> {
    let (parts, mut found) = (stmt.parts(), Vec::new());
    let mut pending = [parts.exprs, parts.place.map_or(Vec::new(), Place::inputs)].concat();
    while let Some(expr) = pending.pop() {
        match &expr.kind {
            ExprKind::Select(first, ..)
            | ExprKind::Binary(BinaryOp::And | BinaryOp::Or, first, _) => pending.push(first),
            kind => {
                found.extend(if let ExprKind::Load(place) = kind { Some(&**place) } else { None });
                pending.extend(expr.operands());
            }
        }
    }
    found
}

//! Kernels as they would be if some arrays were stored in another order, for a trial of their speed.
//!
//! The dimension along which the lanes run becomes the innermost. The members of a struct count as a dimension, so an
//! array of structs becomes an array for each member. The data is not moved, so the results mean nothing.

use std::collections::BTreeMap;

use super::advice_queries::{LaneAccess, Stride, lane_accesses};
use crate::model::ir::{
    BinaryOp, Expr, ExprKind, Extent, Kernel, Module, Place, PlaceKind, Stmt, Type, VarId,
    statements,
};

/// An array to store in another order.
pub struct Transposition {
    pub array: VarId,
    /// The position of the dimension that becomes the innermost, from the outermost.
    dimension: usize,
    /// The lengths of all dimensions, the outermost first.
    lengths: Vec<i64>,
    /// The counter of the lanes.
    pub lane: VarId,
    /// Whether its elements are structs.
    pub has_members: bool,
}

/// What a launch says of an array's bytes, and of an integer's value.
pub struct LaunchValues<'a> {
    pub bytes: &'a dyn Fn(VarId) -> Option<u64>,
    pub value: &'a dyn Fn(VarId) -> Option<i64>,
}

/// A number's place, as the start of its array and a subscript for each dimension.
struct Subscripted<'p> {
    array: VarId,
    start: &'p Expr,
    subscripts: Vec<Expr>,
    /// Those of all dimensions but the outermost.
    extents: Vec<Extent>,
}

/// The arrays of real numbers whose accesses are mostly far apart, all along one dimension.
pub fn transpositions(
    module: &Module,
    kernels: &[Kernel],
    launch: &LaunchValues,
) -> Vec<Transposition> {
    let mut by_array: BTreeMap<VarId, Vec<LaneAccess>> = BTreeMap::new();
    for access in kernels.iter().flat_map(|kernel| lane_accesses(module, kernel)) {
        by_array.entry(access.array).or_default().push(access);
    }
    let transposition = |(array, accesses): (VarId, Vec<LaneAccess>)| {
        let with = |stride| accesses.iter().filter(move |it| it.stride == stride);
        let first = with(Stride::Far).next().or_else(|| with(Stride::Near).next())?;
        let dimension = first.dimension?;
        if accesses.iter().any(|it| it.stride != Stride::Same && it.dimension != Some(dimension)) {
            return None;
        }

        let uses = kernels.iter().flat_map(|it| statements(&it.body)).flat_map(Stmt::uses);
        let mut elements = uses.filter_map(|(place, _)| Some((place, subscripted(module, place)?)));
        let (place, element) = elements.find(|(_, it)| it.array == array)?;
        let length = |extent: &Extent| match *extent {
            Extent::Fixed(length) => Some(length as i64),
            Extent::Runtime(length) | Extent::Strided { length, .. } => (launch.value)(length),
            Extent::Unknown => None,
        };
        let mut lengths: Vec<i64> = element.extents.iter().map(length).collect::<Option<_>>()?;
        let row = lengths
            .iter()
            .try_fold(module.size(&place.ty)? as i64, |row, it| row.checked_mul(*it))?;
        let bytes = (launch.bytes)(array)? as i64;
        (row > 0 && bytes % row == 0 && dimension < lengths.len()).then_some(())?;
        lengths.insert(0, bytes / row);
        let has_members = matches!(place.kind, PlaceKind::Field(..));
        Some(Transposition { array, dimension, lengths, lane: first.lane, has_members })
    };
    by_array.into_iter().filter_map(transposition).collect()
}

/// Makes `block` use the arrays in their new order.
pub fn transpose(module: &Module, block: &mut [Stmt], all: &[Transposition]) {
    for stmt in block {
        let parts = stmt.parts_mut();
        parts.exprs.into_iter().for_each(|expr| transpose_loads(module, expr, all));
        parts.place.into_iter().for_each(|place| transpose_place(module, place, all));
        parts.blocks.into_iter().for_each(|inner| transpose(module, inner, all));
    }
}

fn transpose_loads(module: &Module, expr: &mut Expr, all: &[Transposition]) {
    match &mut expr.kind {
        ExprKind::Load(place) => transpose_place(module, place, all),
        _ => expr.operands_mut().into_iter().for_each(|it| transpose_loads(module, it, all)),
    }
}

fn transpose_place(module: &Module, place: &mut Place, all: &[Transposition]) {
    place.inputs_mut().into_iter().for_each(|input| transpose_loads(module, input, all));
    let Some(Subscripted { array, start, subscripts, .. }) = subscripted(module, place) else {
        return;
    };
    let Some(order) =
        all.iter().find(|it| it.array == array && it.lengths.len() == subscripts.len())
    else {
        return;
    };
    let mut dimensions = Vec::from_iter(subscripts.into_iter().zip(&order.lengths));
    dimensions[order.dimension..].rotate_left(1);
    let offset = dimensions.into_iter().fold(Expr::long(0), |outer, (subscript, &length)| {
        outer
            .binary(BinaryOp::Mul, Expr::long(length))
            .binary(BinaryOp::Add, subscript.convert(&Type::LONG))
    });
    *place = start.clone().convert(&place.ty.clone().pointer()).index(offset);
}

/// None unless the place is a real number in an array, or in an array of structs whose members have its type.
fn subscripted<'p>(module: &Module, place: &'p Place) -> Option<Subscripted<'p>> {
    let (mut subscripts, mut extents, mut part) = (Vec::new(), Vec::new(), place);
    matches!(place.ty, Type::Float(_)).then_some(())?;
    if let PlaceKind::Field(record, position) = &place.kind {
        let fields = module.fields(&record.ty);
        let is_packed =
            module.size(&record.ty) == Some(fields.len() as u64 * module.size(&place.ty)?);
        (is_packed && fields.iter().all(|it| it.ty == place.ty)).then_some(())?;
        subscripts.push(Expr::long(*position as i64));
        extents.push(Extent::Fixed(fields.len() as u64));
        part = record;
    }
    loop {
        let PlaceKind::Index(start, subscript) = &part.kind else { return None };
        subscripts.insert(0, subscript.clone());
        let (ExprKind::Load(holder) | ExprKind::Address(holder)) = &start.without_extents().kind
        else {
            return None;
        };
        if let Some(array) = holder.as_variable() {
            return Some(Subscripted { array, start, subscripts, extents });
        }
        let Type::Array(_, extent) = &holder.ty else { return None };
        extents.insert(0, *extent);
        part = holder;
    }
}

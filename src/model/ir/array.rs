//! How users subscript an array, and how that relates to the IR's one form of element.
//!
//! In the IR, every array is nested [`Type::Array`]s with the slowest dimension outermost, and an
//! element is a chain of [`PlaceKind::Index`] that count from 0. Lowering reduces subscripts to that
//! form: it subtracts each lower bound, and reverses the subscripts of a column-major array. Given
//! Fortran's `real a(0:9, 2:n)`, `a(i, j)` becomes `a[j - 2][i]` of type `[n - 1][10]f32`. Sizes,
//! dependence analysis and kernel text therefore need no [`ArrayShape`], which serves to give users
//! their subscripts back. Strides are part of the type: see [`Extent::Strided`].

use serde::{Deserialize, Serialize};

use super::{BinaryOp, Expr, ExprKind, Extent, Module, Place, PlaceKind, Type, VarId};

/// The subscripts of a variable or a field, or of the array that it points to. The default is C's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ArrayShape {
    pub order: ArrayOrder,
    /// One for each dimension, in the order that users write them. Empty only in the default shape.
    pub lower_bounds: Vec<LowerBound>,
    /// If its type has no extents: the variables from which its language works them out.
    #[serde(default)]
    pub descriptor: Vec<VarId>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum ArrayOrder {
    /// The last subscript moves through adjacent elements.
    #[default]
    RowMajor,
    /// The first subscript does.
    ColumnMajor,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum LowerBound {
    Fixed(i64),
    /// Held by a variable of type [`Type::LONG`]. A field's bounds are never of this kind.
    Runtime(VarId),
    /// Held by the field at this position, in the record of the field that points to the array. The
    /// next field holds the upper bound. If the first bound does not directly follow the pointer, the
    /// field before each bound holds a stride, and the field after the pointer its unit in bytes.
    Stored(usize),
}

impl LowerBound {
    /// None if only its record can tell.
    pub fn expr(self) -> Option<Expr> {
        self.in_record(None)
    }

    fn in_record(self, record: Option<&Place>) -> Option<Expr> {
        match self {
            Self::Fixed(bound) => Some(Expr::long(bound)),
            Self::Runtime(var) => Some(var.load_long()),
            Self::Stored(at) => Some(
                Place { kind: PlaceKind::Field(record?.clone().into(), at), ty: Type::LONG }.load(),
            ),
        }
    }
}

/// The subscript of the element at `offset`, without the subtraction that lowering has added.
fn subscript(offset: Expr, lower_bound: Expr) -> Expr {
    match offset.kind {
        ExprKind::Binary(BinaryOp::Sub, subscript, bound) if *bound == lower_bound => *subscript,
        _ => offset.convert(&Type::LONG).binary(BinaryOp::Add, lower_bound),
    }
}

impl ArrayShape {
    /// The variables that hold its lower bounds and its descriptor.
    pub fn variables(&self) -> impl Iterator<Item = VarId> {
        let bounds = self.lower_bounds.iter().filter_map(|bound| match bound {
            LowerBound::Runtime(var) => Some(*var),
            LowerBound::Fixed(_) | LowerBound::Stored(_) => None,
        });
        bounds.chain(self.descriptor.iter().copied())
    }

    /// Whether it is that of a pointer whose record holds the bounds.
    pub fn is_stored(&self) -> bool {
        matches!(self.lower_bounds[..], [LowerBound::Stored(_), ..])
    }

    /// The lower bound of the dimension whose elements lie closest together.
    pub fn innermost_bound(&self) -> Option<LowerBound> {
        match self.order {
            ArrayOrder::RowMajor => self.lower_bounds.last().copied(),
            ArrayOrder::ColumnMajor => self.lower_bounds.first().copied(),
        }
    }

    /// The lower bound of the dimension whose elements lie furthest apart.
    pub fn outermost_bound(&self) -> Option<LowerBound> {
        match self.order {
            ArrayOrder::RowMajor => self.lower_bounds.first().copied(),
            ArrayOrder::ColumnMajor => self.lower_bounds.last().copied(),
        }
    }

    /// Turns the IR's `offsets`, outermost first, into subscripts in the order that users write them.
    /// One offset too many is the 0 that follows a pointer to the whole array.
    pub fn subscripts(&self, offsets: Vec<Expr>) -> Vec<Expr> {
        self.subscripts_in(None, offsets)
    }

    fn subscripts_in(&self, record: Option<&Place>, mut offsets: Vec<Expr>) -> Vec<Expr> {
        let rank = self.lower_bounds.len();
        let Some(extra) = offsets.len().checked_sub(rank).filter(|_| rank > 0) else {
            return offsets;
        };
        offsets.drain(..extra);
        if self.order == ArrayOrder::ColumnMajor {
            offsets.reverse();
        }
        let bounds =
            self.lower_bounds.iter().map(|bound| bound.in_record(record).unwrap_or(Expr::long(0)));
        offsets.into_iter().zip(bounds).map(|(offset, bound)| subscript(offset, bound)).collect()
    }
}

impl Module {
    /// If `place` is an element: the array or pointer that users subscript, and their subscripts.
    pub fn subscripts<'p>(&self, place: &'p Place) -> Option<(&'p Expr, Vec<Expr>)> {
        let PlaceKind::Index(pointer, offset) = &place.kind else { return None };
        let (mut array, mut offsets) = (pointer, vec![offset.clone()]);
        while let ExprKind::Address(row) = &array.kind
            && let (PlaceKind::Index(outer, offset), true) = (&row.kind, row.ty.is_array())
            && !matches!(outer.without_extents().kind, ExprKind::Cast(_))
        {
            array = outer.without_extents();
            offsets.insert(0, offset.clone());
        }
        let (ExprKind::Load(holder) | ExprKind::Address(holder)) = &array.kind else {
            return Some((array, offsets));
        };
        let subscripts = match &holder.kind {
            PlaceKind::Var(var) => self[*var].shape.subscripts(offsets),
            PlaceKind::Field(record, at) => {
                self.fields(&record.ty)[*at].shape.subscripts_in(Some(record), offsets)
            }
            PlaceKind::Index(..) => offsets,
        };
        Some((array, subscripts))
    }

    /// The order and the lower bounds of an `array` that [`Self::subscripts`] has returned. None for
    /// the default shape.
    pub fn lower_bounds(&self, array: &Expr) -> Option<(ArrayOrder, Vec<Expr>)> {
        let (ExprKind::Load(holder) | ExprKind::Address(holder)) = &array.kind else { return None };
        let (shape, record) = match &holder.kind {
            PlaceKind::Var(var) => (&self[*var].shape, None),
            PlaceKind::Field(record, at) => (&self.fields(&record.ty)[*at].shape, Some(&**record)),
            PlaceKind::Index(..) => return None,
        };
        let bounds = shape.lower_bounds.iter().map(|bound| bound.in_record(record));
        Some((shape.order, bounds.collect::<Option<Vec<_>>>().filter(|it| !it.is_empty())?))
    }
}

impl Expr {
    /// If this is the start of a [strided](Extent::Strided) array: the bytes between its elements.
    pub fn byte_stride(&self) -> Option<Expr> {
        let ExprKind::Address(array) = &self.kind else { return None };
        match &array.ty {
            Type::Array(element, Extent::Strided { stride, .. })
                if self.ty.element() == Some(element) =>
            {
                Some(stride.load_long())
            }
            _ => None,
        }
    }
}

impl VarId {
    /// The value of a variable that holds an extent, a stride or a lower bound.
    pub(super) fn load_long(self) -> Expr {
        Place { kind: PlaceKind::Var(self), ty: Type::LONG }.load()
    }
}

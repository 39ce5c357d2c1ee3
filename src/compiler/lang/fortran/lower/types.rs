//! The types and ranks of variables, components and designators, from their declarations alone.

use std::rc::Rc;

use super::{Lowerer, Result, ast};
use crate::compiler::lang::fortran::scope::{Scope, Symbol};
use crate::compiler::lang::fortran::syntax::{Category, TypeSpec};
use crate::model::ir::{Float, Type};

#[derive(Clone)]
pub struct ObjectType {
    /// Opaque if device code cannot use it.
    pub element: Type,
    pub rank: usize,
    pub storage: Storage,
    pub is_polymorphic: bool,
    /// Its elements may lie apart.
    pub is_strided: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Storage {
    /// A scalar, or an array with these lower bounds and extents.
    Constant(Vec<(i64, u64)>),
    /// An array whose bounds are evaluated on entry to its scope.
    Explicit,
    AssumedSize,
    /// An array of assumed shape, a section, or an associate name.
    AssumedShape,
    Allocatable,
    Pointer,
}

impl ObjectType {
    /// Whether it is allocatable or a pointer.
    pub fn is_deferred(&self) -> bool {
        matches!(self.storage, Storage::Allocatable | Storage::Pointer)
    }
}

pub fn character() -> Type {
    Type::Opaque("the type `character`".into())
}

pub fn is_logical(ty: &Type) -> bool {
    matches!(ty, Type::Bool | Type::Int { signed: false, .. })
}

/// The type of the values that an object of type `ty` holds.
pub fn value_type(ty: &Type) -> Type {
    if is_logical(ty) { Type::Bool } else { ty.clone() }
}

pub fn is_integer(ty: &Type) -> bool {
    matches!(ty, Type::Int { signed: true, .. })
}

/// The kind of an intrinsic type.
pub fn kind_of(ty: &Type) -> Option<i64> {
    match ty {
        Type::Int { bytes, .. } => Some((*bytes).into()),
        Type::Bool => Some(4),
        _ => ty.float().map(|float| float.bytes() as i64),
    }
}

/// An intrinsic type, as a declaration writes it.
pub fn type_name(ty: &Type) -> Option<String> {
    let name = match ty {
        Type::Float(_) => "real",
        Type::Complex(_) => "complex",
        _ if is_logical(ty) => "logical",
        _ => "integer",
    };
    Some(format!("{name}({})", kind_of(ty)?))
}

pub fn intrinsic_type(category: Category, kind: i64) -> Type {
    let float = [(4, Float::Single), (8, Float::Double)].into_iter().find(|(it, _)| *it == kind);
    match (category, float) {
        (Category::Integer | Category::Logical, _) if [1, 2, 4, 8].contains(&kind) => {
            Type::Int { bytes: kind as u8, signed: category == Category::Integer }
        }
        (Category::Real | Category::Double, Some((_, float))) => Type::Float(float),
        (Category::Complex | Category::DoubleComplex, Some((_, float))) => Type::Complex(float),
        _ => Type::Opaque(format!("the kind {kind}").into()),
    }
}

/// A dimension's lower bound if it is given, and its upper bound if that is.
pub fn bounds(dimension: &ast::Expr) -> (Option<&ast::Expr>, Option<&ast::Expr>) {
    match dimension {
        ast::Expr::Triplet(parts) => (parts[0].as_ref(), parts[1].as_ref()),
        upper => (None, Some(upper)),
    }
}

impl Symbol {
    pub fn type_spec(&self) -> Option<TypeSpec> {
        self.variable().ty.clone().or_else(|| self.scope.implicit_type(&self.name))
    }
}

impl Lowerer<'_> {
    pub fn default_type(&self, category: Category) -> Type {
        intrinsic_type(category, self.default_kind(category))
    }

    fn default_kind(&self, category: Category) -> i64 {
        match category {
            Category::Integer | Category::Logical => self.settings.integer_kind,
            Category::Real | Category::Complex => self.settings.real_kind,
            Category::Double | Category::DoubleComplex => self.settings.double_kind,
        }
    }

    pub fn kind(
        &mut self,
        scope: &Rc<Scope>,
        category: Category,
        kind: Option<&ast::Expr>,
    ) -> Option<i64> {
        kind.map_or(Some(self.default_kind(category)), |kind| self.constant_in(scope, kind))
    }

    pub fn element_type(&mut self, scope: &Rc<Scope>, spec: &TypeSpec) -> Type {
        let opaque = |what: String| Type::Opaque(what.into());
        match spec {
            TypeSpec::Intrinsic(category, kind) => match self.kind(scope, *category, kind.as_ref())
            {
                Some(kind) => intrinsic_type(*category, kind),
                None => opaque("a kind that accscope cannot evaluate".into()),
            },
            TypeSpec::Character(_) => character(),
            TypeSpec::Procedure(_) => opaque("a procedure pointer".into()),
            TypeSpec::Derived { name, .. } => match self.find_type(scope, name) {
                Some(symbol) => Type::Record(self.record(&symbol)),
                None => opaque(format!("the type `{name}`")),
            },
        }
    }

    pub fn find_type(&self, scope: &Rc<Scope>, name: &str) -> Option<Symbol> {
        let mut symbols = self.scopes.lookup_all(scope, name).into_iter();
        symbols.find(|symbol| symbol.scope.types.contains_key(&symbol.name))
    }

    pub fn object_type(&mut self, symbol: &Symbol) -> Result<ObjectType> {
        let (scope, variable) = (&symbol.scope, symbol.variable());
        if let (Some(selector), Some(outer)) = (&variable.selector, &scope.parent) {
            return self.associated_type(outer, selector, variable.ty.as_ref());
        }
        let untyped = || self.untranslatable(format!("`{}` has no type", symbol.name));
        let (spec, dimensions) = (symbol.type_spec().ok_or_else(untyped)?, &variable.dimensions);
        // Old code gives a dummy of any size the last extent 1.
        let is_open = |upper: &ast::Expr| {
            *upper == ast::Expr::Star || (variable.is_dummy && *upper == ast::Expr::integer(1))
        };
        let storage = match dimensions.last().map(bounds) {
            _ if dimensions.iter().any(|it| matches!(it, ast::Expr::Invalid(_))) => {
                return Err(self.unsupported(format!("the rank of `{}`", symbol.name)));
            }
            _ if variable.has("allocatable") => Storage::Allocatable,
            _ if variable.has("pointer") => Storage::Pointer,
            Some((_, None)) => Storage::AssumedShape,
            Some((_, Some(ast::Expr::Star))) => Storage::AssumedSize,
            Some((None, Some(upper))) if is_open(upper) && !self.is_used_whole(symbol) => {
                Storage::AssumedSize
            }
            _ => {
                let constants = dimensions.iter().map(|it| self.constant_bounds(scope, it));
                constants.collect::<Option<_>>().map_or(Storage::Explicit, Storage::Constant)
            }
        };
        let may_stride = matches!(storage, Storage::AssumedShape | Storage::Pointer);
        Ok(ObjectType {
            element: self.element_type(scope, &spec),
            rank: dimensions.len(),
            storage,
            is_polymorphic: matches!(spec, TypeSpec::Derived { is_polymorphic: true, .. }),
            is_strided: may_stride && !dimensions.is_empty() && !variable.has("contiguous"),
        })
    }

    /// Whether the array's scope counts on its last extent, outside the arguments of calls.
    fn is_used_whole(&self, Symbol { scope, name }: &Symbol) -> bool {
        let is_array = |expr: &&ast::Expr| expr.as_name() == Some(name);
        let statements = scope.node.descendants().map(|node| node.statement.action());
        let mut exprs = statements
            .filter(|it| !matches!(it, ast::Statement::Call(_)))
            .flat_map(|it| it.exprs());
        exprs.any(|expr| {
            let is_bounded = |part: &&ast::Expr| match part {
                ast::Expr::Apply(array, list) => {
                    is_array(&&**array) && list.last().is_some_and(|last| bounds(last).1.is_some())
                }
                _ => false,
            };
            expr.descendants().filter(is_array).count()
                > expr.descendants().filter(is_bounded).count()
        })
    }

    fn constant_bounds(&mut self, scope: &Rc<Scope>, dimension: &ast::Expr) -> Option<(i64, u64)> {
        let (lower, upper) = bounds(dimension);
        let lower = lower.map_or(Some(1), |lower| self.constant_in(scope, lower))?;
        let extent = self.constant_in(scope, upper?)?.checked_sub(lower)?.checked_add(1)?;
        Some((lower, extent.max(0) as u64))
    }

    fn associated_type(
        &mut self,
        scope: &Rc<Scope>,
        selector: &ast::Expr,
        guard: Option<&TypeSpec>,
    ) -> Result<ObjectType> {
        let mut ty = self.designator_type(scope, selector).or_else(|_| {
            let (_, value) = self.in_new_body(scope, |this| this.value(selector))?;
            let is_logical = value.ty == Type::Bool;
            Ok(ObjectType {
                element: if is_logical {
                    self.default_type(Category::Logical)
                } else {
                    value.ty.clone()
                },
                rank: value.rank(),
                storage: Storage::AssumedShape,
                is_polymorphic: false,
                is_strided: false,
            })
        })?;
        if let Some(guard) = guard {
            ty.element = self.element_type(scope, guard);
            ty.is_polymorphic = matches!(guard, TypeSpec::Derived { is_polymorphic: true, .. });
        }
        match ty.storage {
            _ if ty.rank == 0 => ty.storage = Storage::Constant(Vec::new()),
            Storage::Constant(_) => {}
            _ => ty.storage = Storage::AssumedShape,
        }
        Ok(ty)
    }

    /// The type of `a(i)%b(:)`, whose subscripts may be any host code.
    pub fn designator_type(
        &mut self,
        scope: &Rc<Scope>,
        designator: &ast::Expr,
    ) -> Result<ObjectType> {
        let section = |ty: ObjectType, rank: usize| ObjectType {
            rank,
            storage: if rank == 0 { Storage::Constant(Vec::new()) } else { Storage::AssumedShape },
            is_strided: rank > 0,
            ..ty
        };
        match designator {
            ast::Expr::Name(name) => {
                let symbol =
                    self.scopes.variable(scope, name).map_err(|why| self.untranslatable(why))?;
                self.object_type(&symbol)
            }
            ast::Expr::Member(outer, name) => {
                let outer = self.designator_type(scope, outer)?;
                let ty = self.component(&outer.element, name)?.ty;
                Ok(if outer.rank > 0 { section(ty, outer.rank) } else { ty })
            }
            ast::Expr::Apply(array, subscripts) => {
                let ty = self.designator_type(scope, array)?;
                let ranges = subscripts.iter().filter(|it| matches!(it, ast::Expr::Triplet(_)));
                match (ty.rank == subscripts.len(), &**array) {
                    (_, ast::Expr::Member(outer, _))
                        if self.designator_type(scope, outer)?.rank > 0 =>
                    {
                        Ok(ty)
                    }
                    (true, _) => Ok(section(ty, ranges.count())),
                    _ => Err(self.invalid(format!("`{array}` has {} dimensions", ty.rank))),
                }
            }
            _ => Err(self.invalid("expected a variable or a section such as `a(1:n)`")),
        }
    }
}

//! Array constructors and their implied `do` loops.

use super::constant::{LONGEST, LONGEST_CHOICE, offsets_at};
use super::types::value_type;
use super::value::{Value, non_negative};
use super::{Lowerer, Result, ast};
use crate::compiler::lang::fortran::syntax::{LoopControl, TypeSpec};
use crate::model::ir::BinaryOp::{Add, Div, Lt, Mul, Sub};
use crate::model::ir::{Expr, Type};

/// An array with no more elements than this is spelt out among a constructor's scalars.
const SHORT: i64 = 32;

/// A run of a constructor's elements.
enum Piece {
    Scalars(Vec<Expr>),
    Array(Value),
}

impl Lowerer<'_> {
    pub fn constructor(&mut self, ty: Option<&str>, items: &[ast::Expr]) -> Result<Value> {
        let mut pieces = Vec::new();
        self.add_pieces(items, &mut pieces)?;
        let first = pieces.iter().find_map(|piece| match piece {
            Piece::Scalars(list) => list.first().map(|first| first.ty.clone()),
            Piece::Array(array) => Some(value_type(&array.ty)),
        });
        let ty = match ty.and_then(TypeSpec::parse) {
            Some((spec, _)) => value_type(&self.element_type(&self.body.scope.clone(), &spec)),
            None => first.unwrap_or(Type::INT),
        };
        let vectors = pieces.into_iter().map(|piece| match piece {
            Piece::Scalars(list) => self.vector(&ty, list),
            Piece::Array(array) => {
                let ty = ty.clone();
                Ok(Value::computed(ty.clone(), vec![array.size()], move |this, at| {
                    let element = this.load(&array, &offsets_at(at[0].clone(), &array.extents))?;
                    this.converted(element, &ty)
                }))
            }
        });
        match &vectors.collect::<Result<Vec<_>>>()?[..] {
            [] => self.vector(&ty, Vec::new()),
            vectors => Ok(joined(vectors)),
        }
    }

    /// An array of `items`. A long one is stored once, and not whenever an element is chosen.
    fn vector(&mut self, ty: &Type, items: Vec<Expr>) -> Result<Value> {
        let items = items.into_iter().map(|item| self.converted(item, ty));
        let items = items.collect::<Result<Vec<_>>>()?;
        let extents = vec![Expr::long(items.len() as i64)];
        if items.len() <= LONGEST_CHOICE {
            return Ok(Value::list(ty.clone(), extents, items));
        }
        let table = self.table(ty, &items);
        Ok(Value::computed(ty.clone(), extents, move |_, at| {
            let item = at[0].constant().and_then(|at| items.get(at as usize).cloned());
            Ok(item.unwrap_or_else(|| table.clone().index(at[0].clone()).load()))
        }))
    }

    fn add_pieces(&mut self, items: &[ast::Expr], pieces: &mut Vec<Piece>) -> Result<()> {
        for item in items {
            let value = match item {
                ast::Expr::ImpliedDo(inner, control) => match self.generated(inner, control)? {
                    Some(value) => value,
                    None => {
                        self.unrolled(control, |this| this.add_pieces(inner, pieces))?;
                        continue;
                    }
                },
                _ => self.value(item)?,
            };
            let is_short = value.size().constant().is_some_and(|size| size <= SHORT);
            let length = match pieces.last_mut() {
                _ if !is_short => {
                    pieces.push(Piece::Array(value));
                    pieces.len()
                }
                Some(Piece::Scalars(list)) => {
                    list.extend(self.items(&value)?);
                    list.len()
                }
                _ => {
                    pieces.push(Piece::Scalars(self.items(&value)?));
                    pieces.len()
                }
            };
            if length > LONGEST {
                return Err(self.unsupported("so long an array constructor"));
            }
        }
        Ok(())
    }

    pub fn has_constant_bounds(&mut self, control: &LoopControl) -> bool {
        self.collect(|this| this.trips(control))
            .is_ok_and(|(_, (.., trips))| trips.constant().is_some())
    }

    /// Has `lower` see each value of an implied `do`'s index in turn.
    pub fn unrolled(
        &mut self,
        control: &LoopControl,
        mut lower: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let (ty, (start, step, trips)) = (self.index_type(&control.counter)?, self.trips(control)?);
        let trips = trips.constant().filter(|&trips| trips <= LONGEST as i64);
        (0..trips.ok_or_else(|| self.unsupported("this implied `do`"))?).try_for_each(|at| {
            let index = Expr::long(at).binary(Mul, step.clone()).binary(Add, start.clone());
            let binding = (control.counter.clone(), Value::scalar(index.convert(&ty)));
            self.with_bindings(vec![binding], &mut lower)
        })
    }

    /// The array `(item, i = a, b)`, of any size. None unless there is one item, which is a scalar.
    fn generated(&mut self, items: &[ast::Expr], control: &LoopControl) -> Result<Option<Value>> {
        let [item] = items else { return Ok(None) };
        let (ty, (start, step, trips)) = (self.index_type(&control.counter)?, self.trips(control)?);
        let (scope, bindings) = (self.body.scope.clone(), self.body.bindings.clone());
        let (item, counter) = (item.clone(), control.counter.clone());
        let element = move |this: &mut Lowerer, at: &Expr| {
            let index = at.clone().binary(Mul, step.clone()).binary(Add, start.clone());
            let binding = vec![(counter.clone(), Value::scalar(index.convert(&ty)))];
            this.in_scope(&scope, [bindings.clone(), binding].concat(), |this| this.value(&item))
        };
        let first = self.collect(|this| element(this, &Expr::long(0))).ok();
        Ok(first.filter(|(_, first)| first.rank() == 0).map(|(_, first)| {
            Value::computed(value_type(&first.ty), vec![non_negative(trips)], move |this, at| {
                element(this, &at[0]).and_then(|value| this.load(&value, &[]))
            })
        }))
    }

    /// A loop's start, its step, and its number of iterations, which may be negative.
    fn trips(&mut self, control: &LoopControl) -> Result<(Expr, Expr, Expr)> {
        let (start, end) = (self.long(&control.start)?, self.long(&control.end)?);
        let step = control.step.as_ref().map_or(Ok(Expr::long(1)), |step| self.long(step))?;
        let trips =
            end.binary(Sub, start.clone()).binary(Add, step.clone()).binary(Div, step.clone());
        Ok((start, step, trips))
    }
}

/// The elements of these arrays of rank 1, one after another.
fn joined(vectors: &[Value]) -> Value {
    if let [only] = vectors {
        return only.clone();
    }
    let (front, back) = vectors.split_at(vectors.len() / 2);
    let (front, back) = (joined(front), joined(back));
    let middle = front.extents[0].clone();
    let length = middle.clone().binary(Add, back.extents[0].clone());
    Value::computed(front.ty.clone(), vec![length], move |this, at| {
        let is_front = at[0].clone().binary(Lt, middle.clone());
        let rest = [at[0].clone().binary(Sub, middle.clone())];
        this.either(is_front, |this| this.load(&front, at), |this| this.load(&back, &rest))
    })
}

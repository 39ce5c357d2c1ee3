//! Names, components, elements and sections.

use super::types::is_integer;
use super::value::{Contiguity, Memory, Value};
use super::{Lowerer, Result, ast};
use crate::model::ir::BinaryOp::{Add, Div, Mul, Sub};
use crate::model::ir::{Denoted, Expr, Type, UnaryOp, VarId};

/// One subscript of a section.
#[derive(Clone)]
pub enum Subscript {
    Scalar(Expr),
    /// The first and last subscript where they are given, and the step.
    Range(Option<Expr>, Option<Expr>, Expr),
    Vector(Value),
}

impl Lowerer<'_> {
    pub fn binding(&self, name: &str) -> Option<Value> {
        let mut bindings = self.body.bindings.iter().rev();
        bindings.find(|(bound, _)| bound == name).map(|(_, value)| value.clone())
    }

    pub fn named(&mut self, name: &str) -> Result<Value> {
        if let Some(value) = self.binding(name) {
            return Ok(value);
        }
        if self.body.assigned_pointers.contains(name) {
            return Err(self.unsupported(format!(
                "a use of `{name}` outside the block that assigns that pointer"
            )));
        }
        let symbol =
            self.scopes.variable(&self.body.scope, name).map_err(|why| self.untranslatable(why))?;
        let variable = symbol.variable();
        if variable.is_constant() {
            return self.constant_named(name, &symbol);
        }
        if variable.is_equivalenced {
            return Err(self.unsupported(format!("`{name}`, which is in an `equivalence`,")));
        }
        match self.local(&symbol)? {
            Some(value) => Ok(value),
            None => self.host_variable(name, &symbol),
        }
    }

    pub fn subscripts(&mut self, list: &[ast::Expr]) -> Result<Vec<Subscript>> {
        list.iter().map(|subscript| self.subscript(subscript)).collect()
    }

    fn subscript(&mut self, subscript: &ast::Expr) -> Result<Subscript> {
        let pinned = |this: &mut Self, value: Expr| match this.body.pins_subscripts {
            true => this.ir.spill(value),
            false => value,
        };
        if let ast::Expr::Triplet(parts) = subscript {
            let [first, last, step] = parts.each_ref().map(|part| {
                part.as_ref().map(|part| self.long(part).map(|it| pinned(self, it))).transpose()
            });
            return Ok(Subscript::Range(first?, last?, step?.unwrap_or(Expr::long(1))));
        }
        let value = self.value(subscript)?;
        match value.rank() {
            _ if !is_integer(&value.ty) => Err(self.unsupported("a subscript that is no integer")),
            0 => self
                .load(&value, &[])
                .map(|it| Subscript::Scalar(pinned(self, it).convert(&Type::LONG))),
            _ if self.body.pins_subscripts => {
                self.evaluated(&value, &value, None).map(Subscript::Vector)
            }
            _ => Ok(Subscript::Vector(value)),
        }
    }

    /// An element or a section of `array`.
    pub fn section(&mut self, array: Value, subscripts: &[Subscript]) -> Result<Value> {
        if subscripts.len() != array.rank() {
            return Err(self.unsupported("this number of subscripts"));
        }
        let (mut extents, mut byte_strides, mut offsets) = (Vec::new(), Vec::new(), Vec::new());
        let (mut is_partial, mut has_gaps) = (false, false);
        for (at, subscript) in subscripts.iter().enumerate() {
            let lower = array.lower_bounds[at].clone();
            let offset = |subscript: &Expr| subscript.clone().binary(Sub, lower.clone());
            offsets.push(match subscript {
                Subscript::Scalar(value) => {
                    is_partial = true;
                    Subscript::Scalar(offset(value))
                }
                Subscript::Range(first, last, step) => {
                    let is_unit = step.constant() == Some(1);
                    has_gaps |= is_partial || !is_unit;
                    is_partial |= first.is_some() || last.is_some();
                    let start = first.as_ref().map_or(Expr::long(0), offset);
                    let whole = array.extents[at].clone();
                    let length = match (first, last) {
                        (_, None) => whole.binary(Sub, start.clone()),
                        (first, Some(last)) => {
                            let first = first.clone().unwrap_or(lower.clone());
                            last.clone().binary(Sub, first.binary(Sub, Expr::long(1)))
                        }
                    };
                    let beyond = step.clone().binary(Sub, Expr::long(1));
                    let extent = length.binary(Add, beyond).binary(Div, step.clone());
                    self.limit_extent(&extent, &array.extents[at]);
                    extents.push(extent);
                    let strides = array.memory.iter().map(|it| it.byte_strides[at].clone());
                    byte_strides.extend(strides.map(|stride| stride.binary(Mul, step.clone())));
                    Subscript::Range(Some(start), None, step.clone())
                }
                Subscript::Vector(vector) => {
                    extents.extend(vector.extents.first().cloned());
                    subscript.clone()
                }
            });
        }
        let memory = array.memory.as_ref().filter(|_| byte_strides.len() == extents.len());
        let contiguity = |it: &Memory| if has_gaps { Contiguity::Gaps } else { it.contiguity };
        let memory = memory.map(|it| Memory { byte_strides, contiguity: contiguity(it) });
        let (ty, is_polymorphic) = (array.ty.clone(), array.is_polymorphic);
        let element = move |this: &mut Lowerer, at: &[Expr]| {
            let mut at = at.iter();
            let mut next = || at.next().cloned().unwrap_or(Expr::long(0));
            let offsets =
                offsets.iter().zip(&array.lower_bounds).map(|(offset, lower)| match offset {
                    Subscript::Scalar(offset) => Ok(offset.clone()),
                    Subscript::Range(start, _, step) => Ok(next()
                        .binary(Mul, step.clone())
                        .binary(Add, start.clone().unwrap_or(Expr::long(0)))),
                    Subscript::Vector(vector) => Ok(this
                        .load(vector, &[next()])?
                        .convert(&Type::LONG)
                        .binary(Sub, lower.clone())),
                });
            let offsets = offsets.collect::<Result<Vec<_>>>()?;
            this.element(&array, &offsets)
        };
        let value = match extents.is_empty() {
            true => Value::denoted(element(self, &[])?),
            false => Value { memory, ..Value::array(ty, extents, element) },
        };
        Ok(Value { is_polymorphic, ..value })
    }

    /// The component `name` of an object, or of each element of an array, with these subscripts.
    pub fn member(&mut self, outer: Value, name: &str, subscripts: &[Subscript]) -> Result<Value> {
        if outer.rank() == 0 {
            return self.member_of_scalar(&outer, name, subscripts);
        }
        let sample = Value::scalar(self.placeholder(&outer));
        let ty = self.collect(|this| this.member_of_scalar(&sample, name, subscripts))?.1.ty;
        let memory = outer.memory.clone().map(|it| Memory { contiguity: Contiguity::Gaps, ..it });
        let (extents, name, subscripts) =
            (outer.extents.clone(), name.to_owned(), subscripts.to_vec());
        let element = move |this: &mut Lowerer, at: &[Expr]| {
            let record = Value::denoted(this.element(&outer, at)?);
            let member = this.member_of_scalar(&record, &name, &subscripts)?;
            this.element(&member, &[])
        };
        Ok(Value { memory, ..Value::array(ty, extents, element) })
    }

    fn member_of_scalar(
        &mut self,
        outer: &Value,
        name: &str,
        subscripts: &[Subscript],
    ) -> Result<Value> {
        let object = self.element(outer, &[])?;
        if let (Type::Complex(_), "re" | "im") = (&outer.ty, name) {
            let part = if name == "re" { UnaryOp::Real } else { UnaryOp::Imaginary };
            return Ok(Value::scalar(object.value().unary(part)));
        }
        let module = &self.ir.module;
        let position = module.fields(&outer.ty).iter().position(|field| field.name == name);
        let Some(position) = position else {
            let what = module.obstacle(&outer.ty).unwrap_or(format!("the component `{name}`"));
            return Err(self.unsupported(what));
        };
        let record = self.ir.materialize(object);
        let is_polymorphic = self.component(&outer.ty, name).is_ok_and(|it| it.ty.is_polymorphic);
        let value = Value { is_polymorphic, ..Value::field(&self.ir.module, &record, position) };
        if subscripts.is_empty() { Ok(value) } else { self.section(value, subscripts) }
    }

    /// Lowers a designator that is about to be assigned.
    pub fn target(&mut self, designator: &ast::Expr) -> Result<Value> {
        let ast::Expr::Member(outer, name) = designator else { return self.value(designator) };
        let outer = self.value(outer)?;
        let Type::Complex(float) = outer.ty else { return self.member(outer, name, &[]) };
        let (ty, part) = (Type::Float(float), Expr::long((name == "im").into()));
        Ok(Value::array(ty.clone(), outer.extents.clone(), move |this, at| {
            let parts = this.place(&outer, at)?.address().convert(&ty.clone().pointer());
            Ok(Denoted::Place(parts.index(part.clone())))
        }))
    }

    /// A new variable that holds `value`, as the extents in a type must be.
    pub fn variable_for(&mut self, value: &Expr) -> VarId {
        let var = self.ir.temporary(value.ty.clone());
        self.ir.assign(self.ir.module.place(var), value.clone());
        var
    }
}

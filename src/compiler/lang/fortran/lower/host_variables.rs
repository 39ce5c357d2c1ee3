//! The variables of host code, as device code sees them.
//!
//! A region's array is one IR variable, whose bounds, extents and strides are nameless variables that
//! the host fills in at the directive. A routine cannot be told those. So it reaches a pointer or an
//! allocatable that is not its own through the words of the host's descriptor, each a global.

use std::collections::HashMap;

use super::derived::{
    column_major, constant_array, descriptor_pointer, descriptor_words, lower_bound_words,
};
use super::types::{ObjectType, Storage, bounds};
use super::value::{Value, array_type};
use super::{Lowerer, Result, ast};
use crate::compiler::lang::fortran::scope::Symbol;
use crate::model::ir::BinaryOp::Ne;
use crate::model::ir::{ArrayShape, Expr, Extent, LowerBound, Module, Type, VarId, VarSet};

#[derive(Default)]
pub struct HostVariables {
    objects: HashMap<(String, Representation), HostObject>,
    /// Explicit dimensions that a scope declares with the same text share their variables.
    dimensions: HashMap<(String, String), (LowerBound, Extent)>,
    /// The objects that routines use.
    pub nonlocal: Vec<HostObject>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Representation {
    AsDeclared,
    /// With no strides, since it is private or reduced.
    Contiguous,
    Descriptor,
}

#[derive(Clone)]
pub struct HostObject {
    /// Its name where it is used.
    pub name: String,
    pub symbol: Symbol,
    pub ty: ObjectType,
    pub var: VarId,
    /// Holds 1 if it is present, allocated or associated, and 0 if not.
    pub exists: Option<VarId>,
    /// If `var` is the address in a descriptor, the variables for the descriptor's other words.
    pub descriptor: Option<Vec<VarId>>,
}

impl HostObject {
    /// All the IR's variables that stand for it.
    pub fn variables(&self, module: &Module) -> VarSet {
        let variable = &module[self.var];
        let parts = self.exists.iter().chain(self.descriptor.iter().flatten()).copied();
        parts
            .chain(variable.ty.extent_variables())
            .chain(variable.shape.variables())
            .chain([self.var])
            .collect()
    }
}

impl Symbol {
    /// The module, the procedure or the place in a common block that tells it from its namesakes.
    fn namespace(&self) -> String {
        let Some(block) = &self.variable().common else { return self.scope.path.clone() };
        let position = self.scope.commons[block].iter().position(|member| *member == self.name);
        format!("/{block}/{}", position.unwrap_or(0))
    }

    /// Whether it has one address for the whole run, which any file can learn.
    pub fn is_static(&self) -> bool {
        self.scope.is_module() || self.variable().common.is_some()
    }
}

impl Lowerer<'_> {
    pub fn host_variable(&mut self, name: &str, symbol: &Symbol) -> Result<Value> {
        let ty = self.object_type(symbol)?;
        if let Some(what) = self.ir.module.obstacle(&ty.element) {
            return Err(self.unsupported(format!("{what}, which `{name}` has,")));
        }
        if ty.is_polymorphic && (ty.rank > 0 || (self.body.is_routine && ty.is_deferred())) {
            return Err(self.unsupported(format!("the polymorphic `{name}`")));
        }
        if self.body.is_routine
            && !symbol.is_static()
            && self.routines.runs_on_device(&symbol.scope)
        {
            return Err(self.unsupported(format!(
                "a procedure's use of `{name}` from the routine that contains it"
            )));
        }
        let representation = match () {
            () if self.body.is_routine && ty.is_deferred() => Representation::Descriptor,
            () if ty.is_strided && self.body.uses.copied.contains(name) => {
                Representation::Contiguous
            }
            () => Representation::AsDeclared,
        };
        // The members of a common block may have other shapes in other scopes.
        let declared =
            symbol.variable().common.is_some().then(|| format!("{:?}", (&ty.element, &ty.storage)));
        let original = self.scopes.original(symbol);
        let key =
            (format!("{}::{}{declared:?}", original.namespace(), original.name), representation);
        let known = self.host.objects.get(&key).cloned();
        let object = known.unwrap_or_else(|| self.host_object(&original, ty, representation));
        let object = HostObject { name: name.into(), symbol: symbol.clone(), ..object };
        self.host.objects.insert(key, object.clone());
        self.note_use(&object);

        let module = &self.ir.module;
        let value = match &object.descriptor {
            Some(words) if object.ty.rank > 0 => {
                let layout = (object.ty.rank, object.ty.is_strided);
                Value::described(module, module.load(object.var), layout, |at| {
                    module.load(words[at])
                })
            }
            _ => Value::object(module, module.place(object.var), &module[object.var].shape),
        };
        let flag = object.exists.map(|flag| module.load(flag).binary(Ne, Expr::long(0)));
        Ok(Value {
            exists: flag.or(value.exists.clone()),
            is_polymorphic: object.ty.is_polymorphic,
            ..value
        })
    }

    fn note_use(&mut self, object: &HostObject) {
        let module = &mut self.ir.module;
        if self.body.is_routine {
            object.variables(module).into_iter().for_each(|var| module[var].global = true);
        }
        let list = if self.body.is_routine {
            &mut self.host.nonlocal
        } else {
            &mut self.body.uses.objects
        };
        if !list.iter().any(|known| known.var == object.var && known.name == object.name) {
            list.push(object.clone());
        }
        if self.body.in_statement_function || object.ty.is_polymorphic {
            self.body.uses.unshadowed.insert(object.var);
        }
    }

    fn host_object(
        &mut self,
        symbol: &Symbol,
        ty: ObjectType,
        representation: Representation,
    ) -> HostObject {
        let declared = symbol.variable();
        let is_descriptor = representation == Representation::Descriptor;
        let words: Option<Vec<_>> =
            is_descriptor.then(|| descriptor_words(&ty).iter().map(|_| self.word()).collect());
        let (ir_type, shape) = match (&ty.storage, &words) {
            (Storage::Constant(bounds), _) => constant_array(&ty.element, bounds),
            (_, Some(words)) => {
                let bounds = lower_bound_words(ty.rank, ty.is_strided);
                let shape = column_major(bounds.map(|at| LowerBound::Runtime(words[at])));
                let descriptor = if ty.rank > 0 { words.clone() } else { Vec::new() };
                (descriptor_pointer(&ty), ArrayShape { descriptor, ..shape })
            }
            _ => self.host_array(
                symbol,
                &ty,
                ty.is_strided && representation == Representation::AsDeclared,
            ),
        };
        // An interface has no lines.
        let span =
            Some(&declared.span).filter(|span| !span.file.is_empty()).unwrap_or(&self.ir.span);
        let var = self.ir.module.add_variable(&symbol.name, ir_type, span.clone());
        let variable = &mut self.ir.module[var];
        (variable.shape, variable.namespace) = (shape, symbol.namespace());
        variable.global = symbol.is_static() && !ty.is_deferred();
        let may_be_absent = !is_descriptor && (ty.is_deferred() || declared.has("optional"));
        let exists = may_be_absent.then(|| self.word());
        HostObject {
            name: symbol.name.clone(),
            symbol: symbol.clone(),
            ty,
            var,
            exists,
            descriptor: words,
        }
    }

    fn word(&mut self) -> VarId {
        self.ir.module.add_variable("", Type::LONG, self.ir.span.clone())
    }

    fn host_array(
        &mut self,
        symbol: &Symbol,
        ty: &ObjectType,
        is_strided: bool,
    ) -> (Type, ArrayShape) {
        let declared = symbol.variable();
        let dimension = |at: usize| {
            let written = declared.dimensions.get(at).filter(|_| !ty.is_deferred());
            match written {
                Some(written)
                    if ty.storage != Storage::AssumedShape && !declared.has("optional") =>
                {
                    let key = (symbol.scope.path.clone(), written.to_string());
                    let known = self.host.dimensions.get(&key).copied();
                    let dimension =
                        known.unwrap_or_else(|| self.host_dimension(symbol, Some(written), false));
                    *self.host.dimensions.entry(key).or_insert(dimension)
                }
                _ => self.host_dimension(symbol, written, is_strided),
            }
        };
        let (lower_bounds, mut extents): (Vec<_>, Vec<_>) = (0..ty.rank).map(dimension).unzip();
        let is_unsized = extents.pop_if(|_| ty.storage == Storage::AssumedSize).is_some();
        let array = array_type(&ty.element, extents);
        (if is_unsized { array.pointer() } else { array }, column_major(lower_bounds))
    }

    fn host_dimension(
        &mut self,
        symbol: &Symbol,
        written: Option<&ast::Expr>,
        is_strided: bool,
    ) -> (LowerBound, Extent) {
        let (lower, upper) = written.map(bounds).unwrap_or_default();
        let mut constant = |bound| self.constant_in(&symbol.scope, bound);
        let (lower, upper) =
            (lower.map_or(written.map(|_| 1), &mut constant), upper.and_then(constant));
        let extent = match lower.zip(upper) {
            _ if is_strided => Extent::Strided { length: self.word(), stride: self.word() },
            Some((lower, upper)) => {
                Extent::Fixed(upper.saturating_sub(lower).saturating_add(1).max(0) as u64)
            }
            None => Extent::Runtime(self.word()),
        };
        (lower.map_or_else(|| LowerBound::Runtime(self.word()), LowerBound::Fixed), extent)
    }
}

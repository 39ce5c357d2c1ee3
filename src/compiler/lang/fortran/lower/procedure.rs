//! Finds the procedure that a reference means: by its name, by a generic, or through a type.

use std::rc::Rc;

use super::types::{ObjectType, Storage, value_type};
use super::value::Value;
use super::{Lowerer, Result, ast};
use crate::compiler::lang::fortran::scope::{Scope, Symbol};
use crate::compiler::lang::fortran::syntax::{Attribute, Node, Statement, TypeSpec};
use crate::model::ir::Type;

#[derive(Clone)]
pub struct Procedure {
    /// The name by which files link to it.
    pub symbol: String,
    /// The scope of its definition or interface body. None if its interface is implicit.
    pub interface: Option<Rc<Scope>>,
    /// With an implicit interface, the type that the caller declares for its result.
    pub result: Option<Type>,
}

/// The name by which files link to the procedure that `scope` defines or declares.
pub fn link_name(scope: &Rc<Scope>) -> String {
    let header = scope.header.clone().unwrap_or_default();
    let is_contained = scope
        .parent
        .iter()
        .flat_map(|it| it.node.contained())
        .any(|it| Rc::ptr_eq(it, &scope.node));
    let module = scope.outwards().last().map_or("", |outermost| &outermost.path);
    match header.c_name {
        Some(name) => name,
        None if header.is_separate => format!("{module}::{}", header.name),
        None if is_contained => scope.path.clone(),
        None => header.name,
    }
}

pub struct Dummy {
    pub symbol: Symbol,
    pub ty: ObjectType,
}

impl Dummy {
    /// Whether a caller passes its bounds, extents and strides after its address.
    pub fn takes_descriptor(&self) -> bool {
        self.ty.rank > 0 && (self.ty.is_deferred() || self.ty.storage == Storage::AssumedShape)
    }

    /// Whether callers that know its interface pass its value.
    pub fn takes_value(&self) -> bool {
        let declared = self.symbol.variable();
        declared.has("value") || (declared.is_intent("in") && self.could_take_value())
    }

    pub fn could_take_value(&self) -> bool {
        let is_fortran = self.symbol.scope.header.as_ref().is_none_or(|it| it.c_name.is_none());
        let is_plain =
            self.ty.rank == 0 && self.ty.element.is_arithmetic() && !self.ty.is_deferred();
        is_fortran && is_plain && !self.symbol.variable().has("optional")
    }
}

/// An actual argument.
#[derive(Clone)]
pub struct Argument {
    pub keyword: Option<String>,
    pub value: Value,
    /// None for an operand, and for the object of a binding.
    pub written: Option<ast::Expr>,
}

impl From<Value> for Argument {
    fn from(value: Value) -> Self {
        Self { keyword: None, value, written: None }
    }
}

/// Puts arguments in the order of the dummies `names`. None if one has no dummy.
pub fn in_order<T: Clone>(
    names: &[&str],
    arguments: impl IntoIterator<Item = (Option<String>, T)>,
) -> Option<Vec<Option<T>>> {
    let mut ordered = vec![None; names.len()];
    for (position, (keyword, argument)) in arguments.into_iter().enumerate() {
        let position =
            keyword.map_or(Some(position), |it| names.iter().position(|name| *name == it))?;
        *ordered.get_mut(position)? = Some(argument);
    }
    Some(ordered)
}

/// A dummy, with its argument unless that is absent.
type Association = (Dummy, Option<Argument>);

impl Lowerer<'_> {
    pub fn arguments(&mut self, list: &[ast::Expr]) -> Result<Vec<Argument>> {
        let argument = |item: &ast::Expr| {
            let (keyword, written) = item.keyword_and_value();
            Ok(Argument { keyword, value: self.value(written)?, written: Some(written.clone()) })
        };
        list.iter().map(argument).collect()
    }

    pub fn dummies(&mut self, interface: &Rc<Scope>) -> Result<Vec<Dummy>> {
        let names = interface.header.iter().flat_map(|header| &header.dummies);
        let dummy = |name: &String| {
            let symbol = Symbol { scope: interface.clone(), name: name.clone() };
            Ok(Dummy { ty: self.object_type(&symbol)?, symbol })
        };
        names.map(dummy).collect()
    }

    /// Pairs each dummy with its argument. None if the arguments do not fit in number.
    pub fn associate(
        &mut self,
        interface: &Rc<Scope>,
        arguments: &[Argument],
    ) -> Result<Option<Vec<Association>>> {
        let dummies = self.dummies(interface)?;
        let names: Vec<&str> = dummies.iter().map(|dummy| &*dummy.symbol.name).collect();
        let ordered = in_order(&names, arguments.iter().map(|it| (it.keyword.clone(), it.clone())));
        let pairs = ordered.map(|ordered| dummies.into_iter().zip(ordered).collect::<Vec<_>>());
        let is_given = |(dummy, it): &(Dummy, Option<_>)| {
            it.is_some() || dummy.symbol.variable().has("optional")
        };
        Ok(pairs.filter(|pairs| pairs.iter().all(is_given)))
    }

    /// The specific procedure `name`, as `scope` sees it.
    pub fn procedure(&mut self, scope: &Rc<Scope>, name: &str) -> Result<Procedure> {
        let symbols = self.scopes.lookup_all(scope, name);
        let is_specific = |it: &Symbol| {
            it.scope.procedures.contains_key(&it.name) || it.scope.variables.contains_key(&it.name)
        };
        let symbol = symbols.into_iter().find(is_specific);
        if let Some((owner, node)) =
            symbol.as_ref().and_then(|it| Some((&it.scope, it.scope.procedures.get(&it.name)?)))
        {
            let interface = self.scopes.of(node, Some(owner));
            if !symbol.as_ref().is_some_and(|it| it.variable().is_dummy) {
                return Ok(Procedure {
                    symbol: link_name(&interface),
                    interface: Some(interface),
                    result: None,
                });
            }
        }
        let symbol = symbol.unwrap_or(Symbol { scope: scope.clone(), name: name.into() });
        let declared = symbol.variable();
        if declared.is_dummy || declared.has("pointer") {
            return Err(
                self.unsupported(format!("a call through `{name}`, which may be any procedure,"))
            );
        }
        let (interface, result) = match symbol.type_spec() {
            Some(TypeSpec::Procedure(like)) if !like.is_empty() && like != name => (
                self.in_scope(scope, Vec::new(), |this| this.procedure(&symbol.scope, &like))?
                    .interface,
                None,
            ),
            spec => (None, spec.map(|spec| self.element_type(&symbol.scope, &spec))),
        };
        Ok(Procedure { symbol: symbol.name, interface, result })
    }

    /// The specific procedure of the generic `name` that takes these arguments.
    pub fn specific(&mut self, name: &str, arguments: &[Argument]) -> Result<Option<Procedure>> {
        let mut candidates = Vec::new();
        for Symbol { scope, name } in self.scopes.lookup_all(&self.body.scope, name) {
            for specific in scope.generics.get(&name).into_iter().flatten() {
                candidates.push((self.procedure(&scope, specific)?, arguments.to_vec()));
            }
        }
        Ok(self.best_fit(candidates)?.map(|(procedure, _)| procedure))
    }

    /// Prefers a procedure whose ranks fit to an elemental one.
    fn best_fit(
        &mut self,
        candidates: Vec<(Procedure, Vec<Argument>)>,
    ) -> Result<Option<(Procedure, Vec<Argument>)>> {
        let mut elemental = None;
        for (procedure, arguments) in candidates {
            let Some(interface) = procedure.interface.clone() else { continue };
            let Some(pairs) = self.associate(&interface, &arguments)? else { continue };
            let given =
                || pairs.iter().filter_map(|(dummy, it)| Some((&dummy.ty, &it.as_ref()?.value)));
            if !given().all(|(dummy, value)| self.is_compatible(dummy, value)) {
                continue;
            }
            if given().all(|(dummy, value)| dummy.rank == value.rank()) {
                return Ok(Some((procedure, arguments)));
            }
            if interface.header.as_ref().is_some_and(|header| header.is_elemental) {
                elemental = Some((procedure, arguments));
            }
        }
        Ok(elemental)
    }

    fn is_compatible(&self, dummy: &ObjectType, value: &Value) -> bool {
        dummy.element == value.ty
            || value_type(&dummy.element) == value.ty
            || (dummy.is_polymorphic
                && self.lineage(&value.ty).iter().any(|(ty, _)| *ty == dummy.element))
    }

    /// The procedure that the binding `name` of an object's type means, and its arguments. `others`
    /// lacks the object, unless it is one of the `operands` there.
    pub fn binding_of(
        &mut self,
        object: &Value,
        name: &str,
        others: &[Argument],
        are_operands: bool,
    ) -> Result<Option<(Procedure, Vec<Argument>)>> {
        let lineage = self.lineage(&object.ty);
        let statements = || {
            lineage.iter().flat_map(|(_, derived)| {
                let Symbol { scope, name } = &derived.symbol;
                scope.types[name].contained().map(move |node: &Rc<Node>| (scope, &node.statement))
            })
        };
        let mut names = Vec::new();
        for (_, statement) in statements() {
            if let Statement::GenericBinding(generic, specifics) = statement {
                names.extend(specifics.iter().filter(|_| generic == name).map(String::as_str));
            }
        }
        let is_generic = !names.is_empty();
        let mut candidates = Vec::new();
        for name in if is_generic { names } else { vec![name] } {
            let declared = statements().find_map(|(scope, statement)| {
                let Statement::Declaration(it) = statement else { return None };
                Some((
                    scope,
                    &it.attributes,
                    it.entities.iter().find(|entity| entity.name == name)?,
                ))
            });
            let Some((scope, attributes, entity)) = declared else { continue };
            if object.is_polymorphic && Attribute::find(attributes, "non_overridable").is_none() {
                return Err(self.unsupported(format!(
                    "`{name}`, which an extension of the object's type may override,"
                )));
            }
            let procedure = self.procedure(
                scope,
                entity.initial.as_ref().and_then(ast::Expr::as_name).unwrap_or(name),
            )?;
            let mut arguments = others.to_vec();
            if !are_operands && Attribute::find(attributes, "nopass").is_none() {
                let dummies =
                    procedure.interface.iter().flat_map(|it| &it.header).flat_map(|it| &it.dummies);
                let passed = Attribute::find(attributes, "pass").unwrap_or("");
                let (position, name) = dummies.enumerate().find(|(_, it)| *it == passed).unzip();
                let keyword = name.cloned();
                arguments.insert(
                    position.unwrap_or(0).min(others.len()),
                    Argument { keyword, ..object.clone().into() },
                );
            }
            candidates.push((procedure, arguments));
        }
        if is_generic { self.best_fit(candidates) } else { Ok(candidates.pop()) }
    }
}

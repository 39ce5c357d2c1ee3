//! Finds what a name means: in its own scope, through `use`, or in the scopes around.
//!
//! A scope is read when it is first needed, and so is the [interface](super::interface) of another
//! file's module. Nothing here evaluates an expression.

mod table;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

pub use self::table::{Scope, Variable};
use super::interface::{module_name, parent_name};
use super::settings::Settings;
use super::syntax::{Expr, Node, Source, Statement};

/// A name, in the scope that declares it.
#[derive(Clone)]
pub struct Symbol {
    pub scope: Rc<Scope>,
    pub name: String,
}

impl PartialEq for Symbol {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.scope, &other.scope) && self.name == other.name
    }
}

impl Symbol {
    /// The variable of this name, which is declared implicitly if the scope has none.
    pub fn variable(&self) -> Rc<Variable> {
        let declared = self.scope.variables.get(&self.name).cloned();
        declared.unwrap_or_else(|| Variable::new(&self.scope.node.span, 0).into())
    }

    /// Unique in the program.
    pub fn path(&self) -> String {
        format!("{}::{}", self.scope.path, self.name)
    }
}

pub struct Scopes<'a> {
    interface: &'a dyn Fn(&str) -> Option<String>,
    /// The modules of this file, and the intrinsic ones.
    units: HashMap<String, Rc<Node>>,
    modules: RefCell<HashMap<String, Option<Rc<Scope>>>>,
    scopes: RefCell<HashMap<*const Node, Rc<Scope>>>,
    /// What each module offers by each name that has been asked for.
    offers: RefCell<HashMap<(String, String), Vec<Symbol>>>,
}

fn parse(text: String) -> Vec<Rc<Node>> {
    Source::new(text.into(), Settings::default()).map(|it| it.tree.units).unwrap_or_default()
}

impl<'a> Scopes<'a> {
    pub fn new(units: &[Rc<Node>], interface: &'a dyn Fn(&str) -> Option<String>) -> Self {
        let intrinsic = parse(include_str!("intrinsic_modules.f90").into());
        let named = |unit: &Rc<Node>| Some((module_name(&unit.statement)?, unit.clone()));
        Self {
            interface,
            units: intrinsic.iter().chain(units).filter_map(named).collect(),
            modules: RefCell::default(),
            scopes: RefCell::default(),
            offers: RefCell::default(),
        }
    }

    /// The scope that `node` opens.
    pub fn of(&self, node: &Rc<Node>, parent: Option<&Rc<Scope>>) -> Rc<Scope> {
        if let Some(known) = self.scopes.borrow().get(&Rc::as_ptr(node)) {
            return known.clone();
        }
        let parent = parent.cloned().or_else(|| self.module(&parent_name(&node.statement)?));
        let (name, interface) = match &node.statement {
            Statement::Procedure(header) => (header.name.clone(), None),
            Statement::SeparateProcedure(name) => {
                let declared = parent.as_ref().and_then(|parent| self.lookup(parent, name));
                (name.clone(), declared.and_then(|it| it.scope.procedures.get(&it.name).cloned()))
            }
            Statement::Program(name) | Statement::TypeDefinition { name, .. } => {
                (name.clone(), None)
            }
            other => (module_name(other).unwrap_or(node.first.to_string()), None),
        };
        let outer = parent.iter().filter(|_| module_name(&node.statement).is_none());
        let path = outer.map(|it| format!("{}::", it.path)).collect::<String>() + &name;
        let scope = Rc::new(Scope::new(node, parent, path, interface));
        self.scopes.borrow_mut().entry(Rc::as_ptr(node)).or_insert(scope).clone()
    }

    /// A scope that declares nothing.
    pub fn empty(&self) -> Rc<Scope> {
        self.of(&parse("end".into())[0], None)
    }

    fn module(&self, name: &str) -> Option<Rc<Scope>> {
        if let Some(known) = self.modules.borrow().get(name) {
            return known.clone();
        }
        // A submodule that extends itself finds this entry.
        self.modules.borrow_mut().insert(name.into(), None);
        let node = self.units.get(name).cloned().or_else(|| parse((self.interface)(name)?).pop());
        let scope = node.map(|node| self.of(&node, None));
        self.modules.borrow_mut().insert(name.into(), scope.clone());
        scope
    }

    /// The declaration of `name` that is visible in `scope`.
    pub fn lookup(&self, scope: &Rc<Scope>, name: &str) -> Option<Symbol> {
        scope.outwards().find_map(|scope| match scope.defines(name) {
            true => Some(Symbol { scope: scope.clone(), name: name.into() }),
            false => self.declarations(scope, name).into_iter().next(),
        })
    }

    /// All the declarations of `name` around `scope`. A generic is the union of those that are one.
    pub fn lookup_all(&self, scope: &Rc<Scope>, name: &str) -> Vec<Symbol> {
        scope.outwards().flat_map(|scope| self.declarations(scope, name)).collect()
    }

    /// The declarations of `name` in one scope, and in the modules that it uses.
    fn declarations(&self, scope: &Rc<Scope>, name: &str) -> Vec<Symbol> {
        let own = scope.defines(name).then(|| Symbol { scope: scope.clone(), name: name.into() });
        let mut found = Vec::from_iter(own);
        for symbol in imports(scope, name).flat_map(|(module, name)| self.offer(module, name)) {
            found.extend((!found.contains(&symbol)).then_some(symbol));
        }
        found
    }

    fn offer(&self, module: &str, name: &str) -> Vec<Symbol> {
        let key = (module.to_owned(), name.to_owned());
        if let Some(known) = self.offers.borrow().get(&key) {
            return known.clone();
        }
        // Modules that use each other find this entry.
        self.offers.borrow_mut().insert(key.clone(), Vec::new());
        let scope = self.module(module).filter(|scope| scope.exports(name));
        let found = scope.map(|scope| self.declarations(&scope, name)).unwrap_or_default();
        self.offers.borrow_mut().insert(key, found.clone());
        found
    }

    /// The variable that `name` is in `scope`, even if nothing declares it. Fails with the reason.
    pub fn variable(&self, scope: &Rc<Scope>, name: &str) -> Result<Symbol, String> {
        if let Some(symbol) = self.lookup(scope, name) {
            let is_variable = symbol.scope.variables.contains_key(&symbol.name);
            return is_variable.then_some(symbol).ok_or(format!("`{name}` is not a variable here"));
        }
        if let Some(module) = self.unreadable_module(scope, name) {
            return Err(format!(
                "`{name}` may come from the module `{module}`, which cannot be read"
            ));
        }
        let units = || scope.outwards().filter(|scope| scope.is_unit());
        let owner = units().filter(|unit| unit.mentioned.contains(name)).last().or(units().next());
        let owner = owner.filter(|owner| owner.implicit_type(name).is_some());
        let scope = owner.ok_or(format!("`{name}` is not a variable here"))?.clone();
        Ok(Symbol { scope, name: name.into() })
    }

    /// The scalar variable for which `symbol` is another name by `associate`, or else `symbol` itself.
    pub fn original(&self, symbol: &Symbol) -> Symbol {
        let declared = symbol.variable();
        let is_plain = |it: &Symbol| {
            let it = it.variable();
            it.dimensions.is_empty()
                && !it.is_deferred()
                && !it.is_constant()
                && !it.has("optional")
        };
        let is_associated = matches!(symbol.scope.node.statement, Statement::Associate(_));
        let name = declared.selector.as_ref().and_then(Expr::as_name).filter(|_| is_associated);
        let selector = name.zip(symbol.scope.parent.as_ref());
        let selector = selector.and_then(|(name, outer)| self.variable(outer, name).ok());
        selector.filter(is_plain).map_or_else(|| symbol.clone(), |it| self.original(&it))
    }

    /// The modules that a scope uses with no `only`.
    pub fn wholly_used(&self, scope: &Scope) -> Vec<Rc<Scope>> {
        scope
            .uses
            .iter()
            .filter(|it| !it.is_only)
            .filter_map(|it| self.module(&it.module))
            .collect()
    }

    /// The names in a program unit's statements that only an implicit type declares.
    pub fn implicit_names<'s>(&self, unit: &'s Rc<Scope>) -> impl Iterator<Item = &'s String> {
        let is_implicit =
            |name: &&String| self.lookup(unit, name).is_none() && self.variable(unit, name).is_ok();
        unit.mentioned.iter().filter(is_implicit)
    }

    /// A module with no interface from which `name` could come.
    pub fn unreadable_module(&self, scope: &Rc<Scope>, name: &str) -> Option<String> {
        let mut pending: Vec<_> =
            scope.outwards().map(|it| (it.clone(), name.to_owned())).collect();
        let mut visited = std::collections::HashSet::new();
        while let Some((scope, name)) = pending.pop() {
            for (module, name) in imports(&scope, &name) {
                let Some(used) = self.module(module) else { return Some(module.into()) };
                if used.exports(name) && visited.insert((used.path.clone(), name.to_owned())) {
                    pending.push((used, name.into()));
                }
            }
        }
        None
    }
}

/// The modules from which a scope's `use` statements may bring `name`, each with its name there.
fn imports<'s>(scope: &'s Scope, name: &'s str) -> impl Iterator<Item = (&'s str, &'s str)> {
    scope.uses.iter().filter_map(move |used| {
        let listed = used.names.iter().find(|(local, _)| local == name);
        let statements = scope.uses.iter().filter(|other| other.module == used.module);
        let is_renamed =
            || statements.flat_map(|it| &it.names).any(|(_, original)| original == name);
        let original = listed.map(|(_, original)| original.as_str());
        Some((used.module.as_str(), original.or((!used.is_only && !is_renamed()).then_some(name))?))
    })
}

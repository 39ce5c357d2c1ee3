//! The routines and globals that a file offers to the linker, and the constructors that report the
//! globals' addresses and carry out the modules' `declare` directives.

use std::rc::Rc;

use super::HostWalker;
use super::rewrite::KEY;
use super::site::address_of;
use crate::compiler::lang::fortran::lower::{HostObject, Result, descriptor_words};
use crate::compiler::lang::fortran::scope::{Scope, Symbol};
use crate::model::ir::VarId;

/// That of the constructors that report C's globals.
pub const PRIORITY: u16 = 102;

impl HostWalker<'_> {
    /// Lowers the routines that other files may call, and lists the globals that any routine uses.
    pub(super) fn export(&mut self) {
        for (name, scope) in self.lowerer.routines.definitions.clone() {
            self.unit.linkage.definitions.insert(name.clone(), scope.node.span.clone());
            if scope.parent.as_ref().is_none_or(|parent| parent.is_module())
                && self.lowerer.routines.has_directive(&scope)
            {
                let (id, _) = self.lowerer.routine(&scope);
                self.unit.linkage.exports.insert(name, id);
            }
        }
        for object in
            self.lowerer.host.nonlocal.clone().iter().filter(|object| object.symbol.is_static())
        {
            // A region that needs a global with no address fails when it is linked.
            if !self.unit.linkage.globals.contains(&object.var) {
                drop(self.export_global(object));
            }
        }
    }

    fn export_global(&mut self, object: &HostObject) -> Result<()> {
        let (Symbol { scope: owner, name }, scopes) = (&object.symbol, self.lowerer.scopes);
        let units = self.source.tree.units.iter().filter(|unit| unit.statement.is_program_unit());
        let mut units = units.map(|unit| scopes.of(unit, None));
        let home =
            units.find(|unit| unit.is_module() && unit.outwards().any(|it| Rc::ptr_eq(it, owner)));
        let (declarations, local) = match (&home, &object.symbol.variable().common) {
            (Some(_), _) => (Vec::new(), name.clone()),
            (None, Some(block)) => self.common_block(&object.symbol, block)?,
            (None, None) => (
                vec![format!("use {}, only: accscope_global => {name}", owner.path)],
                "accscope_global".into(),
            ),
        };
        let words = object.descriptor.iter().flatten().copied().zip(descriptor_words(&object.ty));
        let variables: Vec<(VarId, u64)> = [(object.var, 0)].into_iter().chain(words).collect();
        let first = self.unit.directives.len() + self.unit.linkage.globals.len();
        let calls = |address: &str| {
            let call = |(number, (_, offset))| {
                format!("call accscope_export({KEY}_8+{number},{address}+{offset})")
            };
            (first..).zip(variables.iter().copied()).map(call).collect::<Vec<_>>()
        };
        // Outside a module, no type can be named without a `use`.
        self.scope = home.clone().unwrap_or_else(|| scopes.empty());
        let calls = match object.descriptor {
            Some(_) => self.with_descriptor(&local, &object.ty, calls)?,
            None => calls(&address_of(&local)),
        };
        let span = self.lowerer.ir.module[object.var].span.clone();
        self.startup.push((home, span, [declarations, calls].concat()));
        self.unit.linkage.globals.extend(variables.iter().map(|(var, _)| var));
        Ok(())
    }

    /// Declares a common block with members of the same sizes, and returns the name of `member`.
    fn common_block(&mut self, member: &Symbol, block: &str) -> Result<(Vec<String>, String)> {
        let (mut declarations, mut local) = (Vec::new(), String::new());
        for (position, name) in member.scope.commons[block].iter().enumerate() {
            let symbol = Symbol { scope: member.scope.clone(), name: name.clone() };
            let ty = self.lowerer.object_type(&symbol)?;
            let room = self.lowerer.size_and_alignment(&symbol, &ty).filter(|_| !ty.is_deferred());
            let (size, align) =
                room.ok_or_else(|| self.lowerer.unsupported("this common block"))?;
            declarations
                .push(format!("integer({align}) :: accscope_member{position}({})", size / align));
            declarations.push(format!("common /{block}/ accscope_member{position}"));
            if symbol == *member {
                local = format!("accscope_member{position}");
            }
        }
        Ok((declarations, local))
    }

    /// Writes a subroutine for each piece of startup code, and returns their names.
    pub(super) fn add_constructors(&mut self) -> Vec<String> {
        let (mut names, mut opened) = (Vec::new(), Vec::<Rc<Scope>>::new());
        for (module, span, statements) in
            std::mem::take(&mut self.startup).into_iter().filter(|it| !it.2.is_empty())
        {
            let name = format!("accscope_start{KEY}_{}", names.len());
            let head = vec![format!("subroutine {name}() bind(c)"), "use accscope_runtime".into()];
            let mut subroutine = [head, statements, vec!["end subroutine".into()]].concat();
            names.push(name);
            let Some(module) = module else {
                self.rewrite.after(self.source.lines.len() - 1, &span, subroutine);
                continue;
            };
            if module.node.arms.is_empty() && !opened.iter().any(|it| Rc::ptr_eq(it, &module)) {
                subroutine.insert(0, "contains".into());
            }
            self.rewrite.before(module.node.last, &span, subroutine);
            opened.push(module);
        }
        names
    }
}

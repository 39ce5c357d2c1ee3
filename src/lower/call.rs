//! Calls, and the routines of the same file that they reach.

use super::declaration::{declared_name, function_declarator};
use super::expr::nothing;
use super::scope::Symbol;
use super::{Code, Lowerer, Result};
use crate::ir::{Callee, Expr, Function, FunctionId, StmtKind, Type};
use crate::syntax::{Children, Node, first_error};

impl<'t> Lowerer<'t> {
    pub(super) fn call(&mut self, node: Node<'t>) -> Result<Expr> {
        let mut callee = self.part(node, "function")?.unwrapped();
        if callee.kind() == "generic_expression" {
            callee = self.selection(callee)?.unwrapped();
        }
        let name = self.text(callee);
        if callee.kind() != "identifier"
            || matches!(self.scopes.get(&name), Some(Symbol::Variable(_)))
        {
            return Err(self.unsupported(callee, "a call through a function pointer"));
        }
        let arguments = self.part(node, "arguments")?.named();
        let definition = self.definitions.get(&name).copied();
        if definition.is_none_or(|definition| self.source.in_system_header(definition))
            && let Some(value) = self.builtin(callee, &name, &arguments)?
        {
            return Ok(value);
        }
        if self.host.bound.contains(&name) {
            return Err(
                self.unsupported(callee, format!("a call to `{name}`, which has a `bind` clause,"))
            );
        }
        let Some(definition) = definition.filter(|_| self.code.on_device) else {
            return Err(self.unsupported(
                callee,
                format!("a call to `{name}`, which this file does not define,"),
            ));
        };
        let id = self.routine(name, definition)?;
        let Function { parameters, result, .. } = &self.module[id];
        let types: Vec<Type> = parameters.iter().map(|&var| self.module[var].ty.clone()).collect();
        let result = result.clone();
        let arguments = self.arguments(callee, &arguments, &types)?;
        Ok(self.emit_call(Callee::Routine(id), arguments, result))
    }

    pub(super) fn arguments(
        &mut self,
        callee: Node<'t>,
        nodes: &[Node<'t>],
        types: &[Type],
    ) -> Result<Vec<Expr>> {
        if nodes.len() != types.len() {
            return Err(
                self.invalid(callee, format!("this function takes {} arguments", types.len()))
            );
        }
        let mut arguments = Vec::new();
        for (&node, ty) in nodes.iter().zip(types) {
            let value = self.value(node)?;
            // A pointer to a variable-length array has its extents in the callee's own variables.
            let same = ty.extent_variables().next().is_some() && value.ty.is_pointer();
            arguments.push(if same { value } else { self.converted(node, value, ty)? });
        }
        Ok(arguments)
    }

    pub(super) fn emit_call(&mut self, callee: Callee, arguments: Vec<Expr>, ty: Type) -> Expr {
        let result = (ty != Type::Void).then(|| self.temporary(ty));
        self.emit(StmtKind::Call { result, callee, arguments });
        result.map_or(nothing(), |var| self.module.load(var))
    }

    pub(super) fn enclosing_function(&self, node: Node<'t>) -> String {
        let mut ancestors = std::iter::successors(Some(node), Node::parent);
        let definition = ancestors.find(|node| node.kind() == "function_definition");
        definition.and_then(declared_name).map(|name| self.text(name)).unwrap_or_default()
    }

    /// Lowers a function the first time that device code calls it.
    fn routine(&mut self, name: String, definition: Node<'t>) -> Result<FunctionId> {
        if let Some(known) = self.routines.get(&name) {
            return known.clone();
        }
        if let Some(error) = first_error(definition) {
            return Err(self.unsupported(error, "this syntax"));
        }
        let id = FunctionId(self.module.functions.len());
        let empty = Function {
            name: name.clone(),
            parameters: Vec::new(),
            result: Type::Void,
            body: Vec::new(),
        };
        self.module.functions.push(empty);
        self.routines.insert(name.clone(), Ok(id));

        let scopes = self.scopes.suspend();
        let caller =
            std::mem::replace(&mut self.code, Code::new(self.source.span(definition), true));
        let lowered = self.scoped(|this| this.routine_body(id, definition));
        self.module[id].body = std::mem::replace(&mut self.code, caller).block;
        self.scopes.restore(scopes);

        let result = lowered.map(|()| id);
        self.routines.insert(name, result.clone());
        result
    }

    fn routine_body(&mut self, id: FunctionId, definition: Node<'t>) -> Result<()> {
        let mut result = self.base_type(definition)?;
        let mut declarator = definition.field("declarator");
        while let Some(node) =
            declarator.filter(|&node| Some(node) != function_declarator(definition))
        {
            match node.kind() {
                "pointer_declarator" => result = result.pointer(),
                "parenthesized_declarator" => {}
                _ => return Err(self.unsupported(node, "a routine with this result type")),
            }
            declarator = node.field("declarator");
        }
        self.code.result = Some(result.clone());
        self.module[id].parameters = self.parameters(definition)?;
        let types = self.module[id].parameters.iter().map(|&var| &self.module[var].ty);
        if let Some(obstacle) = types.chain([&result]).find_map(|ty| self.module.obstacle(ty)) {
            return Err(self.unsupported(definition, obstacle));
        }
        self.module[id].result = result;
        self.statement(self.part(definition, "body")?)
    }
}

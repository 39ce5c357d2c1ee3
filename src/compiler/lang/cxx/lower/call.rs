//! Calls, and the routines that the user's functions become.

use clang_sys::*;

use super::order::Order;
use super::{CxxLowerer, Frame};
use crate::base::symbols::demangle;
use crate::compiler::lang::LowerError;
use crate::compiler::lang::c::lower::{Result, Symbol};
use crate::compiler::lang::c::references::pointer_name;
use crate::compiler::lang::c::syntax::Node;
use crate::compiler::lang::cxx::classes::{Special, is_empty};
use crate::compiler::lang::cxx::libclang::Cursor;
use crate::compiler::lang::cxx::program::{is_closure, is_dependent, is_function};
use crate::compiler::lang::cxx::tree::TreeBuilder;
use crate::model::ir::{
    BinaryOp, Block, Callee, Denoted, Expr, Function, FunctionId, Place, StmtKind, Type,
};

/// How the help of an error starts that lists the calls that lead to it.
const CHAIN: &str = "device code gets there by calling ";

pub struct Call<'t> {
    /// The function's name.
    pub callee: Node<'t>,
    /// A method's object, with the statements that it needs and that are yet to be emitted.
    pub object: Option<(Block, Place)>,
    pub arguments: Vec<Node<'t>>,
    pub order: Order,
}

/// Adds a call to the chain that leads to an error.
pub(super) fn through(callee: Node, error: LowerError) -> LowerError {
    let LowerError::Unsupported(mut problem) = error else { return error };
    let name = callee.plain_symbol();
    let call = match callee.in_system_header() {
        true => format!("`{name}`"),
        false => format!("`{name}` at {}", callee.span()),
    };
    problem.help = match problem.help.as_deref().map(|help| help.strip_prefix(CHAIN)) {
        None => Some(format!("{CHAIN}{call}")),
        Some(Some(rest)) => Some(format!("{CHAIN}{call}, then {rest}")),
        Some(None) => problem.help,
    };
    LowerError::Unsupported(problem)
}

impl<'t, 'u> CxxLowerer<'t, '_, 'u> {
    pub(super) fn cxx_call(&mut self, node: Node<'t>) -> Result<Denoted> {
        self.call_for(node, false)
    }

    /// A call, of whose result a reference or an address is taken if it `needs_place`.
    pub(super) fn call_for(&mut self, node: Node<'t>, needs_place: bool) -> Result<Denoted> {
        let (cursor, callee) = (self.cursor(node)?, node.part("function")?);
        if cursor.is_virtual_call() {
            return Err(callee.unsupported(format!("a virtual call of `{}`", callee.symbol())));
        }
        let object = node.field("object").or(node.field("argument"));
        let arguments = [node.items("arguments"), node.fields("index")].concat();
        // Such as those of `std::numeric_limits`.
        if object.is_none()
            && arguments.is_empty()
            && !self.cursor(callee)?.result_type().is_reference()
            && !callee.text().contains("constant_evaluated")
            && cursor.evaluate().is_some()
        {
            return self.constant_value(node).map(Denoted::Value);
        }
        if !needs_place && let Some(value) = self.extremum(callee, &arguments)? {
            return Ok(Denoted::Value(value));
        }
        let order = self.call_order(cursor, self.cursor(callee)?);
        let object = object.map(|it| self.collect(|this| this.whole_object(it))).transpose()?;
        let object = object.map(|(mut block, place)| {
            // What is emitted here does not keep an inlined call from becoming a plain expression.
            let is_early = |kind: &StmtKind| {
                order != Order::RightToLeft || matches!(kind, StmtKind::Declare(_))
            };
            self.ir.block.extend(block.extract_if(.., |it| is_early(&it.kind)));
            (block, place)
        });
        self.call_function(Call { callee, object, arguments, order })
    }

    /// Evaluates the object and the arguments of a `call` of `function`. The object and each reference are places,
    /// and `by_value` lowers any other argument.
    pub(super) fn call_operands(
        &mut self,
        Call { object, arguments, order, .. }: Call<'t>,
        function: Cursor<'u>,
        by_value: fn(&mut Self, Node<'t>, Type) -> Result<Denoted>,
    ) -> Result<Vec<Denoted>> {
        let has_object = object.is_some();
        let mut operands = Vec::from_iter(object.map(|(block, it)| (block, Denoted::Place(it))));
        for (parameter, node) in function.arguments().into_iter().zip(arguments) {
            let ty = self.parameter_type(node, parameter)?;
            operands.push(self.collect(|this| match ty.element() {
                Some(target) if parameter.ty().is_reference() => {
                    this.bound(node, target).map(Denoted::Place)
                }
                _ => by_value(this, node, ty),
            })?);
        }
        Ok(self.sequence(operands, order, has_object))
    }

    /// The value of `std::min` or `std::max` of two numbers. Their references would keep variables in memory, and
    /// hide a reduction.
    fn extremum(&mut self, callee: Node<'t>, arguments: &[Node<'t>]) -> Result<Option<Expr>> {
        let (name, result) = (callee.symbol(), self.cursor(callee)?.result_type());
        let is_library = name.starts_with("std::") && result.is_reference() && arguments.len() == 2;
        let Some(name @ ("min" | "max")) = name.rsplit("::").next().filter(|_| is_library) else {
            return Ok(None);
        };
        let ty = self.ir_type(result.referent());
        if !ty.is_arithmetic() || matches!(ty, Type::Complex(_)) {
            return Ok(None);
        }
        let mut operands = Vec::new();
        for &node in arguments {
            operands.push(self.collect(|this| match this.operand(node)? {
                Denoted::Place(place) if place.ty != ty => {
                    this.sema().load(node, place).map(Denoted::Value)
                }
                denoted => Ok(denoted),
            })?);
        }
        let mut values = Vec::new();
        for operand in self.sequence(operands, self.argument_order(), false) {
            let value = match operand {
                Denoted::Place(place) => self.sema().load(callee, place)?,
                Denoted::Value(value) => value,
            };
            values.push(self.sema().converted(callee, value, &ty.computed())?);
        }
        let (a, b) = (values.remove(0), values.remove(0));
        let (left, right) = if name == "min" { (&b, &a) } else { (&a, &b) };
        Ok(Some(left.clone().binary(BinaryOp::Lt, right.clone()).select(b, a).convert(&ty)))
    }

    pub(super) fn call_function(&mut self, mut call: Call<'t>) -> Result<Denoted> {
        let (callee, program) = (call.callee, self.target.program);
        let (mut function, name) = (self.cursor(callee)?, callee.symbol());
        self.check_call(&name, callee)?;
        if function.parent().is_some_and(|it| it.ty().name().starts_with("std::vector<bool")) {
            return Err(callee.unsupported("`std::vector<bool>`, whose elements are bits,"));
        }
        let bound = self.routines.bound_name(&name);
        if let Some(target) = &bound {
            let found = self.function_named(target, call.arguments.len());
            function = found.ok_or_else(|| {
                callee.unsupported(format!(
                    "a `bind` to `{target}`, which this file does not define,"
                ))
            })?;
            call.object = match function.parent().filter(|&class| is_closure(class)) {
                Some(closure) => {
                    let ty = self.object_type(callee, closure.ty())?;
                    Some((Vec::new(), self.unnamed_object(ty)))
                }
                None => call.object.filter(|_| function.kind() != CXCursor_FunctionDecl),
            };
        }
        if let Some(((block, object), class)) = call.object.take().zip(function.parent()) {
            call.object = Some((block, self.part(callee, object, class)?));
        }
        // A built-in function is declared where it is first used.
        let is_library = callee.source.is_system_at(program.location(function.canonical()))
            || callee.text().starts_with("__builtin");
        if is_library && let Some(denoted) = self.library_call(&call, function)? {
            return Ok(denoted);
        }
        let definition = TreeBuilder::new(program, callee.source)
            .routine(function)
            .map(|id| callee.source.built_node(id));
        let (id, outcome) = match definition {
            Some(definition) if definition.in_system_header() => {
                return self.inline(call, definition);
            }
            Some(definition) => self.cxx_routine(definition),
            None if function.definition().is_some() => {
                return Err(callee.unsupported(format!("`{name}`, which the compiler writes,")));
            }
            None if is_library && !self.routines.has_directive(&name) => {
                return Err(callee.unsupported(missing(&name)));
            }
            None => {
                let symbol = function.mangled_name();
                self.function((&symbol, &symbol), callee, false, |this, id| {
                    this.routines.imports.insert(id);
                    this.cxx_signature(id, function, callee).map(drop)
                })
            }
        };
        outcome.map_err(|error| through(callee, error))?;
        self.ir.module[id].has_host_variant |= bound.is_some();

        let operands = self.call_operands(call, function, |this, node, ty| {
            this.passed(node, &ty).map(Denoted::Value)
        })?;
        let arguments = Vec::from_iter(operands.into_iter().map(|operand| match operand {
            Denoted::Place(place) => place.address(),
            Denoted::Value(value) => value,
        }));
        let result =
            self.ir.emit_call(Callee::Routine(id), arguments, self.ir.module[id].result.clone());
        Ok(match function.result_type().is_reference() {
            true => Denoted::Place(result.index(Expr::long(0))),
            false => Denoted::Value(result),
        })
    }

    /// The user's function, or lambda with no captures, that has this `name` and `count` parameters.
    fn function_named(&self, name: &str, count: usize) -> Option<Cursor<'u>> {
        let declarations = self.target.program.declarations.iter().filter(|it| it.name() == name);
        let mut functions = declarations.filter_map(|&it| {
            match it.ty().class().filter(|&class| is_closure(class) && is_empty(class)) {
                Some(_) => it
                    .descendants()
                    .into_iter()
                    .find(|part| part.kind() == CXCursor_ParmDecl)?
                    .parent(),
                None => Some(it).filter(|&it| is_function(it) && !is_dependent(it)),
            }
        });
        functions.find(|function| function.arguments().len() == count)
    }

    /// The value of an argument or a result, as the type `ty`.
    pub(super) fn passed(&mut self, node: Node<'t>, ty: &Type) -> Result<Expr> {
        if !matches!(ty, Type::Record(_)) {
            let value = self.value(node)?;
            return self.sema().converted(node, value, ty);
        }
        // Such an object is moved as bytes.
        let fields = self.ir.module.fields(ty);
        let has_array_of = |element: &Type| {
            fields.iter().any(|it| it.ty.is_array() && it.ty.innermost() == element)
        };
        if self
            .target
            .types
            .class_of(ty)
            .is_some_and(|it| Special::CopyConstructor.runs_code(it.ty()))
            && fields
                .iter()
                .any(|it| it.ty.is_pointer() && it.ty.element().is_some_and(has_array_of))
        {
            return Err(
                node.unsupported("passing or returning an object that may point into itself")
            );
        }
        let place = self.unnamed_object(ty.clone());
        self.construct(place.clone(), node).map(|()| place.load())
    }

    pub(super) fn parameter_type(&mut self, node: Node, parameter: Cursor<'u>) -> Result<Type> {
        match parameter.ty() {
            ty if ty.is_array() => Ok(self.ir_type(ty.element()).pointer()),
            ty => self.object_type(node, ty),
        }
    }

    /// Lowers a function's definition as device code, the first time that it is asked for.
    pub(super) fn cxx_routine(&mut self, definition: Node<'t>) -> (FunctionId, Result<()>) {
        let function = self.target.program.cursor(definition).expect("a definition has its cursor");
        let (key, name) =
            (self.target.program.symbol(function), self.target.program.routine_name(function));
        self.declare_names(definition, true);
        self.target.called_closures.extend(function.parent().filter(|&class| is_closure(class)));
        let frame =
            Frame { returns_reference: function.result_type().is_reference(), ..Frame::default() };
        let outer = (
            std::mem::replace(&mut self.target.frame, frame),
            std::mem::take(&mut self.target.inlining),
        );
        let lowered = self.routine_with((&key, &name), definition, |this, id| {
            this.ir.module[id].name = match function.parent().filter(|&class| is_closure(class)) {
                Some(_) => format!("{{lambda at line {}}}", definition.span().line),
                None => demangle(&function.mangled_name()).unwrap_or(name.clone()),
            };
            this.target.frame.this = this.cxx_signature(id, function, definition)?;
            let object = this.target.frame.this.clone().map(|it| it.index(Expr::long(0)));
            object.map_or(Ok(()), |object| this.initialize_parts(&object, definition))
        });
        (self.target.frame, self.target.inlining) = outer;
        lowered
    }

    /// Declares a routine's parameters and its result. Returns `this`, if it has one.
    fn cxx_signature(
        &mut self,
        id: FunctionId,
        function: Cursor<'u>,
        node: Node<'t>,
    ) -> Result<Option<Expr>> {
        if function.is_variadic() {
            return Err(node.unsupported("a variadic routine"));
        }
        let is_method = function.kind() != CXCursor_FunctionDecl && !function.is_static_method();
        let this = function.parent().filter(|_| is_method).map(|class| {
            let ty = self.ir_type(class.ty()).pointer();
            // A lambda's own `this` is what it has captured.
            let name = if is_closure(class) { pointer_name("") } else { "this".into() };
            self.ir.module.add_variable(&name, ty, node.span())
        });
        let mut parameters = Vec::from_iter(this);
        for parameter in function.arguments() {
            let ty = self.parameter_type(node, parameter)?;
            let var = self.add_variable(parameter, ty, node);
            self.scopes.bind(self.target.program.symbol(parameter), Symbol::Variable(var));
            parameters.push(var);
        }
        let result = self.object_type(node, function.result_type())?;
        self.body.result = Some(result.clone());
        self.ir.module[id] = Function { parameters, result, ..self.ir.module[id].clone() };
        Ok(this.map(|var| self.ir.module.load(var)))
    }

    /// Lowers a call of a library's function whose definition is absent or no help. None for any other.
    fn library_call(&mut self, call: &Call<'t>, function: Cursor<'u>) -> Result<Option<Denoted>> {
        let (callee, name) = (call.callee, call.callee.text());
        if function.kind() != CXCursor_FunctionDecl {
            return Ok(None);
        }
        let result = function.result_type().referent();
        Ok(Some(match (&*name, &call.arguments[..]) {
            ("move" | "forward" | "move_if_noexcept" | "as_const", &[object]) => {
                let ty = self.ir_type(result);
                Denoted::Place(self.bound(object, &ty)?)
            }
            ("addressof" | "__addressof" | "__builtin_addressof", &[object]) => {
                Denoted::Value(self.place(object)?.address())
            }
            (
                "__builtin_is_constant_evaluated"
                | "__is_constant_evaluated"
                | "is_constant_evaluated",
                [],
            ) => Denoted::Value(Expr::int(0, Type::Bool)),
            _ if function.definition().is_some() && function.mangled_name().starts_with("_Z") => {
                return Ok(None);
            }
            (_, arguments) => {
                let (block, value) = self.collect(|this| {
                    this.with_evaluated(arguments, call.order, |this| {
                        this.builtin(callee, &name, arguments)
                    })
                })?;
                let Some(value) = value else { return Ok(None) };
                self.ir.block.extend(block);
                Denoted::Value(value)
            }
        }))
    }
}

/// What a call of a library's function is, if the file has no body for it.
fn missing(name: &str) -> String {
    match name.trim_start_matches("std::") {
        "malloc"
        | "calloc"
        | "realloc"
        | "aligned_alloc"
        | "operator new"
        | "operator new[]"
        | "__builtin_operator_new" => {
            format!("allocation by `{name}`")
        }
        plain if plain.starts_with("__throw_") => "throwing an exception".into(),
        _ => format!("a call to `{name}`, which this file does not define,"),
    }
}

//! Checks the [rules of the IR](super). Debug builds do so after lowering and after each pass, so
//! every test that translates a program also tests the passes. A violation is a bug in accscope.

use std::collections::BTreeSet;

use super::{
    BinaryOp, Callee, Counter, Expr, ExprKind, Extent, Kernel, Module, Passing, Place, PlaceKind,
    Printer, Private, Reduction, Region, Stmt, StmtKind, ThreadScope, Type, UnaryOp, VarId, VarSet,
    declared, jumps_out, mentioned, statements,
};

/// The first violation of a rule, in words.
pub type Validation = Result<(), String>;

macro_rules! require {
    ($holds:expr, $($message:tt)*) => {
        if !$holds {
            return Err(format!($($message)*));
        }
    };
}

/// In a debug build, panics unless the IR that `pass` has left passes `check`.
#[track_caller]
pub fn debug_validate(module: &Module, pass: &str, check: impl FnOnce(&Validator) -> Validation) {
    if cfg!(debug_assertions)
        && let Err(violation) = check(&Validator(module))
    {
        panic!("invalid IR after {pass}: {violation}");
    }
}

pub struct Validator<'a>(pub &'a Module);

impl Validator<'_> {
    /// Validates a region that has not been scheduled, and the routines that it calls.
    pub fn region(&self, region: &Region) -> Validation {
        let module = self.0;
        require!(self.can_copy(&region.privates, &region.reductions), "a strided array is private");
        self.source_body(&region.body, region.captures.iter().map(|c| c.var).collect(), None)
            .map_err(|violation| format!("{violation}\nin {}", Printer(module).region(region)))?;
        for id in module.callees(&region.body) {
            let function = &module[id];
            let mut given = module.globals_of(id);
            given.extend(&function.parameters);
            self.source_body(&function.body, given, Some(&function.result))
                .map_err(|violation| format!("{violation}\nin {}", Printer(module).function(id)))?;
        }
        Ok(())
    }

    /// Validates a finished kernel, to which a launch can pass the variables in `available`.
    pub fn kernel(&self, kernel: &Kernel, available: &VarSet) -> Validation {
        let check = || {
            for parameter in &kernel.parameters {
                let is_passed = matches!(parameter.passing, Passing::Value | Passing::Address);
                let name = Printer(self.0).var(parameter.var);
                require!(!is_passed || available.contains(&parameter.var), "nothing passes {name}");
            }
            self.defines(&kernel.body, kernel.parameters.iter().map(|p| p.var).collect())?;
            self.block(&kernel.body)?;
            let guards = kernel.body.iter().take_while(|stmt| is_early_return(stmt)).count();
            self.scheduled(&kernel.body[guards..], ThreadScope::Gang)
        };
        check().map_err(|violation| format!("{violation}\nin {}", Printer(self.0).kernel(kernel)))
    }

    /// Validates the types, labels and jumps of a whole body, at any stage.
    pub fn block(&self, block: &[Stmt]) -> Validation {
        let mut labels = BTreeSet::new();
        for stmt in statements(block) {
            if let StmtKind::Label(label) = stmt.kind {
                require!(labels.insert(label), "L{} is defined twice", label.0);
            }
        }
        statements(block).try_for_each(|stmt| {
            if let StmtKind::Goto(label) = stmt.kind {
                require!(labels.contains(&label), "{}: L{} is not defined", stmt.span, label.0);
            }
            self.stmt(stmt).map_err(|violation| format!("{}: {violation}", stmt.span))
        })
    }

    /// `result` is the type that the body returns, if it is a routine's.
    fn source_body(&self, body: &[Stmt], given: VarSet, result: Option<&Type>) -> Validation {
        let (mut variables, mut loops) = (VarSet::new(), BTreeSet::new());
        for stmt in statements(body) {
            let is_valid = match &stmt.kind {
                StmtKind::Declare(var) => variables.insert(*var),
                StmtKind::For(counted) => loops.insert(counted.id),
                StmtKind::Return(None) => result.is_some(),
                StmtKind::Return(Some(value)) => result == Some(&value.ty),
                _ => !is_collective(stmt),
            };
            require!(is_valid, "{} is repeated or out of place", self.head(stmt));
        }
        self.defines(body, given)?;
        self.block(body)
    }

    /// Every variable in `body` must be `given` or declared there.
    fn defines(&self, body: &[Stmt], given: VarSet) -> Validation {
        match mentioned(body).difference(&(&given | &declared(body))).next() {
            Some(&var) => Err(format!("{} is not declared", Printer(self.0).var(var))),
            None => Ok(()),
        }
    }

    /// The rules for the body of a kernel, all of which the threads of `scope` run together.
    fn scheduled(&self, block: &[Stmt], scope: ThreadScope) -> Validation {
        for stmt in block {
            let (is_valid, inner) = match &stmt.kind {
                StmtKind::For(counted) => (counted.clauses.is_none(), scope),
                StmtKind::Return(_) => (false, scope),
                StmtKind::Partition(partition) => {
                    (partition.scope <= scope && !jumps_out(&partition.body), partition.scope)
                }
                StmtKind::Single { scope: waiting, body, .. } => {
                    let is_alone = !jumps_out(body) && !statements(body).any(is_collective);
                    (*waiting == scope && is_alone, ThreadScope::Lane)
                }
                StmtKind::Barrier(waiting) => (*waiting == scope, scope),
                StmtKind::Reduce { scope: whole, parts, .. } => {
                    (*whole == scope && *parts < scope, scope)
                }
                StmtKind::LastGang(_) => (scope == ThreadScope::Gang, scope),
                _ => (true, scope),
            };
            require!(is_valid, "{} cannot be run by a {scope:?}", self.head(stmt));
            stmt.parts().blocks.into_iter().try_for_each(|block| self.scheduled(block, inner))?;
        }
        Ok(())
    }

    fn head(&self, stmt: &Stmt) -> String {
        let text = Printer(self.0).stmt(stmt);
        format!("`{}` at {}", text.lines().next().unwrap_or_default(), stmt.span)
    }

    fn stmt(&self, stmt: &Stmt) -> Validation {
        let (module, parts) = (self.0, stmt.parts());
        parts.place.into_iter().try_for_each(|place| self.place(place))?;
        parts.exprs.into_iter().try_for_each(|expr| self.expr(expr))?;
        let has_type = |var: &VarId, ty: &Type| module[*var].ty == *ty;
        let is_well_typed = match &stmt.kind {
            StmtKind::Assign(place, value) => place.ty == value.ty,
            StmtKind::Call { result, callee: Callee::Routine(id), arguments } => {
                let function = &module[*id];
                // A routine has its own variables for the extents in its parameters' types.
                let fits = |(&var, argument): (&VarId, &Expr)| {
                    has_type(&var, &argument.ty)
                        || (module[var].ty.is_pointer() && argument.ty.is_pointer())
                };
                function.parameters.len() == arguments.len()
                    && function.parameters.iter().zip(arguments).all(fits)
                    && result.is_none_or(|var| has_type(&var, &function.result))
            }
            StmtKind::Atomic { place, old, value } => {
                has_type(old, &place.ty) && value.iter().all(|value| value.ty == place.ty)
            }
            StmtKind::If(condition, ..) => condition.ty == Type::Bool,
            StmtKind::Declare(var) => !module[*var].ty.is_strided(),
            StmtKind::For(counted) => {
                self.is_counter(&counted.counter)
                    && counted.clauses.iter().all(|c| self.can_copy(&c.privates, &c.reductions))
            }
            StmtKind::Partition(partition) => {
                partition.axes.iter().flat_map(|axis| &axis.counters).all(|c| self.is_counter(c))
            }
            StmtKind::Reduce { value, result, other, .. } => {
                has_type(result, &value.ty) && has_type(other, &value.ty)
            }
            _ => true,
        };
        require!(is_well_typed, "the types in {} disagree", self.head(stmt));
        Ok(())
    }

    fn can_copy(&self, privates: &[Private], reductions: &[Reduction]) -> bool {
        let sections = privates.iter().map(|private| &private.section);
        let mut sections = sections.chain(reductions.iter().map(|reduction| &reduction.section));
        sections.all(|section| !self.0[section.var].ty.is_strided())
    }

    fn is_counter(&self, Counter { var, start, test, bound, step }: &Counter) -> bool {
        self.0[*var].ty == start.ty
            && start.ty.is_integer()
            && bound.ty.is_integer()
            && test.is_comparison()
            && step.ty == Type::LONG
    }

    fn place(&self, place: &Place) -> Validation {
        let expected = match &place.kind {
            PlaceKind::Var(var) => Some(&self.0[*var].ty),
            PlaceKind::Field(record, position) => {
                self.place(record)?;
                self.0.fields(&record.ty).get(*position).map(|field| &field.ty)
            }
            PlaceKind::Index(pointer, index) => {
                match (&pointer.kind, pointer.byte_stride()) {
                    (ExprKind::Address(array), Some(_)) => self.place(array)?,
                    _ => self.expr(pointer)?,
                }
                self.expr(index)?;
                let has_stride = !place.ty.is_strided()
                    || pointer.byte_stride().is_some()
                    || index.constant() == Some(0);
                pointer
                    .ty
                    .element()
                    .filter(|_| pointer.ty.is_pointer() && index.ty.is_integer() && has_stride)
            }
        };
        let printer = Printer(self.0);
        let (text, ty) = (|| printer.place(place), || printer.ty(&place.ty));
        require!(expected == Some(&place.ty), "`{}` cannot have the type {}", text(), ty());
        Ok(())
    }

    fn expr(&self, expr: &Expr) -> Validation {
        let ty = &expr.ty;
        match &expr.kind {
            ExprKind::Load(place) | ExprKind::Address(place) => self.place(place)?,
            _ => expr.operands().into_iter().try_for_each(|operand| self.expr(operand))?,
        }
        let is_complex = |ty: &Type| matches!(ty, Type::Complex(_));
        let is_well_typed = match &expr.kind {
            ExprKind::Int(value) => {
                (ty.is_integer() || *ty == Type::Void) && ty.wrap(*value) == *value
            }
            ExprKind::Float(_) => matches!(ty, Type::Float(_)),
            ExprKind::String(_) => ty.is_pointer(),
            ExprKind::Load(place) => place.ty == *ty && !ty.is_array(),
            ExprKind::Address(place) => {
                let first =
                    place.ty.element().filter(|_| place.ty.is_array() && !place.ty.is_strided());
                // Linking gives an array the length that the file which takes its address did not know.
                let without_length = first.map(|first| first.clone().array(Extent::Unknown));
                let targets = [Some(&place.ty), first, without_length.as_ref()];
                ty.is_pointer() && targets.contains(&ty.element())
            }
            ExprKind::Unary(UnaryOp::Negate, a) => a.ty == *ty && ty.is_arithmetic(),
            ExprKind::Unary(UnaryOp::Complement, a) => a.ty == *ty && ty.is_integer(),
            ExprKind::Unary(UnaryOp::Not, a) => a.ty == Type::Bool && *ty == Type::Bool,
            ExprKind::Unary(UnaryOp::Real | UnaryOp::Imaginary, a) => {
                is_complex(&a.ty) && a.ty.float().map(Type::Float).as_ref() == Some(ty)
            }
            ExprKind::Binary(op, a, b) => is_operation(*op, &a.ty, &b.ty, ty),
            ExprKind::Select(test, a, b) => test.ty == Type::Bool && a.ty == *ty && b.ty == *ty,
            ExprKind::Cast(a) => {
                a.ty.is_scalar() && ty.is_scalar() && is_complex(&a.ty) == is_complex(ty)
            }
            ExprKind::Complex(a, b) => {
                a.ty == b.ty && a.ty.float().map(Type::Complex).as_ref() == Some(ty)
            }
            ExprKind::Intrinsic(..) => ty.is_arithmetic(),
            ExprKind::Gang | ExprKind::Gangs => *ty == Type::LONG,
            ExprKind::Vector(components) => self.0.vector(ty).is_some_and(|(element, length)| {
                components.len() == length && components.iter().all(|part| part.ty == *element)
            }),
        };
        let printer = Printer(self.0);
        require!(is_well_typed, "`{}` cannot have the type {}", printer.expr(expr), printer.ty(ty));
        Ok(())
    }
}

fn is_operation(op: BinaryOp, left: &Type, right: &Type, result: &Type) -> bool {
    use BinaryOp::*;
    let is_closed = left == right && left == result;
    match op {
        Add | Sub | Mul | Div => is_closed && left.is_arithmetic(),
        Rem | BitAnd | BitOr | BitXor => is_closed && left.is_integer(),
        Shl | Shr => left == result && left.is_integer() && right.is_integer(),
        And | Or => is_closed && *left == Type::Bool,
        Eq | Ne | Lt | Le | Gt | Ge => left == right && left.is_scalar() && *result == Type::Bool,
    }
}

/// Whether a statement does nothing but return on a condition, as the first of a kernel may.
fn is_early_return(stmt: &Stmt) -> bool {
    let StmtKind::If(_, then, otherwise) = &stmt.kind else { return false };
    then.iter().chain(otherwise).all(|stmt| matches!(stmt.kind, StmtKind::Return(None)))
}

/// Whether the statement is one that scheduling makes for several threads to run together.
fn is_collective(stmt: &Stmt) -> bool {
    use StmtKind::*;
    matches!(stmt.kind, Partition(_) | Single { .. } | Barrier(_) | Reduce { .. } | LastGang(_))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::source::Span;
    use crate::model::ir::Label;

    #[test]
    fn each_kind_of_violation_is_reported() {
        let (mut module, span) = (Module::default(), Span { file: "a".into(), line: 1 });
        let [n, x] = [("n", Type::INT), ("x", Type::DOUBLE)]
            .map(|(name, ty)| module.add_variable(name, ty, span.clone()));
        let assign = |var, value| StmtKind::Assign(module.place(var), value);
        let mixed = module.load(x).binary(BinaryOp::Add, module.load(n));
        let cases = [
            (assign(n, Expr::long(1)), "the types in `n#0 = 1i64` at a:1 disagree"),
            (assign(x, module.load(x)), "x#1 is not declared"),
            (StmtKind::Goto(Label(7)), "L7 is not defined"),
            (StmtKind::Declare(n), "`declare n#0: i32` at a:1 is repeated"),
            (StmtKind::Barrier(ThreadScope::Gang), "out of place"),
        ];
        let validator = Validator(&module);
        for (kind, expected) in cases {
            let body = [StmtKind::Declare(n).at(&span), kind.at(&span)];
            let violation = validator.source_body(&body, VarSet::new(), None).unwrap_err();
            assert!(violation.contains(expected), "{violation}");
        }
        assert_eq!(validator.expr(&mixed).unwrap_err(), "`(x#1 + n#0)` cannot have the type f64");
        assert!(
            validator
                .scheduled(&[StmtKind::Barrier(ThreadScope::Gang).at(&span)], ThreadScope::Lane)
                .is_err()
        );
    }
}

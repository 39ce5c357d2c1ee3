//! Lowers what C++ adds to C. [`Lowerer`] does the rest, and comes here through [`CodeTarget`].
//!
//! A reference is a pointer with a [marked name](crate::compiler::lang::c::references), and a base is an
//! unnamed member. The user's functions become routines. Those of system headers are inlined, so that
//! `v[i]` is an element to the analysis, and no finding or step leads into a library.

mod call;
mod expr;
mod host;
mod implicit;
mod inline;
mod object;
mod order;
mod stmt;
mod types;

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use self::implicit::Amendment;
pub use self::types::Types;
use super::classes::Special;
use super::libclang::{self, Cursor};
use super::program::Program;
use crate::compiler::lang::c::lower::{CodeTarget, Lowerer, Offload, Result, Semantics};
use crate::compiler::lang::c::references::reference_name;
use crate::compiler::lang::c::syntax::Node;
use crate::model::ir::{Denoted, Expr, Initial, Label, LoopClauses, Place, Type, VarId, VarSet};

pub struct Cxx<'p, 'u> {
    program: &'p Program<'u>,
    pub types: Types<'u>,
    frame: Frame,
    /// The variables of host code, other than globals.
    host_variables: VarSet,
    /// The closures that device code calls.
    pub called_closures: HashSet<Cursor<'u>>,
    /// The library functions that are being inlined, outermost first.
    inlining: Vec<Cursor<'u>>,
    /// The system headers that functions have been inlined from.
    headers: HashSet<Arc<str>>,
    /// What the implicit items of regions ask of their captures.
    amendments: RefCell<Vec<Amendment>>,
}

/// The state of the function that is being lowered. The default is that of a region.
#[derive(Default)]
struct Frame {
    /// None in a region, whose object is one of the host's variables.
    this: Option<Expr>,
    /// The names that stand for places and are no variables, by their symbols.
    aliases: HashMap<String, Place>,
    /// The operands that have been evaluated ahead of their call or operator, by their nodes.
    evaluated: HashMap<usize, Denoted>,
    returns_reference: bool,
    /// In an inlined function: the variable for its result, and the label that ends it.
    exit: Option<(Option<VarId>, Label)>,
}

type CxxLowerer<'t, 'p, 'u> = Lowerer<'t, Cxx<'p, 'u>>;

impl<'p, 'u> Cxx<'p, 'u> {
    pub fn new(program: &'p Program<'u>, types: Types<'u>) -> Self {
        let (frame, host_variables, called_closures, inlining, headers, amendments) =
            Default::default();
        Self {
            program,
            types,
            frame,
            host_variables,
            called_closures,
            inlining,
            headers,
            amendments,
        }
    }
}

impl<'t, 'u> CxxLowerer<'t, '_, 'u> {
    /// The cursor that the builder of the tree has given a node.
    fn cursor(&self, node: Node) -> Result<Cursor<'u>> {
        self.target.program.cursor(node).ok_or_else(|| node.unsupported("this expression"))
    }

    fn ir_type(&mut self, ty: libclang::Type<'u>) -> Type {
        self.target.types.convert(self.target.program, &mut self.ir, ty)
    }

    /// The type of an object that device code is to make and drop.
    fn object_type(&mut self, node: Node, ty: libclang::Type<'u>) -> Result<Type> {
        if Special::Destructor.runs_code(ty) {
            return Err(node.unsupported(format!(
                "an object of `{}`, whose destructor does work,",
                ty.name()
            )));
        }
        let ty = self.ir_type(ty);
        match self.ir.module.obstacle(&ty) {
            Some(obstacle) => Err(node.unsupported(obstacle)),
            None if ty.extent_variables().next().is_some() => {
                Err(node.unsupported("a variable-length type"))
            }
            None => Ok(ty),
        }
    }
}

impl CodeTarget for Cxx<'_, '_> {
    const SEMANTICS: Semantics = Semantics { folds_indirection: true, ..Offload::SEMANTICS };

    fn call<'t>(lowerer: &mut Lowerer<'t, Self>, node: Node<'t>) -> Result<Denoted> {
        lowerer.cxx_call(node)
    }

    fn operand<'t>(lowerer: &mut Lowerer<'t, Self>, node: Node<'t>) -> Option<Result<Denoted>> {
        lowerer.cxx_operand(node)
    }

    fn place<'t>(lowerer: &mut Lowerer<'t, Self>, node: Node<'t>) -> Option<Result<Place>> {
        lowerer.cxx_place(node)
    }

    fn statement<'t>(lowerer: &mut Lowerer<'t, Self>, node: Node<'t>) -> Option<Result<()>> {
        lowerer.cxx_statement(node)
    }

    fn for_loop<'t>(
        lowerer: &mut Lowerer<'t, Self>,
        node: Node<'t>,
        clauses: &Option<LoopClauses>,
    ) -> Option<Result<()>> {
        node.field("variable").map(|variable| lowerer.range_loop(node, variable, clauses.clone()))
    }

    fn check_copied(
        lowerer: &Lowerer<Self>,
        node: Node,
        var: VarId,
        initial: Initial,
    ) -> Result<()> {
        let variable = &lowerer.ir.module[var];
        if reference_name(&variable.name).is_some() {
            return Err(node.unsupported("a reference of device code in this clause"));
        }
        let class = lowerer.target.types.class_of(variable.ty.innermost());
        let constructor = if initial == Initial::Nothing {
            Special::DefaultConstructor
        } else {
            Special::CopyConstructor
        };
        let specials = [constructor, Special::Destructor];
        // Nothing can tell a new complex number from one that is unset, unless it reads that.
        let is_number = |class: &Cursor| class.name() == "complex";
        match class
            .filter(|class| !is_number(class) && specials.iter().any(|it| it.runs_code(class.ty())))
        {
            Some(class) => Err(node.unsupported(format!(
                "a private copy of `{}`, which needs a constructor or a destructor,",
                class.ty().name()
            ))),
            None => Ok(()),
        }
    }
}

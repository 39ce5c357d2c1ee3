//! Statements, which have all of the IR's side effects and control flow.

use serde::{Deserialize, Serialize};

use super::{
    BinaryOp, Expr, FunctionId, LoopClauses, LoopMode, Module, Partition, Place, Procedure,
    ReductionOp, ThreadScope, Type, VarId, WorkItem,
};
use crate::base::source::Span;

pub type Block = Vec<Stmt>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stmt {
    pub kind: StmtKind,
    pub span: Span,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum StmtKind {
    /// The variable's life starts here, with no value.
    Declare(VarId),
    Assign(Place, Expr),
    /// Clears every byte of the place.
    Zero(Place),
    Call {
        result: Option<VarId>,
        callee: Callee,
        arguments: Vec<Expr>,
    },
    /// In one indivisible step, reads `place` into `old` and stores `value`, which may use `old`.
    /// Without a value it only reads.
    Atomic {
        place: Place,
        old: VarId,
        value: Option<Expr>,
    },
    /// Output by a `printf` format, with conversions or [fields](super::OutputField) for its
    /// arguments. A fatal message ends the program once the launch is over.
    Print {
        format: Vec<u8>,
        arguments: Vec<Expr>,
        fatal: bool,
    },
    /// Groups a loop, a switch or an inlined call with the labels that its jumps lead to.
    Block(Block),
    If(Expr, Block, Block),
    /// Repeats until something jumps out.
    Loop(Block),
    For(Box<For>),
    Label(Label),
    Goto(Label),
    Return(Option<Expr>),

    // The rest appear only in kernels.
    Partition(Box<Partition>),
    /// The first thread of `scope` runs `body`, then broadcasts `results` to the others.
    Single {
        scope: ThreadScope,
        body: Block,
        results: Vec<VarId>,
    },
    /// Waits for all threads of the scope, and makes their writes visible to each other.
    Barrier(ThreadScope),
    /// Gives every thread of `scope` the combination of `value` over the smaller scopes, of kind
    /// `parts`, that it consists of. It is also a barrier. `other` is a temporary for the second
    /// operand.
    Reduce {
        scope: ThreadScope,
        parts: ThreadScope,
        op: ReductionOp,
        value: Expr,
        result: VarId,
        other: VarId,
    },
    /// Sets the variable in the last gang to get here, which then sees all gangs' writes.
    LastGang(VarId),
    /// All that one thread does, in a kernel that the user wrote for one.
    WorkItem(Box<WorkItem>),
    /// A barrier that the user wrote, which the gang's threads may fail to meet at. It orders local
    /// memory if bit 0 of its operand is set, and global memory if bit 1 is.
    GroupBarrier(Expr),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Callee {
    Routine(FunctionId),
    Library(Procedure),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Label(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LoopId(pub u32);

/// A counted loop. Run sequentially, it evaluates its bound and step afresh each time round.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct For {
    pub id: LoopId,
    pub counter: Counter,
    pub clauses: Option<LoopClauses>,
    pub body: Block,
}

/// `for (var = start; var test bound; var += step)`, over an integer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Counter {
    pub var: VarId,
    pub start: Expr,
    pub test: BinaryOp,
    /// The test is done in this expression's type.
    pub bound: Expr,
    /// Of type [`Type::LONG`].
    pub step: Expr,
}

impl Stmt {
    /// The clauses of a counted loop that has a directive.
    pub fn loop_clauses(&self) -> Option<&LoopClauses> {
        if let StmtKind::For(counted) = &self.kind { counted.clauses.as_ref() } else { None }
    }

    /// As [`Self::loop_clauses`], unless they make the loop sequential.
    pub fn parallel_clauses(&self) -> Option<&LoopClauses> {
        self.loop_clauses().filter(|clauses| clauses.mode != LoopMode::Sequential)
    }
}

impl StmtKind {
    pub fn at(self, span: &Span) -> Stmt {
        Stmt { kind: self, span: span.clone() }
    }
}

impl Counter {
    /// Counts a [`Type::LONG`] from 0 up to `count`.
    pub fn upto(var: VarId, count: Expr) -> Self {
        Self { var, start: Expr::long(0), test: BinaryOp::Lt, bound: count, step: Expr::long(1) }
    }

    /// How many times the loop runs, if its body leaves the counter alone.
    pub fn trips(&self) -> Expr {
        use BinaryOp::{Add, Div, Ge, Gt, Le, Lt, Sub};
        let start = self.start.clone().convert(&self.bound.ty);
        let entered = start.clone().binary(self.test, self.bound.clone());
        let distance =
            self.bound.clone().convert(&Type::LONG).binary(Sub, start.convert(&Type::LONG));
        let short = match self.test {
            Lt => 1,
            Gt => -1,
            Le | Ge => 0,
            _ => return distance.binary(Div, self.step.clone()),
        };
        let steps = distance.binary(Sub, Expr::long(short)).binary(Div, self.step.clone());
        entered.select(steps.binary(Add, Expr::long(1)), Expr::long(0))
    }
}

impl Module {
    pub fn assign(&self, var: VarId, value: Expr, span: &Span) -> Stmt {
        StmtKind::Assign(self.place(var), value).at(span)
    }
}

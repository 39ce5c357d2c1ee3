//! The IR as text, for snapshots and for the validator's messages. Users never see this notation.
//!
//! A variable is its name and number, as in `sum#3`. Every conversion is shown, as in `f64(x#1)`.

use super::{
    Callee, Counter, Expr, ExprKind, Extent, FunctionId, Initial, Kernel, LaunchCondition, Levels,
    LoopClauses, Module, Partition, Passing, Place, PlaceKind, Private, Reduction, Region,
    SchedulingPolicy, Section, Sizes, Spread, Stmt, StmtKind, Type, UnaryOp, VarId,
};

pub struct Printer<'a>(pub &'a Module);

fn commas(items: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(items).join(", ")
}

/// The words whose flag is set, each after a space.
fn flags<const N: usize>(words: [(bool, &str); N]) -> String {
    words.iter().filter(|(is_set, _)| *is_set).flat_map(|(_, word)| [" ", word]).collect()
}

fn indented(text: &str) -> String {
    text.lines().flat_map(|line| ["  ", line, "\n"]).collect()
}

fn spread(Spread { gangs, workers, lanes }: Spread) -> String {
    let gangs = gangs.map(|dimension| format!(" gangs.{dimension}")).unwrap_or_default();
    gangs + &flags([(workers, "workers"), (lanes, "lanes")])
}

impl Printer<'_> {
    pub fn region(&self, region: &Region) -> String {
        let clauses = self.data_clauses(&region.privates, &region.reductions);
        let SchedulingPolicy { parallel_loops, gangs, .. } = region.policy;
        let mut text = format!("region loops({parallel_loops:?}) gangs({gangs:?}){clauses}\n");
        for capture in &region.captures {
            text += &format!("  capture {} {:?}\n", self.typed(capture.var), capture.sharing);
        }
        text + &self.block(&region.body)
    }

    pub fn function(&self, id: FunctionId) -> String {
        let function = &self.0[id];
        let parameters = commas(function.parameters.iter().map(|&var| self.typed(var)));
        let (result, body) = (self.ty(&function.result), self.block(&function.body));
        format!("function {}({parameters}) -> {result}\n{body}", function.name)
    }

    pub fn kernel(&self, kernel: &Kernel) -> String {
        let mut text = format!("kernel{}\n", self.sizes(&kernel.sizes));
        for parameter in &kernel.parameters {
            let passing = match &parameter.passing {
                Passing::Value => "by value".to_owned(),
                Passing::Address => "by address".to_owned(),
                Passing::Scratch { per, bytes } => {
                    format!("{} bytes per {per:?}", self.expr(bytes))
                }
                Passing::PerGang { bytes } => format!("{} bytes from each gang", self.expr(bytes)),
            };
            let unaliased = flags([(parameter.is_restricted(), "unaliased")]);
            text += &format!("  parameter {} {passing}{unaliased}\n", self.typed(parameter.var));
        }
        for assumption in &kernel.assumptions {
            text += &match &assumption.condition {
                LaunchCondition::Unaliased => "  assume no aliasing\n".to_owned(),
                LaunchCondition::NonNegative(value) => {
                    format!("  assume {} >= 0\n", self.expr(value))
                }
            };
        }
        text + &self.block(&kernel.body)
    }

    /// The statements on lines of their own, indented by one level.
    pub fn block(&self, block: &[Stmt]) -> String {
        block.iter().map(|stmt| indented(&self.stmt(stmt))).collect()
    }

    pub fn stmt(&self, stmt: &Stmt) -> String {
        match &stmt.kind {
            StmtKind::Declare(var) => format!("declare {}", self.typed(*var)),
            StmtKind::Assign(place, value) => {
                format!("{} = {}", self.place(place), self.expr(value))
            }
            StmtKind::Zero(place) => format!("zero {}", self.place(place)),
            StmtKind::Call { result, callee, arguments } => {
                let result = result.map(|var| self.var(var) + " = ").unwrap_or_default();
                let name = match callee {
                    Callee::Routine(id) => self.0[*id].name.clone(),
                    Callee::Library(procedure) => format!("{procedure:?}"),
                };
                format!("{result}call {name}({})", self.list(arguments))
            }
            StmtKind::Atomic { place, old, value } => {
                let store = value.as_ref().map(|value| format!(", store {}", self.expr(value)));
                let store = store.unwrap_or_default();
                format!("atomic {} = {}{store}", self.var(*old), self.place(place))
            }
            StmtKind::Print { format, arguments, fatal } => {
                let verb = if *fatal { "abort" } else { "print" };
                format!("{verb} \"{}\" ({})", format.escape_ascii(), self.list(arguments))
            }
            StmtKind::Block(body) => format!("block\n{}", self.block(body)),
            StmtKind::If(condition, then, otherwise) => {
                let keyword = if otherwise.is_empty() { "" } else { "else\n" };
                let [then, otherwise] = [then, otherwise].map(|arm| self.block(arm));
                format!("if {}\n{then}{keyword}{otherwise}", self.expr(condition))
            }
            StmtKind::Loop(body) => format!("loop\n{}", self.block(body)),
            StmtKind::For(counted) => {
                let clauses = counted.clauses.as_ref().map(|clauses| self.loop_clauses(clauses));
                let head = self.counter(&counted.counter) + &clauses.unwrap_or_default();
                format!("for {head}\n{}", self.block(&counted.body))
            }
            StmtKind::Label(label) => format!("L{}:", label.0),
            StmtKind::Goto(label) => format!("goto L{}", label.0),
            StmtKind::Return(value) => format!("return ({})", self.list(value.as_slice())),
            StmtKind::Partition(partition) => self.partition(partition),
            StmtKind::Single { scope, body, results } => {
                let results = commas(results.iter().map(|&var| self.var(var)));
                format!("single {scope:?} broadcast({results})\n{}", self.block(body))
            }
            StmtKind::Barrier(scope) => format!("barrier {scope:?}"),
            StmtKind::Reduce { scope, parts, op, value, result, .. } => {
                let (result, value) = (self.var(*result), self.expr(value));
                format!("{result} = reduce {} {value} from {parts:?} to {scope:?}", op.symbol())
            }
            StmtKind::LastGang(var) => format!("{} = is last gang", self.var(*var)),
            StmtKind::WorkItem(item) => format!("work-item\n{}", self.block(&item.body)),
            StmtKind::GroupBarrier(fences) => format!("group barrier {}", self.expr(fences)),
        }
    }

    fn partition(&self, partition: &Partition) -> String {
        let mut text = String::new();
        for axis in &partition.axes {
            let counters = commas(axis.counters.iter().map(|counter| self.counter(counter)));
            text += &format!("axis {counters} over{}\n", spread(axis.spread));
        }
        text += &format!("prologue\n{}", self.block(&partition.prologue));
        text += &format!("body\n{}", self.block(&partition.body));
        format!("partition per {:?}\n{}", partition.scope, indented(&text))
    }

    fn counter(&self, Counter { var, start, test, bound, step }: &Counter) -> String {
        let [start, bound, step] = [start, bound, step].map(|expr| self.expr(expr));
        format!("{} from {start} while {} {bound} step {step}", self.var(*var), test.symbol())
    }

    fn loop_clauses(&self, clauses: &LoopClauses) -> String {
        let Levels { gang, worker, vector } = clauses.levels;
        let levels = flags([
            (gang, "gang"),
            (worker, "worker"),
            (vector, "vector"),
            (clauses.collapsed > 0, &format!("collapse({})", clauses.collapsed + 1)),
            (!clauses.tile.is_empty(), &format!("tile{:?}", clauses.tile)),
        ]);
        let data = self.data_clauses(&clauses.privates, &clauses.reductions);
        format!(" {:?}{levels}{}{data}", clauses.mode, self.sizes(&clauses.sizes))
    }

    fn sizes(&self, Sizes { gangs, workers, lanes }: &Sizes<Expr>) -> String {
        let sizes = [("gangs", gangs), ("workers", workers), ("lanes", lanes)].into_iter();
        sizes.filter_map(|(name, n)| Some(format!(" {name}({})", self.expr(n.as_ref()?)))).collect()
    }

    fn data_clauses(&self, privates: &[Private], reductions: &[Reduction]) -> String {
        let privates = privates.iter().map(|Private { section, initial }| match initial {
            Initial::Nothing => format!(" private({})", self.section(section)),
            _ => format!(" private({} from {initial:?})", self.section(section)),
        });
        let reductions = reductions.iter().map(|Reduction { op, section }| {
            format!(" reduction({} {})", op.symbol(), self.section(section))
        });
        privates.chain(reductions).collect()
    }

    fn section(&self, Section { var, range }: &Section) -> String {
        let Some((start, length)) = range else { return self.var(*var) };
        format!("{}[{}:{}]", self.var(*var), self.expr(start), self.expr(length))
    }

    pub fn expr(&self, expr: &Expr) -> String {
        match &expr.kind {
            ExprKind::Int(value) => format!("{}{}", expr.ty.number(*value), self.ty(&expr.ty)),
            ExprKind::Float(value) => format!("{value:?}{}", self.ty(&expr.ty)),
            ExprKind::String(bytes) => format!("\"{}\"", bytes.escape_ascii()),
            ExprKind::Load(place) => self.place(place),
            ExprKind::Address(place) => format!("(&{})", self.place(place)),
            ExprKind::Unary(UnaryOp::Negate, operand) => format!("-{}", self.expr(operand)),
            ExprKind::Unary(op, operand) => format!("{op:?}({})", self.expr(operand)),
            ExprKind::Binary(op, a, b) => {
                format!("({} {} {})", self.expr(a), op.symbol(), self.expr(b))
            }
            ExprKind::Select(condition, a, b) => {
                format!("({} ? {} : {})", self.expr(condition), self.expr(a), self.expr(b))
            }
            ExprKind::Intrinsic(function, arguments) => {
                format!("{function:?}({})", self.list(arguments))
            }
            ExprKind::Gang => "gang".to_owned(),
            ExprKind::Gangs => "gangs".to_owned(),
            ExprKind::Cast(_) | ExprKind::Complex(..) | ExprKind::Vector(_) => {
                format!("{}({})", self.ty(&expr.ty), self.list(expr.operands()))
            }
        }
    }

    fn list<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>) -> String {
        commas(exprs.into_iter().map(|expr| self.expr(expr)))
    }

    pub fn place(&self, place: &Place) -> String {
        match &place.kind {
            PlaceKind::Var(var) => self.var(*var),
            PlaceKind::Index(pointer, at) => format!("{}[{}]", self.expr(pointer), self.expr(at)),
            PlaceKind::Field(record, position) => format!("{}.{position}", self.place(record)),
        }
    }

    pub fn var(&self, var: VarId) -> String {
        format!("{}#{}", self.0[var].name, var.0)
    }

    fn typed(&self, var: VarId) -> String {
        format!("{}: {}", self.var(var), self.ty(&self.0[var].ty))
    }

    pub fn ty(&self, ty: &Type) -> String {
        match ty {
            Type::Void => "void".to_owned(),
            Type::Bool => "bool".to_owned(),
            Type::Int { bytes, signed: true } => format!("i{}", 8 * bytes),
            Type::Int { bytes, signed: false } => format!("u{}", 8 * bytes),
            Type::Float(float) => format!("f{}", 8 * float.bytes()),
            Type::Complex(float) => format!("c{}", 8 * float.bytes()),
            Type::Pointer(target) => format!("*{}", self.ty(target)),
            Type::Array(element, Extent::Fixed(n)) => format!("[{n}]{}", self.ty(element)),
            Type::Array(element, Extent::Runtime(n)) => {
                format!("[{}]{}", self.var(*n), self.ty(element))
            }
            Type::Array(element, Extent::Strided { length, stride }) => {
                format!("[{} by {}]{}", self.var(*length), self.var(*stride), self.ty(element))
            }
            Type::Array(element, Extent::Unknown) => format!("[]{}", self.ty(element)),
            Type::Record(id) => format!("{{{}#{}}}", self.0[*id].name, id.0),
            Type::Opaque(what) => format!("<{what}>"),
        }
    }
}

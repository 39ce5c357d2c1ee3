//! From a region to the kernels that run it.
//!
//! The passes run in this order, each on the IR that the one before leaves:
//!
//! 1. [`independence`] decides which loops are parallel, by [`dependence`] where the user has not.
//! 2. [`levels`] deals them out to gangs, workers and lanes.
//! 3. [`privatize`] turns their clauses into variables and statements.
//! 4. [`teams`] adds barriers, and leaves the writes between loops to one thread.
//!
//! [`inline`] comes before them all, and [`shape`] last, at each launch.

mod access;
mod binding;
mod builder;
mod definitions;
mod dependence;
pub mod flow;
mod forms;
mod idiom;
mod independence;
mod inline;
mod levels;
mod numbers;
mod poly;
mod privatize;
mod shape;
pub mod survey;
mod teams;
mod tile;

use serde::{Deserialize, Serialize};

use self::access::accesses;
pub use self::binding::{Binding, Need};
use self::builder::{Builder, Goal};
use self::definitions::Definitions;
pub use self::dependence::Obstacle;
use self::forms::Forms;
pub use self::idiom::{depends_on_order, update_operator};
pub use self::inline::inline;
use self::levels::{Free, is_parallel};
pub use self::shape::{Capacity, Shape};
use crate::ir::{
    Block, Capture, Construct, Expr, Kernel, Module, Region, Sharing, Stmt, StmtKind, Team, VarId,
    VarSet, changed, mentioned, statements,
};
use crate::source::{Diagnostic, Span};

/// How one region runs on a device.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Schedule {
    /// Launched one after another.
    pub kernels: Vec<Kernel>,
    /// The same, scheduled for the checked variant.
    pub probes: Vec<Kernel>,
    /// One for each of the region's captures.
    pub bindings: Vec<Binding>,
    /// The region's own variables that pass from kernel to kernel, with their sizes.
    pub locals: Vec<(VarId, Expr)>,
}

/// What all passes know of a region.
struct Facts {
    captured: VarSet,
    /// The integers whose values are known at launch.
    constants: VarSet,
    definitions: Definitions,
    /// The scalars whose last values the host may see.
    results: VarSet,
    /// The variables that are written, or written through.
    written: VarSet,
    /// No access follows a pointer that is kept in memory.
    direct: bool,
}

/// Also returns each loop that was left to us and stays sequential.
pub fn schedule(
    module: &mut Module,
    region: &Region,
) -> Result<(Schedule, Vec<(Span, Obstacle)>), Diagnostic> {
    let facts = Facts::new(module, region);
    let decide = |goal| independence::decide(module, region, &facts, goal);
    let decisions = decide(Goal::Exposure);
    let for_speed = (region.construct == Construct::Kernels).then(|| decide(Goal::Speed));
    let mut body = region.body.clone();
    decisions.apply(&mut body);

    let (mut pieces, own) = split(region, body);
    let mut in_memory = own.clone();
    let mapped = region.captures.iter().filter(|capture| capture.sharing == Sharing::Mapped);
    in_memory.extend(
        mapped
            .map(|capture| capture.var)
            .filter(|&var| !module[var].ty.is_scalar() || facts.written.contains(&var)),
    );
    localize(module, &mut pieces, &mut in_memory, &facts.results);

    let (mut kernels, mut probes) = (Vec::new(), Vec::new());
    for piece in pieces {
        let code: Vec<&Stmt> =
            piece.iter().filter(|stmt| !matches!(stmt.kind, StmtKind::Declare(_))).collect();
        let one_nest = matches!(code[..], [only] if is_parallel(only));
        let free = Free {
            gangs: one_nest || region.construct == Construct::Parallel,
            grid: one_nest,
            team: Team::Gang,
        };
        let loops = statements(&piece).filter_map(|stmt| {
            if let StmtKind::For(counted) = &stmt.kind { Some(counted.id) } else { None }
        });
        let assumptions: Vec<_> =
            loops.filter_map(|id| decisions.assumptions.get(&id)).flatten().cloned().collect();
        let mut fast = piece.clone();
        for_speed.iter().for_each(|own| own.apply(&mut fast));
        for (goal, piece, list) in
            [(Goal::Speed, fast, &mut kernels), (Goal::Exposure, piece, &mut probes)]
        {
            let kernel = Builder::build(module, region, &facts, piece, &in_memory, (free, goal))?;
            list.push(Kernel { assumptions: assumptions.clone(), ..kernel });
        }
    }

    let sized = |var: VarId| {
        let size = module.size_expr(&module[var].ty).and_then(|size| facts.at_launch(&size));
        Ok((var, size.ok_or_else(|| size_unknown(module, var))?))
    };
    let locals = (&own & &in_memory).into_iter().map(sized).collect::<Result<_, Diagnostic>>()?;
    let bindings = binding::bindings(module, region, &facts, &kernels)?;
    Ok((Schedule { kernels, probes, bindings, locals }, decisions.obstacles))
}

impl Facts {
    fn new(module: &Module, region: &Region) -> Self {
        let captured: VarSet = region.captures.iter().map(|capture| capture.var).collect();
        let mut written = &changed(&region.body) | &written_roots(module, &region.body);
        written.extend(region.reductions.iter().map(|reduction| reduction.section.var));
        let is_result = |capture: &&Capture| {
            capture.sharing == Sharing::Mapped
                && (capture.named || capture.used_after || capture.in_routine)
        };
        let direct =
            accesses(&Forms::new(module, &[&region.body]), &region.body).iter().all(|access| {
                let ty = &module[access.root].ty;
                let held = ty.element().filter(|_| ty.is_pointer()).unwrap_or(ty);
                !captured.contains(&access.root) || !access::holds_pointers(module, held)
            });
        Self {
            constants: (&captured - &written)
                .into_iter()
                .filter(|&var| module[var].ty.is_integer())
                .collect(),
            results: region.captures.iter().filter(is_result).map(|capture| capture.var).collect(),
            definitions: Definitions::new(&[&region.body]),
            captured,
            written,
            direct,
        }
    }

    /// `expr` as the runtime can evaluate it before the launch.
    fn at_launch(&self, expr: &Expr) -> Option<Expr> {
        self.definitions.in_terms_of(expr, &self.constants)
    }
}

fn written_roots(module: &Module, block: &[Stmt]) -> VarSet {
    let all = accesses(&Forms::new(module, &[block]), block);
    all.iter().filter(|access| access.writes()).map(|access| access.root).collect()
}

fn size_unknown(module: &Module, var: VarId) -> Diagnostic {
    let name = &module[var].name;
    let message = format!(
        "a private array whose size is not known when the region starts, such as `{name}`, is not supported"
    );
    Diagnostic::at(module[var].span.clone(), message).underline(name)
}

/// Under `kernels`, each parallel nest is a kernel, and so is the code between two of them.
/// Also returns the variables that are declared between the pieces.
fn split(region: &Region, body: Block) -> (Vec<Block>, VarSet) {
    let has_labels = body.iter().any(|stmt| matches!(stmt.kind, StmtKind::Label(_)));
    if region.construct != Construct::Kernels || has_labels {
        return (vec![body], VarSet::new());
    }
    let mut pieces: Vec<Block> = Vec::new();
    let mut own = VarSet::new();
    for stmt in body {
        match (&stmt.kind, pieces.last_mut()) {
            (StmtKind::Declare(var), _) => drop(own.insert(*var)),
            (_, Some(last)) if !is_parallel(&stmt) && !is_parallel(&last[0]) => last.push(stmt),
            _ => pieces.push(vec![stmt]),
        }
    }
    (pieces, own)
}

/// Takes out of memory the scalars whose values never enter or leave a piece.
fn localize(module: &Module, pieces: &mut [Block], in_memory: &mut VarSet, results: &VarSet) {
    let mut local: VarSet =
        (&*in_memory - results).into_iter().filter(|&var| module[var].ty.is_scalar()).collect();
    for piece in pieces.iter() {
        local = &local - &flow::from_entry(piece, &local).read;
        // An extent is read wherever its array is indexed.
        local = &local - &(&mentioned(piece) - &changed(piece));
    }
    for piece in pieces {
        for var in &local & &mentioned(piece) {
            piece.insert(0, StmtKind::Declare(var).at(&module[var].span));
        }
    }
    *in_memory = &*in_memory - &local;
}

//! Adds the kernels of a program that has just been built to the plan.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;

use crate::base::source::{Diagnostic, Span};
use crate::base::toolchain::Compiler;
use crate::compiler::lang::opencl::{KernelSource, LoweredKernel, lower_kernels};
use crate::model::ir::{
    Action, BinaryOp, Directive, Expr, Kernel, KernelInput, Module, Parameter, Passing, Region,
    Sizes, ThreadScope,
};
use crate::model::plan::{Binding, Need, Plan, Schedule, Translated};
use crate::runner::runtime::Runtime;

/// Each group's instance of local memory starts at a multiple of this, and ends before the next.
const LOCAL_ALIGNMENT: i64 = 16;

#[derive(Default)]
pub struct TranslatedProgram {
    /// In source order.
    pub kernels: Vec<KernelEntry>,
    /// The included files that spans name.
    pub files: Vec<Arc<str>>,
    /// Why the text could not even be preprocessed.
    pub error: Option<Diagnostic>,
}

#[derive(Clone)]
pub struct KernelEntry {
    pub name: String,
    pub region: usize,
    pub directive: usize,
    pub span: Span,
    pub last_line: u32,
    /// Why the plan has no translation of it.
    pub unsupported: Option<Diagnostic>,
}

impl Runtime<'_> {
    /// Replaces the plan by a longer one. The old one stays for good, since launches refer to it.
    pub fn translate_program(&mut self, source: &KernelSource) -> Result<TranslatedProgram> {
        let mut plan = self.plan.clone();
        let program = extend(&mut plan, &self.compiler, source);
        self.plan = Box::leak(Box::new(plan));
        Ok(program)
    }

    /// Adds a region without code to the plan, for a kernel that has no translation. Returns its number.
    pub fn add_empty_region(&mut self) -> usize {
        let mut plan = self.plan.clone();
        plan.regions.push(None);
        self.plan = Box::leak(Box::new(plan));
        self.plan.regions.len() - 1
    }
}

pub(super) fn extend(
    plan: &mut Plan,
    compiler: &Compiler,
    source: &KernelSource,
) -> TranslatedProgram {
    let kernels = match lower_kernels(compiler, source) {
        Ok(kernels) => kernels,
        Err(error) => {
            return TranslatedProgram { error: Some(error), ..TranslatedProgram::default() };
        }
    };
    let (mut entries, mut files) = (Vec::new(), BTreeSet::new());
    for kernel in kernels {
        files.insert(kernel.span.file.clone());
        match &kernel.code {
            Ok((module, region)) => {
                files.extend(module.reachable(&region.body).map(|stmt| stmt.span.file.clone()))
            }
            Err(problem) => files.extend(problem.span.clone().map(|span| span.file)),
        }
        entries.push(add(plan, kernel));
    }
    files.remove(source.name);
    TranslatedProgram { kernels: entries, files: files.into_iter().collect(), error: None }
}

fn add(
    plan: &mut Plan,
    LoweredKernel { name, span, last_line, code }: LoweredKernel,
) -> KernelEntry {
    let (region, directive) = (plan.regions.len(), plan.directives.len());
    let unsupported = code.as_ref().err().cloned();
    plan.regions.push(code.ok().map(|(module, region)| {
        let translated = translated(&module, plan.modules.len(), &name, region);
        plan.modules.push(module);
        translated
    }));
    let action = Action::Compute { region, sizes: Sizes::default() };
    plan.directives.push(Directive::new(span.clone(), action));
    KernelEntry { name, region, directive, span, last_line, unsupported }
}

/// The region is its own kernel, so there is nothing to schedule.
fn translated(module: &Module, number: usize, name: &str, region: Region) -> Translated {
    crate::model::ir::debug_validate(module, "lowering", |validator| validator.region(&region));
    let item = region.work_item().expect("it is an OpenCL kernel");
    let written = item.origins(module).written(module, &item.body);
    let (mut parameters, mut bindings) = (Vec::new(), Vec::new());
    for (capture, supply) in region.captures.iter().zip(&item.inputs) {
        let (var, ty) = (capture.var, &module[capture.var].ty);
        let (passing, need) = match supply {
            KernelInput::Buffer(_) => {
                (Passing::Value, Need::Pointee { followed: true, footprint: None })
            }
            KernelInput::Local => {
                let (size, unit) =
                    (module.size_expr(ty).unwrap_or(Expr::long(0)), Expr::long(LOCAL_ALIGNMENT));
                let units =
                    size.binary(BinaryOp::Div, unit.clone()).binary(BinaryOp::Add, Expr::long(1));
                (
                    Passing::Scratch {
                        per: ThreadScope::Gang,
                        bytes: units.binary(BinaryOp::Mul, unit),
                    },
                    Need::Mapping,
                )
            }
            _ if ty.is_scalar() => (Passing::Value, Need::Value),
            _ => (Passing::Address, Need::Copy(None)),
        };
        parameters.push(Parameter { var, passing, unaliased: false, is_exchanged: false });
        let written = matches!(supply, KernelInput::Buffer(_)) && written.may_be(var);
        bindings.push(Binding { need, written, deep: false, lengths: Vec::new(), assigned: None });
    }
    let kernels = vec![Kernel {
        parameters,
        body: region.body.clone(),
        axes: Vec::new(),
        sizes: Sizes::default(),
        counts_gangs: true,
        syncs_workers: false,
        assumptions: Vec::new(),
    }];
    let mut exprs = module
        .reachable(&item.body)
        .flat_map(|stmt| stmt.parts().exprs)
        .flat_map(Expr::descendants);
    let rounds = exprs.any(|expr| expr.ty.float().is_some());
    drop(exprs);
    Translated {
        facts: Default::default(),
        module: number,
        function: name.into(),
        prints: false,
        rounds,
        schedule: Schedule {
            checked_kernels: kernels.clone(),
            kernels,
            bindings,
            locals: Vec::new(),
            privatized: Vec::new(),
        },
        region,
    }
}

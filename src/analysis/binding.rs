//! What the runtime must provide for each of the host's variables that a region uses.

use serde::{Deserialize, Serialize};

use super::access::{Access, Step, accesses};
use super::forms::Forms;
use super::{Facts, size_unknown};
use crate::ir::{
    Capture, Expr, Kernel, Module, Passing, Region, Sharing, StmtKind, VarId, statements,
};
use crate::source::Diagnostic;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Binding {
    pub need: Need,
    /// The kernels may write the memory that it gives them.
    pub written: bool,
    /// They may follow pointers that are kept in that memory.
    pub deep: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Need {
    /// The scalar's value: the device's if it is shared and present, else the host's.
    Value,
    /// The variable's mapping.
    Mapping,
    /// The device's counterpart of the pointer.
    Pointee {
        followed: bool,
        /// The first and last index of each access, if all are known. With these, data that no
        /// clause has mapped is copied for the launch, as nvc does.
        footprint: Option<Vec<(Expr, Expr)>>,
    },
    /// A copy of the variable, or of this start and length of what it points to.
    Copy(Option<(Expr, Expr)>),
}

pub fn bindings(
    module: &Module,
    region: &Region,
    facts: &Facts,
    kernels: &[Kernel],
) -> Result<Vec<Binding>, Diagnostic> {
    let forms = Forms::new(module, &[&region.body]);
    let all = accesses(&forms, &region.body);
    let bind = |&Capture { var, sharing, .. }: &Capture| {
        let own: Vec<&Access> = all.iter().filter(|access| access.root == var).collect();
        let ty = &module[var].ty;
        let by_address = kernels
            .iter()
            .flat_map(|kernel| &kernel.parameters)
            .any(|parameter| parameter.var == var && matches!(parameter.passing, Passing::Address));
        let need = match (sharing, private_range(region, var)) {
            (Sharing::Pointer, _) => {
                let extent = |access: &&Access| {
                    let [Step::Follow, Step::At(subscript), ..] = &access.path[..] else {
                        return None;
                    };
                    let (first, last) = forms.range(subscript, &access.loops)?;
                    let at_launch = |index| forms.in_terms_of(&forms.expr(index), &facts.constants);
                    Some((at_launch(&first)?, at_launch(&last)?))
                };
                Need::Pointee {
                    followed: !own.is_empty(),
                    footprint: own.iter().map(extent).collect(),
                }
            }
            (Sharing::Mapped, _) if by_address || !ty.is_scalar() => Need::Mapping,
            (Sharing::Private, Some((start, length))) if ty.is_pointer() => {
                let range = forms
                    .in_terms_of(start, &facts.constants)
                    .zip(forms.in_terms_of(length, &facts.constants));
                Need::Copy(Some(range.ok_or_else(|| size_unknown(module, var))?))
            }
            _ if ty.is_scalar() => Need::Value,
            _ => Need::Copy(None),
        };
        let written = match need {
            Need::Mapping if ty.is_scalar() => true,
            _ => own.iter().any(|access| access.writes()),
        };
        let own_depth = usize::from(ty.is_pointer());
        Ok(Binding {
            need,
            written,
            deep: own.iter().any(|access| access.depth() > own_depth || access.is_vague()),
        })
    };
    region.captures.iter().map(bind).collect()
}

fn private_range(region: &Region, var: VarId) -> Option<&(Expr, Expr)> {
    let on_loops = statements(&region.body).filter_map(|stmt| match &stmt.kind {
        StmtKind::For(counted) => counted.clauses.as_ref(),
        _ => None,
    });
    let privates = on_loops.flat_map(|clauses| &clauses.privates).chain(&region.privates);
    privates
        .filter(|private| private.section.var == var)
        .find_map(|private| private.section.range.as_ref())
}

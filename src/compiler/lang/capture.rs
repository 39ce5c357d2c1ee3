//! The host's variables that a region must capture, and whether it can, in any language.

use crate::model::ir::{
    Extent, FunctionId, Module, Region, Stmt, Type, Use, VarId, VarSet, Variable, declared,
    mentioned, used,
};

/// Why a region cannot use an array with an extent that the host has no way to work out.
pub const UNKNOWN_EXTENT: &str = "this variable-length type is not supported in device code";

/// The variables from outside a region that its body, its clauses or its routines use.
pub fn free_variables(module: &Module, region: &Region) -> VarSet {
    let mut needed = &mentioned(&region.body) | &module.globals_of_callees(&region.body);
    let reduced = region.reductions.iter().map(|reduction| &reduction.section);
    needed.extend(reduced.clone().map(|section| section.var));
    let sections = region.privates.iter().map(|private| &private.section).chain(reduced);
    for (start, length) in sections.filter_map(|section| section.range.as_ref()) {
        needed.extend(start.variables().chain(length.variables()));
    }
    &with_extents(module, needed) - &declared(&region.body)
}

/// `variables`, and those that hold the runtime extents and lower bounds of their arrays.
pub fn with_extents(module: &Module, variables: VarSet) -> VarSet {
    variables
        .into_iter()
        .flat_map(|var| {
            module[var].ty.extent_variables().chain(module[var].shape.variables()).chain([var])
        })
        .collect()
}

/// Why a region with this `body` cannot take `var` from the host, if it cannot.
pub fn capture_problem(module: &Module, body: &[Stmt], var: VarId) -> Option<String> {
    let Variable { name, ty, global, .. } = &module[var];
    let assigns = |id: FunctionId| used(&module[id].body, &[Use::Write]).contains(&var);
    let what = match module.obstacle(ty) {
        Some(obstacle) => format!("{obstacle}, which `{name}` has,"),
        // Its own file may know its size, and otherwise the section that is present stands for it.
        None if *global && matches!(ty, Type::Array(_, Extent::Unknown)) => return None,
        None if module.size_expr(ty).is_none() => format!("`{name}`, an array of unknown size,"),
        None if *global && ty.is_pointer() && module.callees(body).into_iter().any(assigns) => {
            format!("a routine that changes the global pointer `{name}`")
        }
        None => return None,
    };
    Some(format!("{what} is not supported in device code"))
}

//! A file's device code without its source, for an executable that is linked with `-s`.

use std::collections::HashMap;

use anyhow::Result;

use crate::compiler::lang::Unit;
use crate::model::ir::{HostContext, Module, RecordId, Renaming, VarId};

impl Unit {
    /// Keeps only what launches and data directives need: nothing of the host's own functions,
    /// variables or types.
    pub fn pack(mut self) -> Result<Vec<u8>> {
        let whole = self.module.clone();
        let Self { module, regions, directives, linkage, .. } = &mut self;
        module.variables.clear();
        module.records.clear();
        module.constants.clear();
        module.local_constants.clear();
        let mut functions = std::mem::take(&mut module.functions);
        let mut pruner =
            Pruner { whole: &whole, module, vars: HashMap::new(), records: HashMap::new() };
        for function in &mut functions {
            function.parameters.iter_mut().for_each(|var| *var = pruner.var(*var));
            function.result = pruner.ty(&function.result);
            pruner.block(&mut function.body);
        }
        regions
            .iter_mut()
            .flat_map(|lowered| &mut lowered.region)
            .for_each(|region| pruner.region(region));
        linkage.globals.iter_mut().for_each(|var| *var = pruner.var(*var));
        linkage
            .internal
            .retain(|name| module.variables.iter().any(|variable| variable.name == *name));
        module.functions = functions;
        directives
            .iter_mut()
            .for_each(|(directive, _)| directive.host_context = HostContext::default());

        let mut bytes = Vec::new();
        ciborium::into_writer(&self, &mut bytes)?;
        Ok(bytes)
    }

    pub fn unpack(bytes: &[u8]) -> Result<Self> {
        Ok(ciborium::de::from_reader_with_recursion_limit(bytes, 4 * crate::base::limits::DEPTH)?)
    }
}

/// Copies to `module` the variables and records of `whole` that it meets while renaming.
struct Pruner<'a> {
    whole: &'a Module,
    module: &'a mut Module,
    vars: HashMap<VarId, VarId>,
    records: HashMap<RecordId, RecordId>,
}

impl Renaming for Pruner<'_> {
    fn var(&mut self, var: VarId) -> VarId {
        if !self.vars.contains_key(&var) {
            let variable = self.declaration(&self.whole[var]);
            self.vars.insert(var, VarId(self.module.variables.len()));
            self.module.variables.push(variable);
        }
        self.vars[&var]
    }

    fn record(&mut self, id: RecordId) -> RecordId {
        if !self.records.contains_key(&id) {
            let (copy, mut record) = (RecordId(self.module.records.len()), self.whole[id].clone());
            // Its fields may lead back to it.
            self.records.insert(id, copy);
            self.module.records.push(record.clone());
            let fields = record.layout.iter_mut().flat_map(|layout| &mut layout.fields);
            fields.for_each(|field| field.ty = self.ty(&field.ty));
            self.module[copy] = record;
        }
        self.records[&id]
    }
}

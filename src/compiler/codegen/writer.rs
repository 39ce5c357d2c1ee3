//! The one writer of device code. The variants of the text differ only where it consults
//! [`Variant`].

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::checked::Checker;
use super::kernel::WorkItemInfo;
use super::message::Message;
use super::numbering::Numberings;
use super::serial::SerialHooks;
use super::source_map::{SourceMap, line_count};
use super::trace::TraceState;
use crate::base::source::Span;
use crate::compiler::analysis::ScalarReplacement;
use crate::model::ir::{
    FunctionId, Label, Module, Place, RecordId, Spread, Stmt, VarId, VarSet, WorkItem, changed,
    declared, mentioned,
};

const GENERATED_PART: &str = "\n/* The program's own types and code. */\n";

pub enum Variant {
    /// For a device, as fast as it can be.
    Plain,
    /// For a device, with every access to memory checked.
    Checked(Box<Checker>),
    /// For the CPU, in source order, with rounding errors on demand and stores watched.
    Serial(SerialHooks),
    /// For a device or the CPU, with the steps and values of one iteration logged.
    Traced(Box<TraceState>),
}

pub struct KernelWriter<'a> {
    pub module: &'a Module,
    pub variant: Variant,
    pub messages: Vec<Message>,
    /// The records that the text names.
    pub records: BTreeSet<RecordId>,
    /// The variables that the current function reaches through a pointer of the same name.
    pub indirect: VarSet,
    /// The axes along which the current kernel has a thread for each iteration.
    pub covered: Vec<Spread>,
    /// The globals that each routine takes after its declared parameters, and whether by address.
    pub hidden_parameters: BTreeMap<FunctionId, Vec<(VarId, bool)>>,
    /// Set when the routines are written, if the kernel is an OpenCL work-item.
    pub item: Option<WorkItemInfo>,
    /// Set while a kernel for few threads is written.
    pub replacement: Option<Rc<ScalarReplacement<'a>>>,
    /// The places that are in registers during the current statement, with their names.
    pub registers: Vec<(Place, String)>,
    pub numbers: Numberings,
    /// The line of the innermost statement that is being written.
    pub origin: Option<Span>,
    /// Complete once the text is [finished](Self::finish).
    pub source_map: SourceMap,
    text: String,
    depth: usize,
    names: usize,
}

impl<'a> KernelWriter<'a> {
    pub fn new(module: &'a Module, variant: Variant) -> Self {
        Self {
            module,
            variant,
            messages: Vec::new(),
            records: BTreeSet::new(),
            indirect: VarSet::new(),
            covered: Vec::new(),
            hidden_parameters: BTreeMap::new(),
            item: None,
            replacement: None,
            registers: Vec::new(),
            numbers: Numberings::default(),
            origin: None,
            source_map: SourceMap::default(),
            text: String::new(),
            depth: 0,
            names: 0,
        }
    }

    pub fn line(&mut self, line: impl AsRef<str>) {
        self.text.extend(["    ".repeat(self.depth).as_str(), line.as_ref(), "\n"]);
        self.source_map.add(line_count(line.as_ref()) + 1, self.origin.as_ref());
    }

    /// Writes `head { ... }`.
    pub fn braces(&mut self, head: impl AsRef<str>, inside: impl FnOnce(&mut Self)) {
        self.line(format!("{} {{", head.as_ref()).trim_start());
        self.depth += 1;
        let scope = self.tracer().map_or(0, |tracer| tracer.scope.len());
        inside(self);
        self.tracer().into_iter().for_each(|tracer| tracer.scope.truncate(scope));
        self.depth -= 1;
        self.line("}");
    }

    /// Whether each thread has an `acc_context`, which is passed to routines.
    pub fn has_context(&self) -> bool {
        matches!(self.variant, Variant::Checked(_) | Variant::Traced(_))
    }

    /// A name for a value that is not in the IR.
    pub fn fresh(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("acc_{stem}{}", self.names)
    }

    /// The user's name, made unique and harmless to C++.
    pub fn name(&self, var: VarId) -> String {
        format!("{}_{}", identifier(&self.module[var].name), self.numbers.variables.of(var.0))
    }

    pub fn routine_name(&self, id: FunctionId) -> String {
        format!("{}_routine{}", identifier(&self.module[id].name), self.numbers.routines.of(id.0))
    }

    pub fn label_name(&self, label: Label) -> String {
        format!("label{}", self.numbers.labels.of(label.0 as usize))
    }

    pub fn record_name(&self, id: RecordId) -> String {
        format!("record{}", self.numbers.records.of(id.0))
    }

    /// The type of a parameter that stands for `var`.
    pub fn parameter_type(&mut self, var: VarId, by_address: bool) -> String {
        let ty = &self.module[var].ty;
        self.type_name(&if by_address { ty.clone().pointer() } else { ty.clone() })
    }

    /// Declares the locals of `body` all at once, since C++ lets no jump pass a declaration.
    pub fn locals(&mut self, body: &[Stmt], parameters: &VarSet) {
        let mut needed = &declared(body) | &mentioned(body);
        needed.extend(
            needed.clone().into_iter().flat_map(|var| self.module[var].ty.extent_variables()),
        );
        for var in &needed - parameters {
            let ty = &self.module[var].ty;
            let line = match self.module.size(ty) {
                Some(_)
                    if let Some(count) =
                        ty.count().and_then(|count| count.constant()).filter(|_| ty.is_array()) =>
                {
                    let length = count as u64 + self.guard_elements(var);
                    format!("{} {}[{length}]", self.type_name(ty), self.name(var))
                }
                Some(_) => self.declaration(ty, &self.name(var)),
                None => format!("{} = 0", self.declaration(&ty.clone().pointer(), &self.name(var))),
            };
            self.line(line + ";");
        }
    }

    /// Writes the routines that these blocks call.
    pub fn routines<'b>(&mut self, blocks: impl Iterator<Item = &'b [Stmt]>) {
        let module = self.module;
        let mut called = BTreeSet::new();
        for block in blocks {
            called.extend(module.callees(block));
            if let Some(item) = WorkItem::of(block) {
                self.item = Some(WorkItemInfo::new(module, item));
                self.use_work_item_ids(item);
            }
        }
        let assigned: VarSet = called.iter().flat_map(|&id| changed(&module[id].body)).collect();
        let mut heads = Vec::new();
        for &id in &called {
            let by_address = |var: VarId| !module[var].ty.is_scalar() || assigned.contains(&var);
            let hidden_parameters: Vec<_> =
                module.globals_of(id).into_iter().map(|var| (var, by_address(var))).collect();
            let declared = module[id].parameters.iter().map(|&var| (var, false));
            let mut parameters = vec!["acc_state *acc".to_owned()];
            parameters.extend(self.has_context().then(|| "acc_context *acc_ctx".to_owned()));
            for (var, by_address) in declared.chain(hidden_parameters.clone()) {
                parameters.push(format!(
                    "{} {}",
                    self.parameter_type(var, by_address),
                    self.name(var)
                ));
            }
            parameters.extend(self.source_parameters(id));
            let result = self.type_name(&module[id].result);
            let head =
                format!("ACC_DEVICE {result} {}({})", self.routine_name(id), parameters.join(", "));
            self.line(format!("{head};"));
            self.hidden_parameters.insert(id, hidden_parameters);
            heads.push((id, head));
        }
        for (id, head) in heads {
            let hidden_parameters = &self.hidden_parameters[&id];
            self.indirect = hidden_parameters
                .iter()
                .filter(|(_, by_address)| *by_address)
                .map(|(var, _)| *var)
                .collect();
            let parameters: Vec<VarId> = hidden_parameters
                .iter()
                .map(|(var, _)| var)
                .chain(&module[id].parameters)
                .copied()
                .collect();
            self.braces(head, |this| {
                this.locals(&module[id].body, &parameters.iter().copied().collect());
                this.check_routine(id);
                this.trace_function(Some(&module[id].name), &module[id].body, parameters);
                this.block(&module[id].body);
            });
        }
    }

    /// Writes the head of a kernel and the entry through which a CPU calls it. Each parameter is a
    /// type, its qualifier and a name.
    pub fn entry(
        &mut self,
        name: &str,
        parameters: &[(String, &str, String)],
        body: impl FnOnce(&mut Self),
    ) {
        let mut declarations = vec!["acc_state *acc".to_owned()];
        let mut arguments = vec!["ACC_ARGUMENT(acc_state *, 0)".to_owned()];
        for (ty, qualifier, name) in parameters {
            declarations.push(format!("{ty} {qualifier}{name}"));
            arguments.push(format!("ACC_ARGUMENT({ty}, {})", arguments.len()));
        }
        self.braces(format!("\nACC_KERNEL void {name}({})", declarations.join(", ")), body);
        self.line(format!("ACC_ENTRY({name}, {})", arguments.join(", ")));
    }

    /// The whole text, with `library` between the basic types and the generated code.
    pub fn finish(&mut self, library: &str) -> String {
        let (code, source_map) =
            (std::mem::take(&mut self.text), std::mem::take(&mut self.source_map));
        self.define_records();
        let x87 = u8::from(cfg!(target_arch = "x86_64"));
        let head = format!(
            "#define ACC_X87 {x87}\n{}{}{library}{GENERATED_PART}{}",
            include_str!("c/values.h"),
            if self.item.is_some() { include_str!("c/work_item.h") } else { "" },
            self.text
        );
        self.source_map = source_map;
        self.source_map.prepend(line_count(&head));
        head + &code
    }
}

/// Kernel text without the library that all of it shares.
pub fn generated_part(text: &str) -> &str {
    text.split_once(GENERATED_PART).map_or(text, |(_, generated)| generated)
}

pub fn identifier(name: &str) -> String {
    let plain: String = name.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '_').collect();
    if plain.starts_with(|c: char| c.is_ascii_alphabetic()) { plain } else { format!("t{plain}") }
}

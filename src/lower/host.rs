//! The walk through host code, from directive to directive.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use super::clause::Head;
use super::declaration::declared_name;
use super::liveness::is_loop;
use super::routine::Routine;
use super::scope::Symbol;
use super::site::{Form, Operands, Site};
use super::{Fault, Lowered, LoweredRegion, Lowerer, Result};
use crate::ir::{Action, DataClause, Directive, Sizes, VarId, VarSet};
use crate::source::Diagnostic;
use crate::syntax::{Children, Node, first_error};

#[derive(Default)]
pub struct Host<'t> {
    pub lowered: Lowered,
    /// How the host works out each runtime extent.
    pub extents: HashMap<VarId, String>,
    /// The first dimension of each parameter that is declared as an array.
    pub declared_lengths: HashMap<VarId, Node<'t>>,
    pub visible: Visible<'t>,
    /// The functions that a `routine` directive names.
    pub routines: HashMap<String, Routine>,
    /// The globals that the file defines with an initialiser.
    pub initialized: HashSet<String>,
    /// By the id of their function's node, for those that have been asked about.
    pub mentions: RefCell<HashMap<usize, super::liveness::Names<'t>>>,
    /// The outermost `loop` directives that are in no compute region.
    orphans: Vec<Node<'t>>,
    /// Typedefs with an alignment of their own, which moves the members that have them as types.
    pub aligned_typedefs: HashSet<String>,
    /// Where the directives that the walk has reached begin.
    reached: HashSet<usize>,
    errors: Vec<Diagnostic>,
}

/// What the enclosing `data` constructs and `declare` directives say.
#[derive(Clone, Default)]
pub struct Visible<'t> {
    pub named: VarSet,
    pub device_pointers: VarSet,
    pub default: Option<Node<'t>>,
}

impl<'t> Lowerer<'t> {
    pub(super) fn file(&mut self) -> std::result::Result<(), Vec<Diagnostic>> {
        let items = self.source.root().named();
        items.iter().for_each(|&item| self.note_symbols(item));
        if self.source.directives.is_empty() {
            return Ok(());
        }
        self.check_directives()?;
        // Routines are lowered when they are first called, so the whole file's names come first.
        for &item in &items {
            match (item.kind(), declared_name(item)) {
                ("function_definition", Some(name)) => {
                    self.definitions.insert(self.text(name), item);
                    self.scopes.bind(self.text(name), Symbol::Function);
                }
                ("ERROR" | "acc_directive", _) => {}
                _ => self.walk(item),
            }
        }
        // A `declare` holds for the whole file, and may come before its variable's definition.
        for kinds in [&["acc_directive"][..], &["function_definition", "ERROR"]] {
            items.iter().filter(|own| kinds.contains(&own.kind())).for_each(|&own| self.walk(own));
        }
        for line in
            self.source.directives.iter().filter(|line| !self.host.reached.contains(&line.start))
        {
            let message = "accscope cannot parse the code around this directive, so it is ignored";
            self.host
                .lowered
                .unsupported
                .push(Diagnostic::at(self.source.span_at(line.start), message));
        }
        self.report_orphans();
        self.export();
        if self.host.errors.is_empty() {
            Ok(())
        } else {
            Err(std::mem::take(&mut self.host.errors))
        }
    }

    /// A `loop` outside any region has a meaning only in a function that runs on the device.
    fn report_orphans(&mut self) {
        // A region that was given up on may call functions that nothing has recorded.
        if self.host.lowered.regions.iter().any(|lowered| lowered.region.is_err()) {
            return;
        }
        for &node in &self.host.orphans {
            let function = self.enclosing_function(node);
            if !self.host.routines.contains_key(&function) && !self.routines.contains_key(&function)
            {
                let message = "this `loop` is in no compute region or routine, so it runs on the \
                               host, unchecked; `parallel loop` would run it on the device";
                self.host.lowered.unsupported.push(Diagnostic::at(self.source.span(node), message));
            }
        }
    }

    /// Finds every misspelt directive, also in code that no region reaches.
    fn check_directives(&mut self) -> std::result::Result<(), Vec<Diagnostic>> {
        let mut errors = Vec::new();
        for line in &self.source.directives {
            let node = self.source.root().descendant_for_byte_range(line.start, line.end + 1);
            match node.filter(|node| node.kind() == "acc_directive" && !node.has_error()) {
                Some(node) => {
                    let read = self.head(node).and_then(|head| match head.name.as_str() {
                        "routine" => self.note_routine(node, &head),
                        _ => Ok(()),
                    });
                    errors.extend(read.err().map(|(Fault::Invalid(own) | Fault::Unsupported(own))| own));
                }
                None if self.source.is_well_formed(line) => {}
                None => errors.push(
                    Diagnostic::at(self.source.span_at(line.start), "this directive has a syntax error")
                        .help("look for a missing bracket or comma; a section is written `a[start:length]`"),
                ),
            }
        }
        if errors.is_empty() { Ok(()) } else { Err(errors) }
    }

    fn walk(&mut self, node: Node<'t>) {
        let outcome = match node.kind() {
            "declaration" => self.declaration(node).or(Ok(())),
            _ if !self.source.has_directive(node) => Ok(()),
            "acc_construct" | "acc_directive" => self.directive(node),
            "compound_statement" | "for_statement" | "function_definition" => {
                let visible = self.host.visible.clone();
                self.scoped(|this| this.walk_scope(node));
                self.host.visible = visible;
                Ok(())
            }
            _ => {
                node.named().into_iter().for_each(|child| self.walk(child));
                Ok(())
            }
        };
        match outcome {
            Ok(()) => {}
            Err(Fault::Invalid(error)) => self.host.errors.push(error),
            Err(Fault::Unsupported(problem)) => self.host.lowered.unsupported.push(problem),
        }
    }

    fn walk_scope(&mut self, node: Node<'t>) {
        if node.kind() != "function_definition" {
            return node.named().into_iter().for_each(|child| self.walk(child));
        }
        let is_register = |word: &Node| {
            word.kind() == "storage_class_specifier" && self.source.bytes(*word) == b"register"
        };
        self.host
            .lowered
            .registers
            .extend(node.descendants().filter(is_register).map(|word| word.byte_range()));
        // A parameter that is not understood matters only if a region uses it.
        drop(self.parameters(node));
        node.field("body").into_iter().for_each(|body| self.walk(body));
    }

    fn directive(&mut self, node: Node<'t>) -> Result<()> {
        let Some(line) = self.source.directives_in(node).first().cloned() else { return Ok(()) };
        self.host.reached.insert(line.start);
        let head = self.head(node)?;
        let body = node.field("body");
        if body.is_some_and(|body| body.byte_range().is_empty()) {
            return Err(
                self.invalid(head.node, format!("`{}` must be followed by a statement", head.name))
            );
        }
        let end = node.end_byte();
        let outer = self.host.visible.clone();
        let mut operands = Operands::default();
        let mut data = self.data_clauses(&head, &mut operands)?;
        if body.is_some() || head.name == "declare" {
            self.host.visible.named.append(&mut data.named);
            self.host.visible.device_pointers.append(&mut data.device_pointers);
            self.host.visible.default = head.argument("default").or(outer.default);
        }
        let (action, form) = match head.name.as_str() {
            // These mean nothing on the host.
            "routine" | "cache" | "loop" | "atomic" => {
                let is_outermost =
                    self.host.orphans.last().is_none_or(|last| last.end_byte() < end);
                self.host.orphans.extend((head.name == "loop" && is_outermost).then_some(node));
                body.into_iter().for_each(|body| self.walk(body));
                return Ok(());
            }
            "declare" if self.scopes.at_file_scope() => {
                let mut is_first = false;
                for item in &mut data.items {
                    // The device's variable starts with the value that its definition gives it.
                    if self.host.initialized.contains(&item.name) {
                        is_first = true;
                        if let DataClause::Create { .. } = item.clause {
                            item.clause = DataClause::CopyIn;
                        }
                    }
                }
                (Action::Data, Form::Global { is_first })
            }
            _ if self.scopes.at_file_scope() => {
                return Err(
                    self.invalid(head.node, format!("`{}` must be inside a function", head.name))
                );
            }
            "declare" => (Action::Data, Form::Declaration),
            "data" => (Action::Data, Form::Block { end }),
            "host_data" => {
                let names = self.device_names(&head, self.part(node, "body")?, &data.items);
                (Action::HostData, Form::HostData { end, names })
            }
            "enter data" => (Action::EnterData, Form::Statement),
            "exit data" => (Action::ExitData, Form::Statement),
            "update" => (Action::Update, Form::Statement),
            "wait" => (Action::Nothing, Form::Statement),
            "init" | "shutdown" | "set" => {
                let kind = head.argument("device_type").map(|kind| self.text(kind));
                let on_host = kind
                    .filter(|kind| !kind.ends_with("default") || head.name == "set")
                    .map(|kind| {
                        kind.ends_with("host") && !kind.ends_with("not_host") || kind == "multicore"
                    });
                let queue = head.argument("default_async").map(|own| operands.add(self.text(own)));
                let action = match head.name.as_str() {
                    "shutdown" if on_host == Some(true) => Action::Nothing,
                    "shutdown" => Action::Shutdown,
                    _ => Action::Set { queue, on_host },
                };
                (action, Form::Statement)
            }
            _ => {
                for argument in head.all("reduction").flat_map(|clause| &clause.arguments) {
                    if !matches!(argument.node.kind(), "identifier" | "field_expression") {
                        data.items.push(self.data_item(
                            DataClause::Copy,
                            argument.node,
                            &mut operands,
                        )?);
                    }
                }
                let compute = self.compute(node, &head, &mut operands);
                self.host.visible = outer.clone();
                compute?
            }
        };
        let wanted = head.argument("if").map(|condition| format!("({})", self.text(condition)));
        let not_here = head.last("self").filter(|_| body.is_some()).map(|clause| {
            clause
                .arguments
                .first()
                .map_or("0".into(), |condition| format!("!({})", self.text(condition.node)))
        });
        let conditions: Vec<String> = wanted.into_iter().chain(not_here).collect();
        let queue = head.last("async").map(|_| {
            operands.add(head.argument("async").map_or("-1".into(), |queue| self.text(queue)))
        });
        let mut lists: Vec<_> = head.all("wait").map(|clause| &clause.arguments).collect();
        lists.extend((head.name == "wait").then_some(&head.arguments));
        let waits = (!lists.is_empty()).then(|| {
            let awaits_all = lists.iter().any(|queues| queues.is_empty());
            let queues = lists.iter().copied().flatten().filter(|_| !awaits_all);
            queues.map(|queue| operands.add(self.text(queue.node))).collect()
        });
        let directive = Directive {
            repeated_by: std::iter::successors(node.parent(), Node::parent)
                .find(is_loop)
                .map(|outer| self.source.span(outer)),
            surroundings: self.surroundings(node),
            queue,
            waits,
            device: head.device.map(|number| operands.add(self.text(number))),
            span: self.source.span(node),
            action,
            items: data.items,
            condition: (!conditions.is_empty())
                .then(|| operands.add(format!("1 && {}", conditions.join(" && ")))),
            finalize: head.has("finalize"),
            if_present: head.has("if_present"),
        };
        let encloses_host_code = matches!(form, Form::Block { .. } | Form::HostData { .. });
        self.host.lowered.directives.push((directive, Site { line, form, operands: operands.0 }));
        if encloses_host_code {
            body.into_iter().for_each(|body| self.walk(body));
            self.host.visible = outer;
        }
        Ok(())
    }

    fn compute(
        &mut self,
        node: Node<'t>,
        head: &Head<'t>,
        operands: &mut Operands,
    ) -> Result<(Action, Form)> {
        self.host.reached.extend(self.source.directives_in(node).iter().map(|line| line.start));
        if let Some(error) = first_error(node) {
            // Even where the region ends is in doubt, so its text is left alone.
            return Err(self.unsupported(error, "this syntax"));
        }
        let (region, redirects) = match self.region(node, head, operands) {
            Ok((region, redirects)) => (Ok(region), redirects),
            Err(Fault::Unsupported(problem)) => (Err(problem), Vec::new()),
            Err(invalid) => return Err(invalid),
        };
        let mut size = |name: &str| {
            let factors = head
                .last(name)?
                .arguments
                .iter()
                .map(|factor| format!("({})", self.text(factor.node)));
            Some(operands.add(factors.collect::<Vec<_>>().join(" * ")))
        };
        let sizes = Sizes {
            gangs: size("num_gangs"),
            workers: size("num_workers"),
            lanes: size("vector_length"),
        };
        let span = self.source.span(node);
        let last = self.source.span_at(node.end_byte() - 1);
        let lowered = LoweredRegion {
            last_line: if last.file == span.file { last.line } else { span.line },
            span,
            construct: head.name.clone(),
            function: self.enclosing_function(node),
            region,
        };
        self.host.lowered.regions.push(lowered);
        let action = Action::Compute { region: self.host.lowered.regions.len() - 1, sizes };
        Ok((action, Form::Compute { end: node.end_byte(), redirects }))
    }
}

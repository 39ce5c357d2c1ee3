//! A region's IR as one C function that runs in source order, for experiments on the CPU.

use super::writer::{Variant, Writer};
use crate::ir::{Module, Place, Region, Stmt, VarId, VarSet, WorkItem};
use crate::source::Span;

/// How many enclosing loops a watched store reports: `ACC_DEPTH`.
const DEPTH: usize = 8;

pub struct SerialText {
    pub text: String,
    /// The line of each store. They are numbered from 1.
    pub stores: Vec<Span>,
    /// The counters of each loop and of those around it, outermost first. Loop 0 is none.
    pub loops: Vec<Vec<String>>,
}

pub struct Hooks {
    stores: Vec<Span>,
    loops: Vec<Vec<String>>,
    /// The loop in hand; none inside a routine, whose stores count for its caller's iteration.
    current: Option<usize>,
}

/// The function takes the region's captures in order, and those in `by_address` by address.
pub fn serial(module: &Module, region: &Region, by_address: VarSet) -> SerialText {
    let hooks = Hooks { stores: Vec::new(), loops: vec![Vec::new()], current: None };
    let mut writer = Writer::new(module, Variant::Serial(hooks));
    writer.routines([region.body.as_slice()].into_iter());
    writer.hooks().into_iter().for_each(|hooks| hooks.current = Some(0));
    writer.in_source_order(region, by_address, |_| {});
    let text = writer.cpu_prelude("") + &writer.finish(include_str!("c/serial.h"));
    let Variant::Serial(Hooks { stores, loops, .. }) = writer.variant else {
        unreachable!("it was made so")
    };
    SerialText { text, stores, loops }
}

impl Writer<'_> {
    /// Writes the whole region as the function `acc_serial`, in which `start` comes first.
    pub(super) fn in_source_order(
        &mut self,
        region: &Region,
        by_address: VarSet,
        start: impl FnOnce(&mut Self),
    ) {
        let captured = region.captures.iter().map(|capture| capture.var);
        let parameters: Vec<_> = captured
            .clone()
            .map(|var| (self.parameter_type(var, by_address.contains(&var)), "", self.name(var)))
            .collect();
        self.indirect = by_address;
        self.entry("acc_serial", &parameters, |this| {
            this.locals(&region.body, &captured.collect());
            start(this);
            this.block(&region.body);
        });
    }

    fn hooks(&mut self) -> Option<&mut Hooks> {
        if let Variant::Serial(hooks) = &mut self.variant { Some(hooks) } else { None }
    }

    pub(super) fn watch_store(&mut self, place: &Place, span: &Span) {
        let Some(hooks) = self.hooks() else { return };
        hooks.stores.push(span.clone());
        let store = hooks.stores.len();
        let place = self.module.bit_field(place).map_or(place, |(record, _)| record);
        let line = format!(
            "acc_stored(acc, {}, {}, {store});",
            self.address(place),
            self.size_of(&place.ty)
        );
        self.line(line);
    }

    /// A work-item's stores count for its ids, whatever loops they are in.
    pub(super) fn watched_item(&mut self, item: &WorkItem) {
        let names = item.coordinates().iter().map(|&var| self.module[var].name.clone()).collect();
        let Some(hooks) = self.hooks() else { return };
        hooks.loops.push(names);
        hooks.current = None;
        self.line("acc_loop = 1;");
        for (depth, &var) in item.coordinates().iter().enumerate() {
            self.line(format!("acc_iteration[{depth}] = {};", self.name(var)));
        }
        self.block(&item.body);
    }

    /// Writes a counted loop, and keeps track of its iteration where stores are watched.
    pub(super) fn watch_loop(&mut self, counter: VarId, head: String, body: &[Stmt]) {
        let name = self.module[counter].name.clone();
        let tracked = self.hooks().and_then(|hooks| {
            let outer = hooks
                .current
                .filter(|&outer| hooks.loops[outer].len() < DEPTH && !name.is_empty())?;
            hooks.loops.push([hooks.loops[outer].clone(), vec![name]].concat());
            hooks.current = Some(hooks.loops.len() - 1);
            Some((outer, hooks.loops.len() - 1, hooks.loops[outer].len()))
        });
        self.braces(head, |this| {
            if let Some((_, own, depth)) = tracked {
                let line = format!(
                    "acc_loop = {own}; acc_iteration[{depth}] = {};",
                    this.variable(counter)
                );
                this.line(line);
            }
            this.block(body);
        });
        if let Some((outer, ..)) = tracked {
            self.hooks().into_iter().for_each(|hooks| hooks.current = Some(outer));
            self.line(format!("acc_loop = {outer};"));
        }
    }
}

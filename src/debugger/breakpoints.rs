//! Setting and deleting breakpoints, and testing where they hold.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::debuggee::ONLY_A_RECORDING;
use super::path::ExecutionPath;
use super::position::Position;
use super::watch::{Target, Watch};
use super::{Breakpoint, Debugger, Reply};
use crate::base::source::Span;
use crate::compiler::codegen::trace;
use crate::compiler::lang::notation::{self, QueryScope};
use crate::driver::session::Place;
use crate::model::recording::symbols::{Condition, StopPoint, Symbols};

/// A breakpoint or a watchpoint that the user has set.
pub struct UserBreakpoint {
    pub shown: Breakpoint,
    /// Empty but for a watchpoint.
    pub target: Target,
    /// The requested line, until the program builds an OpenCL kernel that has it.
    pending: Option<Place>,
}

impl Debugger {
    pub(super) fn set_breakpoint(
        &mut self,
        place: &Place,
        condition: Option<String>,
    ) -> Result<Reply> {
        let (all, nearest) = (self.all_symbols()?, self.nearest(place)?);
        if nearest.is_none() && self.may_be_built(place) {
            let span = Span { file: place.file.as_deref().unwrap_or("*").into(), line: place.line };
            let reply = self.add_breakpoint(Some(span), condition, Target::default());
            self.breakpoints
                .last_mut()
                .into_iter()
                .for_each(|breakpoint| breakpoint.pending = Some(place.clone()));
            return Ok(reply);
        }
        let span = exactly(place, nearest)?;
        if let Some(text) = &condition {
            ensure!(self.debuggee.is_runnable(), ONLY_A_RECORDING);
            let text = self.expand_macros(text);
            let mut tries = all.iter().flat_map(|symbols| {
                points_at(symbols, &span).map(|point| {
                    let (module, variables) = (&symbols.module, &point.scope[..]);
                    let scope = QueryScope { module, variables, line: Some(&point.span) };
                    notation::of_module(module).parse_condition(scope, &text)
                })
            });
            let first = tries.next().context("only a line of device code can have a condition")?;
            first.or_else(|reason| tries.find_map(Result::ok).ok_or(anyhow!(reason)))?;
        }
        Ok(self.add_breakpoint(Some(span), condition, Target::default()))
    }

    /// The line nearest to `place`, in its file, that can take a breakpoint.
    fn nearest(&mut self, place: &Place) -> Result<Option<Span>> {
        let all = self.all_symbols()?;
        let directives = self.debuggee.recording.plan.iter().flat_map(|plan| &plan.directives);
        let points = all
            .iter()
            .flat_map(|symbols| &symbols.points)
            .filter(|point| point.kind.takes_breakpoints());
        let mut lines: Vec<&Span> = points
            .map(|point| &point.span)
            .chain(directives.map(|directive| &directive.span))
            .collect();
        lines.retain(|span| place.covers(&span.file));
        let shown = match &self.position {
            Position::Launch(traced, step) => Some(&traced.device.point(*step).span.file),
            _ => None,
        };
        let nearest = lines.into_iter().min_by_key(|span| {
            (span.line.abs_diff(place.line), span.line < place.line, Some(&span.file) != shown)
        });
        Ok(nearest.cloned())
    }

    /// Whether the place may be in OpenCL code, which is known only once the program has built it.
    fn may_be_built(&self, place: &Place) -> bool {
        let has_directives = self.debuggee.recording.plan.iter().any(|plan| !plan.keys.is_empty());
        let is_opencl = place.file.as_ref().is_some_and(|file| file.ends_with(".cl"));
        self.debuggee.is_runnable() && (is_opencl || !has_directives)
    }

    /// Resolves the pending breakpoints whose lines the program has built by now.
    pub(super) fn resolve_pending(&mut self) -> Result<()> {
        for position in 0..self.breakpoints.len() {
            let Some(place) = self.breakpoints[position].pending.clone() else { continue };
            if let Ok(span) = exactly(&place, self.nearest(&place)?) {
                let breakpoint = &mut self.breakpoints[position];
                (breakpoint.shown.span, breakpoint.pending) = (Some(span), None);
            }
        }
        Ok(())
    }

    /// Deletes the breakpoints that are still pending when the program has ended, and says why.
    pub(super) fn delete_pending(&mut self) -> Result<()> {
        self.resolve_pending()?;
        let waiting: Vec<_> =
            self.breakpoints.extract_if(.., |breakpoint| breakpoint.pending.is_some()).collect();
        let mut refusals = Vec::new();
        for (number, place) in waiting
            .iter()
            .flat_map(|breakpoint| Some((breakpoint.shown.number, breakpoint.pending.as_ref()?)))
        {
            let reason = exactly(place, self.nearest(place)?).err();
            refusals
                .extend(reason.map(|reason| format!("breakpoint {number} is deleted: {reason}")));
        }
        ensure!(refusals.is_empty(), "the program has ended, and {}", refusals.join("; "));
        Ok(())
    }

    pub(super) fn add_breakpoint(
        &mut self,
        span: Option<Span>,
        expression: Option<String>,
        target: Target,
    ) -> Reply {
        self.last_number += 1;
        self.has_new_breakpoint = true;
        let shown = Breakpoint { number: self.last_number, span, expression };
        self.breakpoints.push(UserBreakpoint { shown: shown.clone(), target, pending: None });
        Reply::Breakpoint(shown)
    }

    pub(super) fn delete(&mut self, numbers: &[u32]) -> Result<Reply> {
        if let Some(unknown) = numbers.iter().find(|&&number| {
            self.breakpoints.iter().all(|breakpoint| breakpoint.shown.number != number)
        }) {
            bail!("there is no breakpoint {unknown}");
        }
        self.breakpoints.retain(|breakpoint| {
            !numbers.is_empty() && !numbers.contains(&breakpoint.shown.number)
        });
        Ok(Reply::Breakpoints(self.breakpoints()))
    }

    /// The breakpoints on a region's lines: either the conditional ones or the plain ones.
    pub(super) fn breakpoints_in(
        &mut self,
        region: usize,
        conditional: bool,
    ) -> Result<Vec<Breakpoint>> {
        self.resolve_pending()?;
        let mut breakpoints = self.breakpoints();
        breakpoints.retain(|breakpoint| {
            breakpoint.span.is_some() && breakpoint.expression.is_some() == conditional
        });
        if !breakpoints.is_empty() {
            let symbols = self.symbols(region)?;
            breakpoints.retain(|breakpoint| {
                breakpoint.span.iter().any(|span| points_at(&symbols, span).next().is_some())
            });
        }
        Ok(breakpoints)
    }

    pub(super) fn conditions(&mut self, region: usize) -> Result<Vec<Condition>> {
        let conditions = self.breakpoints_in(region, true)?.into_iter().filter_map(|breakpoint| {
            Some(Condition {
                number: breakpoint.number,
                span: breakpoint.span?,
                text: self.expand_macros(&breakpoint.expression?),
            })
        });
        Ok(conditions.collect())
    }

    /// A sentence for each breakpoint or watchpoint that holds at a step.
    pub(super) fn hits(&self, path: &ExecutionPath, step: usize, watches: &[Watch]) -> Vec<String> {
        let point = path.point(step);
        let holds = |breakpoint: &&Breakpoint| match breakpoint.expression {
            Some(_) => path.steps[step].hits.contains(&breakpoint.number),
            None => point.kind.takes_breakpoints() && breakpoint.span.as_ref() == Some(&point.span),
        };
        let breakpoints = self.breakpoints.iter().map(|breakpoint| &breakpoint.shown).filter(holds);
        let notes = breakpoints.map(|breakpoint| format!("Breakpoint {}.", breakpoint.number));
        notes.chain(watches.iter().filter_map(|watch| watch.written(path, step))).collect()
    }

    /// The debug information of a region's traces.
    pub(super) fn symbols(&mut self, region: usize) -> Result<Arc<Symbols>> {
        let plan = self.debuggee.plan()?;
        let translated = plan.regions[region].as_ref().context("this region runs on the host")?;
        let symbols = self.symbols.entry(region).or_insert_with(|| {
            Arc::new(trace::on_device(&plan.modules[translated.module], translated, &[]).1)
        });
        Ok(symbols.clone())
    }

    pub(super) fn all_symbols(&mut self) -> Result<Vec<Arc<Symbols>>> {
        if !self.debuggee.is_runnable() {
            let saved_traces = self.debuggee.recording.saved_traces.iter();
            return Ok(saved_traces.map(|saved| saved.device.symbols.clone()).collect());
        }
        let plan = self.debuggee.plan()?;
        let translated = (0..plan.regions.len()).filter(|&region| plan.regions[region].is_some());
        translated.map(|region| self.symbols(region)).collect()
    }
}

/// The line that was asked for, if that is the `nearest` one that can take a breakpoint.
fn exactly(place: &Place, nearest: Option<Span>) -> Result<Span> {
    let file = place.file.as_deref().unwrap_or("the program");
    let span = nearest
        .with_context(|| format!("{file} has no directive, and no code that runs on the device"))?;
    ensure!(
        span.line == place.line,
        "line {} has no device code or data directive; the nearest that has is {span}",
        place.line
    );
    Ok(span)
}

fn points_at<'a>(symbols: &'a Symbols, span: &'a Span) -> impl Iterator<Item = &'a StopPoint> {
    symbols.points.iter().filter(move |point| point.kind.takes_breakpoints() && point.span == *span)
}

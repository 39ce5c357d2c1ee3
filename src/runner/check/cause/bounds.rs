//! Accesses that miss the memory which the device has for them.

use super::{RuleContext, iteration, verb};
use crate::compiler::directive::NewClause;
use crate::compiler::lang::notation::{self, SectionRange, Selector, leading_section};
use crate::model::ir::{ArrayOrder, DataClause, Expr, changed};
use crate::model::recording::{Change, Finding, Fix, Kind};
use crate::runner::check::fixes::widen;
use crate::runner::runtime::{Mapping, ProbeReport, Problem};

pub fn out_of_bounds(context: &RuleContext, report: &ProbeReport) -> Option<Finding> {
    (report.problem == Problem::Outside).then_some(())?;
    let (site, mapping) = (context.site(report.site), context.mapping(report));
    let limits = match mapping {
        Some(mapping) => format!("the section `{}`", mapping.text),
        None => memory_of(context, report),
    };
    let message = format!(
        "{} {} `{}`, outside {limits}",
        iteration(site, Some(report.iteration)),
        verb(site),
        context.element(report)
    );
    let mut finding = context.finding(Kind::OutOfBounds, report, message);
    if let Some((first, last)) = context.view(report).and_then(|view| {
        view.name_at(report.area.range.start)
            .zip(view.name_at(report.area.range.end.wrapping_sub(1)))
    }) {
        finding.notes.push(format!("The device has `{first}` to `{last}`."));
    }
    if let Some(mapping) = mapping {
        finding.labels.extend(
            mapping.span.clone().map(|span| (span, format!("`{}` is mapped here", mapping.text))),
        );
        finding.fixes.extend(wider_section(context, report, mapping));
        let history = context.runtime.history(mapping.piece.host.start);
        let offset = report.address.wrapping_sub(mapping.device);
        finding.cause = history.map(|history| history.cause(offset));
    }
    if finding.fixes.is_empty() && mapping.is_some() {
        finding
            .notes
            .push("Correct the index or the loop's bounds, or map all that the loop uses.".into());
    }
    Some(finding)
}

pub fn past_dimension(context: &RuleContext, report: &ProbeReport) -> Option<Finding> {
    (report.problem == Problem::PastDimension).then_some(())?;
    let site = context.site(report.site);
    let message = format!(
        "{} {} `{}` with the subscript {}, in a dimension of {}",
        iteration(site, Some(report.iteration)),
        verb(site),
        site.text,
        report.address as i64,
        report.extent
    );
    Some(context.finding(Kind::OutOfBounds, report, message))
}

pub fn past_bounds(context: &RuleContext, report: &ProbeReport) -> Option<Finding> {
    (report.problem == Problem::PastBounds).then_some(())?;
    let (launch, site) = (context.launch, context.site(report.site));
    let (number, extent, reported) = report.dimension();
    let dimension = site.dimensions.get(number)?;
    let changed = changed(&launch.translated.region.body);
    let value = |expr: &Expr| {
        expr.evaluate(&|var| match site.loops.iter().position(|parallel| parallel.var == var) {
            Some(depth) => report.iteration.get(depth).copied(),
            None => launch.evaluate(&launch.module.load(var)).filter(|_| !changed.contains(&var)),
        })
    };
    let lower = dimension.lower_bound.as_ref().map_or(Some(reported), value);
    let subscripts = dimension.subscripts.iter().enumerate().map(|(position, subscript)| {
        let known = match position == dimension.position {
            true => lower.map(|lower| lower.wrapping_add(report.address as i64)),
            false => value(subscript),
        };
        known.map_or_else(|| notation::show_expr(launch.module, subscript), |it| it.to_string())
    });
    let (subscripts, notation) =
        (subscripts.collect::<Vec<_>>(), notation::of_module(launch.module));
    let mut ranges: Vec<_> = subscripts.iter().map(|it| SectionRange::Subscript(it)).collect();
    if notation.array_order() == ArrayOrder::ColumnMajor {
        ranges.reverse();
    }
    let bounds = match lower {
        _ if extent == 0 => "an array that is empty".into(),
        Some(lower) => format!("{lower}:{}", lower.wrapping_add(extent - 1)),
        None => format!("the {extent} elements"),
    };
    let message = format!(
        "{} {} `{}`, outside {bounds} in dimension {}",
        iteration(site, Some(report.iteration)),
        verb(site),
        notation.show_section(&dimension.array, &ranges),
        dimension.position + 1
    );
    let variable = site.root.map(|var| launch.module[var].name.clone());
    Some(Finding { variable, ..context.finding(Kind::OutOfBounds, report, message) })
}

/// Describes the memory that an access has missed, where no section is known for it.
fn memory_of(context: &RuleContext, report: &ProbeReport) -> String {
    let (name, bytes) = (context.variable(report), report.area.range.end - report.area.range.start);
    match report.area.temporary {
        _ if bytes == 0 => "any variable or buffer".into(),
        Some(var) if context.launch.local_instances(var).is_some() => {
            format!("the {bytes} bytes of local memory that `{name}` has")
        }
        Some(_) => format!("the private variable `{name}`"),
        None => format!("the {bytes} bytes of `{name}`"),
    }
}

/// The fix that maps all that the loop uses, if the host is known to have that much. Otherwise the loop
/// is what is wrong.
fn wider_section(context: &RuleContext, report: &ProbeReport, mapping: &Mapping) -> Option<Fix> {
    let (launch, name) = (context.launch, context.variable(report));
    let (capture, binding, _) =
        launch.captures().find(|(capture, ..)| launch.module[capture.var].name == name)?;
    let length = binding.lengths.iter().max_by_key(|length| launch.evaluate(length))?;
    let ty = &launch.module[capture.var].ty;
    let needed =
        u64::try_from(launch.evaluate(length)?).ok()?.checked_mul(launch.size(ty.element()?))?;
    let available = if ty.is_array() { launch.size(ty) } else { mapping.host_bytes? };
    let origin = mapping.translate(mapping.piece.base);
    (needed <= available && (origin..origin + needed).contains(&report.address)).then_some(())?;
    let section = leading_section(launch.module, capture.var, length);
    widen(context.runtime.plan, mapping, &launch.translated.region.span, &name, section)
}

pub fn not_present(context: &RuleContext, report: &ProbeReport) -> Option<Finding> {
    (report.problem == Problem::Unmapped).then_some(())?;
    let site = context.site(report.site);
    let name = site.root.map(|var| context.launch.module[var].name.clone()).unwrap_or_default();
    if site.in_work_item {
        let what = if report.address < 1 << 32 { "a null pointer" } else { "a stray pointer" };
        let reader = iteration(site, Some(report.iteration));
        let message = format!("{reader} {} `{}` through {what}", verb(site), site.text);
        let finding = context.finding(Kind::OutOfBounds, report, message);
        return Some(Finding { variable: Some(name), ..finding });
    }
    let launch = context.launch;
    let unbound = launch
        .captures()
        .find(|(capture, _, bound)| Some(capture.var) == site.root && bound.memory.is_none());
    let is_direct = unbound.is_some();
    let fix = unbound.filter(|_| report.address >= 4096).and_then(|(capture, binding, _)| {
        let length = binding.lengths.iter().max_by_key(|length| launch.evaluate(length))?;
        let item = format!("{name}{}", leading_section(launch.module, capture.var, length));
        let clause = if binding.written { DataClause::Copy } else { DataClause::CopyIn };
        let region = &launch.translated.region.span;
        let mut fix = NewClause::new(clause, item).fix(region);
        let (expanded, last_line) = context.runtime.plan.outline.directive(region)?.head.clone();
        fix.changes
            .insert(0, Change::QuoteMacros { statement: region.clone(), last_line, expanded });
        Some(fix)
    });
    let notation = notation::of_module(context.launch.module);
    let section = |name: &str| notation.show_section(name, &[SectionRange::Leading("n")]);
    let copy = |items: String| NewClause::new(DataClause::Copy, items).text(&site.span);
    let member = notation.show_part("s", &[Selector::Member("data")]);
    let (what, advice) = match is_direct {
        _ if report.address < 4096 => {
            ("a null pointer", "Give the pointer a value before the region.".to_owned())
        }
        true => (
            "a pointer to data that was never mapped",
            format!("Map the data with a clause such as `{}`.", copy(section(&name))),
        ),
        false => (
            "a host pointer",
            format!(
                "Copying an object copies the pointers in it, and not what they point to. Map \
                 each of those as well, as in `{}`.",
                copy(format!("s, {}", section(&member)))
            ),
        ),
    };
    let message = format!(
        "{} {} `{}` through {what}",
        iteration(site, Some(report.iteration)),
        verb(site),
        site.text
    );
    Some(Finding {
        variable: Some(name),
        notes: vec![advice],
        fixes: Vec::from_iter(fix),
        ..context.finding(Kind::NotPresent, report, message)
    })
}

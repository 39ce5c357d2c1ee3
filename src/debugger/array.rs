//! The `array` command: part of an array as a grid of rows and columns.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::eval::Evaluator;
use super::position::Position;
use super::section::Placement;
use super::{Array, ArrayQuery, Debugger, Reply};
use crate::base::ranges::overlap;
use crate::compiler::lang::notation::{ArrayExpr, Axis, Query, Section};
use crate::model::ir::{Denoted, Type};
use crate::model::recording::replay::{
    Answer, Cell, Grid, Mapped, ProgramState, Request, Side, Window,
};

/// The most cells along one side of a grid.
const MAX_CELLS: u64 = 1024;

impl Debugger {
    pub(super) fn array(&mut self, slice: &ArrayQuery) -> Result<Reply> {
        let (state, text) = (self.state()?, self.expand_macros(&slice.array));
        let file = self.file();
        let (mut array, window) = self.evaluate(Side::Device, |evaluator| {
            let layout = match evaluator.query(&text)? {
                Query::Single(denoted) => typed_layout(evaluator, denoted, &text, slice, &state)?,
                Query::Array(array) => section_layout(evaluator, &array, &text, slice, &state)?,
            };
            layout.window(slice, file)
        })?;
        // The runner reads row by row, so it gets the array with its closest elements across.
        let is_turned = window.strides.0.unsigned_abs() < window.strides.1.unsigned_abs();
        let window = if is_turned { transposed(window) } else { window };
        let moment = self.moment()?.filter(|_| matches!(self.position, Position::Launch(..)));
        let Answer::Grid(grid) = self.debuggee.ask(&Request::Grid(moment, window))? else {
            bail!("the runner has sent no array");
        };
        array.grid = if is_turned { transposed_grid(&grid) } else { grid };
        Ok(Reply::Array(array))
    }
}

fn transposed(window: Window) -> Window {
    let Window { strides, rows, columns, cells, .. } = window.clone();
    let (strides, cells) = ((strides.1, strides.0), (cells.1, cells.0));
    Window { strides, rows: columns, columns: rows, cells, ..window }
}

fn transposed_grid(grid: &Grid) -> Grid {
    let turned = |cell: Cell| Cell { row: cell.column, column: cell.row, ..cell };
    let line = |across| grid.iter().map(|cells| turned(cells[across])).collect();
    (0..grid.first().map_or(0, Vec::len)).map(line).collect()
}

/// An array's first plane as rows and columns in the device's memory.
struct Layout {
    origin: u64,
    /// All of the plane that is mapped.
    memory: Range<u64>,
    element: Type,
    strides: (i64, i64),
    extent: (Range<u64>, Range<u64>),
    is_flat: bool,
    planes: Option<u64>,
    section: Option<Section>,
}

impl Layout {
    fn window(self, slice: &ArrayQuery, file: Arc<str>) -> Result<(Array, Window)> {
        let Self { origin, memory, element, strides, extent, is_flat, planes, section } = self;
        let name = slice.array.clone();
        let clip = |wanted: &Option<Range<u64>>, all: &Range<u64>| {
            let clipped = wanted
                .as_ref()
                .map_or(all.clone(), |wanted| wanted.start.max(all.start)..wanted.end.min(all.end));
            Some(clipped)
                .filter(|clipped| !clipped.is_empty())
                .with_context(|| format!("that part of `{name}` is not mapped"))
        };
        let (rows, columns) = (clip(&slice.rows, &extent.0)?, clip(&slice.columns, &extent.1)?);
        let shown = (rows.clone(), columns.clone());
        let cells = (slice.cells.0.min(MAX_CELLS), slice.cells.1.min(MAX_CELLS));
        Ok((
            Array { name, file, section, extent, shown, is_flat, planes, grid: Vec::new() },
            Window { origin, memory, element, strides, rows, columns, cells },
        ))
    }
}

fn ensure_real(element: &Type, text: &str) -> Result<()> {
    ensure!(
        element.is_integer() || matches!(element, Type::Float(_)),
        "`{text}` is not an array of real numbers; `print` shows a section of it"
    );
    Ok(())
}

/// The device memory of the array whose first element is, or would be, at `origin`.
fn memory_at(origin: u64, state: &ProgramState) -> Option<Range<u64>> {
    let mapping = state.mapped.iter().find(|row| {
        row.device.wrapping_sub(row.lead) == origin || row.device_range().contains(&origin)
    });
    let reached = || state.reached.iter().find(|range| range.contains(&origin)).cloned();
    mapping.map(Mapped::device_range).or_else(reached)
}

/// Rows follow the first subscript and columns the second. Planes follow the last.
fn section_layout(
    evaluator: &mut Evaluator,
    array: &ArrayExpr,
    text: &str,
    slice: &ArrayQuery,
    state: &ProgramState,
) -> Result<Layout> {
    let element = array.element.ty().clone();
    ensure_real(&element, text)?;
    let placement = evaluator.placement(array)?;
    let Placement { origin, strides, .. } = &placement;
    let section = array.section.as_ref().context("that is not in memory")?;
    let axes = section.axes.iter().map(|Axis { written, first, step }| {
        let (first, step) = (evaluator.integer(first)?, evaluator.integer(step)?);
        Ok(Axis { written: written.clone(), first, step })
    });
    let section = Section { pieces: section.pieces.clone(), axes: axes.collect::<Result<_>>()? };

    let is_same_array = |row: &&Mapped| {
        section.pieces[0].strip_prefix(&row.name).is_some_and(|rest| rest.starts_with('('))
    };
    let by_name = || state.mapped.iter().find(is_same_array).map(Mapped::device_range);
    let mapped = memory_at(*origin, state).or_else(by_name);
    let mapped = mapped.with_context(|| format!("`{text}` is not in mapped memory"))?;
    let extents =
        evaluator.known_extents(array)?.into_iter().zip(strides).map(|(extent, stride)| {
            let rest = mapped.end.saturating_sub(*origin);
            extent.unwrap_or(rest.div_ceil(stride.unsigned_abs().max(1)))
        });
    let extents: Vec<u64> = extents.collect();
    ensure!(!extents.contains(&0), "`{text}` has no elements");
    let plane = placement.span(&extents[..extents.len().min(2)]);
    let memory = mapped.start.max(plane.start)..mapped.end.min(plane.end);
    ensure!(!memory.is_empty(), "that part of `{text}` is not mapped");

    // The offsets along `dimension` at which some of the plane is mapped.
    let mapped_along = |dimension: usize| {
        let (stride, others) = (strides[dimension], &extents[..dimension]);
        let line = placement.span(others);
        let moved = |address: u64, offset: u64| {
            address.wrapping_add_signed((offset as i64).wrapping_mul(stride))
        };
        let is_there = |&at: &u64| overlap(&(moved(line.start, at)..moved(line.end, at)), &memory);
        let limit = steps_past(&memory, *origin, stride).min(extents[dimension]);
        let first = (0..limit).find(is_there).unwrap_or(0);
        first..(0..limit).rfind(is_there).map_or(0, |last| last + 1)
    };
    let (strides, extent) = match extents[..] {
        [_] => {
            let Range { start, end } = mapped_along(0);
            let width = slice.width.unwrap_or_else(|| likely_width(evaluator, end));
            let width = width.clamp(1, end.max(1));
            (
                (strides[0].wrapping_mul(width as i64), strides[0]),
                (start / width..end.div_ceil(width), 0..width),
            )
        }
        _ => ((strides[0], strides[1]), (0..extents[0], mapped_along(1))),
    };
    let (is_flat, planes) =
        (extents.len() == 1, extents.last().copied().filter(|_| extents.len() > 2));
    Ok(Layout {
        origin: *origin,
        memory,
        element,
        strides,
        extent,
        is_flat,
        planes,
        section: Some(section),
    })
}

/// A number of steps of `stride` bytes from `origin` after which all of `memory` is passed.
fn steps_past(memory: &Range<u64>, origin: u64, stride: i64) -> u64 {
    let farthest = origin.abs_diff(memory.start).max(origin.abs_diff(memory.end));
    farthest / stride.unsigned_abs().max(1) + 2
}

/// Works out the array's shape, from its type and from how much of it is mapped.
fn typed_layout(
    evaluator: &mut Evaluator,
    denoted: Denoted,
    text: &str,
    slice: &ArrayQuery,
    state: &ProgramState,
) -> Result<Layout> {
    let declared_size =
        denoted.ty().is_array().then(|| evaluator.size(&denoted.ty().clone())).transpose()?;
    let pointer = denoted.value();
    let mut row = pointer.ty.element().with_context(|| format!("`{text}` is no array"))?;
    let element = row.innermost().clone();
    ensure_real(&element, text)?;
    let origin = evaluator.integer(&pointer)? as u64;
    let mut memory =
        memory_at(origin, state).with_context(|| format!("`{text}` is not in mapped memory"))?;
    memory.start = memory.start.max(origin);
    memory.end = declared_size.map_or(memory.end, |size| memory.end.min(origin + size));

    let mut planes = None;
    while let Some(inner) = row.element().filter(|inner| inner.is_array()) {
        let plane = evaluator.size(row)?.max(1);
        planes.get_or_insert((memory.end - origin).div_ceil(plane));
        (memory.end, row) = (memory.end.min(origin + plane), inner);
    }
    ensure!(!memory.is_empty(), "that part of `{text}` is not mapped");
    let size = evaluator.size(&element)?;
    let (first, end) = ((memory.start - origin) / size, (memory.end - origin) / size);
    let width = match row.is_array() {
        true => evaluator.size(row)? / size,
        false => slice.width.unwrap_or_else(|| likely_width(evaluator, end)),
    };
    let width = width.clamp(1, end.max(1));
    let extent = (first / width..end.div_ceil(width), 0..width);
    let (strides, is_flat) = (((width * size) as i64, size as i64), !row.is_array());
    Ok(Layout { origin, memory, element, strides, extent, is_flat, planes, section: None })
}

/// Guesses the row length of a flat array: that of a square, or else an integer of the region that
/// divides the number of elements.
fn likely_width(evaluator: &mut Evaluator, count: u64) -> u64 {
    let module = evaluator.module;
    let integers = evaluator.scope.clone().into_iter().filter(|&var| module[var].ty.is_integer());
    let values = integers.filter_map(|var| evaluator.integer(&module.load(var)).ok());
    let side = count.isqrt();
    let dividing = values
        .map(|value| value as u64)
        .filter(|&value| (4..count).contains(&value) && count.is_multiple_of(value));
    match side * side == count {
        true => side,
        false => {
            dividing.min_by_key(|value| value.abs_diff(side)).unwrap_or(side.next_power_of_two())
        }
    }
}

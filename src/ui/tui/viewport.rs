//! Which array is looked at, and which part of it: the map and the table share one cursor.
//!
//! Positions are indices of elements, rows first. Only the cells on screen are ever asked for, so
//! the size of the array does not matter here.

use std::array::from_fn;
use std::ops::Range;

use ratatui::layout::{Position, Rect};

use super::cursor::Motion;
use crate::debugger::{Array, ArrayQuery, Direction};
use crate::model::recording::replay::Cell;

/// The columns of the screen that a number in the table takes, with its gap.
pub const NUMBER_WIDTH: u16 = 12;
/// The fewest elements that zooming leaves along an axis.
const MIN_ZOOMED_ELEMENTS: u64 = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum MapMode {
    #[default]
    Error,
    Device,
    Reference,
}

#[derive(Default)]
pub struct Viewport {
    name: Option<String>,
    /// The array of that name, without its cells, if it has planes.
    whole: Option<Array>,
    width: Option<u64>,
    /// The plane that is shown, and the number of planes.
    pub plane: Option<(u64, u64)>,
    /// The rows and the columns. None until the debugger has reported the array's shape.
    axes: Option<[Axis; 2]>,
    /// How many times the map has been halved.
    pub zoom: u32,
    pub mode: MapMode,
    /// Where the pixels and the numbers were last drawn.
    pub map_area: Rect,
    pub table_area: Rect,
}

#[derive(Default)]
struct Axis {
    extent: Range<u64>,
    cursor: u64,
    /// The first index in each view. With none, the table has the cursor in its middle.
    map: u64,
    table: Option<u64>,
}

impl Axis {
    fn len(&self) -> u64 {
        length(&self.extent)
    }

    /// The `len` indices nearest to those from `start` that include the cursor.
    fn window(&self, start: u64, len: u64) -> Range<u64> {
        let len = len.clamp(1, self.len());
        let start = start.clamp((self.cursor + 1).saturating_sub(len), self.cursor);
        let start = start.min(self.extent.end.saturating_sub(len)).max(self.extent.start);
        start..start + len
    }

    fn zoomed(&self, zoom: u32) -> Range<u64> {
        self.window(self.map, (self.len() >> zoom).max(MIN_ZOOMED_ELEMENTS))
    }

    fn tabled(&self, len: u64) -> Range<u64> {
        self.window(self.table.unwrap_or(self.cursor.saturating_sub(len / 2)), len)
    }

    fn go_to(&mut self, index: u64) {
        self.cursor = index.clamp(self.extent.start, self.extent.start + self.len() - 1);
    }
}

impl Viewport {
    pub fn open(&mut self, name: String, width: Option<u64>) {
        let Self { map_area, table_area, .. } = *self;
        *self = Self { name: Some(name), width, map_area, table_area, ..Self::default() };
    }

    pub fn name(&self) -> Option<String> {
        let plane =
            self.whole.as_ref().zip(self.plane).map(|(whole, (plane, _))| whole.plane(plane));
        plane.or(self.name.clone())
    }

    pub fn cursor(&self) -> Option<[u64; 2]> {
        Some(self.axes.as_ref()?.each_ref().map(|axis| axis.cursor))
    }

    pub fn map_slice(&self) -> Option<ArrayQuery> {
        let zoomed = self.axes.as_ref().filter(|_| self.zoom > 0);
        self.slice(zoomed.map(|axes| axes.each_ref().map(|it| it.zoomed(self.zoom))), self.pixels())
    }

    pub fn table_slice(&self) -> Option<ArrayQuery> {
        self.slice(Some(self.table_windows()?), self.numbers())
    }

    /// Stores the array's shape. For a new array, the cursor goes to the worst element.
    pub fn set_shape(&mut self, asked: &ArrayQuery, map: &Array) {
        if self.name().as_ref() != Some(&asked.array) {
            return;
        }
        if let (None, Some(planes)) = (self.plane, map.planes) {
            self.plane = Some((0, planes));
            self.whole = Some(Array { grid: Vec::new(), ..map.clone() });
        }
        let is_new = self.axes.is_none();
        let axes = self.axes.get_or_insert_default();
        for (axis, extent) in axes.iter_mut().zip([&map.extent.0, &map.extent.1]) {
            axis.extent = extent.clone();
            axis.go_to(axis.cursor);
        }
        if is_new {
            let wrong = map.grid.iter().flatten().filter(|cell| cell.error > 0.0);
            match wrong.max_by(|a, b| a.error.total_cmp(&b.error)) {
                Some(worst) => self.go_to([worst.row, worst.column]),
                None => self.mode = MapMode::Device,
            }
        }
    }

    /// The cell of the grid that holds the cursor.
    pub fn cell<'a>(&self, array: &'a Array) -> Option<&'a Cell> {
        let [row, column] = self.cursor()?;
        let cells = array.grid.get(part(row, &array.shown.0, array.grid.len())?)?;
        cells.get(part(column, &array.shown.1, cells.len())?)
    }

    /// The expression for the element under the cursor.
    pub fn element(&self, array: &Array) -> Option<String> {
        Some(array.element(self.cell(array)?))
    }

    pub fn next_mode(&mut self) {
        self.mode = [MapMode::Device, MapMode::Reference, MapMode::Error][self.mode as usize];
    }

    /// Zooms in or out, about the cursor.
    pub fn zoom(&mut self, direction: Direction) {
        let Some(axes) = &mut self.axes else { return };
        let can_halve = axes.iter().any(|axis| axis.len() >> self.zoom > MIN_ZOOMED_ELEMENTS);
        self.zoom = match direction {
            Direction::Forward => self.zoom + u32::from(can_halve),
            Direction::Backward => self.zoom.saturating_sub(1),
        };
        for axis in axes {
            axis.map = axis.cursor.saturating_sub(length(&axis.zoomed(self.zoom)) / 2);
        }
    }

    /// Moves to the next or the previous plane, and returns whether there was one.
    pub fn step_plane(&mut self, direction: Direction) -> bool {
        let Some((plane, planes)) = &mut self.plane else { return false };
        let next = if direction == Direction::Forward { *plane + 1 } else { plane.wrapping_sub(1) };
        if next < *planes {
            *plane = next;
        }
        next < *planes
    }

    /// Moves by one character of the screen, or by one element if that is larger.
    pub fn step_in_map(&mut self, motion: Motion) {
        let Some(axes) = &self.axes else { return };
        let size = [self.map_area.height, self.map_area.width].map(|it| u64::from(it.max(1)));
        let spans = axes.each_ref().map(|axis| length(&axis.zoomed(self.zoom)));
        self.step(motion, from_fn(|axis| spans[axis].div_ceil(size[axis])), spans[0] / 2);
    }

    pub fn step_in_table(&mut self, motion: Motion) {
        self.step(motion, [1, 1], self.numbers()[0]);
    }

    pub fn point_in_map(&mut self, at: Position) {
        let (Some(axes), area) = (&self.axes, self.map_area) else { return };
        if area.contains(at) {
            let offsets = [(at.y - area.y, area.height), (at.x - area.x, area.width)];
            self.go_to(from_fn(|axis| {
                let (shown, (offset, size)) = (axes[axis].zoomed(self.zoom), offsets[axis]);
                shown.start + length(&shown) * (2 * u64::from(offset) + 1) / (2 * u64::from(size))
            }));
        }
    }

    pub fn point_in_table(&mut self, at: Position) {
        let (Some([rows, columns]), area) = (self.table_windows(), self.table_area) else { return };
        if area.contains(at) {
            let (down, across) = (at.y - area.y, (at.x - area.x) / NUMBER_WIDTH);
            self.go_to([rows.start + u64::from(down), columns.start + u64::from(across)]);
        }
    }

    pub fn centre_table(&mut self) {
        self.axes.iter_mut().flatten().for_each(|axis| axis.table = None);
    }

    /// Moves the cursor to an element. The map and the table pan only as far as they must.
    pub fn go_to(&mut self, element: [u64; 2]) {
        let numbers = self.numbers();
        for (axis, (index, count)) in
            self.axes.iter_mut().flatten().zip(element.into_iter().zip(numbers))
        {
            let before = axis.tabled(count);
            axis.go_to(index);
            let is_near = (before.start.saturating_sub(1)..=before.end).contains(&axis.cursor);
            axis.table = (is_near && count > 1).then(|| axis.window(before.start, count).start);
            axis.map = axis.zoomed(self.zoom).start;
        }
    }

    fn step(&mut self, motion: Motion, [down, across]: [u64; 2], page: u64) {
        let Some([row, column]) = self.cursor() else { return };
        self.go_to(match motion {
            Motion::Up => [row.saturating_sub(down), column],
            Motion::Down => [row + down, column],
            Motion::Left => [row, column.saturating_sub(across)],
            Motion::Right => [row, column + across],
            Motion::PageUp => [row.saturating_sub(page), column],
            Motion::PageDown => [row + page, column],
            Motion::First => [0, 0],
            Motion::Last => [u64::MAX, u64::MAX],
            Motion::Stay => [row, column],
        });
    }

    fn pixels(&self) -> [u64; 2] {
        [2 * u64::from(self.map_area.height), self.map_area.width.into()].map(|it| it.max(16))
    }

    fn numbers(&self) -> [u64; 2] {
        [self.table_area.height, self.table_area.width / NUMBER_WIDTH].map(|it| it.max(1).into())
    }

    fn table_windows(&self) -> Option<[Range<u64>; 2]> {
        let (axes, numbers) = (self.axes.as_ref()?, self.numbers());
        Some(from_fn(|axis| axes[axis].tabled(numbers[axis])))
    }

    fn slice(&self, part: Option<[Range<u64>; 2]>, cells: [u64; 2]) -> Option<ArrayQuery> {
        let (rows, columns) = part.map(|[rows, columns]| (rows, columns)).unzip();
        Some(ArrayQuery {
            array: self.name()?,
            width: self.width,
            rows,
            columns,
            cells: cells.into(),
        })
    }
}

fn length(range: &Range<u64>) -> u64 {
    range.end.saturating_sub(range.start).max(1)
}

/// Which of `count` equal parts of `range` holds the middle of the element at `index`.
pub fn part(index: u64, range: &Range<u64>, count: usize) -> Option<usize> {
    let offset = range.contains(&index).then(|| index - range.start)?;
    Some(((2 * offset + 1) * count as u64 / (2 * length(range))) as usize)
}

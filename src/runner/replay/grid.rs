//! Shrinks part of an array to the cells of a screen, so that no wrong element is lost from sight.

use std::ops::Range;

use anyhow::{Context, Result};

use crate::model::ir::Module;
use crate::model::recording::replay::{Cell, Grid, Side, Window};
use crate::model::tolerance::divergence;
use crate::runner::check::TypeLayout;

/// The most bytes that are read at a time.
const PIECE: u64 = 8 << 20;

pub fn sample(
    window: &Window,
    mut read: impl FnMut(Side, Range<u64>) -> Result<Vec<u8>>,
) -> Result<Grid> {
    let Window { origin, memory, element, strides, rows, columns, cells } = window;
    let layout = TypeLayout::new(&Module::default(), element, &|_| 0);
    let scalar = layout.uniform().context("only an array of real numbers can be shown")?;
    let size = scalar.size() as u64;
    let (tall, wide) = (rows.end - rows.start, columns.end - columns.start);
    let (down, across) = (cells.0.clamp(1, tall), cells.1.clamp(1, wide));
    let mut grid: Vec<Vec<Option<Cell>>> = vec![vec![None; across as usize]; down as usize];
    let weight = |cell: &Cell| {
        (cell.error, if cell.device.is_nan() { f64::INFINITY } else { cell.device.abs() })
    };
    for row in rows.clone() {
        let line = &mut grid[((row - rows.start) * down / tall) as usize];
        let address = |column: u64| {
            let offset = (row as i64).wrapping_mul(strides.0);
            origin.wrapping_add_signed(offset.wrapping_add((column as i64).wrapping_mul(strides.1)))
        };
        let is_there = |column: &u64| {
            memory.contains(&address(*column)) && memory.end - address(*column) >= size
        };
        let Some(start) = columns.clone().find(is_there) else { continue };
        let end = columns.clone().rfind(is_there).unwrap_or(start) + 1;
        let piece = (PIECE / strides.1.unsigned_abs().max(1)).max(1);
        for start in (start..end).step_by(piece as usize) {
            let end = end.min(start + piece);
            let ends = [address(start), address(end - 1)];
            let (low, high) = (ends[0].min(ends[1]), ends[0].max(ends[1]) + size);
            let (device, cpu) = (read(Side::Device, low..high)?, read(Side::Cpu, low..high)?);
            for column in start..end {
                let at = (address(column) - low) as usize;
                let (device, cpu) = (scalar.read(&device[at..]), scalar.read(&cpu[at..]));
                let error = divergence(scalar, device, cpu);
                let cell =
                    Cell { row, column, device: device.real(), reference: cpu.real(), error };
                let slot = &mut line[((column - columns.start) * across / wide) as usize];
                if slot.as_ref().is_none_or(|known| weight(&cell) > weight(known)) {
                    *slot = Some(cell);
                }
            }
        }
    }
    Ok(grid
        .into_iter()
        .map(|line| line.into_iter().map(Option::unwrap_or_default).collect())
        .collect())
}

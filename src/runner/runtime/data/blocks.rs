//! The structured `data` constructs that the program is inside.

use std::collections::HashMap;

use anyhow::Result;

use super::{Count, Item};
use crate::model::ir::{DataClause, DataItem, Directive};
use crate::runner::runtime::location::Location;
use crate::runner::runtime::{Runtime, queues};

struct DataBlock<'p> {
    directive: &'p Directive,
    device: usize,
    queue: i32,
    items: Vec<Item>,
    hash: u64,
    /// Set if the directive's next block may start from these items.
    key: Option<BlockKey>,
}

/// The number of a directive, and operands that alone give its items.
pub struct BlockKey(usize, Vec<u64>);

#[derive(Default)]
pub struct DataBlocks<'p> {
    /// By the number that the program holds for each.
    open: HashMap<u64, DataBlock<'p>>,
    last_number: u64,
    /// The sum of the open blocks' hashes.
    sections: u64,
    /// The operands and items of each directive's last block, by the directive's number. Many blocks only assert presence
    /// around a short launch, and working out their items again would take a good part of its time.
    left: HashMap<usize, (Vec<u64>, Vec<Item>)>,
}

/// A hash of the sections that a block names, and of how many blocks are open around it.
fn hash(items: &[Item], depth: usize) -> u64 {
    let mix = |word: u64| word.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
    let pieces = items.iter().flat_map(|item| &item.pieces);
    pieces.fold(depth as u64, |hash, piece| mix(mix(mix(hash) ^ piece.base) ^ piece.host.start))
}

impl DataBlocks<'_> {
    /// A hash of the sections that the open blocks name.
    pub fn sections(&self) -> u64 {
        self.sections
    }

    /// Takes the items of a directive's last block, if that had these operands.
    pub fn take_items(&mut self, directive: usize, operands: &[u64]) -> Option<Vec<Item>> {
        self.left.remove(&directive).filter(|(last, _)| last == operands).map(|(_, items)| items)
    }

    /// What `find` makes of the items of the latest block on `device` for which it finds anything.
    pub fn innermost<T>(&self, device: usize, find: impl Fn(&[Item]) -> Option<T>) -> Option<T> {
        let blocks = self.open.iter().filter(|(_, block)| block.device == device);
        let found = blocks.filter_map(|(number, block)| Some((*number, find(&block.items)?)));
        found.max_by_key(|(number, _)| *number).map(|(_, found)| found)
    }
}

impl BlockKey {
    /// None if the items also depend on the program's memory, or on what is present.
    pub fn of(number: usize, directive: &Directive, operands: Vec<u64>) -> Option<Self> {
        let is_fixed = |item: &DataItem| {
            item.components.is_none()
                && item.clause != DataClause::NoCreate
                && !item.dimensions.is_empty()
                && item.dimensions.iter().all(|it| !it.of_pointers)
        };
        directive.items.iter().all(is_fixed).then_some(Self(number, operands))
    }
}

/// Returns the number that the program must give to [`leave_block`].
pub fn enter_block<'p>(
    runtime: &mut Runtime<'p>,
    directive: &'p Directive,
    queue: i32,
    items: Vec<Item>,
    key: Option<BlockKey>,
) -> Result<u64> {
    let items = super::enter(runtime, items, Count::Structured)?;
    let hash = hash(&items, runtime.data_blocks.open.len());
    let block = DataBlock { directive, device: runtime.device_number(), queue, items, hash, key };
    let blocks = &mut runtime.data_blocks;
    // The program keeps the number in an `int`.
    blocks.last_number = (blocks.last_number + 1) % (1 << 31);
    blocks.sections = blocks.sections.wrapping_add(block.hash);
    blocks.open.insert(blocks.last_number, block);
    Ok(blocks.last_number)
}

pub fn leave_block(runtime: &mut Runtime, number: u64) -> Result<()> {
    let Some(block) = runtime.data_blocks.open.remove(&number) else { return Ok(()) };
    runtime.data_blocks.sections = runtime.data_blocks.sections.wrapping_sub(block.hash);
    runtime.select_device(block.device);
    runtime.location = Location::at(block.directive);
    queues::enqueue(runtime, block.queue, None)?;
    super::exit(runtime, &block.items, Count::Structured)?;
    runtime
        .data_blocks
        .left
        .extend(block.key.map(|BlockKey(number, operands)| (number, (operands, block.items))));
    Ok(())
}

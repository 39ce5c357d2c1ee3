//! The traced variant's log in device memory, laid out as `acc_log` in `codegen/c/trace.h`.

use std::ops::Range;

use anyhow::Result;

use crate::codegen::trace::COORDINATES;
use crate::ir::VarId;
use crate::recording::replay::{READ_LIMIT, Side};
use crate::recording::trace::{Access, Bytes, ENTRIES, Entry, Role, StepKey, Thread};
use crate::runtime::Memory;
use crate::runtime::words::{bytes, words};

/// `ACC_WATCHES`.
pub const WATCHES: usize = 16;
const RECORD_WORDS: usize = 5;
const REPORT_WORDS: usize = 7;
const HEAD_BYTES: u64 = 8 * (REPORT_WORDS + 16 + 3 * COORDINATES + 2 * WATCHES) as u64;
const PEEK: u64 = HEAD_BYTES + 2 * READ_LIMIT;
const FIRST_RECORD: u64 = PEEK + READ_LIMIT;
const TABLES: u64 = FIRST_RECORD + 8 * RECORD_WORDS as u64 * ENTRIES;

/// Stands for a loop that an iteration is not in, or that is followed through its first trip.
pub const NO_COORDINATE: i64 = i64::MIN;

/// What a traced launch is to do.
#[derive(Default)]
pub struct Orders<'a> {
    pub focus: Option<&'a [i64]>,
    /// The other iterations are left out, on the CPU.
    pub is_alone: bool,
    pub peek: Option<(StepKey, Range<u64>)>,
    pub pass: Option<Pass<'a>>,
    /// If there are any, accesses outside these are refused.
    pub areas: Option<Vec<Range<u64>>>,
}

/// One pass of a search. Ranks are negated for a backward one.
pub struct Pass<'a> {
    pub backward: bool,
    pub after: Option<&'a [i64]>,
    /// The numbers that earlier passes have settled.
    pub best: &'a [i64],
    pub armed: &'a [u8],
    pub watched: &'a [Range<u64>],
}

#[derive(Clone, Copy, Default)]
pub struct Report {
    pub count: u64,
    pub is_full: bool,
    pub is_cut: bool,
    pub strayed: bool,
    pub peeked: bool,
    pub divides_by_zero: bool,
    pub least: Option<i64>,
}

/// The CPU has it in the image, at the same address.
pub struct Log {
    pub address: u64,
    side: Side,
}

impl Log {
    pub fn new(memory: &mut Memory, side: Side, orders: &Orders) -> Result<Self> {
        let Orders { focus, is_alone, peek, pass, areas } = orders;
        let bounds = |ranges: &[Range<u64>]| -> Vec<u64> {
            ranges.iter().flat_map(|range| [range.start, range.end]).collect()
        };
        let padded = |given: &[i64], length: usize| -> Vec<u64> {
            (0..length)
                .map(|depth| given.get(depth).copied().unwrap_or(NO_COORDINATE) as u64)
                .collect()
        };
        let table = bytes(&bounds(areas.as_deref().unwrap_or_default()));
        let armed = pass.as_ref().map_or(&[][..], |pass| pass.armed);
        let address = memory.allocate(TABLES + (table.len() + armed.len()) as u64)?;

        let mode =
            if pass.is_some() { 3 } else { u64::from(focus.is_some()) + u64::from(*is_alone) };
        let Range { start, end } = memory.device.addresses();
        let mut head =
            vec![0, 0, 0, 0, 0, 0, i64::MAX as u64, mode, areas.is_some().into(), start, end];
        head.extend(padded(focus.unwrap_or_default(), COORDINATES));
        let ((clock, serial), range) = peek.clone().unwrap_or_default();
        head.extend([clock, serial, range.start, (range.end - range.start).min(READ_LIMIT)]);
        let watches = head.len() + 3 + 2 * (1 + COORDINATES);
        if let Some(Pass { backward, after, best, watched, .. }) = pass {
            head.extend([
                best.len() as u64,
                if *backward { !0 } else { 1 },
                after.is_some().into(),
            ]);
            head.extend(
                [after.unwrap_or_default(), best]
                    .into_iter()
                    .flat_map(|rank| padded(rank, 1 + COORDINATES)),
            );
            head.extend(bounds(watched));
        }
        head.resize(watches + 2 * WATCHES, 0);
        let tables = address + TABLES;
        head.extend([table.len() as u64 / 16, tables, tables + table.len() as u64]);

        let log = Self { address, side };
        log.write(memory, 0, &[bytes(&head), vec![0; READ_LIMIT as usize]].concat())?;
        log.write(memory, TABLES, &[&table, armed].concat())?;
        Ok(log)
    }

    pub fn report(&self, memory: &mut Memory) -> Result<Report> {
        let words = words(&self.read(memory, 0, 8 * REPORT_WORDS)?);
        Ok(Report {
            count: words[0].min(ENTRIES),
            is_full: words[1] != 0,
            is_cut: words[2] != 0,
            strayed: words[3] != 0,
            peeked: words[4] != 0,
            divides_by_zero: words[5] != 0,
            least: Some(words[6] as i64).filter(|&least| least != i64::MAX),
        })
    }

    /// In their order, for the kernel at this position in its region.
    pub fn entries(
        &self,
        memory: &mut Memory,
        report: Report,
        kernel: usize,
    ) -> Result<Vec<Entry>> {
        let words =
            words(&self.read(memory, FIRST_RECORD, 8 * RECORD_WORDS * report.count as usize)?);
        let mut records = words.as_chunks::<RECORD_WORDS>().0.to_vec();
        records.sort_by_key(|[clock, ..]| *clock);
        Ok(records.into_iter().filter_map(|record| entry(record, kernel)).collect())
    }

    /// A step's key as this kernel knows it, if the step is in this kernel.
    pub fn within((clock, serial): StepKey, kernel: usize) -> Option<StepKey> {
        (serial >> 32 == kernel as u64).then_some((clock, (serial as u32).into()))
    }

    pub fn peeked(&self, memory: &mut Memory, length: u64) -> Result<Vec<u8>> {
        self.read(memory, PEEK, length.min(READ_LIMIT) as usize)
    }

    fn read(&self, memory: &mut Memory, offset: u64, length: usize) -> Result<Vec<u8>> {
        let (start, mut bytes) = (self.address + offset, vec![0; length]);
        match self.side {
            Side::Device => memory.device.download(start, &mut bytes)?,
            Side::Cpu => bytes.copy_from_slice(memory.image(start..start + length as u64)),
        }
        Ok(bytes)
    }

    fn write(&self, memory: &mut Memory, offset: u64, bytes: &[u8]) -> Result<()> {
        let start = self.address + offset;
        match self.side {
            Side::Device => memory.device.upload(start, bytes)?,
            Side::Cpu => memory.image(start..start + bytes.len() as u64).copy_from_slice(bytes),
        }
        Ok(())
    }
}

fn entry([clock, what, address, low, high]: [u64; RECORD_WORDS], kernel: usize) -> Option<Entry> {
    let (id, data) =
        ((what >> 32) as usize, (u128::from(high) << 64 | u128::from(low)).to_le_bytes());
    let (var, bytes) = (VarId(id), Bytes { length: (what >> 8) as u8, data });
    let access = |role: Role| Entry::Access(Access { site: id, role, address, bytes });
    Some(match what as u8 {
        0 => Entry::Step(id, (clock, (kernel as u64) << 32 | address)),
        1 => Entry::Hit(id as u32),
        2 => Entry::Declare(var),
        3 => Entry::Set(var, bytes),
        4 => Entry::Home(var, address),
        5 => access(Role::Read),
        6 => access(Role::Prior),
        7 => access(Role::Write),
        8 => Entry::Call,
        9 => Entry::Return,
        10 => {
            let thread = Thread { gang: low, worker: (high >> 32) as u32, lane: high as u32 };
            Entry::Enter(var, address as i64, thread)
        }
        11 => Entry::Leave,
        12 => Entry::Inherit(var, bytes),
        13 => Entry::Hold(var, bytes),
        14 => Entry::Barrier,
        _ => return None,
    })
}

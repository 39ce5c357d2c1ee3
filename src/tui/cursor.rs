//! A position in a list of rows, and the window that follows it.
//!
//! Lists grow and terminals shrink between a key and the next frame, so a cursor is made to fit
//! each time that it is drawn.

use std::ops::Range;

/// How many columns one sideways motion scrolls.
const SIDESTEP: u16 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Up,
    Down,
    Left,
    Right,
    PageUp,
    PageDown,
    First,
    Last,
}

impl Motion {
    /// The rows that this moves down by, in a window of `height`.
    pub fn rows(self, height: usize) -> isize {
        let page = height.max(1).cast_signed();
        match self {
            Self::Up => -1,
            Self::Down => 1,
            Self::Left | Self::Right => 0,
            Self::PageUp => -page,
            Self::PageDown => page,
            Self::First => isize::MIN,
            Self::Last => isize::MAX,
        }
    }

    /// The first visible column after this motion.
    pub fn pan(self, column: u16) -> u16 {
        match self {
            Self::Left => column.saturating_sub(SIDESTEP),
            Self::Right => column.saturating_add(SIDESTEP),
            Self::First | Self::Last => 0,
            _ => column,
        }
    }
}

#[derive(Default)]
pub struct Cursor {
    pub row: usize,
    /// The first visible row; `None` after a jump, until the window's height is known.
    top: Option<usize>,
    height: usize,
}

impl Cursor {
    pub fn step(&mut self, motion: Motion, len: usize) {
        let row = self.row.saturating_add_signed(motion.rows(self.height));
        self.row = row.min(len.saturating_sub(1));
    }

    /// Goes to `row`, and shows it near the top, since what matters follows a directive.
    pub fn jump(&mut self, row: usize) {
        (self.row, self.top) = (row, None);
    }

    /// The rows to draw in a window of `height`, which include the cursor's.
    pub fn window(&mut self, len: usize, height: u16) -> Range<usize> {
        self.height = height.into();
        self.row = self.row.min(len.saturating_sub(1));
        let top = self
            .top
            .unwrap_or(self.row.saturating_sub(self.height / 4))
            .clamp((self.row + 1).saturating_sub(self.height.max(1)), self.row)
            .min(len.saturating_sub(self.height));
        self.top = Some(top);
        top..len.min(top + self.height)
    }

    /// As [`Self::window`], for text that scrolls with no selected row: the cursor is its top.
    pub fn scrolled(&mut self, len: usize, height: u16) -> Range<usize> {
        self.height = height.into();
        self.row = self.row.min(len.saturating_sub(self.height));
        self.row..len.min(self.row + self.height)
    }
}

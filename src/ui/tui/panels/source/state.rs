//! Which line of which file the source panel is at, and the search through all of them.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use ratatui::text::Line;

use crate::base::source::Span as Place;
use crate::compiler::lang::{Notation, notation};
use crate::debugger::Direction;
use crate::ui::report::escape;
use crate::ui::tui::cursor::{Cursor, Motion};
use crate::ui::tui::highlight;

#[derive(Default)]
pub struct State {
    /// The source files. They outlast a run, so that the panel stays as it is while the next is
    /// built.
    files: BTreeMap<Arc<str>, File>,
    file: Option<Arc<str>>,
    pub(super) cursor: Cursor,
    /// The first visible column, once the user has chosen it.
    pub(super) column: Option<u16>,
    /// The line of the file on each row of the screen, as last drawn.
    pub(super) rows: Vec<(u16, usize)>,
    pub(super) search_text: String,
    /// Where the cursor was when the search began.
    origin: Option<Place>,
    is_placed: bool,
}

pub(super) struct File {
    name: Arc<str>,
    text: String,
    len: usize,
    highlighted: OnceCell<Vec<Line<'static>>>,
}

impl File {
    pub fn lines(&self) -> &[Line<'static>] {
        self.highlighted.get_or_init(|| highlight::lines(&self.name, &self.text))
    }
}

impl State {
    /// Adds or updates a file, and shows it if no file is shown yet.
    pub fn add_file(&mut self, name: &Arc<str>, text: &str) {
        if self.files.get(name).is_none_or(|file| file.text != text) {
            let (len, highlighted) = (text.lines().count(), OnceCell::new());
            self.files.insert(
                name.clone(),
                File { name: name.clone(), text: text.into(), len, highlighted },
            );
        }
        self.file.get_or_insert_with(|| name.clone());
    }

    pub fn files(&self) -> impl Iterator<Item = &Arc<str>> {
        self.files.keys()
    }

    pub(super) fn file(&self) -> Option<&File> {
        self.files.get(self.file.as_ref()?)
    }

    /// The notation of the file that is shown.
    pub fn notation(&self) -> &'static dyn Notation {
        notation::of_file(self.file.as_deref().unwrap_or_default())
    }

    pub fn title(&self) -> String {
        let Some(name) = &self.file else { return "Source".into() };
        match self.files().position(|file| file == name) {
            Some(index) if self.files.len() > 1 => {
                format!("{} {}/{}", escape::line(name), index + 1, self.files.len())
            }
            _ => escape::line(name),
        }
    }

    /// Whether a line was ever chosen.
    pub fn is_placed(&self) -> bool {
        self.is_placed
    }

    /// The line under the cursor.
    pub fn place(&self) -> Option<Place> {
        Some(Place { file: self.file.clone()?, line: self.cursor.row as u32 + 1 })
    }

    pub fn show(&mut self, place: &Place) {
        self.cursor.jump(place.line.saturating_sub(1) as usize);
        (self.file, self.column, self.is_placed) = (Some(place.file.clone()), None, true);
    }

    /// As [`Self::show`], with the lines from `start` in view if there is room.
    pub fn show_from(&mut self, place: &Place, start: u32) {
        self.show(place);
        self.cursor.keep_above(place.line.saturating_sub(start) as usize);
    }

    /// As [`Self::show`], but without scrolling if the line is in view.
    pub fn reveal(&mut self, place: &Place) {
        match self.file.as_ref() == Some(&place.file) && self.is_placed {
            true => self.cursor.reveal(place.line.saturating_sub(1) as usize),
            false => self.show(place),
        }
    }

    pub fn step(&mut self, motion: Motion) {
        self.cursor.step_within(motion, self.file().map_or(0, |file| file.len));
        self.column = match motion {
            Motion::Left | Motion::Right => Some(motion.pan(self.column.unwrap_or(0))),
            Motion::First | Motion::Last => None,
            _ => self.column,
        };
        self.is_placed = true;
    }

    /// Goes to the line on this row of the screen, if there is one.
    pub fn point(&mut self, y: u16) -> bool {
        let found = self.rows.iter().find(|(drawn, _)| *drawn == y);
        found.map(|(_, row)| self.cursor.row = *row).is_some()
    }

    /// Shows the next file, and returns whether there was another.
    pub fn next_file(&mut self) -> bool {
        let later = self.files().find(|&file| Some(file) > self.file.as_ref());
        let next = later.or(self.files().next()).filter(|&file| Some(file) != self.file.as_ref());
        next.cloned().map(|file| self.show(&Place { file, line: 1 })).is_some()
    }

    pub fn start_search(&mut self) {
        self.origin = self.place();
    }

    /// Goes to the first match from where the search began, or back there if there is none.
    pub fn search(&mut self, search_text: &str) {
        self.search_text = search_text.into();
        let Some(origin) = self.origin.clone() else { return };
        let found = self.matches().find(|place| *place >= origin).or_else(|| self.matches().next());
        self.reveal(&found.unwrap_or(origin));
    }

    pub fn is_on_match(&self) -> bool {
        let line = || self.file()?.text.lines().nth(self.cursor.row);
        line().is_some_and(|line| self.is_match(self.notation(), line))
    }

    fn is_match(&self, notation: &dyn Notation, line: &str) -> bool {
        let sought = notation.fold_case(&self.search_text);
        !sought.is_empty() && notation.fold_case(line).contains(&sought)
    }

    /// Goes to the next match, on through the other files and round again.
    pub fn find(&mut self, direction: Direction) -> Result<(), String> {
        let here = self.place();
        let found = match direction {
            Direction::Forward => self
                .matches()
                .find(|place| Some(place) > here.as_ref())
                .or_else(|| self.matches().next()),
            Direction::Backward => {
                let before = self.matches().take_while(|place| Some(place) < here.as_ref());
                before.last().or_else(|| self.matches().last())
            }
        };
        found.map(|place| self.reveal(&place)).ok_or_else(|| match &*self.search_text {
            "" => "Nothing is sought; / starts a search.".into(),
            search_text => format!("`{search_text}` is not in the sources."),
        })
    }

    fn matches(&self) -> impl Iterator<Item = Place> {
        self.files.iter().filter(|_| !self.search_text.is_empty()).flat_map(move |(name, file)| {
            let notation = notation::of_file(name);
            let lines =
                (1..).zip(file.text.lines()).filter(move |(_, text)| self.is_match(notation, text));
            lines.map(|(line, _)| Place { file: name.clone(), line })
        })
    }
}

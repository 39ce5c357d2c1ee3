//! `accscope fix`. The user's files are written once, when the search has ended.

mod search;

use std::io::IsTerminal;

use self::search::{Search, State};
use super::arguments::Format;
use super::batch::{self, print, wants_color};
use crate::edit::{Edit, disk};
use crate::recording::Recording;
use crate::report::mending::Mending;
use crate::report::{json, sarif, text};
use crate::session::Options;

pub fn fix(options: Options, format: Format, diff_only: bool) -> u8 {
    let target = options.target.clone();
    let first = State::run(Edit::default(), options);
    if !first.recording.started || first.recording.exit_status() == 2 {
        return batch::report(&first.recording, format);
    }
    let Search { mut state, mut mending, interrupted, .. } = Search::run(first.clone());
    mending.patch = state.edit.patch(disk::locate);
    let written = match (interrupted, diff_only) {
        (true, _) => Err(anyhow::anyhow!("interrupted while trying an edit")),
        (_, true) => Ok(false),
        (_, false) => disk::apply(&state.edit).map(|()| true),
    };
    match written {
        Ok(written) => mending.written = written,
        Err(error) => (state, mending.failure) = (first, Some(format!("{error:#}"))),
    }
    report(&state.recording, &mending, format, diff_only);
    if mending.written
        && let Err(error) = batch::rebuild(&target)
    {
        return batch::report(&batch::refusal(error.into()), Format::Text);
    }
    if mending.failure.is_some() { 2 } else { state.recording.exit_status() }
}

fn report(recording: &Recording, mending: &Mending, format: Format, diff_only: bool) {
    let (stdout, stderr) = (std::io::stdout(), std::io::stderr());
    let whole = |color| text::render(recording, color) + &text::mending(mending, color);
    match format {
        Format::Text if diff_only => {
            print(&stderr, whole(wants_color(&stderr)));
            print(&stdout, text::patch(&mending.patch, stdout.is_terminal()));
        }
        Format::Text => print(&stdout, whole(wants_color(&stdout))),
        Format::Json => print(&stdout, json::render_mended(recording, mending)),
        Format::Sarif => {
            print(&stderr, text::mending(mending, wants_color(&stderr)));
            print(&stdout, sarif::render(recording));
        }
    }
}

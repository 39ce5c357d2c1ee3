//! The terminal: taken over when a [`Screen`] opens, and given back however it closes.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{env, mem, thread};

use anyhow::{Context, Result, ensure};
use crossterm::event::{self, Event};
use ratatui::{DefaultTerminal, Frame};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use super::theme;

pub struct Screen {
    /// Taken only on drop.
    terminal: Option<DefaultTerminal>,
    inputs: Receiver<io::Result<Event>>,
    signalled: Arc<AtomicBool>,
    color: bool,
}

impl Screen {
    pub fn open() -> Result<Self> {
        ensure!(
            io::stdout().is_terminal(),
            "the TUI needs a terminal; `accscope check` prints a report instead"
        );
        let signalled = Arc::new(AtomicBool::new(false));
        for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM] {
            signal_hook::flag::register(signal, Arc::clone(&signalled))?;
        }
        // This also installs a panic hook that restores the terminal.
        let terminal = ratatui::try_init()
            .inspect_err(|_| drop(ratatui::try_restore()))
            .context("cannot set up the terminal")?;

        // On a terminal that has hung up, crossterm's read never returns, not even with a timeout.
        // So it gets a thread that nothing waits for.
        let (sender, inputs) = mpsc::sync_channel(256);
        thread::spawn(move || while sender.send(event::read()).is_ok() {});

        let color = env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        Ok(Self { terminal: Some(terminal), inputs, signalled, color })
    }

    /// False once a signal has asked us to leave, or the terminal has gone.
    pub fn is_open(&self) -> Result<bool> {
        // The panic hook runs for any thread, and drawing on would bury its message.
        ensure!(crossterm::terminal::is_raw_mode_enabled()?, "a thread of accscope panicked");
        Ok(!self.signalled.load(Ordering::Relaxed) && !hung_up())
    }

    pub fn draw(&mut self, render: impl FnOnce(&mut Frame)) -> Result<()> {
        let Some(terminal) = &mut self.terminal else { return Ok(()) };
        let drawn = terminal.draw(|frame| {
            render(frame);
            if !self.color {
                theme::remove_color(frame.buffer_mut());
            }
        });
        match drawn {
            Err(error) if !hung_up() => Err(error).context("cannot draw on the terminal"),
            _ => Ok(()),
        }
    }

    /// The keys and resizes so far, after waiting at most `patience` for the first.
    pub fn inputs(&self, patience: Duration) -> Result<Vec<Event>> {
        let first = self.inputs.recv_timeout(patience).ok();
        let inputs: io::Result<_> = first.into_iter().chain(self.inputs.try_iter()).collect();
        if hung_up() { Ok(Vec::new()) } else { inputs.context("cannot read the terminal") }
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        // Failing to restore a terminal leaves nowhere to say so. ratatui's own drop would try, and
        // panic when it could not print.
        if let Some(mut terminal) = self.terminal.take()
            && terminal.show_cursor().is_err()
        {
            mem::forget(terminal);
        }
        // After a panic the hook has restored it, and doing so again would move the cursor.
        if crossterm::terminal::is_raw_mode_enabled().unwrap_or(true) {
            let _ = ratatui::try_restore();
        }
    }
}

/// Not every hang-up brings a SIGHUP, but after any the descriptor is no longer a terminal.
fn hung_up() -> bool {
    !io::stdout().is_terminal()
}

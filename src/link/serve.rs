//! `accscope serve`, which every hop of a link starts, and so does the front itself.
//!
//! It greets, reads one order, and leaves its streams to a child: the next hop, or a worker for each
//! run. It then only watches, so that whatever ends the link also ends the child, in a way that lets
//! srun give its allocation back.

use std::fs::File;
use std::io::ErrorKind::{InvalidData, TimedOut};
use std::io::{self, BufReader, IsTerminal, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::greeting::{self, Order};
use super::pulse::{BEAT, Input};
use super::{PATIENCE, lock};
use crate::device::remote::wire::{END, Frame};
use crate::device::remote::worker;
use crate::device::{self, Choice, Simulation};
use crate::toolchain::Compiler;

/// The first argument with which it starts a worker.
pub const VERB: &str = "__worker";
/// The status of a worker whose run has ended, while the link goes on.
const AGAIN: i32 = 75;
/// How much a worker takes in ahead of its device.
const BACKLOG: usize = 256 << 20;
const POLL: Duration = Duration::from_millis(5);

/// The client may be held up for longer than it would wait for us, as by Ctrl-Z.
fn patience() -> Duration {
    4 * *PATIENCE
}

/// Waits for one of these events on standard input, or for its other end to close.
pub(super) fn input_has(events: libc::c_short, limit: Duration) -> bool {
    let mut watched = libc::pollfd { fd: 0, events: events | libc::POLLRDHUP, revents: 0 };
    // SAFETY: it is given one record.
    unsafe { libc::poll(&mut watched, 1, limit.as_millis().min(1 << 30) as i32) > 0 }
}

/// With no buffer, since what follows is another process's.
fn input() -> io::Result<File> {
    io::stdin().as_fd().try_clone_to_owned().map(File::from)
}

/// `own` is the device for a client that leaves the choice open. Returns the exit status.
pub fn main(own: Choice, simulated_ms: Option<u32>) -> Result<u8> {
    ensure!(
        !io::stdin().is_terminal(),
        "`serve` speaks with another accscope, and cannot do so through a terminal; `--device \
         ssh://HOST`, `slurm` and `exec:COMMAND` start it"
    );
    io::stdout().write_all(greeting::line().as_bytes()).and_then(|()| io::stdout().flush())?;
    ensure!(input_has(libc::POLLIN, patience()), "no client has spoken");
    let mut frame = Frame::default();
    match frame.receive(input()?) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(0),
        received => received?,
    }
    let status = match frame.messages().next().context("the first frame is empty")?? {
        Order::GoOn(hop) => keep(hop.command()?, libc::SIGTERM)?,
        Order::Serve(wanted) => loop {
            let mut command = Command::new(std::env::current_exe()?);
            let choice = if wanted == Choice::Auto { own } else { wanted };
            command.arg(VERB).arg(serde_json::to_string(&(choice, simulated_ms))?);
            let status = keep(command, libc::SIGKILL)?;
            if status.signal().is_some() {
                bail!("the device's process died ({status})");
            } else if status.code() != Some(AGAIN) {
                break status;
            }
        },
    };
    Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(2) as u8)
}

/// Runs a command for as long as the link lasts. It gets `farewell` if this process is killed.
fn keep(mut command: Command, farewell: libc::c_int) -> Result<ExitStatus> {
    // SAFETY: `prctl` may be called between fork and exec.
    unsafe {
        command.pre_exec(move || {
            libc::prctl(libc::PR_SET_PDEATHSIG, farewell);
            Ok(())
        })
    };
    let program = command.get_program().display().to_string();
    let mut child =
        command.process_group(0).spawn().with_context(|| format!("cannot start {program}"))?;
    while !input_has(0, 4 * POLL) {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
    }
    // It sees the end of its input too, unless it is a job that has not started.
    for (seconds, signal) in [(1, libc::SIGTERM), (3, libc::SIGKILL)] {
        if let Some(status) = end_within(&mut child, Duration::from_secs(seconds))? {
            return Ok(status);
        }
        // SAFETY: the group has the number of our own child, which keeps it until we have waited.
        unsafe { libc::killpg(child.id() as i32, signal) };
    }
    Ok(child.wait()?)
}

pub(super) fn end_within(child: &mut Child, limit: Duration) -> io::Result<Option<ExitStatus>> {
    let start = Instant::now();
    while child.try_wait()?.is_none() && start.elapsed() < limit {
        std::thread::sleep(POLL);
    }
    child.try_wait()
}

/// A frame that counts towards the backlog for as long as it lives.
struct Queued(Frame, Arc<AtomicUsize>);

impl AsRef<Frame> for Queued {
    fn as_ref(&self) -> &Frame {
        &self.0
    }
}

impl Drop for Queued {
    fn drop(&mut self) {
        self.1.fetch_sub(self.0.bytes().len(), Relaxed);
    }
}

/// The worker's process. Its device may be stuck in a kernel, so other threads read and end it.
pub fn work(setting: &str) -> Result<std::convert::Infallible> {
    let (choice, simulated_ms): (Choice, Option<u32>) = serde_json::from_str(setting)?;
    let output = Arc::new(Mutex::new(File::from(io::stdout().as_fd().try_clone_to_owned()?)));
    // SAFETY: both descriptors are open. What a library prints must not get among the frames.
    unsafe { libc::dup2(io::stderr().as_raw_fd(), io::stdout().as_raw_fd()) };

    let (sender, frames) = channel();
    let shared = output.clone();
    std::thread::Builder::new().spawn(move || {
        let status = read(&sender, &shared).unwrap_or_else(|error| {
            let _ = writeln!(io::stderr(), "error: {error:#}");
            2
        });
        let mut output = lock(&shared);
        if status == AGAIN {
            let _ = Frame::of(END).send(&mut *output);
        }
        leave(status)
    })?;
    worker::serve(&frames, &output, |seed, base| match simulated_ms {
        None => device::open(choice, Compiler::find, seed, base),
        Some(time) => {
            let emulator = device::open(Choice::Emulator, Compiler::find, seed, base)?;
            Ok(Box::new(Simulation::new(emulator, Duration::from_millis(time.into()))))
        }
    })?;
    loop {
        frames.iter().for_each(drop);
    }
}

fn leave(status: i32) {
    // SAFETY: nothing is buffered, and the driver's exit handlers would wait for a hung kernel.
    unsafe { libc::_exit(status) }
}

/// Passes frames on, and returns the status to end with. Nothing follows `END` until it is answered.
fn read(sender: &Sender<Queued>, output: &Arc<Mutex<File>>) -> Result<i32> {
    let mut input = BufReader::new(Input { file: input()?, output: None, patience: patience() });
    let (mut pulse, backlog) = (None, Arc::new(AtomicUsize::new(0)));
    loop {
        let mut frame = Frame::default();
        match frame.receive(&mut input) {
            Err(error) if matches!(error.kind(), InvalidData | TimedOut) => {
                return Err(error.into());
            }
            Err(_) => return Ok(0),
            Ok(()) if frame.bytes().is_empty() => continue,
            Ok(()) if frame.bytes() == END => return Ok(AGAIN),
            Ok(()) => {}
        }
        // Between runs, nobody listens.
        pulse.get_or_insert_with(|| {
            input.get_mut().output = std::env::var_os("SLURM_STEP_ID").map(|_| output.clone());
            let output = output.clone();
            std::thread::spawn(move || {
                while output.lock().is_ok_and(|mut own| Frame::default().send(&mut *own).is_ok()) {
                    std::thread::sleep(BEAT);
                }
                leave(0)
            })
        });
        backlog.fetch_add(frame.bytes().len(), Relaxed);
        let _ = sender.send(Queued(frame, backlog.clone()));
        while backlog.load(Relaxed) > BACKLOG {
            std::thread::sleep(POLL);
        }
    }
}

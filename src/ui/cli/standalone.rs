//! The accscope that a program starts when it runs by itself. `shim/connect.c` is its other end.

use std::fs::File;
use std::io::Write;
use std::os::fd::FromRawFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::AtomicBool;
use std::sync::mpsc::{SyncSender, sync_channel};

use anyhow::{Context, Result};
use rustix::process::{Pid, test_kill_process};

use super::arguments::plain_run;
use super::batch::{announce_start, follow, print, refusals, wants_color};
use super::settings::addresses;
use crate::driver::build::{self, Errors, Target, to_errors};
use crate::driver::session::{self, ChannelEnd, Origin, Output};
use crate::model::recording::Event;
use crate::ui::report::text;

pub const SUBCOMMAND: &str = "__attend";

const OUTDATED: &[u8] = b"o";
const FAILED: &[u8] = b"f";

/// `setting` is the three descriptors and the program's process, with commas between.
pub fn main(setting: &str) -> u8 {
    let numbers: Vec<i32> = setting.split(',').filter_map(|number| number.parse().ok()).collect();
    let [doorbell, channel, image, process] = numbers[..] else { return 2 };
    // SAFETY: the program has left these open for this process, and nothing else here uses them.
    let links = unsafe {
        let (channel, image) = (File::from_raw_fd(channel), File::from_raw_fd(image));
        ChannelEnd { doorbell: UnixStream::from_raw_fd(doorbell), channel, image }
    };
    let reply = |word: &[u8]| drop((&links.doorbell).write_all(word));
    let (sender, events) = sync_channel(256);
    let (served, followed) = std::thread::scope(|scope| {
        let follower = scope.spawn(move || {
            let mut announce = announce_start();
            // No progress line may follow a program that Ctrl-C has ended.
            let is_alive =
                || Pid::from_raw(process).is_some_and(|pid| test_kill_process(pid).is_ok());
            follow(&events, |recording, event| {
                if event.is_some() || (!recording.started && is_alive()) {
                    announce(recording, event)
                }
            })
        });
        // The runner dies with the thread that starts it, so that is this one.
        (serve(process as u32, &links, sender), follower.join().unwrap_or_default())
    });
    let recording = match served {
        Ok(true) => followed,
        Ok(false) => {
            reply(OUTDATED);
            return 0;
        }
        Err(errors) => refusals(errors),
    };
    print(std::io::stderr(), text::problems(&recording, wants_color(&std::io::stderr())));
    if !recording.ran_to_its_end() {
        reply(FAILED);
    }
    0
}

/// Serves the program to its end. False if another version of accscope built it.
fn serve(process: u32, links: &ChannelEnd, events: SyncSender<Event>) -> Result<bool, Errors> {
    let Some(built) = build::running(process, &session::build_observer(&events))? else {
        return Ok(false);
    };
    let device = std::env::var("ACCSCOPE_DEVICE").unwrap_or("auto".into());
    let devices =
        addresses(&device, None).context("ACCSCOPE_DEVICE is wrong").map_err(to_errors)?;
    let options = plain_run(Target::default(), devices, Output::Inherit);
    let origin = Origin::Standalone(&built, links);
    let outcome = session::run(&options, origin, &events, &AtomicBool::new(false), None);
    let _ = events.send(Event::Ended(outcome));
    Ok(true)
}

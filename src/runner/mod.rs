//! The runner: the process that holds the device, and serves one run of one program.
//!
//! It stands apart from the front, which must outlive a dead CUDA context or a wild kernel on the
//! emulator, and apart from the program, which may damage its own heap.

pub mod protocol;
mod reporter;

use std::fs::File;
use std::os::fd::{AsFd, FromRawFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use anyhow::Result;

use self::protocol::{Ending, Job, Report, Setup, receive};
use self::reporter::Reporter;
use crate::check::Checker;
use crate::device;
use crate::recording::{DeviceKind, Event, Tally};
use crate::runtime::{Channel, Gone, Halt, Memory, Purpose, Runtime, Step};

/// The first argument with which accscope starts itself as a runner.
pub const VERB: &str = "__runner";

/// Its standard input is a socket to the front.
pub fn main() -> Result<()> {
    let front = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    let reporter = Reporter::new(front.try_clone()?);
    let Err(error) = serve(front, &reporter);
    let gone = error.is::<Gone>();
    let mut news = reporter.news();
    let ending = match error.downcast::<Halt>() {
        Ok(Halt(finding)) if gone => Ending::ProgramGone(Some(finding)),
        Ok(Halt(finding)) => {
            news.find(*finding);
            Ending::Halted
        }
        Err(_) if gone => Ending::ProgramGone(None),
        Err(error) => Ending::Failed(error.into()),
    };
    news.end(ending)
}

fn serve(front: UnixStream, reporter: &Reporter) -> Result<std::convert::Infallible> {
    let setup: Setup = receive(&front)?;
    // SAFETY: the front has left these open for this process, and nothing else here uses them.
    let (doorbell, channel, image) = unsafe {
        (
            UnixStream::from_raw_fd(setup.doorbell),
            File::from_raw_fd(setup.channel),
            File::from_raw_fd(setup.image),
        )
    };
    let device = device::open(setup.device, &setup.compiler, setup.seed)?;
    let is_emulator = device.info().kind == DeviceKind::Emulator;
    reporter.news().send(&Report::Event(Event::Device(device.info())));

    let Job { plan, checks } = receive(&front)?;
    reporter.watch(front)?;
    // With a GPU at work, the CPU has nothing better to do than to wait for it closely.
    let spin = Duration::from_micros(if is_emulator { 100 } else { 5000 });
    let memory = Memory::new(device, &image, is_emulator || checks.is_some())?;
    let mut runtime = Runtime::new(
        &plan,
        memory,
        Channel::new(&channel, doorbell, spin)?,
        setup.compiler,
        checks.is_some(),
    )?;
    runtime.prepare()?;
    reporter.news().send(&Report::Ready);

    let mut checker =
        Checker::new(checks.as_ref().map(|checks| checks.options.clone()).unwrap_or_default());
    let mut tallies = vec![Tally::default(); plan.regions.len()];
    loop {
        let launch = match runtime.serve()? {
            Step::Launch(launch) => launch,
            Step::OnHost(region) => {
                tallies[region].on_host += 1;
                reporter.news().tallies.insert(region, tallies[region]);
                continue;
            }
            Step::Done => continue,
        };
        let (region, tally) = (launch.number, &mut tallies[launch.number]);
        tally.launches += 1;
        let mut news = reporter.news();
        news.running = Some(region);
        news.tallies.insert(region, *tally);
        drop(news);

        let is_checked = checks.as_ref().is_some_and(|checks| {
            checks.regions[region]
                && (checks.launches.is_empty()
                    || checks.launches.iter().any(|range| range.contains(&tally.launches)))
        });
        let (time, findings) = if is_checked {
            checker.check(&mut runtime, &launch, tally.launches)?
        } else {
            launch.written.iter().for_each(|range| runtime.memory.invalidate(range.start));
            (runtime.execute(&launch, Purpose::Real)?, Vec::new())
        };
        tally.checked += u64::from(is_checked);
        tally.time_ns = time.map(|time| tally.time_ns.unwrap_or(0) + time.as_nanos() as u64);
        let mut news = reporter.news();
        news.running = None;
        news.tallies.insert(region, *tally);
        runtime.findings.drain(..).chain(findings).for_each(|finding| news.find(finding));
        drop(news);
        runtime.end(*launch)?;
    }
}

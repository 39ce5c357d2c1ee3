//! The runner: the process that holds the device, and serves one run of one program.
//!
//! It stands apart from the front, which must outlive a dead CUDA context or a wild kernel on the
//! emulator, and apart from the program, which may damage its own heap.

pub mod opencl;
mod profiler;
pub mod protocol;
mod replay;
mod reporter;
mod tuner;

use std::fs::File;
use std::os::fd::{AsFd, FromRawFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use anyhow::{Context, Result};

use self::profiler::Profiler;
use self::protocol::{Checks, Devices, Ending, Job, Report, Setup, receive};
use self::replay::Replayer;
use self::reporter::Reporter;
use self::tuner::Tuner;
use crate::check::{Checked, Checker, transfer};
use crate::device::remote::Starting;
use crate::device::{self, Device};
use crate::recording::{DeviceKind, Event, Finding, Tally};
use crate::runtime::{
    Channel, Gone, Halt, HostStates, Launch, Lines, Memory, Purpose, Runtime, Step, Tracker,
};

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
        Ok(Halt(finding)) if gone => {
            Ending::ProgramGone { on_crash: Some(finding), on_exit: Vec::new() }
        }
        Ok(Halt(finding)) => {
            news.find(*finding);
            Ending::Halted
        }
        Err(_) if gone => {
            Ending::ProgramGone { on_crash: None, on_exit: std::mem::take(&mut news.at_exit) }
        }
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
    let devices = open(&setup)?;
    let mut infos = devices.iter().map(|device| device.info());
    let (info, more) = (infos.next().context("there is no device")?, infos.collect());
    // With a GPU of its own at work, the CPU has nothing better to do than to wait for it closely.
    let spin = Duration::from_micros(if info.kind == DeviceKind::Cuda && info.host.is_none() {
        5000
    } else {
        100
    });

    let Job { plan, checks, opencl, mut profile, mut tune, snapshots } = receive(&front)?;
    // An OpenCL program chooses its own device, and is measured on that.
    let opencl = match opencl {
        Some(job) if plan.directives.is_empty() => {
            opencl::State::new(job, checks.is_some(), std::mem::take(&mut profile), tune.take())
        }
        job => {
            reporter.news().send(&Report::Event(Event::Device(info)));
            reporter.news().send(&Report::Event(Event::MoreDevices(more)));
            opencl::State::beside_openacc(job.unwrap_or_default(), checks.is_some())
        }
    };
    let requests = reporter.watch(front)?;
    let memories = (0..).zip(devices);
    let memories = memories.map(|(number, own)| Memory::new(own, &image, number, checks.is_some()));
    let mut others = memories.collect::<Result<Vec<_>>>()?;
    let memory = others.remove(0);
    let tracker = match checks.as_ref().and_then(|checks| checks.watched.clone()) {
        Some(executable) => {
            let files = plan.files.clone();
            Some(Tracker::new(HostStates::new(&channel)?, move || Lines::new(&executable, files)))
        }
        None => None,
    };
    let mut runtime = Runtime::new(
        &plan,
        memory,
        Channel::new(&channel, doorbell, spin)?,
        setup.compiler,
        tracker,
    )?;
    if let Devices::Linked(_) = setup.devices {
        others.drain(..).try_for_each(|memory| runtime.add_device(memory))?;
    }
    runtime.prepare()?;
    let tuner = tune.map(|own| Tuner::new(own, &mut runtime, others, reporter)).transpose()?;
    let mut profiler = profile.then(|| Profiler::new(&mut runtime, reporter)).transpose()?;
    reporter.news().send(&Report::Ready);

    let mut server = Server {
        checker: Checker::new(
            checks.as_ref().map(|checks| checks.options.clone()).unwrap_or_default(),
        ),
        tallies: vec![Tally::default(); plan.regions.len()],
        opencl,
        runtime,
        checks,
        tuner,
        replayer: snapshots.map(|budget| Replayer::new(budget, requests, reporter)),
        reporter,
    };
    loop {
        let served = server.step();
        let is_last = served.as_ref().is_err_and(|error| error.is::<Gone>());
        if let Some(profiler) = &mut profiler {
            profiler.served(&mut server.runtime, reporter, served.is_err())?;
        }
        if let Some(tuner) = server.tuner.as_mut().filter(|_| is_last) {
            tuner.finish(&mut server.runtime, reporter)?;
        }
        let at_exit = is_last.then(|| server.opencl_ended()).transpose();
        server.publish();
        if let Some(at_exit) = at_exit?.filter(|_| server.checks.is_some()) {
            server.runtime.on_each_device(|runtime| {
                reporter.news().at_exit.extend(transfer::at_exit(runtime));
                Ok(())
            })?;
            reporter.news().at_exit.extend(at_exit);
        }
        if let Some(replayer) = server.replayer.as_mut().filter(|_| served.is_err()) {
            replayer.finish();
        }
        served?;
    }
}

fn open(Setup { devices, seed, compiler, .. }: &Setup) -> Result<Vec<Box<dyn Device>>> {
    let (sockets, spacing) = match devices {
        Devices::Own(choice) => {
            return Ok(vec![device::open(
                *choice,
                || Ok(compiler.clone()),
                *seed,
                device::base(0),
            )?]);
        }
        Devices::Linked(sockets) => (sockets, 1),
        Devices::Benches(sockets) => (sockets, 0),
    };
    let starting = sockets.iter().enumerate().map(|(number, &socket)| {
        // SAFETY: the front has left it open for this process, and nothing else here uses it.
        let socket = unsafe { UnixStream::from_raw_fd(socket) };
        Starting::new(socket, *seed, device::base(spacing * number))
    });
    let starting: Vec<Starting> = starting.collect::<Result<_>>()?;
    starting.into_iter().map(|own| Ok(Box::new(own.finish()?) as _)).collect()
}

struct Server<'a> {
    runtime: Runtime<'a>,
    checker: Checker,
    checks: Option<Checks>,
    tuner: Option<Tuner<'a>>,
    replayer: Option<Replayer<'a>>,
    opencl: opencl::State,
    tallies: Vec<Tally>,
    reporter: &'a Reporter,
}

impl<'a> Server<'a> {
    /// Serves one request.
    fn step(&mut self) -> Result<()> {
        let step = self.runtime.serve()?;
        self.take(step)
    }

    fn take(&mut self, step: Step<'a>) -> Result<()> {
        match step {
            Step::Directive(number, words) => {
                if let Some(replayer) = &mut self.replayer {
                    replayer.before_directive(&mut self.runtime, number)?;
                }
                let step = self.runtime.directive(number, words)?;
                self.take(step)?
            }
            Step::Launch(launch) => self.launch(*launch)?,
            Step::OnHost(region) => self.count(region, None, |tally| tally.on_host += 1),
            Step::Access(access) => {
                let finding = self.host_used(&access);
                let finding = finding.or_else(|| transfer::host_access(&self.runtime, &access));
                self.runtime.findings.extend(finding);
            }
            Step::OpenCl(call, words) => self.opencl(call, words)?,
            Step::Done => {}
        }
        Ok(())
    }

    fn launch(&mut self, launch: Launch<'a>) -> Result<()> {
        let region = launch.number;
        self.count(region, Some(region), |tally| tally.launches += 1);
        let ordinal = self.tallies[region].launches;
        if let Some(tuner) = &mut self.tuner {
            tuner.launch(&mut self.runtime, &launch, self.reporter)?;
        }
        self.publish();
        if let Some(replayer) = &mut self.replayer {
            replayer.before_launch(&mut self.runtime, &launch, ordinal)?;
        }
        let is_checked = self.is_checked(region, ordinal);
        let checked = if is_checked {
            self.checker.check(&mut self.runtime, &launch, ordinal)?
        } else {
            self.runtime.assume_coherent(&launch)?;
            Checked { time: self.runtime.execute(&launch, Purpose::Real)?, ..Checked::default() }
        };
        self.conclude(&launch, ordinal, is_checked, checked)?;
        self.runtime.end(launch)
    }

    fn is_checked(&self, region: usize, ordinal: u64) -> bool {
        self.checks.as_ref().is_some_and(|checks| {
            checks.regions[region]
                && (checks.launches.is_empty()
                    || checks.launches.iter().any(|range| range.contains(&ordinal)))
        })
    }

    /// Reports on a launch that has run, and lets the debugger look at it.
    fn conclude(
        &mut self,
        launch: &Launch,
        ordinal: u64,
        is_checked: bool,
        Checked { time, probe_ns, findings, .. }: Checked,
    ) -> Result<()> {
        let suspects = self.replayer.as_mut().and_then(|replayer| replayer.suspects(&findings));
        self.runtime
            .findings
            .extend(findings.into_iter().map(|own| Finding { launch: Some(ordinal), ..own }));
        self.count(launch.number, None, |tally| {
            tally.checked_time_ns =
                Some(tally.checked_time_ns.unwrap_or(0) + probe_ns).filter(|&time| time > 0);
            tally.checked += u64::from(is_checked);
            tally.time_ns = time
                .map(|time| tally.time_ns.unwrap_or(0) + time.as_nanos() as u64)
                .or(tally.time_ns);
        });
        self.publish();
        if let Some(replayer) = &mut self.replayer {
            replayer.after_launch(&mut self.runtime, suspects)?;
        }
        Ok(())
    }

    /// Hands what has been found to the reporter.
    fn publish(&mut self) {
        let Runtime { findings, overlaps, .. } = &mut self.runtime;
        let overlaps = overlaps.drain(..).map(|overlap| transfer::overlap(&overlap));
        findings.drain(..).chain(overlaps).for_each(|finding| self.reporter.news().find(finding));
    }

    fn count(&mut self, region: usize, running: Option<usize>, change: impl FnOnce(&mut Tally)) {
        change(&mut self.tallies[region]);
        let mut news = self.reporter.news();
        news.running = running;
        news.tallies.insert(region, self.tallies[region]);
    }
}

//! An OpenCL runtime for the runner itself, for the CPU's reference and for trials.
//!
//! So what accscope runs for its own ends cannot harm the program, and can outlive it.

use std::collections::HashMap;
use std::fs::File;
use std::os::fd::{AsFd, AsRawFd};
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::api::{self, Api, Argument, Device, In, Out, Refusal, Word, cl, granted};
use super::far::Far;
use super::launch::Request;
use super::programs::Given;
use crate::device::opencl;
use crate::runtime::ndrange::NdRange;

pub enum Loader {
    Own(opencl::Loader),
    Far(Far),
}

impl Api for Loader {
    fn call(&mut self, name: &str, arguments: &mut [Argument]) -> Result<u64> {
        let loader = match self {
            Self::Own(loader) => loader,
            Self::Far(far) => return far.call(None, name, arguments),
        };
        let words = arguments.iter_mut().map(|argument| match argument {
            Word(own) => *own,
            In(bytes) => bytes.as_ptr() as u64,
            Out(bytes) => bytes.as_mut_ptr() as u64,
        });
        // SAFETY: the callers give each function the sizes of what they point to.
        unsafe { loader.call(name, &Vec::from_iter(words)) }
    }
}

impl Loader {
    pub fn open(path: &Path) -> Result<Self> {
        opencl::Loader::open(path).map(Self::Own)
    }

    /// Those of every platform, with their handles.
    pub fn devices(&mut self) -> Result<Vec<(u64, Device)>> {
        let mut devices = Vec::new();
        for platform in self.list("clGetPlatformIDs", &[])? {
            for device in self.list("clGetDeviceIDs", &[platform, cl::DEVICE_TYPE_ALL])? {
                devices.push((device, self.device(device)?));
            }
        }
        Ok(devices)
    }

    fn list(&mut self, name: &str, question: &[u64]) -> Result<Vec<u64>> {
        let mut handles = [0; 8 * 64];
        let arguments =
            question.iter().map(|&word| Word(word)).chain([Word(64), Out(&mut handles)]);
        // With none to list, it is refused.
        self.call(name, &mut Vec::from_iter(arguments))?;
        Ok(api::words(&handles).into_iter().take_while(|&handle| handle != 0).collect())
    }

    /// Calls a function that makes an object, and takes the error after these arguments.
    fn make<const N: usize>(&mut self, name: &str, arguments: [Argument; N]) -> Result<u64> {
        let mut error = [0; 8];
        let mut arguments = Vec::from_iter(arguments);
        arguments.push(Out(&mut error));
        let object = self.call(name, &mut arguments)?;
        Refusal::of(u64::from_le_bytes(error)).map_or(Ok(object), |refusal| Err(refusal.into()))
    }
}

/// All that a launch is given.
#[derive(Clone, Default)]
pub struct Sample {
    pub inputs: Vec<Input>,
    pub memories: Vec<Vec<u8>>,
}

#[derive(Clone, PartialEq)]
pub enum Input {
    Bytes(Vec<u8>),
    /// So many bytes of local memory.
    Local(u64),
    /// One of the sample's memories.
    Memory(usize),
}

impl Sample {
    /// `contents` takes a buffer's position and handle. None if it gives none, or if buffers overlap
    /// in part.
    pub fn of(
        request: &Request,
        mut contents: impl FnMut(usize, u64) -> Result<Option<Vec<u8>>>,
    ) -> Result<Option<Self>> {
        let mut sample = Self::default();
        for (position, given) in request.arguments.iter().enumerate() {
            let buffer = request.buffers.iter().find(|(own, ..)| *own == position);
            sample.inputs.push(match (given, buffer) {
                (Given::Bytes(bytes), _) => Input::Bytes(bytes.clone()),
                (Given::Nothing(size), _) if request.routine.buffers.contains(&position) => {
                    Input::Bytes(vec![0; *size as usize])
                }
                (Given::Nothing(size), _) => Input::Local(*size),
                (_, None) => return Ok(None),
                (_, Some((_, handle, buffer))) => {
                    let mut earlier =
                        request.buffers.iter().take_while(|(own, ..)| *own < position);
                    match earlier.find(|(.., other)| other.overlaps(buffer)) {
                        Some((own, _, other)) if other.range == buffer.range => {
                            sample.inputs[*own].clone()
                        }
                        Some(_) => return Ok(None),
                        None => {
                            let Some(bytes) = contents(position, *handle)? else { return Ok(None) };
                            sample.memories.push(bytes);
                            Input::Memory(sample.memories.len() - 1)
                        }
                    }
                }
            });
        }
        Ok(Some(sample))
    }

    /// For each memory, the first argument that it is.
    pub fn positions(&self) -> impl Iterator<Item = usize> {
        let first = |memory| self.inputs.iter().position(|input| *input == Input::Memory(memory));
        (0..self.memories.len()).filter_map(first)
    }
}

/// One device, with a queue that takes times.
pub struct Bench {
    pub loader: Loader,
    device: u64,
    context: u64,
    pub queue: u64,
    /// The nanoseconds from when the runtime got the last command to its end.
    pub turnaround: u64,
    /// By their texts and options; or else why they did not build.
    programs: HashMap<(Vec<u8>, String), Result<u64, String>>,
    kernels: HashMap<(u64, String), u64>,
}

impl Bench {
    /// On the first device that `suits`.
    pub fn open(mut loader: Loader, suits: impl Fn(&Device) -> bool) -> Result<Self> {
        let found = loader.devices()?.into_iter().find(|(_, device)| suits(device));
        let (device, _) = found.context("accscope cannot open the program's device")?;
        let list = device.to_ne_bytes();
        let context =
            loader.make("clCreateContext", [Word(0), Word(1), In(&list), Word(0), Word(0)])?;
        let queue = loader
            .make("clCreateCommandQueue", [context, device, cl::QUEUE_PROFILING].map(Word))?;
        Ok(Self {
            loader,
            device,
            context,
            queue,
            turnaround: 0,
            programs: HashMap::new(),
            kernels: HashMap::new(),
        })
    }

    pub fn property(&mut self, which: u64) -> Result<u64> {
        self.loader.number("clGetDeviceInfo", &[self.device, which])
    }

    pub fn kernel(&mut self, text: &[u8], options: &str, name: &str) -> Result<u64> {
        let key = (text.to_vec(), options.to_owned());
        if !self.programs.contains_key(&key) {
            let built = self.build(text, options)?;
            self.programs.insert(key.clone(), built);
        }
        let program = match &self.programs[&key] {
            Ok(program) => *program,
            Err(reason) => bail!("it does not build: {reason}"),
        };
        if let Some(kernel) = self.kernels.get(&(program, name.into())) {
            return Ok(*kernel);
        }
        let kernel = self
            .loader
            .make("clCreateKernel", [Word(program), In(format!("{name}\0").as_bytes())])?;
        Ok(*self.kernels.entry((program, name.into())).or_insert(kernel))
    }

    fn build(&mut self, text: &[u8], options: &str) -> Result<Result<u64, String>> {
        let [start, length] = [text.as_ptr() as usize, text.len()].map(usize::to_ne_bytes);
        let arguments = [Word(self.context), Word(1), In(&start), In(&length)];
        let program = match &self.loader {
            Loader::Far(far) => far.program(self.context, text)?,
            Loader::Own(_) => self.loader.make("clCreateProgramWithSource", arguments)?,
        };
        let options = format!("{options} -w\0");
        let arguments = &mut [Word(program), Word(0), Word(0), In(options.as_bytes())];
        let Err(refusal) = granted(quietly(|| self.loader.order("clBuildProgram", arguments))?)?
        else {
            return Ok(Ok(program));
        };
        let log = self
            .loader
            .text("clGetProgramBuildInfo", &[program, self.device, cl::PROGRAM_BUILD_LOG])?;
        Ok(Err(log
            .lines()
            .find(|line| line.contains("error"))
            .map_or(refusal.to_string(), Into::into)))
    }

    pub fn allocate(&mut self, size: u64) -> Result<u64> {
        self.loader.make("clCreateBuffer", [self.context, cl::MEM_READ_WRITE, size, 0].map(Word))
    }

    pub fn free(&mut self, buffers: &[u64]) -> Result<()> {
        buffers
            .iter()
            .try_for_each(|&own| self.loader.order("clReleaseMemObject", &mut [Word(own)]))
    }

    /// A buffer for each of the sample's memories, with nothing in it.
    pub fn buffers(&mut self, sample: &Sample) -> Result<Vec<u64>> {
        sample.memories.iter().map(|bytes| self.allocate(bytes.len() as u64)).collect()
    }

    pub fn write(&mut self, buffer: u64, bytes: &[u8]) -> Result<()> {
        self.loader.write([self.queue, buffer, 0], bytes)
    }

    pub fn copy(&mut self, from: u64, to: u64, size: usize) -> Result<()> {
        let arguments = [self.queue, from, to, 0, 0, size as u64];
        self.loader.order("clEnqueueCopyBuffer", &mut arguments.map(Word))
    }

    /// Reads or writes the start of a buffer, and gives the runtime's time for that in nanoseconds.
    pub fn time_copy(&mut self, buffer: u64, bytes: &mut [u8], to_device: bool) -> Result<u64> {
        let (place, mut event) = ([self.queue, buffer, 1, 0, bytes.len() as u64], [0; 8]);
        let (name, host) = match to_device {
            true => ("clEnqueueWriteBuffer", In(bytes)),
            false => ("clEnqueueReadBuffer", Out(bytes)),
        };
        let rest = [host, Word(0), Word(0), Out(&mut event)];
        self.loader.order(name, &mut Vec::from_iter(place.map(Word).into_iter().chain(rest)))?;
        self.finish(u64::from_ne_bytes(event))
    }

    /// Waits for the last command, and gives up its event for its time.
    fn finish(&mut self, event: u64) -> Result<u64> {
        self.loader.order("clFinish", &mut [Word(self.queue)])?;
        let time = self.loader.duration(event);
        let [queued, end] = [cl::PROFILING_QUEUED, cl::PROFILING_END].map(|which| {
            self.loader.number("clGetEventProfilingInfo", &[event, which]).unwrap_or(0)
        });
        self.turnaround = end.saturating_sub(queued);
        self.loader.order("clReleaseEvent", &mut [Word(event)]).and(time)
    }

    pub fn results(&mut self, sample: &Sample, buffers: &[u64]) -> Result<Vec<Vec<u8>>> {
        let mut results = sample.memories.clone();
        for (bytes, buffer) in results.iter_mut().zip(buffers) {
            self.loader.read([self.queue, *buffer, 0], bytes)?;
        }
        Ok(results)
    }

    /// Returns the kernel's time in nanoseconds.
    pub fn run(
        &mut self,
        kernel: u64,
        (inputs, buffers): (&[Input], &[u64]),
        range: &NdRange,
    ) -> Result<u64> {
        for (position, input) in (0..).zip(inputs) {
            let handle;
            let (size, value) = match input {
                Input::Bytes(bytes) => (bytes.len() as u64, In(bytes)),
                Input::Local(size) => (*size, Word(0)),
                Input::Memory(memory) => {
                    handle = buffers[*memory].to_ne_bytes();
                    (8, In(&handle))
                }
            };
            self.loader
                .order("clSetKernelArg", &mut [Word(kernel), Word(position), Word(size), value])?;
        }
        let [offset, global] = [range.offset, range.global].map(|sizes| api::bytes(&sizes));
        let (local, mut event) = (range.local.map(|sizes| api::bytes(&sizes)), [0; 8]);
        let first = [self.queue, kernel, range.dimensions as u64].map(Word).into_iter();
        let sizes = [In(&offset), In(&global), local.as_deref().map_or(Word(0), In)];
        let arguments = first.chain(sizes).chain([Word(0), Word(0), Out(&mut event)]);
        self.loader.order("clEnqueueNDRangeKernel", &mut Vec::from_iter(arguments))?;
        self.finish(u64::from_ne_bytes(event))
    }

    /// Returns what the sample's memories hold afterwards.
    pub fn run_once(
        &mut self,
        kernel: u64,
        sample: &Sample,
        range: &NdRange,
    ) -> Result<Vec<Vec<u8>>> {
        let buffers = self.buffers(sample)?;
        let mut run = || {
            buffers
                .iter()
                .zip(&sample.memories)
                .try_for_each(|(own, bytes)| self.write(*own, bytes))?;
            self.run(kernel, (&sample.inputs, &buffers), range)?;
            self.results(sample, &buffers)
        };
        let results = run();
        self.free(&buffers).and(results)
    }
}

/// Runs `job` with no standard error, where some runtimes count a build's errors. The user would take
/// a trial's for the program's.
fn quietly<T>(job: impl FnOnce() -> T) -> Result<T> {
    let (kept, null) =
        (std::io::stderr().as_fd().try_clone_to_owned()?, File::create("/dev/null")?);
    // SAFETY: both descriptors are open, and standard error has no owner to be surprised.
    let point_at = |target: &dyn AsRawFd| unsafe { libc::dup2(target.as_raw_fd(), 2) };
    point_at(&null);
    let result = job();
    point_at(&kept);
    Ok(result)
}

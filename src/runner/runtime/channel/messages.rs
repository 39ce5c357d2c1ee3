//! The requests and commands that cross the channel. Each enum with a `repr` or a cast mirrors one in
//! the shim, in the same order.

use strum::FromRepr;
use zerocopy::IntoBytes;

/// `enum request` in `shim/shim.c`.
#[derive(FromRepr)]
#[repr(u64)]
enum RequestKind {
    Directive,
    Resume,
    Leave,
    Api,
    /// No request: the program has carried out a command.
    CommandDone,
    Hook,
    CudaLibrary,
    OpenCl,
    Heap,
}

pub enum Request {
    /// The program is at the directive with this [key](crate::model::plan::Plan::keys) and operands.
    Directive(u64, Vec<u64>),
    /// The program has run the region of the directive with this key on the host.
    Resume(u64),
    /// The `data` block with this number has ended.
    Leave(u64),
    Api(ApiRequest),
    Hook(HookReport),
    /// A call to one of CUDA's libraries: its return address and its words.
    CudaLibrary(u64, Vec<u64>),
    Heap(HeapOperation, [u64; 3]),
    /// A call to OpenCL: its number and its words.
    OpenCl(u64, Vec<u64>),
}

impl Request {
    /// None if the program has damaged the request.
    pub(super) fn decode(kind: u64, argument: u64, words: Vec<u64>) -> Option<Self> {
        Some(match (RequestKind::from_repr(kind)?, &words[..]) {
            (RequestKind::Directive, _) => Self::Directive(argument, words),
            (RequestKind::Resume, _) => Self::Resume(argument),
            (RequestKind::Leave, _) => Self::Leave(argument),
            (RequestKind::CudaLibrary, _) => Self::CudaLibrary(argument, words),
            (RequestKind::OpenCl, _) => Self::OpenCl(argument, words),
            (RequestKind::Heap, &[operation, a, b, c]) => {
                Self::Heap(HeapOperation::from_repr(operation)?, [a, b, c])
            }
            (RequestKind::Hook, &[address, size, caller, source]) => {
                let event = HookEvent::from_repr(argument)?;
                Self::Hook(HookReport { event, address, size, caller, source })
            }
            (RequestKind::Api, &[a, b, c, queue, caller, ref name @ ..]) => {
                let name = name.as_bytes().iter().copied().take_while(|&byte| byte != 0);
                let name = name.map(char::from).collect();
                Self::Api(ApiRequest { name, arguments: [a, b, c], queue, caller })
            }
            _ => return None,
        })
    }
}

/// A call to a routine of the dialect's API, as `shim/library.c` sends it.
pub struct ApiRequest {
    pub name: String,
    pub arguments: [u64; 3],
    pub queue: u64,
    /// The call's return address, as an offset into the executable.
    pub caller: u64,
}

/// `enum heap_operation` in `shim/managed.c`.
#[derive(Clone, Copy, FromRepr)]
#[repr(u64)]
pub enum HeapOperation {
    Allocate,
    Free,
    UsableSize,
    /// A system call is about to use a buffer.
    Fetch,
    /// The host has touched a protected page.
    Fault,
}

/// `enum event` in `shim/watch/watch.c`.
#[derive(Clone, Copy, FromRepr, PartialEq)]
#[repr(u64)]
pub enum HookEvent {
    /// The host is about to read bytes whose state forbids that.
    Reads,
    /// The host is about to write bytes whose state forbids that.
    Writes,
    /// An object begins where bytes are watched.
    Allocates,
    /// Bytes that must not be read have been copied to memory that is not watched.
    Copies,
    /// Code is about to load an unset value, and asks whether it only copies that value.
    Loads,
}

/// A report from the hooks that watch the host's accesses.
pub struct HookReport {
    pub event: HookEvent,
    pub address: u64,
    pub size: u64,
    /// The hook's return address, as an offset into the executable.
    pub caller: u64,
    /// For [`HookEvent::Copies`], where the bytes come from.
    pub source: u64,
}

/// `enum query` in `shim/watch/watch.c`.
#[derive(Clone, Copy)]
pub enum Query {
    /// Stages the start, size and storage of the object that holds an address.
    Extent,
    /// Marks as written the bytes that have changed with no hook seeing it.
    Compare,
    /// Takes the bytes' present values as the ones for later comparisons.
    Remember,
    /// Stages the ranges that the host has not set since it allocated them.
    Unset,
}

/// The first thing that a forked child did which needs the runner.
pub enum ChildUse {
    /// It reached the directive with this key.
    Directive(u64),
    /// Its code at this address made a watched access.
    Access(u64),
    Call,
}

impl ChildUse {
    pub(super) fn decode(kind: u64, argument: u64) -> Self {
        match RequestKind::from_repr(kind) {
            Some(RequestKind::Directive) => Self::Directive(argument),
            Some(RequestKind::Hook) => Self::Access(argument),
            _ => Self::Call,
        }
    }
}

/// `enum command` in `shim/shim.c`.
#[derive(Clone, Copy)]
pub enum Command {
    /// Ends the request.
    Answer,
    /// Copies the program's memory to the staging area. The words are addresses, offsets and lengths.
    Read,
    /// Copies the staging area to the program's memory. The words are as for `Read`.
    Write,
    MapImage,
    /// The argument has flags, and the words replace the operands.
    RunRegion,
    /// Loads a library of generated code, and calls its entry point.
    Call,
    Print,
    /// The argument is a [`Query`], and the words are starts and lengths.
    Query,
    /// Calls one of the shim's functions, by its address, with the words.
    Invoke,
    /// A `Read` that stops where the program's memory does.
    Peek,
    /// Calls `mprotect`.
    Protect,
    /// Calls `realloc`.
    Reallocate,
    /// Ends a request that the program must make again.
    Retry,
    /// Writes the start of the staging area to standard error, and exits with the first word.
    Exit,
    /// Makes parts of the image read-only until the first write. The words are starts and ends.
    GuardImage,
    /// Ends that, and tells whether there was a write.
    UnguardImage,
    /// Has Yama let the descendants of the process in the argument attach. The result has the program's
    /// process id in its upper half, and the requesting thread's in its lower.
    AllowTracing,
    /// Replaces each word by the bytes at the address in it. Its highest byte is their number, at most 8.
    ReadWords,
}

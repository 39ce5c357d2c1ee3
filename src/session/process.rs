//! Child processes that cannot outlive accscope, and memory that is gone when they are.

use std::ffi::CStr;
use std::fs::File;
use std::io::{Error, Result};
use std::os::fd::{FromRawFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::sync::{Mutex, PoisonError};

/// Shared memory with no name, so there is nothing to leave behind.
pub fn shared_memory(label: &CStr, size: u64) -> Result<File> {
    // SAFETY: the descriptor is new, and the file becomes its only owner.
    let file = match unsafe { libc::memfd_create(label.as_ptr(), libc::MFD_CLOEXEC) } {
        ..0 => return Err(Error::last_os_error()),
        descriptor => unsafe { File::from_raw_fd(descriptor) },
    };
    file.set_len(size)?;
    Ok(file)
}

/// A child that is killed when this is dropped, or when the thread that started it dies.
pub struct Process(pub Child);

impl Process {
    pub fn spawn(mut command: Command, inherited: impl Into<Vec<RawFd>>) -> Result<Self> {
        let inherited = inherited.into();
        // SAFETY: `prctl` and `fcntl` may be called between fork and exec.
        unsafe {
            // Whatever the child starts and abandons becomes ours, for `kill_orphans` to find.
            libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1);
            command.pre_exec(move || {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                match inherited
                    .iter()
                    .all(|&descriptor| libc::fcntl(descriptor, libc::F_SETFD, 0) == 0)
                {
                    true => Ok(()),
                    false => Err(Error::last_os_error()),
                }
            });
        }
        command.spawn().map(Self)
    }

    /// Asks it to end.
    pub fn terminate(&mut self) {
        if let Ok(None) = self.0.try_wait() {
            // SAFETY: the number is that of our own child, which keeps it until we have waited.
            unsafe { libc::kill(self.0.id() as i32, libc::SIGTERM) };
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// The child that [`run_apart`] is waiting for.
static APART: Mutex<Option<u32>> = Mutex::new(None);

/// Runs a command of the user's own, such as their editor, which the end of a run must not kill.
pub fn run_apart(command: &mut Command) -> Result<ExitStatus> {
    let mut apart = APART.lock().unwrap_or_else(PoisonError::into_inner);
    // SAFETY: `prctl` touches no memory. A window that the command leaves open is not to become ours.
    let adopt = |on: libc::c_ulong| unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, on) };
    let mut child = command.spawn()?;
    adopt(0);
    *apart = Some(child.id());
    drop(apart);
    let status = child.wait();
    adopt(1);
    *APART.lock().unwrap_or_else(PoisonError::into_inner) = None;
    status
}

/// Kills every child of this process but `spared` and the links, and then the children that those
/// leave to us.
pub fn kill_orphans(spared: Option<u32>) {
    let apart = APART.lock().unwrap_or_else(PoisonError::into_inner);
    let keepers = crate::link::keepers();
    loop {
        let tasks = std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
        let lists: String = tasks
            .filter_map(|task| std::fs::read_to_string(task.path().join("children")).ok())
            .collect();
        let children: Vec<u32> = lists
            .split_whitespace()
            .filter_map(|id| id.parse().ok())
            .filter(|&id| Some(id) != spared && Some(id) != *apart && !keepers.contains(&id))
            .collect();
        if children.is_empty() {
            return;
        }
        for child in children {
            // SAFETY: the number is that of our own child, which keeps it until we have waited.
            unsafe {
                libc::kill(child as i32, libc::SIGKILL);
                libc::waitpid(child as i32, std::ptr::null_mut(), 0);
            }
        }
    }
}

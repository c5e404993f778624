//! The stack of a thread that is stuck, read from outside as a debugger would.
//!
//! The program gets no signal, so this works whatever the thread has blocked.

mod modules;
mod unwind;

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::time::Duration;
use std::{mem, ptr, thread};

use libc::{c_int, pid_t, user_regs_struct};
use rtsan_core::channel::Channel;
use rtsan_core::record::Location;

use self::modules::Modules;
use crate::process_status::CHILDREN;

const NAP: Duration = Duration::from_millis(1);
/// A thread that is deep in the kernel may never stop.
const NAPS_FOR_STOP: u32 = 300;

/// None if the thread may not be traced, as when a debugger has it.
pub fn stack(channel: &Channel, thread_id: u32) -> Option<Vec<Location>> {
    let memory = File::open(format!("/proc/{thread_id}/mem")).ok()?;
    let mut modules = Modules::of(thread_id, &memory)?;
    let read = |address| {
        let mut word = [0; 8];
        memory.read_exact_at(&mut word, address).ok().map(|()| u64::from_ne_bytes(word))
    };
    let trace = || {
        let stopped = Stopped::new(thread_id.try_into().ok()?)?;
        Some(unwind::walk(&stopped.registers, &mut modules, read))
    };
    let addresses = {
        let _unreaped = CHILDREN.lock();
        // The tracer's end frees a thread that did not stop in time.
        thread::scope(|scope| thread::Builder::new().spawn_scoped(scope, trace).ok()?.join().ok())??
    };
    Some(addresses.into_iter().filter_map(|address| modules.locate(channel, address)).collect())
}

/// It goes on when this is dropped.
struct Stopped {
    thread: pid_t,
    registers: user_regs_struct,
}

impl Stopped {
    fn new(thread: pid_t) -> Option<Self> {
        // SAFETY: these requests take no pointer, and zeros are valid registers.
        let (is_seized, mut registers) = unsafe {
            let ask = |request| libc::ptrace(request, thread, 0_usize, 0_usize) == 0;
            (ask(libc::PTRACE_SEIZE) && ask(libc::PTRACE_INTERRUPT), mem::zeroed())
        };
        let has_stopped = |_| {
            thread::sleep(NAP);
            transfer(libc::PTRACE_GETREGSET, thread, &mut registers)
        };
        (is_seized && (0..NAPS_FOR_STOP).any(has_stopped)).then(|| Self { thread, registers })
    }

    /// The signal that stopped the thread before we did, or zero.
    fn signal(&self) -> c_int {
        // SAFETY: zeros are valid details, and the kernel fills no more than those.
        let details = unsafe {
            let mut details: libc::siginfo_t = mem::zeroed();
            libc::ptrace(libc::PTRACE_GETSIGINFO, self.thread, 0_usize, &raw mut details);
            details
        };
        if details.si_code >> 8 == libc::PTRACE_EVENT_STOP { 0 } else { details.si_signo }
    }
}

impl Drop for Stopped {
    fn drop(&mut self) {
        let signal = self.signal();
        // A stop makes a few waits fail, such as `epoll_wait`. This has the kernel repeat the call,
        // as it does the others, unless a handler of the program's is to run.
        #[cfg(target_arch = "x86_64")]
        {
            const RESTART_WITHOUT_HANDLER: i64 = -514;
            let user_regs_struct { orig_rax: call, rax: result, .. } = &mut self.registers;
            if call.cast_signed() >= 0 && result.cast_signed() == -i64::from(libc::EINTR) {
                *result = RESTART_WITHOUT_HANDLER.cast_unsigned();
                transfer(libc::PTRACE_SETREGSET, self.thread, &mut self.registers);
            }
        }
        // SAFETY: the request takes no pointer.
        unsafe { libc::ptrace(libc::PTRACE_DETACH, self.thread, 0_usize, signal as usize) };
    }
}

/// Reads or writes the general registers. Returns whether the thread was stopped.
fn transfer(request: libc::c_uint, thread: pid_t, registers: &mut user_regs_struct) -> bool {
    let mut room =
        libc::iovec { iov_len: size_of_val(registers), iov_base: ptr::from_mut(registers).cast() };
    // SAFETY: the kernel touches no more than the room that it is told of.
    unsafe { libc::ptrace(request, thread, libc::NT_PRSTATUS as usize, &raw mut room) == 0 }
}

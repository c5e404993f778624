//! Writes to the journal where the plugin was when it crashed, or when it was found to hang.
//!
//! The handler runs on a heap that may be corrupt, so it does not allocate.

use std::borrow::Cow;
use std::ffi::{CStr, c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP};

use crate::journal::{Message, Writer};
use crate::runtime;

/// Makes a player write the stack of the call that it is in, and exit.
pub const HANG_SIGNAL: c_int = libc::SIGXCPU;
const MOST_FRAMES: usize = 48;

/// The journal, and the main thread.
static PLAYER: OnceLock<(&'static Writer, libc::pthread_t)> = OnceLock::new();
/// The audio thread, unless it is waiting for the main thread.
static AUDIO_THREAD: AtomicU64 = AtomicU64::new(0);

/// Call this on the main thread.
pub fn watch(journal: &'static Writer) {
    // SAFETY: the buffer has one slot, and the handler is sound wherever it interrupts. The first
    // `backtrace` loads the unwinder, which must not happen in the handler.
    unsafe {
        libc::backtrace([std::ptr::null_mut()].as_mut_ptr(), 1);
        PLAYER.get_or_init(|| (journal, libc::pthread_self()));
        for signal in [SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, HANG_SIGNAL] {
            // A sanitizer's handler has more to say than ours.
            let mut old: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut old);
            if [libc::SIG_DFL, libc::SIG_IGN].contains(&old.sa_sigaction) {
                libc::signal(signal, handle as *const () as libc::sighandler_t);
            }
        }
    }
}

/// The audio thread tells whether it is the one that may be in the plugin.
pub fn set_audio_thread_busy(is_busy: bool) {
    // SAFETY: this has no precondition.
    AUDIO_THREAD.store(if is_busy { unsafe { libc::pthread_self() } } else { 0 }, Relaxed);
}

extern "C" fn handle(signal: c_int) {
    let Some(&(journal, main_thread)) = PLAYER.get() else { return };
    let busy = Some(AUDIO_THREAD.load(Relaxed)).filter(|&it| it != 0).unwrap_or(main_thread);
    // SAFETY: these calls take only numbers, and the busy thread has not ended.
    runtime::allowed(|| unsafe {
        if signal == HANG_SIGNAL && busy != libc::pthread_self() {
            libc::pthread_kill(busy, signal);
            return;
        }
        libc::signal(signal, libc::SIG_DFL);
        write_stack(journal);
        if signal == HANG_SIGNAL {
            libc::_exit(1);
        }
        libc::raise(signal);
    });
}

/// The path of the module that holds `address`, and where it is loaded.
fn module_at(address: *const c_void) -> Option<(&'static str, usize)> {
    // SAFETY: on success the name is a C string, which lasts since no module is unloaded from now on.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address, &mut found) != 0 && !found.dli_fname.is_null()).then_some(())?;
        Some((CStr::from_ptr(found.dli_fname).to_str().ok()?, found.dli_fbase.addr()))
    }
}

fn write_stack(journal: &Writer) {
    let mut addresses = [std::ptr::null_mut(); MOST_FRAMES];
    // SAFETY: the buffer has that many slots.
    let depth = unsafe { libc::backtrace(addresses.as_mut_ptr(), MOST_FRAMES as c_int) };
    let host = module_at(handle as *const c_void);
    let frames = addresses[..depth as usize].iter().map(|&it| (it.addr(), module_at(it)));
    // After the handler's frames comes the one that it returns to, and then the interrupted code.
    let interrupted = frames.skip_while(|&(_, module)| module == host).skip(1);
    for (number, (address, module)) in interrupted.enumerate().take_while(|(_, it)| it.1 != host) {
        if let Some((path, start)) = module {
            // Each outer frame has a return address, which lies just past its call.
            let offset = (address - start - usize::from(number > 0)) as u64;
            journal.send_short(&Message::Frame { module: Cow::Borrowed(path), offset });
        }
    }
}

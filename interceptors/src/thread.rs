//! The state of a thread: a few thread-local bytes, and a block for those that have been real-time.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use crate::annotated::Recent;
use crate::call::Return;
use crate::capture::Capture;
use crate::private::privately;
use crate::realtime::threads;
use crate::scope::{Scope, Scopes};
use crate::trap::Trust;
use crate::unwind::{Hints, ReadablePages};
use crate::{arch, arena, process, runtime, sandbox, timing, trap};

/// Tiny, since a plugin that links us must find room for it in the loader's static reserve.
/// All zeros is its first state.
#[repr(C)]
pub struct Local {
    /// The bytes [`CHECKING`] and [`TRAPPING`], which one store sets together.
    pub gates: Cell<u16>,
    /// Whether there is a `thread`, as a byte for the stubs.
    pub known: Cell<bool>,
    /// We are in [`privately`].
    pub private: Cell<bool>,
    /// The stubs of calls that enter the kernel count it down, and take the slow path at zero.
    pub calls_before_rest: Cell<u32>,
    pub thread: Cell<Option<&'static Thread>>,
    pub thunk_data: Cell<usize>,
    /// What the last `exec` of this thread or of its `vfork` child had to allocate.
    pub exec_memory: Cell<Option<Box<crate::hooks::exec::Memory>>>,
    pub whole: threads::Local,
    pub keeps_forks_out: Cell<bool>,
    /// It is making a report, which its own `exit` must not wait for.
    pub is_reporting: Cell<bool>,
}

/// The byte that the stubs test.
pub const CHECKING: u16 = 0x0001;
/// The byte that the kernel tests at each system call.
pub const TRAPPING: u16 = 0x0100;

impl Local {
    #[inline]
    pub fn is_checking(&self) -> bool {
        self.gates.get() & CHECKING != 0
    }
}

const STACK_BYTES: usize = 128 << 10;
/// How many scopes a thread may open between two looks at its signal mask and its process.
const FULL_TANK: i32 = 8192;
const BUSY_INTERVAL_NS: u64 = 10_000;

/// Lies just above the thread's private stack. All zeros is its first state.
#[repr(C, align(64))]
pub struct Thread {
    /// First, where the entry hook needs no offset to it.
    pub recent: Recent,
    /// Opening a context burns one. With none left it takes the slow way, through `prepare`.
    pub fuel: Cell<i32>,
    pub id: Cell<u32>,
    /// The process generation in which `id` was read.
    generation: Cell<u32>,
    pub scopes: Scopes,
    /// When `fuel` was last granted, and how much.
    last_refill: Cell<(u64, i32)>,
    pub returns: [Return; 32],
    pub trap: trap::ThreadState,
    pub timing: timing::ThreadState,
    pub whole: threads::ThreadState,
    pub readable: ReadablePages,
    pub hints: Hints,
    pub capture: Cell<*mut Capture>,
}

/// Blocks are reused and never unmapped, so memory follows the most threads alive at once.
struct Pooled {
    thread: *mut Thread,
    taken: AtomicBool,
    next: AtomicPtr<Pooled>,
}

static POOL: AtomicPtr<Pooled> = AtomicPtr::new(null_mut());
static EXIT_KEY: OnceLock<libc::pthread_key_t> = OnceLock::new();

/// Called at start-up: the first keys need no allocation, and their destructors run first.
pub fn watch_exits() {
    let mut key = 0;
    // SAFETY: `key` is writable, and `detach` takes what `attach` stores.
    if unsafe { libc::pthread_key_create(&raw mut key, Some(detach)) } == 0 {
        let _ = EXIT_KEY.set(key);
    }
}

/// This thread's block, made if need be.
#[inline]
pub fn current() -> Option<&'static Thread> {
    if sandbox::forbids_checking() {
        process::note_failure();
        forget_block();
        return None;
    }
    arch::thread().or_else(attach)
}

/// Stops checking this thread.
#[cold]
pub fn forget_block() {
    let local = arch::local();
    local.known.set(false);
    local.thread.set(None);
    local.gates.set(0);
}

#[cold]
fn attach() -> Option<&'static Thread> {
    let runtime = runtime::start()?;
    privately(|| {
        let local = arch::local();
        // A signal handler may have got here first.
        if local.thread.get().is_none() {
            let Some(pooled) = reuse().or_else(grow_pool) else {
                runtime.give_up("there is no memory left to check one more thread");
                return None;
            };
            if let Some(&key) = EXIT_KEY.get() {
                // SAFETY: the key is live, as it is never deleted.
                unsafe { libc::pthread_setspecific(key, std::ptr::from_ref(pooled).cast()) };
            }
            // SAFETY: the block is zeroed, never unmapped, and this thread's until `detach`.
            let thread = unsafe { &*pooled.thread };
            thread.scopes.connect();
            local.thread.set(Some(thread));
            local.known.set(true);
            // The first reading looks the clock up, which is too much for the light path.
            timing::now();
        }
        local.thread.get()
    })
}

fn reuse() -> Option<&'static Pooled> {
    // SAFETY: the list holds only entries that the arena keeps for good.
    let follow = |link: &AtomicPtr<Pooled>| unsafe { link.load(Acquire).as_ref() };
    let free = std::iter::successors(follow(&POOL), |pooled| follow(&pooled.next))
        .find(|pooled| !pooled.taken.load(Relaxed) && !pooled.taken.swap(true, Acquire))?;
    // SAFETY: the block is ours now, and all zeros is a valid `Thread`.
    unsafe { free.thread.write_bytes(0, 1) };
    Some(free)
}

fn grow_pool() -> Option<&'static Pooled> {
    let thread = (arena::map(STACK_BYTES + size_of::<Thread>())? + STACK_BYTES) as *mut Thread;
    let pooled = arena::keep(Pooled { thread, taken: true.into(), next: AtomicPtr::default() })?;
    let _ = POOL.fetch_update(Release, Relaxed, |first| {
        pooled.next.store(first, Relaxed);
        Some(std::ptr::from_ref(pooled).cast_mut())
    });
    Some(pooled)
}

/// Ends whatever scopes the exiting thread still has.
unsafe extern "C" fn detach(pooled: *mut c_void) {
    let local = arch::local();
    local.whole.detach();
    local.thread.get().filter(|_| timing::is_on()).map(timing::detach);
    forget_block();
    // SAFETY: `attach` stored an entry that the arena keeps for good.
    unsafe { &*pooled.cast::<Pooled>() }.taken.store(false, Release);
}

/// Runs our own code so that the kernel does not trap its system calls, and the program is
/// not charged for it.
#[inline]
pub fn untrapped<R>(work: impl FnOnce() -> R) -> R {
    let thread = arch::thread();
    let was_paused = thread.map(|thread| thread.scopes.pause_trap(true));
    let measured =
        || thread.filter(|thread| was_paused == Some(false) && thread.timing.is_running());
    measured().map(timing::pause);
    let result = work();
    measured().map(timing::resume);
    thread.zip(was_paused).map(|(thread, paused)| thread.scopes.pause_trap(paused));
    result
}

impl Thread {
    pub fn private_stack(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    /// Does what is too slow to do at every scope: notices a `fork`, and arms the trap.
    #[cold]
    pub fn prepare(&self) {
        untrapped(|| {
            let generation = process::generation();
            if self.generation.replace(generation) != generation {
                self.id.set(process::thread_id());
                self.trap.forget_arming();
                self.recent.clear();
            }
            let fuel = match trap::settle(self) {
                Trust::Lasting => FULL_TANK,
                Trust::WhileBusy => self.fuel_for_pace(),
                Trust::None => 0,
            };
            self.fuel.set(fuel);
        });
    }

    /// Only a thread that opens contexts in quick succession would feel the cost of preparing. One
    /// that runs real callbacks gets no fuel, and so has its signal mask read at every callback.
    fn fuel_for_pace(&self) -> i32 {
        let now = timing::now();
        let (then, granted) = self.last_refill.get();
        let is_busy = now.wrapping_sub(then) < (granted as u64 + 1) * BUSY_INTERVAL_NS;
        let fuel = if is_busy { (2 * granted + 1).min(FULL_TANK) } else { 0 };
        self.last_refill.set((now, fuel));
        fuel
    }

    /// Whether a context can open without [`prepare`](Self::prepare). Inside another it always can,
    /// as the trap sees whatever happens there.
    #[inline(always)]
    pub fn take_fuel(&self) -> bool {
        self.scopes.is_open() || self.burn_fuel()
    }

    /// The same, where no context is open.
    #[inline(always)]
    pub fn burn_fuel(&self) -> bool {
        self.fuel.update(|fuel| fuel.wrapping_sub(1));
        self.fuel.get() >= 0
    }

    /// Whether the code that runs is a `vfork` child's, which borrows this block but has a signal
    /// mask of its own and is never trapped.
    pub fn is_borrowed(&self) -> bool {
        self.generation.get() == process::generation() && self.id.get() != process::thread_id()
    }

    /// Ends the innermost scope that `is_it` picks, with all that was left open in it.
    #[inline]
    pub fn end(&self, is_it: impl Fn(&Scope) -> bool) {
        if let Some(index) = self.scopes.position(is_it) {
            self.scopes.truncate(index);
        }
        self.resume();
    }

    /// Brings the trap back if the scope that just ended had to let go of the signal mask.
    #[inline]
    pub fn resume(&self) {
        if self.trap.needs_settling() && arch::local().is_checking() {
            self.prepare();
        }
    }
}

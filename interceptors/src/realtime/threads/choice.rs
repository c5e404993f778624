//! Which threads the options choose.

use libc::{SCHED_DEADLINE, SCHED_FIFO, SCHED_RESET_ON_FORK, SCHED_RR};
use rtsan_core::hash::mix_bytes;
use rtsan_core::options::Options;
use rtsan_core::pattern::Pattern;
use syscalls::{Sysno, syscall};

use crate::index::Index;
use crate::sync::Once;
use crate::{modules, process, runtime};

/// A library that defines one of these runs an audio API's callbacks on threads of its own.
const AUDIO_LIBRARIES: [&str; 3] = ["jack_client_open", "pw_init", "Pa_Initialize"];
/// SDL starts the program's threads too, but names its own.
const SDL_THREADS: &[u8] = b"SDLAudio";

static PATTERNS: Once<Vec<Pattern>> = Once::new();

pub fn configure(options: &Options) {
    PATTERNS.get_or_init(|| {
        options.realtime_thread.iter().map(|text| Pattern::for_paths(text)).collect()
    });
}

pub fn policy() -> libc::c_int {
    // SAFETY: the call takes no pointer.
    let policy = unsafe { syscall!(Sysno::sched_getscheduler, 0) };
    policy.map_or(libc::SCHED_OTHER, |policy| policy as libc::c_int & !SCHED_RESET_ON_FORK)
}

/// A thread that qualifies.
pub struct Choice(process::ThreadName);

impl Choice {
    /// Must run privately.
    pub fn of_this_thread() -> Option<Self> {
        let (runtime, name) = (runtime::get()?, process::ThreadName::current());
        let mut is_named = false;
        for (pattern, text) in PATTERNS.get()?.iter().zip(&runtime.options.realtime_thread) {
            if pattern.matches_thread(name.bytes()) {
                runtime.matched(text);
                is_named = true;
            }
        }
        let is_scheduled = || [SCHED_FIFO, SCHED_RR, SCHED_DEADLINE].contains(&policy());
        (is_named || (runtime.options.realtime_threads && is_scheduled())).then_some(Self(name))
    }

    pub fn name(&self) -> &[u8] {
        self.0.bytes()
    }

    /// Whether the thread, which started at `routine`, is an audio API's. Between callbacks those
    /// wait and talk to their server in ways of their own, which the user cannot change.
    pub fn is_left_to_callbacks(&self, routine: usize) -> bool {
        static TOLD: Index<()> = Index::new();
        let Some(library) = modules::find(routine).filter(|module| !module.is_executable()) else {
            return false;
        };
        let is_theirs = self.name().starts_with(SDL_THREADS)
            || AUDIO_LIBRARIES.iter().any(|name| library.symbol(name).is_some());
        let key = mix_bytes(0, library.path());
        if is_theirs && TOLD.get(key).is_none() {
            TOLD.insert(key, &());
            runtime::get().inspect(|runtime| {
                runtime.limited(format_args!(
                    "the real-time threads of {} are checked in their callbacks, not between them",
                    library.file().display()
                ));
            });
        }
        is_theirs
    }
}

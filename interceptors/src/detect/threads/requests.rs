//! The calls that can make a thread real-time: those that start, schedule or name it.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};

use libc::pthread_t;
use rtsan_core::hash::mix;
use rtsan_core::record::Topic;

use super::choice::{self, ASKED_BY_ID, REQUESTS_BY_ID, is_realtime, look_at_self, own};
use super::meaning::WAITS;
use crate::checks::in_runtime;
use crate::detect::site::or_give_up;
use crate::detect::table;
use crate::loader;
use crate::state::notice;
use crate::sys::local::{of_thread, per_thread};
use crate::sys::thunk::{self, Word};
use crate::sys::{Start, Untrapped, local, probe, process, text};

/// The names are only a hint, so a pool of numbered threads must not fill the channel with them.
const MOST_NAMES: u32 = 64;

/// A call that schedules or names a thread.
#[derive(Clone, Copy)]
pub struct Request {
    target: Target,
    change: Change,
}

#[derive(Clone, Copy)]
enum Target {
    Own,
    Handle(pthread_t),
    Id(u32),
}

#[derive(Clone, Copy)]
enum Change {
    Policy(c_int),
    /// The address of the new name.
    Name(usize),
}

impl Request {
    pub fn of(untrapped: &Untrapped, name: &str, [first, second, ..]: [usize; 6]) -> Option<Self> {
        let by_handle = || match first as pthread_t {
            // SAFETY: the function only reads the thread pointer.
            handle if handle == unsafe { libc::pthread_self() } => Target::Own,
            handle => Target::Handle(handle),
        };
        let by_id = || match first as u32 {
            id if id == 0 || id == process::thread_id(untrapped) => Target::Own,
            id => Target::Id(id),
        };
        let (target, change) = match name {
            _ if !choice::are_checked() => return None,
            "pthread_setschedparam" => (by_handle(), Change::Policy(second as c_int)),
            "sched_setscheduler" => (by_id(), Change::Policy(second as c_int)),
            // The policy follows the size of the attributes.
            "sched_setattr" => {
                (by_id(), Change::Policy((probe::read::<1>(untrapped, second)?[0] >> 32) as c_int))
            }
            "pthread_setname_np" => (by_handle(), Change::Name(second)),
            "prctl" if first as c_int == libc::PR_SET_NAME => (Target::Own, Change::Name(second)),
            _ => return None,
        };
        Some(Self { target, change })
    }

    /// Called once the call at `start` has ended with this error, or with 0. It may also be called
    /// just before a raw call: then the thread looks at itself at its next call.
    pub fn follow(self, untrapped: &Untrapped, start: Start, error: Option<c_int>) {
        let asks = match self.change {
            // A lack of the right is the one refusal that a user's machine would not share.
            _ if error.is_some_and(|error| error != 0 && error != libc::EPERM) => return,
            Change::Policy(policy) => Some(is_realtime(policy) && !self.is_a_probe(start)),
            Change::Name(name) => {
                tell_name(untrapped, name);
                None
            }
        };
        let request = |has_asked: &AtomicBool, attention: &AtomicBool| {
            if let Some(asks) = asks {
                has_asked.store(asks, Relaxed);
            }
            attention.store(true, Release);
        };
        match self.target {
            Target::Own => request(&own().has_asked, &local().attention),
            // SAFETY: libc has just used the handle, which the program keeps valid for the call.
            Target::Handle(thread) => unsafe {
                request(of_thread(&own().has_asked, thread), of_thread(&local().attention, thread))
            },
            Target::Id(id) => {
                if let Some(asked) =
                    ASKED_BY_ID.get_or_insert(untrapped, mix(0, id.into()), || Some(false.into()))
                {
                    asked.store(asks == Some(true), Relaxed);
                }
                REQUESTS_BY_ID.fetch_add(1, Release);
                table::divert(WAITS);
            }
        }
        if let (Target::Own, Some(_)) = (self.target, error) {
            look_at_self(untrapped, start);
        }
    }

    /// PipeWire tries real-time priority on the thread that loads it, only to see if it may.
    fn is_a_probe(self, start: Start) -> bool {
        let is_pipewires =
            |module: &loader::Module| module.file_name().starts_with(b"libpipewire-module-rt");
        matches!(self.target, Target::Own) && loader::find(start.address).is_some_and(is_pipewires)
    }
}

fn tell_name(untrapped: &Untrapped, name: usize) {
    static TOLD: AtomicU32 = AtomicU32::new(0);
    let has_reader = crate::state::runtime::get().is_some_and(|runtime| runtime.reader().is_some());
    if has_reader && TOLD.load(Relaxed) < MOST_NAMES && probe::is_readable(untrapped, name) {
        untrapped.privately(|private| {
            // SAFETY: the program passes a string.
            let name = String::from_utf8_lossy(unsafe { text(name as *const _) });
            TOLD.fetch_add((!notice::was_told(Topic::ThreadName, &name)).into(), Relaxed);
            notice::tell(private, Topic::ThreadName, name);
        });
    }
}

per_thread! {
    /// The routine of the last thread that could not be started with real-time priority. Programs
    /// then start it again without.
    fn refused_routine() -> Cell<usize> = "__rtsan_refused_routine"
}

/// What a new thread must start in instead of `routine`, if it may be real-time from the start.
///
/// # Safety
/// `attributes` is null or valid.
pub unsafe fn start_routine(
    untrapped: &Untrapped,
    attributes: *const libc::pthread_attr_t,
    routine: usize,
) -> Option<usize> {
    let (mut inherits, mut policy) = (libc::PTHREAD_INHERIT_SCHED, libc::SCHED_OTHER);
    if !attributes.is_null() {
        // SAFETY: the caller's promise. Both only copy a field.
        unsafe {
            libc::pthread_attr_getinheritsched(attributes, &raw mut inherits);
            libc::pthread_attr_getschedpolicy(attributes, &raw mut policy);
        }
    }
    let asks = is_realtime(policy)
        || refused_routine().take() == routine
        || (inherits == libc::PTHREAD_INHERIT_SCHED && own().passes_priority_on.get());
    let entry = match asks && choice::settings()?.finds {
        true => run::<true>,
        false if choice::has_names() => run::<false>,
        false => return None,
    };
    untrapped.privately(|private| or_give_up(private, thunk::new(private, entry as usize, routine)))
}

/// Called with what the call that was given the result of [`start_routine`] returned.
pub fn started(routine: usize, error: c_int) {
    let own_routine = thunk::content(routine).map_or(0, |[_, own_routine]| own_routine);
    refused_routine().set(if error == libc::EPERM { own_routine } else { 0 });
}

extern "C-unwind" fn run<const HAS_ASKED: bool>(
    argument: usize,
    _: Word,
    _: Word,
    _: Word,
    routine: Word,
) -> usize {
    let routine = routine.get();
    own().has_asked.fetch_or(HAS_ASKED, Relaxed);
    in_runtime(|untrapped| look_at_self(untrapped, Start::only(routine)));
    // SAFETY: this is the call that libc would have made.
    unsafe { std::mem::transmute::<usize, extern "C-unwind" fn(usize) -> usize>(routine)(argument) }
}

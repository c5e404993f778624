//! The context of a callback that we found ourselves.

use super::denormals::{self, Seen, Watch};
use super::scopes::{begin, detecting, end_at, this_thread, unchecked};
use super::timing::{self, AudioBlock};
use super::{hangs, in_runtime, privately};
use crate::state::context::Context;
use crate::state::scope::{Role, Scope};
use crate::state::thread;
use crate::sys::{Frame, Start, arch};

#[derive(Clone, Copy)]
pub struct Detected(pub &'static Context);

impl Detected {
    /// The context of a callback at `code`. If `name` is empty, the function's own is used.
    pub fn new(api: &'static str, name: &[u8], code: usize) -> Self {
        Self(privately(|private| Context::of(private, api, name, code)))
    }

    /// Runs a callback as this context.
    #[inline(always)]
    pub fn run<R>(self, block: impl Fn() -> AudioBlock, callback: impl FnOnce() -> R) -> R {
        let frame = arch::current_frame();
        let denormals = if self.begin(frame, block) { Watch::begin() } else { Watch::default() };
        let result = callback();
        self.end(frame, denormals.end());
        result
    }

    /// Opens this context until [`close`](Self::close), for APIs whose cycle is not a function.
    pub fn open(self, block: impl Fn() -> AudioBlock) {
        self.close();
        if self.begin(self.no_frame(), block) {
            denormals::begin_cycle();
        }
    }

    /// Like [`open`](Self::open), for a cycle that is rendered offline.
    pub fn open_offline(self) {
        self.close();
        if let Some(thread) = this_thread() {
            thread.scopes.push(Scope::new(Role::Offline, self.no_frame()));
        }
    }

    pub fn close(self) {
        self.end(self.no_frame(), denormals::end_cycle().in_cycle());
    }

    /// Returns whether it opened a scope that no stopwatch watches for denormals.
    #[inline(always)]
    fn begin(self, frame: Frame, block: impl Fn() -> AudioBlock) -> bool {
        let shown = hangs::are_watched().then(|| unchecked(&block));
        let Some(thread) = detecting() else { return false };
        begin(thread, self.0, || Scope::new(Role::Detected, frame), || shown.unwrap_or_else(block));
        if let Some(block) = shown {
            hangs::enter(thread, block.frames, block.sample_rate);
        }
        !timing::is_on()
    }

    #[inline(always)]
    fn end(self, frame: Frame, seen: Seen) {
        #[cold]
        #[inline(never)]
        fn judge(seen: Seen, scope: Scope, code: usize) {
            if let Some(thread) = thread::get().filter(|thread| !thread.scopes.is_disabled()) {
                in_runtime(|untrapped| seen.judge(untrapped, thread, scope, Start::only(code)));
            }
        }
        let Some(scope) = end_at(frame) else { return };
        hangs::leave(&scope);
        if seen.is_anything() {
            judge(seen, scope, self.0.code());
        }
    }

    /// Tells this context's scope from others, and is on no stack.
    fn no_frame(self) -> Frame {
        Frame { sp: std::ptr::from_ref(self.0).addr(), ..Frame::default() }
    }
}

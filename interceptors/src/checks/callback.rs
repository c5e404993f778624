//! The context of a callback that we found ourselves.

use super::denormals::{self, Seen, Watch};
use super::scopes::{begin, detecting, end_at, this_thread};
use super::timing::{self, AudioBlock};
use super::{in_runtime, privately};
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
    pub fn run<R>(self, block: impl FnOnce() -> AudioBlock, callback: impl FnOnce() -> R) -> R {
        let frame = arch::current_frame();
        let mut denormals = Watch::default();
        if let Some(thread) = detecting() {
            begin(thread, self.0, || Scope::new(Role::Detected, frame), block);
            // A call that has a stopwatch is watched by that.
            if !timing::is_on() {
                denormals = Watch::begin();
            }
        }
        let result = callback();
        self.end(frame, denormals.end());
        result
    }

    /// Opens this context until [`close`](Self::close), for APIs whose cycle is not a function.
    pub fn open(self, block: impl FnOnce() -> AudioBlock) {
        self.close();
        if let Some(thread) = detecting() {
            begin(thread, self.0, || Scope::new(Role::Detected, self.no_frame()), block);
            if !timing::is_on() {
                denormals::begin_cycle();
            }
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

    #[inline(always)]
    fn end(self, frame: Frame, seen: Seen) {
        #[cold]
        #[inline(never)]
        fn judge(seen: Seen, scope: Scope, code: usize) {
            if let Some(thread) = thread::get().filter(|thread| !thread.scopes.is_disabled()) {
                in_runtime(|untrapped| seen.judge(untrapped, thread, scope, Start::only(code)));
            }
        }
        if let Some(scope) = end_at(frame).filter(|_| seen.is_anything()) {
            judge(seen, scope, self.0.code());
        }
    }

    /// Tells this context's scope from others, and is on no stack.
    fn no_frame(self) -> Frame {
        Frame { sp: std::ptr::from_ref(self.0).addr(), ..Frame::default() }
    }
}

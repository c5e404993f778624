//! The context of a callback that we found ourselves.

use super::privately;
use super::scopes::{begin, detecting, end_at, this_thread};
use super::timing::AudioBlock;
use crate::state::context::Context;
use crate::state::scope::{Role, Scope};
use crate::sys::{Frame, arch};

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
        if let Some(thread) = detecting() {
            begin(thread, self.0, || Scope::new(Role::Detected, frame), block);
        }
        let result = callback();
        end_at(frame);
        result
    }

    /// Opens this context until [`close`](Self::close), for APIs whose cycle is not a function.
    pub fn open(self, block: impl FnOnce() -> AudioBlock) {
        self.close();
        if let Some(thread) = detecting() {
            begin(thread, self.0, || Scope::new(Role::Detected, self.no_frame()), block);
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
        end_at(self.no_frame());
    }

    /// Tells this context's scope from others, and is on no stack.
    fn no_frame(self) -> Frame {
        Frame { sp: std::ptr::from_ref(self.0).addr(), ..Frame::default() }
    }
}

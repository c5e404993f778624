//! Pauses a thread at the start of a context, so that `rtsan-run` can scan that from its memory.

use std::ops::ControlFlow::{Break, Continue};
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::Duration;

use rtsan_core::finding;
use rtsan_core::record::{self, MAX_FRAMES, Record, Wait};

use crate::loader;
use crate::report::reporter::await_reader;
use crate::state::context::Context;
use crate::state::scope::{Role, Scope};
use crate::state::thread::Thread;
use crate::state::{locations, runtime};
use crate::sys::{Frame, Private, Start, Untrapped, arch, process, sandbox};

/// A test's objects may be gone right after their one call, but a sound server cannot wait.
const PATIENCE: Duration = Duration::from_secs(10);
const PATIENCE_OF_A_SERVER: Duration = Duration::from_millis(100);

pub struct Pause<'a> {
    pub untrapped: &'a Untrapped,
    pub thread: &'a Thread,
    pub context: &'a Context,
    pub call: u64,
    /// The frame that opens a scope, or whose wait is over.
    pub frame: Option<Frame>,
    pub wait: Option<Wait>,
}

#[inline]
pub fn is_on() -> bool {
    runtime::get().is_some_and(|runtime| runtime.options.scan)
}

pub fn before_scope(
    untrapped: &Untrapped,
    thread: &Thread,
    context: &Context,
    call: u64,
    scope: &Scope,
) {
    let (frame, wait) = match scope.role {
        Role::Annotated => (Some(scope.frame), None),
        // A scope without a frame lasts from one wait of a callback API to the next.
        _ if scope.frame.pc == 0 => (Some(arch::current_frame()), Some(Wait::Plain)),
        _ => (None, None),
    };
    Pause { untrapped, thread, context, call, frame, wait }.make_if_due();
}

impl Pause<'_> {
    pub fn make_if_due(&self) {
        let is_due = |next| (1..=self.call).contains(&next).then_some(0);
        if self.context.next_pause().try_update(Relaxed, Relaxed, is_due).is_ok()
            && !sandbox::forbids_checking()
        {
            // SAFETY: `make` takes this pointer.
            unsafe { arch::with_registers(std::ptr::from_ref(self).cast(), Self::make) };
        }
    }

    /// # Safety
    /// `pause` points to a [`Pause`].
    unsafe extern "C-unwind" fn make(
        pause: *const (),
        registers: &[AtomicU64; arch::SAVED_REGISTERS],
    ) {
        // SAFETY: the caller's promise.
        let pause = unsafe { &*pause.cast::<Self>() };
        pause.untrapped.privately(|private| pause.wait_for_scan(private, registers));
        // This tells a reader that is late that the stack has moved on.
        registers[0].store(0, Relaxed);
    }

    fn wait_for_scan(&self, private: &Private, registers: &[AtomicU64]) -> Option<()> {
        let runtime = runtime::get().filter(|it| it.reader().is_some_and(|it| !it.time_is_up()))?;
        let mut stack = Vec::new();
        if let Some(frame) = self.frame {
            self.thread.unwinder(private).trace(private, Start::caller(frame), &mut |step| {
                stack.push(step.frame.pc.wrapping_sub(1) as u64);
                if stack.len() < MAX_FRAMES { Continue(()) } else { Break(()) }
            });
        }
        let record = record::Pause {
            process: runtime.process_entry(private)?,
            pid: process::id(private),
            context: self.context.id?,
            call: self.call,
            code: self.context.code() as u64,
            wait: self.wait,
            registers: registers.iter().map(|register| register.load(Relaxed)).collect(),
            registers_at: registers.as_ptr().addr() as u64,
            stack: stack.into(),
            modules: loader::all().filter_map(|module| locations::entry(private, module)).collect(),
            runtime: loader::runtime_library()
                .map_or(b"", |it| it.path(private).as_os_str().as_bytes()),
        };
        runtime.append(private, &Record::Pause(record), &[])?;
        let is_chosen = finding::Context::is_chosen_api(self.context.api);
        let patience = if is_chosen { PATIENCE } else { PATIENCE_OF_A_SERVER };
        await_reader(private, runtime, patience, || self.context.next_pause().load(Acquire) == 0);
        Some(())
    }
}

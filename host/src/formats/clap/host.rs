//! The host extensions that a CLAP plugin gets.

use std::cell::{Cell, RefCell};
use std::ffi::CStr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use clack_extensions::audio_ports::{AudioPortRescanFlags, HostAudioPorts, HostAudioPortsImpl};
use clack_extensions::latency::{HostLatency, HostLatencyImpl};
use clack_extensions::log::{HostLog, HostLogImpl, LogSeverity};
use clack_extensions::note_ports::{
    HostNotePorts, HostNotePortsImpl, NoteDialects, NotePortRescanFlags,
};
use clack_extensions::params::{
    HostParams, HostParamsImplMainThread, HostParamsImplShared, ParamClearFlags, ParamRescanFlags,
};
use clack_extensions::preset_discovery::preset_data::Location;
use clack_extensions::preset_discovery::{HostPresetLoad, HostPresetLoadImpl};
use clack_extensions::state::{HostState, HostStateImpl};
use clack_extensions::thread_check::{HostThreadCheck, HostThreadCheckImpl};
use clack_extensions::timer::{HostTimer, HostTimerImpl, TimerId};
use clack_host::prelude::*;

use crate::runtime;

pub struct Host;

impl HostHandlers for Host {
    type Shared<'a> = Shared;
    type MainThread<'a> = MainThread<'a>;
    type AudioProcessor<'a> = ();

    fn declare_extensions(builder: &mut HostExtensions<'_, Self>, _: &Shared) {
        builder.register::<HostAudioPorts>().register::<HostNotePorts>().register::<HostParams>();
        builder.register::<HostLatency>().register::<HostState>().register::<HostPresetLoad>();
        builder.register::<HostLog>().register::<HostThreadCheck>().register::<HostTimer>();
    }
}

pub fn info() -> HostInfo {
    let version = concat!(env!("CARGO_PKG_VERSION"), "\0").as_bytes();
    let version = CStr::from_bytes_with_nul(version).unwrap_or_default();
    HostInfo::new_from_cstring(c"rtsan".into(), c"rtsan".into(), c"".into(), version.into())
}

fn this_thread() -> u64 {
    // SAFETY: this has no precondition.
    unsafe { libc::pthread_self() }
}

pub struct Shared {
    main_thread: u64,
    audio_thread: AtomicU64,
    wants_callback: AtomicBool,
    has_timers: AtomicBool,
    timers_are_due: AtomicBool,
}

impl Shared {
    pub fn new() -> Self {
        Self {
            main_thread: this_thread(),
            audio_thread: 0.into(),
            wants_callback: false.into(),
            has_timers: false.into(),
            timers_are_due: false.into(),
        }
    }

    pub fn set_audio_thread(&self, is_this_one: bool) {
        self.audio_thread.store(if is_this_one { this_thread() } else { 0 }, Relaxed);
    }

    /// Timers follow the audio's time and not the clock, so that they fire alike in every run.
    pub fn tick(&self) {
        self.timers_are_due.store(self.has_timers.load(Relaxed), Relaxed);
    }

    pub fn has_requests(&self) -> bool {
        self.wants_callback.load(Acquire) || self.timers_are_due.load(Relaxed)
    }

    /// Whether a callback was asked for, and whether the timers are due.
    pub fn take_requests(&self) -> (bool, bool) {
        (self.wants_callback.swap(false, AcqRel), self.timers_are_due.swap(false, Relaxed))
    }
}

impl SharedHandler<'_> for Shared {
    /// A host may delay a restart. The next sample rate brings one.
    fn request_restart(&self) {}

    fn request_process(&self) {}

    fn request_callback(&self) {
        self.wants_callback.store(true, Release);
    }
}

impl HostLogImpl for Shared {
    fn log(&self, severity: LogSeverity, message: &str) {
        runtime::allowed(|| eprintln!("{severity}: {message}"));
    }
}

impl HostThreadCheckImpl for Shared {
    fn is_main_thread(&self) -> bool {
        this_thread() == self.main_thread
    }

    fn is_audio_thread(&self) -> bool {
        this_thread() == self.audio_thread.load(Relaxed)
    }
}

/// Every block flushes the parameters.
impl HostParamsImplShared for Shared {
    fn request_flush(&self) {}
}

pub struct MainThread<'a> {
    shared: &'a Shared,
    timers: RefCell<Vec<TimerId>>,
    last_timer: Cell<u32>,
}

impl<'a> MainThread<'a> {
    pub fn new(shared: &'a Shared) -> Self {
        Self { shared, timers: RefCell::default(), last_timer: Cell::new(0) }
    }

    pub fn timers(&self) -> Vec<TimerId> {
        self.timers.borrow().clone()
    }
}

impl<'a> MainThreadHandler<'a> for MainThread<'a> {}

impl HostTimerImpl for MainThread<'_> {
    fn register_timer(&self, _period_ms: u32) -> Result<TimerId, HostError> {
        self.last_timer.update(|last| last + 1);
        self.timers.borrow_mut().push(TimerId(self.last_timer.get()));
        self.shared.has_timers.store(true, Relaxed);
        Ok(TimerId(self.last_timer.get()))
    }

    fn unregister_timer(&self, id: TimerId) -> Result<(), HostError> {
        self.timers.borrow_mut().retain(|&it| it != id);
        Ok(())
    }
}

// The rest is news for a host's display or its project. Ports are read anew at each activation.

impl HostAudioPortsImpl for MainThread<'_> {
    fn is_rescan_flag_supported(&self, _: AudioPortRescanFlags) -> bool {
        true
    }

    fn rescan(&self, _: AudioPortRescanFlags) {}
}

impl HostNotePortsImpl for MainThread<'_> {
    fn supported_dialects(&self) -> NoteDialects {
        NoteDialects::CLAP | NoteDialects::MIDI
    }

    fn rescan(&self, _: NotePortRescanFlags) {}
}

impl HostParamsImplMainThread for MainThread<'_> {
    fn rescan(&self, _: ParamRescanFlags) {}

    fn clear(&self, _: ClapId, _: ParamClearFlags) {}
}

impl HostLatencyImpl for MainThread<'_> {
    fn changed(&self) {}
}

impl HostStateImpl for MainThread<'_> {
    fn mark_dirty(&self) {}
}

impl HostPresetLoadImpl for MainThread<'_> {
    fn on_error(&self, _: Location<'_>, _: Option<&CStr>, _: i32, _: Option<&CStr>) {}

    fn loaded(&self, _: Location<'_>, _: Option<&CStr>) {}
}

//! Start-up, and what is the same for the whole process: its options and its channel.

use std::collections::BTreeSet;
use std::ffi::{CStr, c_char};
use std::fmt::Display;
use std::io::Read;
use std::os::unix::ffi::OsStringExt;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};

use rtsan_core::channel::{self, Channel, Entry, EntryId};
use rtsan_core::options::{self, Options};
use rtsan_core::record::{self, Notice, Record, Topic};
use rtsan_core::status;

use crate::private::privately;
use crate::realtime::threads;
use crate::sync::{Lock, Once};
use crate::{
    copies, environment, jump_buffer, modules, overrides, process, reporter, stderr, thread, timing,
};

pub struct Runtime {
    pub options: Options,
    /// Whether the first violation ends the program.
    pub halts: bool,
    /// The program's `__sanitizer_report_error_summary`.
    pub summary_hook: Option<overrides::SummaryHook>,
    /// The channel of `rtsan-run`.
    shared: Option<Channel>,
    /// Made at the first context, so that a program without one pays nothing.
    own: Once<Channel>,
    settings: Settings,
    process_entry: AtomicU32,
    matched: Lock<BTreeSet<String>>,
}

struct Settings {
    folder: Vec<u8>,
    executable: Vec<u8>,
    default_options: &'static [u8],
    options: Vec<u8>,
    default_suppressions: &'static [u8],
}

impl Settings {
    fn record(&self) -> record::Process<'_> {
        let Self { folder, executable, default_options, options, default_suppressions } = self;
        record::Process {
            pid: process::id(),
            folder,
            executable,
            command: b"",
            default_options,
            options,
            default_suppressions,
        }
    }
}

static RUNTIME: OnceLock<Runtime> = OnceLock::new();

#[ctor::ctor(unsafe)]
fn at_load() {
    crate::api::library_loaded();
    threads::start_up();
}

#[inline]
pub fn get() -> Option<&'static Runtime> {
    RUNTIME.get()
}

/// The runtime, started if need be. None if another copy of us does the work, or while it starts.
#[inline]
pub fn start() -> Option<&'static Runtime> {
    get().or_else(start_once)
}

#[cold]
fn start_once() -> Option<&'static Runtime> {
    static BEGUN: AtomicBool = AtomicBool::new(false);
    if !copies::we_are_in_charge() || BEGUN.swap(true, Relaxed) {
        return None;
    }
    let runtime = privately(|| {
        process::watch_forks();
        thread::watch_exits();
        stderr::remember();
        jump_buffer::learn();
        // The first reading of a clock calls `dlsym`, which a real-time thread must not.
        let _ = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
        #[expect(clippy::disallowed_methods, reason = "only one thread ever gets here")]
        let runtime = RUNTIME.get_or_init(Runtime::new);
        timing::configure(&runtime.options);
        threads::configure(&runtime.options);
        if runtime.shared.is_none() {
            reporter::suppressions(runtime);
        }
        runtime
    });
    modules::update(|| ());
    // A plugin that links the static library may be closed while all of libc points into it.
    modules::all()
        .find(|module| module.is_ours() && !module.is_runtime_library() && !module.is_executable())
        .inspect(|plugin| privately(|| plugin.pin()));
    // The static library exports no versioned names, and a plugin's copy comes after libc.
    if !modules::we_precede_libc()
        || modules::all().any(|module| module.is_ours() && !module.is_runtime_library())
    {
        modules::take_over_libc(true);
    }
    Some(runtime)
}

impl Runtime {
    fn new() -> Self {
        let text = |get: Option<unsafe extern "C" fn() -> *const c_char>| {
            // SAFETY: the program's function returns null or a string that lives for good.
            unsafe {
                get.map(|get| get())
                    .filter(|text| !text.is_null())
                    .map_or(&[][..], |text| CStr::from_ptr(text).to_bytes())
            }
        };
        let overrides = overrides::get();
        let default_options = text(overrides.default_options);
        let options = environment::get(environment::OPTIONS).unwrap_or_default().to_vec();
        let has_options = !options.is_empty() || !default_options.is_empty();
        let executable = has_options.then(std::env::current_exe).and_then(Result::ok);
        let settings = Settings {
            folder: std::env::current_dir().unwrap_or_default().into_os_string().into_vec(),
            executable: executable.unwrap_or_default().into_os_string().into_vec(),
            default_options,
            options,
            default_suppressions: text(overrides.default_suppressions),
        };
        let shared = environment::get(channel::PATH_VARIABLE)
            .and_then(|path| Channel::open(modules::as_path(path)).ok())
            .filter(|channel| !channel.reader_is_gone());
        let flags = shared.as_ref().and_then(|channel| channel.get(EntryId::FIRST).ok());
        let flags = match flags.as_ref().map(|(_, body)| body.record()) {
            Some(Ok(Record::Flags(flags))) => flags,
            _ => "",
        };
        let (options, warnings) =
            Options::of_process(&settings.record(), flags).unwrap_or_else(|error| {
                tell(shared.as_ref(), Topic::Failure, &error);
                process::exit(status::OWN_FAILURE)
            });
        if shared.is_none() {
            warnings.iter().for_each(stderr::line);
            if options.help {
                stderr::write(options::help().as_bytes());
            }
        }
        // A child that outlives `rtsan-run` still goes on after a violation.
        let halts =
            options.halt_on_error.unwrap_or(environment::get(channel::PATH_VARIABLE).is_none());
        environment::inherit();
        Self {
            options,
            halts,
            shared,
            own: Once::new(),
            settings,
            process_entry: AtomicU32::new(0),
            summary_hook: overrides.error_summary,
            matched: Lock::new(BTreeSet::new()),
        }
    }

    #[inline]
    pub fn channel(&self) -> &Channel {
        self.shared.as_ref().unwrap_or_else(|| {
            self.own.get_or_init(|| {
                Channel::private()
                    .unwrap_or_else(|error| fail(format_args!("cannot map memory: {error}")))
            })
        })
    }

    pub fn default_suppressions(&self) -> &[u8] {
        self.settings.default_suppressions
    }

    /// The channel of `rtsan-run`, as long as that reads it.
    #[inline]
    pub fn reader(&self) -> Option<&Channel> {
        self.shared.as_ref().filter(|channel| !channel.reader_is_gone())
    }

    pub fn append(
        &self,
        record: &Record<'_>,
        counters: impl ExactSizeIterator<Item = u64>,
    ) -> Option<Entry<'_>> {
        self.channel().append(record, counters).ok()
    }

    /// The record that says which options apply to this process. Must run privately.
    pub fn process_entry(&self) -> Option<EntryId> {
        let known = self.process_entry.load(Acquire).try_into().ok().map(EntryId);
        known.or_else(|| self.announce(b""))
    }

    /// Writes that record anew, with `more_options` after the process's own.
    pub fn announce(&self, more_options: &[u8]) -> Option<EntryId> {
        // The program's own function takes the place of the summary line.
        let summary: &[u8] = if self.summary_hook.is_some() { b"print_summary=0" } else { b"" };
        let options = [&self.settings.options, summary, more_options].join(&b' ');
        let mut command = Vec::new();
        if self.shared.is_some() && !crate::sandbox::forbids_files() {
            let limit = record::Process::MAX_COMMAND_BYTES as u64;
            let _ = std::fs::File::open("/proc/self/cmdline")
                .and_then(|file| file.take(limit).read_to_end(&mut command));
        }
        let record = Record::Process(record::Process {
            options: &options,
            command: &command,
            ..self.settings.record()
        });
        let id = self.append(&record, std::iter::empty())?.id;
        self.process_entry.store(id.0.get(), Release);
        Some(id)
    }

    /// Tells the user that part of the program is not checked.
    pub fn unchecked(&self, sentence: impl Display) {
        tell(self.reader(), Topic::Unchecked, &sentence);
    }

    /// Like [`unchecked`](Self::unchecked), for a gap that is in the nature of the system. Without
    /// `rtsan-run` there is no summary to put it in, so it is only printed on request.
    pub fn limited(&self, sentence: impl Display) {
        if self.reader().is_some() || self.options.verbosity > 0 {
            self.unchecked(sentence);
        }
    }

    /// Notes that a pattern from the options matched something.
    pub fn matched(&self, pattern: &str) {
        privately(|| {
            if self.matched.lock().insert(pattern.to_owned()) {
                tell(self.reader(), Topic::Matched, &pattern);
            }
        });
    }

    /// Names the patterns that matched nothing. Only `rtsan-run` can make that an error: here they
    /// may be meant for another process that inherited the same options.
    pub fn tell_unmatched(&self) {
        let patterns = self.options.realtime.iter().chain(&self.options.realtime_thread);
        for pattern in patterns
            .filter(|&pattern| self.shared.is_none() && !self.matched.lock().contains(pattern))
        {
            self.unchecked(format_args!(
                "the pattern {pattern} matched nothing in process {}",
                process::id()
            ));
        }
    }

    /// Tells the user that we failed, and fails the run, but lets the program go on.
    pub fn give_up(&self, sentence: impl Display) {
        process::note_failure();
        tell(self.reader(), Topic::Failure, &sentence);
    }
}

pub fn tell(reader: Option<&Channel>, topic: Topic, sentence: &dyn Display) {
    privately(|| {
        let notice = Notice { topic, pid: process::id(), text: &sentence.to_string() };
        match reader
            .filter(|channel| channel.append(&Record::Notice(notice), std::iter::empty()).is_ok())
        {
            Some(channel) => channel.ring(),
            None if topic == Topic::Matched => {}
            None => stderr::line(sentence),
        }
    });
}

/// Ends the process with one line that names the cause.
pub fn fail(cause: impl Display) -> ! {
    privately(|| {
        tell(get().and_then(Runtime::reader), Topic::Failure, &cause);
        process::exit(status::OWN_FAILURE)
    })
}

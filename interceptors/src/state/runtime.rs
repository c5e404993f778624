//! What is the same for the whole process: its options and its channel.

use std::ffi::c_char;
use std::io::Read;
use std::os::unix::ffi::OsStringExt;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use rtsan_core::channel::{self, Address, Channel, Entry};
use rtsan_core::options::{self, Options};
use rtsan_core::record::{self, EntryId, Record};

use crate::loader;
use crate::sys::environment::{self, Inherited};
use crate::sys::sync::Once;
use crate::sys::{Private, as_path, clock, process, sandbox, stderr};

pub type SummaryHook = unsafe extern "C" fn(*const c_char);

/// What the program's own definitions of the overridable functions gave.
#[derive(Default)]
pub struct Overrides {
    pub default_options: &'static [u8],
    pub default_suppressions: &'static [u8],
    /// Its `__sanitizer_report_error_summary`.
    pub summary_hook: Option<SummaryHook>,
}

pub struct Runtime {
    pub options: Options,
    /// Whether the first violation ends the program.
    pub halts: bool,
    pub overrides: Overrides,
    /// None unless the process descends from `rtsan-run`.
    pub inherited: Option<Inherited>,
    pub started_ns: u64,
    /// The channel of `rtsan-run`.
    shared: Option<Channel>,
    /// Made at the first context, so that a program without one pays nothing.
    own: Once<Option<Channel>>,
    folder: Vec<u8>,
    executable: Vec<u8>,
    own_options: Vec<u8>,
    process_entry: AtomicU64,
}

static RUNTIME: OnceLock<Runtime> = OnceLock::new();

/// None until start-up, and for good if another copy of us does the work.
#[inline]
pub fn get() -> Option<&'static Runtime> {
    RUNTIME.get()
}

/// Reads the options and opens the channel. Bad options are returned, and leave the defaults.
///
/// # Safety
/// It is called once, before the program's threads can change the environment.
pub unsafe fn start(
    private: &Private,
    overrides: Overrides,
) -> Result<&'static Runtime, options::Error> {
    let own_options = environment::get(options::VARIABLE).unwrap_or_default().to_vec();
    let has_options = !own_options.is_empty() || !overrides.default_options.is_empty();
    let executable = has_options.then(std::env::current_exe).and_then(Result::ok);
    let mut runtime = Runtime {
        options: Options::default(),
        halts: false,
        overrides,
        shared: open_channel(private),
        // SAFETY: the caller's promise.
        inherited: unsafe { Inherited::take(private) },
        started_ns: clock::now(),
        own: Once::new(),
        folder: std::env::current_dir().unwrap_or_default().into_os_string().into_vec(),
        executable: executable.unwrap_or_default().into_os_string().into_vec(),
        own_options,
        process_entry: AtomicU64::new(0),
    };
    let read = runtime.read_options(private);
    #[expect(clippy::disallowed_methods, reason = "only one thread ever gets here")]
    let runtime = RUNTIME.get_or_init(|| runtime);
    read.map(|()| runtime)
}

fn open_channel(private: &Private) -> Option<Channel> {
    let path = as_path(environment::get(channel::PATH_VARIABLE)?).into();
    let library = loader::runtime_library().map(|it| it.path(private).into()).unwrap_or_default();
    Channel::open(Address { path, library }).ok().filter(|channel| !channel.reader_is_gone())
}

impl Runtime {
    fn read_options(&mut self, private: &Private) -> Result<(), options::Error> {
        let flags = self.shared.as_ref().and_then(|channel| channel.get(EntryId::FIRST).ok());
        let flags = match flags.as_ref().map(|(_, body)| body.record()) {
            Some(Ok(Record::Flags(flags))) => flags,
            _ => "",
        };
        let (options, warnings) = Options::of_process(&self.record(private), flags)?;
        if self.shared.is_none() {
            warnings.iter().for_each(|warning| stderr::line(private, warning));
            if options.help {
                stderr::write(private, options::help().as_bytes());
            }
        }
        // A child that outlives `rtsan-run` still goes on after a violation.
        self.halts = options.halt_on_error.unwrap_or(self.inherited.is_none());
        self.options = options;
        Ok(())
    }

    fn record(&self, private: &Private) -> record::Process<'_> {
        record::Process {
            pid: process::id(private),
            folder: &self.folder,
            executable: &self.executable,
            command: b"",
            default_options: self.overrides.default_options,
            options: &self.own_options,
            default_suppressions: self.overrides.default_suppressions,
        }
    }

    /// The channel, once anything has been written to it.
    #[inline]
    pub fn channel(&self) -> Option<&Channel> {
        self.shared.as_ref().or_else(|| self.own.get()?.as_ref())
    }

    /// The channel of `rtsan-run`, as long as that reads it.
    #[inline]
    pub fn reader(&self) -> Option<&Channel> {
        self.shared.as_ref().filter(|channel| !channel.reader_is_gone())
    }

    /// Whether `rtsan-run` read the channel when this process started.
    pub fn had_reader(&self) -> bool {
        self.shared.is_some()
    }

    /// None if there is no room.
    pub fn append(&self, _: &Private, record: &Record<'_>, counters: &[u64]) -> Option<Entry<'_>> {
        let channel =
            self.channel().or_else(|| self.own.get_or_init(|| Channel::private().ok()).as_ref());
        channel?.append(record, counters.iter().copied()).ok()
    }

    /// Makes the process's own channel now, if it will need one.
    pub fn prepare_channel(&self, private: &Private) {
        if !self.had_reader() {
            self.process_entry(private);
        }
    }

    /// The record that says which options apply to this process.
    pub fn process_entry(&self, private: &Private) -> Option<EntryId> {
        EntryId::from_word(self.process_entry.load(Acquire)).or_else(|| self.announce(private, b""))
    }

    /// Writes that record anew, with `more_options` after the process's own.
    pub fn announce(&self, private: &Private, more_options: &[u8]) -> Option<EntryId> {
        // The program's own function takes the place of the summary line.
        let summary = self.overrides.summary_hook.map_or(&b""[..], |_| b"print_summary=0");
        let options = &[&self.own_options, summary, more_options].join(&b' ');
        let mut command = Vec::new();
        if self.had_reader() && !sandbox::forbids_files() {
            let limit = record::Process::MAX_COMMAND_BYTES as u64;
            let _ = std::fs::File::open("/proc/self/cmdline")
                .and_then(|file| file.take(limit).read_to_end(&mut command));
        }
        let process = record::Process { options, command: &command, ..self.record(private) };
        let id = self.append(private, &Record::Process(process), &[])?.id;
        self.process_entry.store(id.0.get().into(), Release);
        Some(id)
    }
}

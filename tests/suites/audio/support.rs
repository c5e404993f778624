use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use rtsan_tests::{Compile, Compiler, Outcome, Run, Runtime, Scratch, fixture, isolated};

/// What the fixtures' `MUST_BE_REPORTED` and `MUST_ALSO_BE_REPORTED` call.
pub const FIRST: &str = "usleep";
pub const SECOND: &str = "access";

/// Builds a fixture as its author would, knowing nothing of us.
pub fn compile(scratch: &Scratch, source: &str) -> Compile {
    scratch
        .compile(fixture("audio").join(source))
        .with(Compiler::Gcc)
        .runtime(Runtime::None)
        .flags(["-D_GNU_SOURCE"])
        .audio_headers()
}

/// A client of `library`, twice: linked with it, and fetching its functions with `dlsym`.
pub fn linked_and_fetching(compile: Compile, library: &str) -> [PathBuf; 2] {
    [
        compile.clone().link([format!("-l:{library}")]).executable("linked"),
        compile.flags([format!("-DFETCH_FROM=\"{library}\"")]).executable("fetching"),
    ]
}

/// `rtsan-run PROGRAM`.
pub fn checked(program: impl AsRef<OsStr>) -> Run {
    isolated(Run::wrapped(["--show-all"], program))
}

/// `rtsan-run PROGRAM`, with the program's `host_cycle` as the host's own real-time callback.
pub fn checked_with_host_cycle(program: impl AsRef<OsStr>) -> Run {
    isolated(Run::wrapped(["--show-all", "--realtime", "host_cycle"], program))
}

/// Half a second of a sawtooth, as `CHANNELS.wav`.
pub fn write_wave(scratch: &Scratch, channels: u16) -> PathBuf {
    let sample = |frame: i32| ((frame * 300 % 20_000 - 10_000) as i16).to_le_bytes();
    let data = Vec::from_iter((0..24_000).flat_map(|frame| sample(frame).repeat(channels.into())));
    let size = data.len() as u32;
    let parts: [&[u8]; 10] = [
        b"RIFF",
        &(size + 36).to_le_bytes(),
        b"WAVEfmt \x10\0\0\0\x01\0",
        &channels.to_le_bytes(),
        &48_000_u32.to_le_bytes(),
        &(96_000 * u32::from(channels)).to_le_bytes(),
        &(2 * channels).to_le_bytes(),
        b"\x10\0data",
        &size.to_le_bytes(),
        &data,
    ];
    scratch.write(format!("{channels}.wav"), parts.concat())
}

/// A reported call, with the API, name and file name of its context.
pub type Blame<'a> = [&'a str; 4];

pub fn file_name(path: &Path) -> &str {
    path.file_name().and_then(OsStr::to_str).expect("a plain file name")
}

pub trait Verdict {
    fn blames(&self) -> BTreeSet<Blame<'_>>;

    /// A fixture ran to its end, and made these violations and no others.
    fn assert_blames(&self, wanted: &[Blame]);

    /// The program made this violation, perhaps among others.
    fn assert_among_blames(&self, wanted: Blame);
}

impl Verdict for Outcome {
    fn blames(&self) -> BTreeSet<Blame<'_>> {
        let contexts = self.stderr.lines().filter_map(|line| {
            let (name, rest) = line.trim().strip_prefix("Context: ")?.rsplit_once(" (")?;
            let (api, file) = rest.strip_suffix(')')?.split_once(", ")?;
            Some((api, name, file_name(Path::new(file))))
        });
        let (calls, contexts) = (self.reported(), Vec::from_iter(contexts));
        self.assert(calls.len() == contexts.len(), "a context in each report");
        let blame = |(call, (api, name, file))| [call, api, name, file];
        calls.into_iter().zip(contexts).map(blame).collect()
    }

    #[track_caller]
    fn assert_blames(&self, wanted: &[Blame]) {
        let (wanted, got) = (BTreeSet::from_iter(wanted.iter().copied()), self.blames());
        self.assert_stdout_has("done\n")
            .assert(got == wanted, format_args!("{wanted:?}, not {got:?}"))
            .assert_status(if wanted.is_empty() { 0 } else { 43 });
    }

    #[track_caller]
    fn assert_among_blames(&self, wanted: Blame) {
        self.assert(self.blames().contains(&wanted), format_args!("{wanted:?}"));
    }
}

/// The program ran to its end without entering a real-time context.
#[track_caller]
pub fn assert_nothing_real_time(outcome: &Outcome) {
    outcome.assert_stdout_has("done\n").assert_reported([]).assert_status(44);
}

//! What the player tells `rtsan-run`, through a file in memory that outlives a crash.
//!
//! The file starts with words that the audio thread stores to with no system call. After them come
//! the [`Message`]s, which the main thread appends.

use std::borrow::Cow;
use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

use rustix::fs::MemfdFlags;
use rustix::mm::{MapFlags, ProtFlags};
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

/// The trigger of step 0, which comes before there is a plan.
pub const LOADING: &str = "while it was loaded";
/// No script is longer.
pub(crate) const MOST_STEPS: usize = 1 << 16;

mod word {
    pub const BLOCKS: usize = 0;
    pub const STEP: usize = 1;
    /// The first step whose output was not finite, or 0.
    pub const NAN_STEP: usize = 2;
    /// From here on, the time at which each step began.
    pub const TIMES: usize = 3;
    pub const ALL: usize = TIMES + super::MOST_STEPS;
}

const HEAD_BYTES: usize = word::ALL * size_of::<u64>();

/// One of the plugins in a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listing {
    /// A URI, a label or a class id: whatever the format tells plugins apart by.
    pub id: String,
    pub name: String,
}

/// What is about to be played.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    pub name: String,
    /// For each step, a phrase such as "when Room moved to 3". Step 0 is the loading.
    pub triggers: Vec<(Occasion, String)>,
    pub exercised: Vec<String>,
    pub not_exercised: Vec<String>,
}

/// What sort of step it is, as far as that changes how its findings are explained.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Occasion {
    /// The first block after an activation.
    FirstBlock,
    /// Nothing changes, so whatever happens needs no trigger.
    Steady,
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Message {
    Listed(Vec<Listing>),
    Planned(Plan),
    /// Something in the plan that the plugin declined.
    Declined(String),
    /// Why the plugin cannot be played.
    Refused(String),
    /// One frame of the stack at a crash or a hang, from the innermost on.
    Frame {
        module: Cow<'static, str>,
        offset: u64,
    },
    Finished,
}

/// The player's end.
pub struct Writer {
    file: Option<File>,
    words: &'static [AtomicU64],
}

impl Writer {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = OpenOptions::new().read(true).append(true).open(path)?;
        if file.metadata()?.len() != HEAD_BYTES as u64 {
            return Err(io::Error::other("it is not a new journal"));
        }
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: this is a new mapping of a file that is long enough, and it is never unmapped.
        let words = unsafe {
            let start = std::ptr::null_mut();
            let start = rustix::mm::mmap(start, HEAD_BYTES, access, MapFlags::SHARED, &file, 0)?;
            std::slice::from_raw_parts(start.cast(), word::ALL)
        };
        Ok(Self { file: Some(file), words })
    }

    /// A journal that nobody reads.
    pub fn unread() -> Self {
        Self { file: None, words: Vec::from_iter((0..word::ALL).map(|_| AtomicU64::new(0))).leak() }
    }

    /// A message that is lost leaves the journal unfinished, which is never a pass.
    pub fn send(&self, message: &Message) {
        if let (Some(mut file), Ok(bytes)) = (self.file.as_ref(), postcard::to_vec(message)) {
            let _ = file.write_all(&bytes);
        }
    }

    /// As [`send`](Self::send), with no allocation, for a message that holds no more than a path.
    pub(crate) fn send_short(&self, message: &Message) {
        let mut room = [0; libc::PATH_MAX as usize];
        if let (Some(mut file), Ok(bytes)) =
            (self.file.as_ref(), postcard::to_slice(message, &mut room))
        {
            let _ = file.write_all(bytes);
        }
    }

    pub(crate) fn begin(&self, step: usize) {
        let now = clock_gettime(ClockId::Monotonic);
        let now_ns = now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64;
        self.words[word::TIMES + step].store(now_ns, Relaxed);
        self.words[word::STEP].store(step as u64, Release);
    }

    pub(crate) fn count_block(&self) {
        self.words[word::BLOCKS].fetch_add(1, Relaxed);
    }

    pub(crate) fn note_nan(&self) {
        let step = self.words[word::STEP].load(Relaxed);
        let _ = self.words[word::NAN_STEP].compare_exchange(0, step, Relaxed, Relaxed);
    }
}

/// `rtsan-run`'s end. The plugin can overwrite the file, so nothing in it is trusted.
pub struct Reader {
    file: File,
    read_bytes: u64,
}

/// How far the player has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    pub step: usize,
    pub blocks: u64,
    /// The first step whose output was NaN or infinite.
    pub nan_step: Option<usize>,
}

impl Reader {
    pub fn create() -> io::Result<Self> {
        let file = File::from(rustix::fs::memfd_create("rtsan-journal", MemfdFlags::CLOEXEC)?);
        file.set_len(HEAD_BYTES as u64)?;
        Ok(Self { file, read_bytes: HEAD_BYTES as u64 })
    }

    /// What to give to [`Writer::open`].
    pub fn path(&self) -> PathBuf {
        format!("/proc/{}/fd/{}", std::process::id(), self.file.as_raw_fd()).into()
    }

    /// The whole messages that came since the last call.
    pub fn messages(&mut self) -> io::Result<Vec<Message>> {
        let length = self.file.metadata()?.len().saturating_sub(self.read_bytes);
        let mut bytes = vec![0; length as usize];
        self.file.read_exact_at(&mut bytes, self.read_bytes)?;
        let (mut messages, mut rest) = (Vec::new(), &bytes[..]);
        while let Ok((message, after)) = postcard::take_from_bytes(rest) {
            messages.push(message);
            rest = after;
        }
        self.read_bytes += (bytes.len() - rest.len()) as u64;
        Ok(messages)
    }

    pub fn position(&self) -> io::Result<Position> {
        let words = self.words(0, word::TIMES)?;
        let step = |at: usize| (words[at] as usize).min(MOST_STEPS - 1);
        let nan_step = Some(step(word::NAN_STEP)).filter(|&step| step > 0);
        Ok(Position { step: step(word::STEP), blocks: words[word::BLOCKS], nan_step })
    }

    /// When each step so far began, by `CLOCK_MONOTONIC`. A step that was left out has the time of
    /// the next one, so the last step that began before a moment is the one that was playing.
    pub fn times_ns(&self) -> io::Result<Vec<u64>> {
        let mut times = self.words(word::TIMES, self.position()?.step + 1)?;
        for step in (1..times.len() - 1).rev() {
            if times[step] == 0 {
                times[step] = times[step + 1];
            }
        }
        Ok(times)
    }

    fn words(&self, first: usize, count: usize) -> io::Result<Vec<u64>> {
        let mut words = vec![[0; size_of::<u64>()]; count];
        self.file.read_exact_at(words.as_flattened_mut(), (first * size_of::<u64>()) as u64)?;
        Ok(words.into_iter().map(u64::from_ne_bytes).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reader_gets_each_message_once_and_the_first_nan() {
        let mut reader = Reader::create().unwrap();
        let writer = Writer::open(&reader.path()).unwrap();
        writer.send(&Message::Declined("a preset".into()));
        assert_eq!(reader.messages().unwrap(), [Message::Declined("a preset".into())]);
        for step in [1, 4] {
            writer.begin(step);
            writer.count_block();
            writer.note_nan();
        }
        writer.send(&Message::Finished);
        assert_eq!(reader.messages().unwrap(), [Message::Finished]);
        assert_eq!(reader.position().unwrap(), Position { step: 4, blocks: 2, nan_step: Some(1) });
        let times = reader.times_ns().unwrap();
        assert!(times[0] == 0 && times[1] > 0 && times[2..] == [times[4]; 3], "{times:?}");
    }
}

//! Where an output file goes: checked before the program starts, and never left half written.

use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path, PathBuf};

use rustix::fs::Access;
use tempfile::NamedTempFile;

pub enum Destination {
    /// Replaced in one step.
    File(PathBuf),
    /// A pipe or a device, which is opened late since that waits for a reader.
    Special(PathBuf),
    /// Our own stdout or stderr. If that is a file, replacing it would lose the program's output.
    Stream(OwnedFd),
}

impl Destination {
    pub fn prepare(path: &Path) -> io::Result<Self> {
        let stdout = io::stdout().as_fd().try_clone_to_owned()?;
        if path == "-" {
            return Ok(Self::Stream(stdout));
        }
        let existing = match fs::metadata(path) {
            Ok(existing) if existing.is_dir() => return Err(ErrorKind::IsADirectory.into()),
            Ok(existing) => existing,
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            Err(_) if path.as_os_str().as_encoded_bytes().ends_with(b"/") => {
                return Err(ErrorKind::IsADirectory.into());
            }
            Err(_) => {
                let path = path::absolute(path)?;
                return Self::file(match path.read_link() {
                    Ok(missing) => path.with_file_name(missing),
                    Err(_) => path,
                });
            }
        };
        let streams = [stdout, io::stderr().as_fd().try_clone_to_owned()?].map(File::from);
        let is_it = |stream: &File| stream.metadata().is_ok_and(|it| same_file(&it, &existing));
        if let Some(stream) = streams.into_iter().find(is_it) {
            return Ok(Self::Stream(stream.into()));
        }
        rustix::fs::access(path, Access::WRITE_OK)?;
        if existing.is_file() {
            Self::file(path.canonicalize()?)
        } else {
            Ok(Self::Special(path.to_owned()))
        }
    }

    fn file(path: PathBuf) -> io::Result<Self> {
        let folder = path.parent().unwrap_or(&path).canonicalize()?;
        let path = folder.join(path.file_name().ok_or(ErrorKind::IsADirectory)?);
        if is_program(&path, &draft_of(&path)?.as_file().metadata()?) {
            return Err(io::Error::other(
                "it is a program or a library, which would be lost: is the file's name missing?",
            ));
        }
        Ok(Self::File(path))
    }

    /// Whether writing one would lose the other.
    pub fn collides_with(&self, other: &Self) -> bool {
        matches!((self, other), (Self::File(one), Self::File(other)) if one == other)
    }

    pub fn is_file(&self) -> bool {
        matches!(self, Self::File(_))
    }

    pub fn would_replace(&self) -> bool {
        matches!(self, Self::File(path) if path.exists())
    }

    pub fn write(&self, contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        let fill = |file: &mut dyn Write| {
            let mut buffer = BufWriter::with_capacity(1 << 16, file);
            contents(&mut buffer)?;
            buffer.flush()
        };
        match self {
            Self::File(path) => {
                let mut draft = draft_of(path)?;
                fill(draft.as_file_mut())?;
                if let Ok(old) = fs::metadata(path) {
                    draft.as_file().set_permissions(old.permissions())?;
                }
                draft.persist(path).map(drop).map_err(|failure| failure.error)
            }
            Self::Special(path) => fill(&mut File::options().write(true).open(path)?),
            Self::Stream(stream) => fill(&mut Patient(stream)),
        }
    }
}

/// `draft` is a new file beside it: on some file systems every file is executable.
fn is_program(path: &Path, draft: &Metadata) -> bool {
    let is_executable = |file: &Metadata| file.mode() & 0o111 != 0;
    let mut start = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(4).read_to_end(&mut start));
    start == b"\x7fELF"
        || start.starts_with(b"#!")
        || (fs::metadata(path).is_ok_and(|file| is_executable(&file)) && !is_executable(draft))
}

fn same_file(one: &Metadata, other: &Metadata) -> bool {
    (one.dev(), one.ino()) == (other.dev(), other.ino())
}

fn draft_of(path: &Path) -> io::Result<NamedTempFile> {
    // `tempfile_in` would add the draft's made-up name to every error.
    tempfile::Builder::new()
        .prefix(".rtsan-")
        .make_in(path.parent().unwrap_or(path), |draft| File::create_new(draft))
}

/// Writes to a stream that we share with the program, which may have made it non-blocking.
pub struct Patient<Stream>(pub Stream);

impl<Stream: AsFd> Write for Patient<Stream> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        use rustix::event::{PollFd, PollFlags, poll};
        loop {
            match rustix::io::write(&self.0, bytes) {
                Err(rustix::io::Errno::AGAIN) => {
                    poll(&mut [PollFd::new(&self.0, PollFlags::OUT)], None)?
                }
                written => return Ok(written?),
            };
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

//! Reading users' text files, and showing users' text.

use std::borrow::Cow;
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

/// Opens a path that came from a record or from debug data. It might name a FIFO, which would hang
/// us, or a device, which merely opening can disturb.
pub(crate) fn open_regular(path: &Path) -> io::Result<(File, Metadata)> {
    let regular = |metadata: Metadata| {
        if metadata.is_file() {
            Ok(metadata)
        } else {
            Err(io::Error::other("it is not a regular file"))
        }
    };
    regular(fs::metadata(path)?)?;
    let file =
        File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)?;
    let metadata = regular(file.metadata()?)?;
    Ok((file, metadata))
}

/// All of a file or pipe, or a quick refusal if it holds more than `limit` bytes.
pub fn read_file(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        let message = format!("it is larger than the limit of {} MiB", limit >> 20);
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
    }
    Ok(bytes)
}

/// UTF-8, less any byte order mark.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes))
}

/// `text` as one line that a terminal only shows: characters that would move the cursor, change
/// colours or reorder the line are spelled as escapes.
pub fn printable(text: &str) -> Cow<'_, str> {
    let acts =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    // The first test has no branches, so that it runs on whole vectors.
    let plain = text.bytes().fold(true, |plain, byte| plain & matches!(byte, b' '..=b'~'));
    if plain || !text.contains(acts) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len() + 8);
    text.chars().for_each(|c| if acts(c) { safe.extend(c.escape_default()) } else { safe.push(c) });
    safe.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn characters_that_act_on_a_terminal_are_escaped() {
        assert_eq!(printable("naïve\\ 音"), "naïve\\ 音");
        assert_eq!(
            printable("a\x1b[2J\r\n\x7f\u{9b}\u{202e}z"),
            r"a\u{1b}[2J\r\n\u{7f}\u{9b}\u{202e}z"
        );
    }
}

//! LLVM's syntax: `NAME=VALUE` pairs between separators, where a value may be quoted.
//!
//! Its quotes have no escapes, so they cannot carry every path. We add `%"..."`, whose contents
//! are percent-encoded.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode, percent_encode};

use super::Error;

type Assignment<'a> = (Cow<'a, str>, Cow<'a, [u8]>);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    /// A variable, a function's result or flags.
    Line,
    /// An included file, where a `#` in place of a name starts a comment.
    File,
}

fn is_separator(byte: u8) -> bool {
    matches!(byte, b' ' | b',' | b':' | b'\n' | b'\t' | b'\r')
}

/// Takes the first assignment off `text`.
pub(super) fn next_assignment<'a>(
    text: &mut &'a [u8],
    source: Source,
) -> Result<Option<Assignment<'a>>, Error> {
    take_until(text, |byte| !is_separator(byte));
    while source == Source::File && text.starts_with(b"#") {
        take_until(text, |byte| matches!(byte, b'\n' | b'\r'));
        take_until(text, |byte| !is_separator(byte));
    }
    if text.is_empty() {
        return Ok(None);
    }
    let name = String::from_utf8_lossy(take_until(text, |byte| byte == b'=' || is_separator(byte)));
    if text.split_off_first() != Some(&b'=') {
        return Err(Error::NoValue(name.into()));
    }
    let (encoded, quote, rest) = match *text {
        [b'%', b'"', rest @ ..] => (true, b'"', rest),
        [quote @ (b'"' | b'\''), rest @ ..] => (false, *quote, rest),
        _ => return Ok(Some((name, take_until(text, is_separator).into()))),
    };
    *text = rest;
    let value = take_until(text, |byte| byte == quote);
    if text.split_off_first().is_none() {
        return Err(Error::OpenQuote(name.into()));
    }
    Ok(Some((name, if encoded { percent_decode(value).into() } else { value.into() })))
}

fn take_until<'a>(text: &mut &'a [u8], ends: impl Fn(u8) -> bool) -> &'a [u8] {
    let taken;
    (taken, *text) = text.split_at(text.iter().position(|&byte| ends(byte)).unwrap_or(text.len()));
    taken
}

/// Spells any bytes as an option's value.
pub fn quote(value: &[u8]) -> String {
    const ENCODED: &AsciiSet = &CONTROLS.add(b'"').add(b'%');
    match str::from_utf8(value) {
        Ok(text) if !text.contains(['"', '\0']) => format!("\"{text}\""),
        _ => format!("%\"{}\"", percent_encode(value, ENCODED)),
    }
}

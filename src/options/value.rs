//! Reads the values of options. An error says what was expected.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use strum::VariantArray;

use super::{Color, Deadline, Warmup};
use crate::kind::Kind;

pub(super) type Parsed<T> = Result<T, String>;

pub(super) fn boolean(value: &[u8]) -> Parsed<bool> {
    match value {
        b"1" | b"true" | b"yes" => Ok(true),
        b"0" | b"false" | b"no" => Ok(false),
        _ => Err("true or false (or 1, 0, yes, no)".into()),
    }
}

pub(super) fn integer(value: &[u8]) -> Parsed<i32> {
    parse(value).ok_or_else(|| "a whole number".into())
}

/// The system would keep only the lowest byte of a larger number, so 256 would mean success.
pub(super) fn status(value: &[u8]) -> Parsed<i32> {
    parse::<u8>(value).map(i32::from).ok_or_else(|| "a whole number from 0 to 255".into())
}

pub(super) fn warmup(value: &[u8]) -> Parsed<Warmup> {
    (parse(value).map(Warmup::Calls).or_else(|| time(value).map(Warmup::Time)))
        .ok_or_else(|| "a whole number of calls from 0 up, or a time such as 2s or 500ms".into())
}

pub(super) fn path(value: &[u8]) -> PathBuf {
    OsStr::from_bytes(value).into()
}

/// An empty value unsets a path, as in LLVM.
pub(super) fn optional_path(value: &[u8]) -> Option<PathBuf> {
    (!value.is_empty()).then(|| path(value))
}

pub(super) fn name(value: &[u8]) -> Parsed<String> {
    parse::<String>(value).filter(|name| !name.is_empty()).ok_or_else(|| "a name in UTF-8".into())
}

pub(super) fn color(value: &[u8]) -> Parsed<Color> {
    match (value, boolean(value)) {
        (b"auto" | b"", _) => Ok(Color::Auto),
        (b"always", _) | (_, Ok(true)) => Ok(Color::Always),
        (b"never", _) | (_, Ok(false)) => Ok(Color::Never),
        _ => Err("auto, always or never".into()),
    }
}

/// One kind, or several between commas.
pub(super) fn kinds(value: &[u8]) -> Parsed<Vec<Kind>> {
    let kinds = value.split(|&byte| byte == b',').map(|kind| parse(kind.trim_ascii()));
    kinds.collect::<Option<_>>().ok_or_else(|| {
        let names: Vec<&str> = Kind::VARIANTS.iter().map(Into::into).collect();
        format!("a kind ({})", names.join(", "))
    })
}

pub(super) fn deadline(value: &[u8]) -> Parsed<Deadline> {
    (time(value).map(Deadline::Time).or_else(|| Some(Deadline::Share(amount(value, "%")? / 100.0))))
        .ok_or_else(|| "a time such as 500us or 1.5ms, or a share of the block such as 80%".into())
}

fn time(value: &[u8]) -> Option<Duration> {
    const NANOSECONDS: [(&str, f64); 7] =
        [("ns", 1.0), ("us", 1e3), ("µs", 1e3), ("μs", 1e3), ("ms", 1e6), ("s", 1e9), ("m", 6e10)];
    let time = NANOSECONDS.iter().find_map(|&(unit, scale)| Some(amount(value, unit)? * scale))?;
    Some(Duration::from_nanos(time.round().max(1.0) as u64))
}

fn amount(value: &[u8], unit: &str) -> Option<f64> {
    let number: f64 = parse(value.strip_suffix(unit.as_bytes())?.trim_ascii())?;
    (number.is_finite() && number > 0.0).then_some(number)
}

fn parse<T: FromStr>(value: &[u8]) -> Option<T> {
    str::from_utf8(value).ok()?.parse().ok()
}

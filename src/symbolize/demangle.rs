//! C++ and Rust names as their authors wrote them.

use std::borrow::Cow;
use std::fmt;

use cpp_demangle::{BorrowedSymbol, DemangleOptions, ParseOptions};

use crate::pattern::{close_up_brackets, without_suffixes};

/// A short name can expand without bound, since its parts may refer to each other.
const MAX_BYTES: usize = 64 << 10;
/// The library's default refuses ordinary names in code that is full of templates.
const MAX_DEPTH: u32 = 256;

/// `name` demangled and without optimisers' suffixes, or unchanged if it is not a mangled name.
pub fn demangle(name: &str) -> Cow<'_, str> {
    if !is_mangled(name) {
        return name.into();
    }
    let plain = without_suffixes(name);
    rust(plain).or_else(|| cpp(plain)).map_or(name.into(), Cow::Owned)
}

pub(super) fn is_mangled(name: &str) -> bool {
    name.starts_with("_Z") || name.starts_with("_R")
}

fn rust(name: &str) -> Option<String> {
    let mut text = Bounded::default();
    fmt::write(&mut text, format_args!("{:#}", rustc_demangle::try_demangle(name).ok()?)).ok()?;
    Some(text.0)
}

fn cpp(name: &str) -> Option<String> {
    let parsing = ParseOptions::default().recursion_limit(MAX_DEPTH);
    let symbol = BorrowedSymbol::new_with_options(name.as_bytes(), &parsing).ok()?;
    let mut text = Bounded::default();
    symbol
        .structured_demangle(&mut text, &DemangleOptions::new().recursion_limit(MAX_DEPTH))
        .ok()?;
    Some(close_up_brackets(&text.0).into())
}

#[derive(Default)]
struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > MAX_BYTES { Err(fmt::Error) } else { Ok(()) }
    }
}

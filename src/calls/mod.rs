//! Which calls can block, and in what way. The runtime and the scan both judge by this.

pub mod allocators;
pub mod blocking;
pub mod devices;
pub mod system;
#[expect(dead_code, reason = "the build script of the runtime reads the other fields")]
mod table;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::kind::Kind;

/// What a call of a function means for real-time code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Unsafe(Kind),
    /// Never reported, nor is anything that the function does.
    Harmless,
    /// Never reported, but what the function does may be.
    Watched,
}

/// The name under which a call of the mangled `symbol` is reported, and its class. None for a
/// function that is judged only by what it does.
pub fn function(symbol: &str) -> Option<(&'static str, Class)> {
    static LIBC: LazyLock<HashMap<&str, (&str, Class)>> = LazyLock::new(|| {
        let symbols = table::parse(include_str!("libc.table"), "2.2.5");
        symbols.iter().map(|it| (it.name, (it.reported_as, class_of(it.section)))).collect()
    });
    let allocator = || {
        let known = allocators::symbols().find(|&known| known == symbol)?;
        Some((allocators::name(known), Class::Unsafe(Kind::Alloc)))
    };
    let blocking = || blocking::find(symbol).map(|row| (row.name, Class::Unsafe(row.kind)));
    LIBC.get(symbol).copied().or_else(allocator).or_else(blocking)
}

fn class_of(section: &str) -> Class {
    match section.parse() {
        Ok(kind) => Class::Unsafe(kind),
        Err(_) if section == "harmless" => Class::Harmless,
        Err(_) => Class::Watched,
    }
}

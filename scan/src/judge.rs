//! What it means to call a function that is known by its name.

use std::rc::Rc;

use rtsan_core::calls::{self, Class, devices};
use rtsan_core::kind::Kind;
use rtsan_core::record::Event;

use crate::decode::Processor;

/// A call that the runtime would report.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    pub event: Event,
    pub kind: Kind,
    /// The symbol, which may be mangled, or the system call.
    pub function: String,
}

/// Why the scan could not go on from some place.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Obstacle {
    /// A call or jump through a pointer whose value was not found.
    IndirectCall,
    /// The bytes are no instruction, or are in no file.
    Undecodable,
    /// The module with this index cannot be read, for this reason.
    Unreadable(usize, String),
    /// The code is past [`MOST_INSTRUCTIONS`](crate::MOST_INSTRUCTIONS).
    TooMuchCode,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Callee {
    Function(u64),
    Blocking(Rc<Call>),
    Hook(Hook),
    /// What it does depends on its arguments.
    Depends(Dependence),
    Harmless,
    /// It aborts, throws or ends the program.
    Fatal,
    /// It does not return, but the program goes on.
    Leaves,
    Lost(Obstacle),
}

/// The runtime's functions that programs call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hook {
    Enter,
    Exit,
    Disable,
    Enable,
    /// Its argument names a call of this kind.
    Notify(Kind),
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dependence {
    /// libc's `syscall`.
    SystemCall,
    /// The libc function of this name calls the argument with this index, and may itself block.
    CallsBack(&'static str, usize, Option<Kind>),
}

/// They never return. Most functions of that kind are known by their code instead.
const FATAL: &[&str] = &[
    "abort",
    "exit",
    "_exit",
    "_Exit",
    "quick_exit",
    "err",
    "errx",
    "verr",
    "verrx",
    "__assert",
    "__assert_fail",
    "__assert_perror_fail",
    "__stack_chk_fail",
    "__chk_fail",
    "__fortify_fail",
    "__cxa_throw",
    "__cxa_rethrow",
    "__cxa_pure_virtual",
    "_Unwind_Resume",
    "_ZSt9terminatev",
];
const LEAVING: &[&str] =
    &["longjmp", "_longjmp", "siglongjmp", "__longjmp_chk", "pthread_exit", "thrd_exit"];

/// The runtime's table leaves these out, and sees what they do on the occasions that they do it.
const CALLING_BACK: &[(&str, usize, Option<Kind>)] = &[
    ("qsort", 3, Some(Kind::Alloc)),
    ("qsort_r", 3, Some(Kind::Alloc)),
    ("tsearch", 2, Some(Kind::Alloc)),
    ("tdelete", 2, Some(Kind::Alloc)),
    ("tdestroy", 1, Some(Kind::Alloc)),
    ("pthread_once", 1, Some(Kind::Lock)),
    ("call_once", 1, Some(Kind::Lock)),
    ("bsearch", 4, None),
    ("lfind", 4, None),
    ("lsearch", 4, None),
    ("tfind", 2, None),
    ("twalk", 1, None),
];

impl Callee {
    pub fn blocking(event: Event, kind: Kind, function: &str) -> Self {
        Self::Blocking(Rc::new(Call { event, kind, function: function.into() }))
    }
}

impl Hook {
    pub fn named(symbol: &str) -> Option<Self> {
        Some(match symbol.strip_prefix("__rtsan_")? {
            "realtime_enter" => Self::Enter,
            "realtime_exit" => Self::Exit,
            "disable" => Self::Disable,
            "enable" => Self::Enable,
            "notify_blocking_call" => Self::Notify(Kind::Blocking),
            "notify_allocation" => Self::Notify(Kind::Alloc),
            _ => Self::Other,
        })
    }
}

/// A function of libc's. What is not in the table never blocks, so its code is not followed.
pub fn in_libc(symbol: &str) -> Callee {
    if let Some(&(name, argument, kind)) = CALLING_BACK.iter().find(|row| row.0 == symbol) {
        return Callee::Depends(Dependence::CallsBack(name, argument, kind));
    }
    match symbol {
        "syscall" => Callee::Depends(Dependence::SystemCall),
        _ if FATAL.contains(&symbol) => Callee::Fatal,
        _ if LEAVING.contains(&symbol) => Callee::Leaves,
        _ => anywhere(symbol, true).unwrap_or(Callee::Harmless),
    }
}

/// A function that means the same in any module. A program may have a `read` or a `remove` of its
/// own, so libc's names count only if it `stands_for_libc`.
pub fn anywhere(symbol: &str, stands_for_libc: bool) -> Option<Callee> {
    if let Some(hook) = Hook::named(symbol) {
        return Some(Callee::Hook(hook));
    }
    let is_reserved = symbol.starts_with('_');
    if FATAL.contains(&symbol) && (is_reserved || stands_for_libc) {
        return Some(Callee::Fatal);
    }
    match symbol {
        // It only compares types, through virtual calls of the C++ library's own.
        "__dynamic_cast" => return Some(Callee::Harmless),
        // A JACK client's own thread is real-time from the one to the other.
        "jack_cycle_wait" => return Some(Callee::Harmless),
        "jack_cycle_signal" => return Some(Callee::Hook(Hook::Disable)),
        _ if devices::serves_callbacks(symbol) => return Some(Callee::Harmless),
        _ if devices::use_of(symbol).is_some() => {
            return Some(Callee::blocking(Event::LibraryCall, Kind::Io, symbol));
        }
        _ => {}
    }
    let is_unmistakable = || {
        calls::blocking::find(symbol).is_some()
            || calls::allocators::symbols().any(|it| it == symbol)
    };
    match calls::function(symbol).filter(|_| stands_for_libc || is_unmistakable())? {
        (name, Class::Unsafe(kind)) => Some(Callee::blocking(Event::LibraryCall, kind, name)),
        (_, Class::Harmless | Class::Watched) => Some(Callee::Harmless),
    }
}

pub fn system_call(
    processor: Processor,
    number: Option<u64>,
    arguments: [Option<u64>; 6],
) -> Callee {
    let name = number.and_then(|number| processor.system_call_name(number)).unwrap_or("unknown");
    match calls::system::kind(name, |index| arguments[index]) {
        Some(kind) => Callee::blocking(Event::SystemCall, kind, name),
        None if name == "exit_group" => Callee::Fatal,
        None => Callee::Harmless,
    }
}

//! The variables that bring us into a process, and passing them on to a child that would lack them.
//!
//! What we add to a child's environment, the child's runtime takes out again before the program
//! starts, so `env -i env` still prints nothing.

use std::ffi::{CStr, CString, c_char};

use rtsan_core::channel::PATH_VARIABLE;
use rtsan_core::executable::{ASAN_OPTIONS, ASAN_SETTING};
use rtsan_core::options::VARIABLE as OPTIONS;

use super::Private;

const PRELOAD: &str = "LD_PRELOAD";
/// These stand before the entries that we added at the end, and each holds one that they replace.
const ADDED: &str = "RTSAN_ADDED";

/// A null-terminated array of strings, or null for an empty one.
pub type Strings = *const *const c_char;

unsafe extern "C" {
    static mut environ: *mut *const c_char;
    static __libc_stack_end: *const usize;
}

/// What a process got from `rtsan-run`, and what its children need.
pub struct Inherited {
    /// Whole entries of an environment.
    channel: CString,
    options: CString,
}

/// The process's own. `getenv` will not do: programs such as bash define their own.
pub fn current() -> Strings {
    // SAFETY: this only copies libc's pointer.
    unsafe { environ.cast_const() }
}

fn at_start() -> Strings {
    if current().is_null() {
        // SAFETY: before libc's constructor, the environment is only on the first stack, after the
        // count of the arguments, the arguments and a null.
        unsafe { __libc_stack_end.add(*__libc_stack_end + 2).cast() }
    } else {
        current()
    }
}

/// # Safety
/// The array and its strings stay as they are while the result is used.
pub unsafe fn entries<'a>(strings: Strings) -> impl Iterator<Item = &'a CStr> + Clone {
    // SAFETY: the elements are read up to the null that ends them.
    (0..).map_while(move |index| unsafe {
        let string = (!strings.is_null()).then(|| strings.add(index).read())?;
        (!string.is_null()).then(|| CStr::from_ptr(string))
    })
}

fn value_in<'a>(entry: &'a CStr, name: &str) -> Option<&'a [u8]> {
    entry.to_bytes().strip_prefix(name.as_bytes())?.strip_prefix(b"=")
}

pub fn get(name: &str) -> Option<&'static [u8]> {
    // SAFETY: like `getenv`, this relies on the program not to change its environment meanwhile.
    unsafe { entries(at_start()) }.find_map(|entry| value_in(entry, name))
}

fn entry(name: &str, value: &[&[u8]]) -> CString {
    CString::new([&[name.as_bytes(), b"="], value].concat().concat()).unwrap_or_default()
}

impl Inherited {
    /// None without `rtsan-run`. It also takes out what our parent's runtime added.
    ///
    /// # Safety
    /// No other thread runs yet.
    pub unsafe fn take(_: &Private) -> Option<Self> {
        let inherited = Self::new(get(PATH_VARIABLE)?, get(OPTIONS).unwrap_or_default());
        // SAFETY: this is the process's own environment, which nobody else uses now.
        unsafe { restore(at_start().cast_mut()) };
        Some(inherited)
    }

    fn new(channel: &[u8], options: &[u8]) -> Self {
        Self { channel: entry(PATH_VARIABLE, &[channel]), options: entry(OPTIONS, &[options]) }
    }
}

/// Undoes [`Given::with_us`].
///
/// # Safety
/// `strings` is valid and writable.
unsafe fn restore(strings: *mut *const c_char) {
    // SAFETY: the array only gets shorter, and each entry that is put back is the tail of one that
    // was in it.
    unsafe {
        let is_marker = |entry| value_in(entry, ADDED).is_some();
        let Some(first) = entries(strings).position(is_marker) else { return };
        let replaced = entries(strings).filter_map(|entry| value_in(entry, ADDED));
        let replaced = Vec::from_iter(replaced.filter(|entry| !entry.is_empty()));
        strings.add(first).write_bytes(0, entries(strings).count() - first);
        for (index, entry) in (first..).zip(replaced) {
            strings.add(index).write(entry.as_ptr().cast());
        }
    }
}

/// An environment for a child, and the strings that we made for it.
pub struct Amended {
    pub pointers: Vec<*const c_char>,
    _made: Vec<CString>,
}

/// The environment that the program gives to a child.
pub struct Given<'a> {
    entries: Vec<&'a CStr>,
    /// The path by which a child finds us, unless we are part of the program.
    library: Option<&'a [u8]>,
    inherited: Option<&'a Inherited>,
}

impl<'a> Given<'a> {
    /// # Safety
    /// `strings` is valid, and stays so while this and what is made from it are used.
    pub unsafe fn new(
        _: &Private,
        strings: Strings,
        library: Option<&'a [u8]>,
        inherited: Option<&'a Inherited>,
    ) -> Self {
        // SAFETY: the caller vouches for the strings.
        Self { entries: unsafe { entries(strings) }.collect(), library, inherited }
    }

    fn find(&self, name: &str) -> Option<&'a CStr> {
        self.entries.iter().copied().rfind(|entry| value_in(entry, name).is_some())
    }

    fn value(&self, name: &str) -> &'a [u8] {
        self.find(name).and_then(|entry| value_in(entry, name)).unwrap_or_default()
    }

    fn preloads(&self) -> impl Iterator<Item = &'a [u8]> {
        self.value(PRELOAD).split(|byte| b": ".contains(byte))
    }

    fn preloads_us(&self) -> bool {
        self.preloads().any(|path| Some(path) == self.library)
    }

    /// Whether it has the channel of an inner `rtsan-run`, which brings its own library.
    fn is_anothers(&self) -> bool {
        self.find(PATH_VARIABLE)
            .is_some_and(|it| self.inherited.is_none_or(|ours| *it != *ours.channel))
    }

    /// Whether a child would not be checked.
    pub fn lacks_us(&self) -> bool {
        let has_both = self.preloads_us() && self.find(PATH_VARIABLE).is_some();
        self.library.is_some() && !self.is_anothers() && !has_both
    }

    /// With what a child needs to be checked, or none if it has that or we run alone.
    pub fn with_us(&self) -> Option<Amended> {
        let (Inherited { channel, options }, library) = (self.inherited?, self.library?);
        let mut changed = Vec::new();
        if !self.preloads_us() {
            changed.push((PRELOAD, entry(PRELOAD, &[library, b":", self.value(PRELOAD)])));
        }
        let (asan, setting) = (self.value(ASAN_OPTIONS), ASAN_SETTING.as_bytes());
        if !asan.starts_with(setting) {
            changed.push((ASAN_OPTIONS, entry(ASAN_OPTIONS, &[setting, b":", asan])));
        }
        for (name, inherited) in [(PATH_VARIABLE, channel), (OPTIONS, options)] {
            if self.find(name).is_none() && self.lacks_us() {
                changed.push((name, inherited.clone()));
            }
        }
        let (names, new): (Vec<_>, Vec<_>) = changed.into_iter().unzip();
        let marker = |name: &&str| entry(ADDED, &[self.find(name).map_or(&[], CStr::to_bytes)]);
        (!names.is_empty() && !self.is_anothers())
            .then(|| self.replacing(&names, names.iter().map(marker).chain(new).collect()))
    }

    /// For a child whose loader would complain of our library, or fail.
    pub fn without_us(&self) -> Option<Amended> {
        let others = self.preloads().filter(|&path| Some(path) != self.library);
        let others = Vec::from_iter(others).join(&b':');
        let rest = (!others.is_empty()).then(|| entry(PRELOAD, &[&others]));
        self.preloads_us().then(|| self.replacing(&[PRELOAD], Vec::from_iter(rest)))
    }

    fn replacing(&self, names: &[&str], made: Vec<CString>) -> Amended {
        let is_kept = |entry: &&CStr| names.iter().all(|name| value_in(entry, name).is_none());
        let all =
            self.entries.iter().copied().filter(is_kept).chain(made.iter().map(CString::as_c_str));
        Amended { pointers: all.map(CStr::as_ptr).chain([std::ptr::null()]).collect(), _made: made }
    }
}

#[cfg(test)]
mod tests;

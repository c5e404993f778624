//! The variables that bring us into a process, and passing them on to a child that would lack them.
//!
//! What we add to a child's environment, the child's runtime takes out again before the program
//! starts, so `env -i env` still prints nothing.

use std::ffi::{CStr, CString, c_char};
use std::sync::OnceLock;

use rtsan_core::channel::PATH_VARIABLE;

use crate::modules;

pub const OPTIONS: &str = "RTSAN_OPTIONS";
const PRELOAD: &str = "LD_PRELOAD";
/// Stands before the entries that we added at the end, and holds the `LD_PRELOAD` entry that they
/// replace, if there was one.
const ADDED: &str = "RTSAN_ADDED";

/// A null-terminated array of strings, or null for an empty one.
pub type Strings = *const *const c_char;

unsafe extern "C" {
    static mut environ: *mut *const c_char;
    static __libc_stack_end: *const usize;
}

/// The entries for the channel and the options with which this process started under `rtsan-run`.
static INHERITED: OnceLock<[CString; 2]> = OnceLock::new();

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

/// Keeps what children will need, and takes out what our parent's runtime added.
pub fn inherit() {
    let Some(channel) = get(PATH_VARIABLE) else { return };
    let _ = INHERITED.set([
        entry(PATH_VARIABLE, &[channel]),
        entry(OPTIONS, &[get(OPTIONS).unwrap_or_default()]),
    ]);
    let strings = at_start().cast_mut();
    // SAFETY: no other thread runs yet. The array only gets shorter, and the entry that is put back
    // is the tail of one that was in it.
    unsafe {
        let added = entries(strings)
            .enumerate()
            .find_map(|(index, entry)| Some((index, value_in(entry, ADDED)?)));
        if let Some((index, replaced)) = added {
            let end = entries(strings).count();
            strings.add(index).write_bytes(0, end - index);
            if !replaced.is_empty() {
                strings.add(index).write(replaced.as_ptr().cast());
            }
        }
    }
}

/// An environment for a child, and the strings that we made for it.
pub struct Amended {
    pub pointers: Vec<*const c_char>,
    _made: [CString; 2],
}

/// `strings` with what a child needs to be checked, or none if it has that or we run alone.
///
/// # Safety
/// `strings` is valid, and stays so while the result is used.
pub unsafe fn amend(strings: Strings) -> Option<Amended> {
    let [channel, options] = INHERITED.get()?;
    // SAFETY: the caller vouches for the strings.
    let given = unsafe { entries(strings) };
    let find = |name| given.clone().filter(|entry| value_in(entry, name).is_some()).last();
    let preload = find(PRELOAD);
    let preloaded = preload.and_then(|entry| value_in(entry, PRELOAD)).unwrap_or_default();
    let library =
        modules::all().find(|module| module.is_ours() && module.is_runtime_library())?.path();
    // Another channel is that of an inner `rtsan-run`, which brings its own library.
    let has_us = preloaded.split(|byte| b": ".contains(byte)).any(|path| path == library);
    if find(PATH_VARIABLE).is_some_and(|theirs| has_us || theirs != channel.as_c_str()) {
        return None;
    }
    let made = [
        entry(ADDED, &[preload.map_or(&[], CStr::to_bytes)]),
        if has_us {
            entry(PRELOAD, &[preloaded])
        } else {
            entry(PRELOAD, &[library, b":", preloaded])
        },
    ];
    let kept = given.clone().filter(|entry| value_in(entry, PRELOAD).is_none());
    let missing = [(PATH_VARIABLE, channel), (OPTIONS, options)]
        .into_iter()
        .filter(|(name, _)| find(name).is_none());
    let added = made.iter().chain(missing.map(|(_, entry)| entry)).map(|entry| entry.as_ptr());
    let pointers = kept.map(CStr::as_ptr).chain(added).chain([std::ptr::null()]).collect();
    Some(Amended { pointers, _made: made })
}

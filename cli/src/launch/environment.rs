//! The variables that put the runtime into the program.

use std::env;
use std::ffi::{CString, NulError, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rtsan_core::channel::PATH_VARIABLE;
use rtsan_core::executable::{ASAN_OPTIONS, ASAN_SETTING};

use crate::embedded::SHARED_LIBRARY;

/// Each name and its new value. What the user has set comes after ours.
pub fn variables(library: &Path, channel: &Path) -> Result<Vec<(CString, CString)>, NulError> {
    let users = |name| env::var_os(name).unwrap_or_default();
    let (preload, asan) = (users("LD_PRELOAD"), users(ASAN_OPTIONS));
    let preloaded = preload.as_bytes().split(|byte| b" :".contains(byte));
    let preloaded = preloaded.map(OsStr::from_bytes).filter(|it| !is_runtime(Path::new(it)));
    let list = |parts: Vec<&OsStr>| {
        Vec::from_iter(parts.iter().map(|it| it.as_bytes()).filter(|it| !it.is_empty())).join(&b':')
    };
    [
        ("LD_PRELOAD", list([library.as_os_str()].into_iter().chain(preloaded).collect())),
        (PATH_VARIABLE, list(vec![channel.as_os_str()])),
        (ASAN_OPTIONS, list(vec![ASAN_SETTING.as_ref(), &asan])),
    ]
    .into_iter()
    .map(|(name, value)| Ok((CString::new(name)?, CString::new(value)?)))
    .collect()
}

/// Whether this is another copy of the runtime, as an outer `rtsan-run` leaves.
fn is_runtime(library: &Path) -> bool {
    let in_memory = format!("/memfd:{} (deleted)", SHARED_LIBRARY.name);
    library.ends_with(SHARED_LIBRARY.name) || library.read_link().is_ok_and(|it| it == in_memory)
}

//! Calls to the loader. Most depend on who calls them, so we act before them and then jump.

use std::ffi::CStr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::call::Call;
use crate::{modules, runtime};

/// A library may have been loaded without calling `__gmon_start__`, as when it is linked with
/// `-nostartfiles`. Its host still has to look its symbols up.
static MAY_HAVE_LOADED: AtomicBool = AtomicBool::new(false);

/// A library that is opened may bind straight to libc, as may a lookup in its handle.
pub fn dlopen(_: &mut Call<'_>) {
    if runtime::get().is_some() {
        modules::take_over_libc(false);
        MAY_HAVE_LOADED.store(true, Relaxed);
    }
}

pub fn dlmopen(call: &mut Call<'_>) {
    let [namespace, path, ..] = *call.arguments();
    if namespace == libc::LM_ID_BASE as usize || path == 0 {
        return dlopen(call);
    }
    // SAFETY: the program passes a string.
    let path = modules::as_path(unsafe { CStr::from_ptr(path as *const _) }.to_bytes());
    runtime::get().inspect(|runtime| {
        runtime.unchecked(format_args!(
            "{} is not checked: dlmopen gives it a libc of its own",
            path.display()
        ));
    });
}

pub fn dlsym(call: &mut Call<'_>) {
    let handle = call.arguments()[0];
    let is_real = ![libc::RTLD_DEFAULT.addr(), libc::RTLD_NEXT.addr()].contains(&handle);
    if runtime::get().is_some()
        && (MAY_HAVE_LOADED.swap(false, Relaxed)
    // SAFETY: any other handle is from `dlopen`.
            || is_real && !unsafe { modules::knows_handle(handle) })
    {
        modules::update(|| ());
    }
}

pub fn dlclose(call: &mut Call<'_>) {
    if runtime::get().is_some() {
        call.replacement = Some(|call| {
            let result = call.forward();
            modules::update(|| ());
            result
        });
    }
}

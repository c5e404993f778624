//! Calls to the loader. Most depend on who calls them, so we act before them and then jump.

use std::ffi::CStr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::call::Call;
use crate::modules::{self, Module, probes};
use crate::runtime;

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
    if runtime::get().is_none() {
        return;
    }
    let [handle, name, ..] = *call.arguments();
    let is_real = ![libc::RTLD_DEFAULT.addr(), libc::RTLD_NEXT.addr()].contains(&handle);
    // SAFETY: any other handle is from `dlopen`.
    let module = || unsafe { modules::of_handle(handle) };
    if MAY_HAVE_LOADED.swap(false, Relaxed) || is_real && !module().is_some_and(Module::is_hooked) {
        modules::update(|| ());
    }
    // SAFETY: the program passes a string.
    let name = unsafe { CStr::from_ptr(name as *const _) }.to_bytes();
    if (!is_real || module().is_some_and(Module::is_executable)) && probes::is_ours_alone(name) {
        // A real failure also sets `dlerror`.
        call.arguments()[1] = c"__sanitizer_*".as_ptr().addr();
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

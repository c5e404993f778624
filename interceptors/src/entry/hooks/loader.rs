//! Calls to the loader. Most depend on who calls them, so we act before them and then jump.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::checks::in_runtime;
use crate::detect;
use crate::entry::call::Call;
use crate::loader::{self, Module};
use crate::state::{notice, runtime};
use crate::sys::{Untrapped, as_path, text};

/// A library may have been loaded without calling `__gmon_start__`, as when it is linked with
/// `-nostartfiles`. Its host still has to look its symbols up.
static MAY_HAVE_LOADED: AtomicBool = AtomicBool::new(false);

/// A library that is opened may bind straight to libc, as may a lookup in its handle.
pub fn dlopen(untrapped: &Untrapped, _: &mut Call<'_>) {
    if runtime::get().is_some() {
        detect::take_over_libc(untrapped, false);
        MAY_HAVE_LOADED.store(true, Relaxed);
    }
}

pub fn dlmopen(untrapped: &Untrapped, call: &mut Call<'_>) {
    let [namespace, path, ..] = *call.arguments();
    if namespace == libc::LM_ID_BASE as usize || path == 0 {
        return dlopen(untrapped, call);
    }
    // SAFETY: the program passes a string.
    let path = as_path(unsafe { text(path as *const _) }).display();
    if runtime::get().is_some() {
        let sentence = format_args!("{path} is not checked: dlmopen gives it a libc of its own");
        notice::unchecked(untrapped, sentence);
    }
}

pub fn dlsym(untrapped: &Untrapped, call: &mut Call<'_>) {
    if runtime::get().is_none() {
        return;
    }
    let [handle, name, ..] = *call.arguments();
    let is_real = ![libc::RTLD_DEFAULT.addr(), libc::RTLD_NEXT.addr()].contains(&handle);
    // SAFETY: any other handle is from `dlopen`.
    let module = || unsafe { loader::of_handle(handle) };
    if MAY_HAVE_LOADED.swap(false, Relaxed) || is_real && !module().is_some_and(Module::is_hooked) {
        detect::hook_new_modules(untrapped);
    }
    // SAFETY: the program passes a string.
    let name = unsafe { text(name as *const _) };
    if (!is_real || module().is_some_and(Module::is_executable))
        && detect::is_ours_alone(untrapped, name)
    {
        // A real failure also sets `dlerror`.
        call.arguments()[1] = c"__sanitizer_*".as_ptr().addr();
    }
}

pub fn dlclose(_: &Untrapped, call: &mut Call<'_>) {
    if runtime::get().is_some() {
        call.replacement = Some(|call| {
            in_runtime(|untrapped| loader::set_unloading(untrapped, true));
            let result = call.forward();
            in_runtime(|untrapped| {
                detect::hook_new_modules(untrapped);
                loader::set_unloading(untrapped, false);
            });
            result
        });
    }
}

//! Calls that start, schedule or name a thread, or make a key for its values.

use std::ffi::c_int;

use super::signals::uses_mask;
use crate::checks::{in_runtime, scopes};
use crate::detect::threads::{self, Request};
use crate::entry::call::Call;
use crate::sys::{Untrapped, exit_key};

pub fn create(untrapped: &Untrapped, call: &mut Call<'_>) {
    uses_mask(untrapped, call);
    scopes::prepare_for_first_context(untrapped);
    let (attributes, routine) = match call.site.name {
        "thrd_create" => (0, 1),
        _ => (call.arguments()[1], 2),
    };
    let routine = &mut call.arguments()[routine];
    // SAFETY: the program passes null or its attributes.
    let ours = unsafe { threads::start_routine(untrapped, attributes as *const _, *routine) };
    if let Some(ours) = ours {
        *routine = ours;
        call.replacement = Some(|call| {
            let result = call.forward();
            threads::started(call.arguments()[2], result as c_int);
            result
        });
    }
}

pub fn request(untrapped: &Untrapped, call: &mut Call<'_>) {
    let (name, arguments) = call.meant();
    if Request::of(untrapped, name, arguments).is_some() {
        call.replacement = Some(|call| {
            let (result, (name, arguments)) = (call.forward(), call.meant());
            // The functions of threads return their error, and the others set `errno`.
            let error = if result as c_int == -1 { errno::errno().0 } else { result as c_int };
            in_runtime(|untrapped| {
                if let Some(request) = Request::of(untrapped, name, arguments) {
                    request.follow(untrapped, call.start(), Some(error));
                }
            });
            result
        });
    }
}

pub fn create_key(untrapped: &Untrapped, _: &mut Call<'_>) {
    untrapped.privately(exit_key::make_room);
}

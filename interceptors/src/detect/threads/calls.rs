//! Hands each intercepted call to whatever follows its thread.

use std::sync::atomic::Ordering::Relaxed;

use super::candidates;
use super::choice::{self, REQUESTS_BY_ID, look_at_self, own};
use super::cycle::{between_callbacks, context};
use super::devices::{self, Use};
use super::meaning::WAITS;
use super::step::{After, Call, Step};
use crate::state::thread;
use crate::sys::{Untrapped, local};

#[inline]
pub fn before_call(untrapped: &Untrapped, call: &Call<'_>) -> Step {
    match choice::settings() {
        Some(settings) => follow(untrapped, settings.polls, call),
        None => outside_cycles(untrapped, call),
    }
}

#[inline]
fn follow(untrapped: &Untrapped, polls: bool, call: &Call<'_>) -> Step {
    let is_idle = || thread::get().is_none_or(|thread| thread.scopes.is_empty());
    let starts_feeding = !own().feeds_device.get()
        && devices::use_of(call.name) == Some(Use::Feed)
        && (is_idle() || context().is_some());
    // Nothing tells us of a change from outside the process, so look whenever the thread waits.
    let may_have_changed = (polls || own().looked_at.get() != REQUESTS_BY_ID.load(Relaxed))
        && (call.name == "futex" || WAITS.split_ascii_whitespace().any(|it| it == call.name));
    if starts_feeding || may_have_changed || local().attention.load(Relaxed) {
        own().feeds_device.set(own().feeds_device.get() || starts_feeding);
        look_at_self(untrapped, call.start);
    }
    match between_callbacks(untrapped, call.start) {
        Some((thread, cycles)) => cycles.follow(untrapped, thread, call),
        None => outside_cycles(untrapped, call),
    }
}

#[inline]
fn outside_cycles(untrapped: &Untrapped, call: &Call<'_>) -> Step {
    match thread::get().filter(|thread| !thread.scopes.is_empty()).map(|it| it.scopes.innermost()) {
        Some(_) if devices::serves_callbacks(call.name) => return Step::Allow(After::Nothing),
        Some(scope) if scope.context.is_some() && choice::are_checked() => {
            candidates::in_context(untrapped, &scope, call)
        }
        None if choice::are_checked()
            && !own().is_left_out.get()
            && !own().has_annotations.get() =>
        {
            candidates::outside(untrapped, call)
        }
        _ => {}
    }
    Step::Judge([0; 2])
}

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

/// `name` is that of the `call`, which most threads never need in full.
#[inline(always)]
pub fn before_call<'a>(untrapped: &Untrapped, name: &str, call: impl Fn() -> Call<'a>) -> Step {
    if let Some(settings) = choice::settings()
        && let Some(step) = follow(untrapped, settings.polls, name, &call)
    {
        return step;
    }
    outside_cycles(untrapped, name, call)
}

/// None unless the thread is checked as a whole, and is in no callback.
#[inline(always)]
fn follow<'a>(
    untrapped: &Untrapped,
    polls: bool,
    name: &str,
    call: impl Fn() -> Call<'a>,
) -> Option<Step> {
    let is_idle = || thread::get().is_none_or(|thread| thread.scopes.is_empty());
    let starts_feeding = !own().feeds_device.get()
        && devices::use_of(name) == Some(Use::Feed)
        && (is_idle() || context().is_some());
    // Nothing tells us of a change from outside the process, so look whenever the thread waits.
    let may_have_changed = (polls || own().looked_at.get() != REQUESTS_BY_ID.load(Relaxed))
        && (name == "futex" || WAITS.split_ascii_whitespace().any(|it| it == name));
    if starts_feeding || may_have_changed || local().attention.load(Relaxed) {
        own().feeds_device.set(own().feeds_device.get() || starts_feeding);
        look_at_self(untrapped, call().start);
    }
    let (thread, cycles) = between_callbacks(untrapped, || call().start)?;
    Some(cycles.follow(untrapped, thread, &call()))
}

#[inline(always)]
fn outside_cycles<'a>(untrapped: &Untrapped, name: &str, call: impl Fn() -> Call<'a>) -> Step {
    match thread::get().filter(|thread| !thread.scopes.is_empty()).map(|it| it.scopes.innermost()) {
        Some(_) if devices::serves_callbacks(name) => return Step::Allow(After::Nothing),
        Some(scope) if scope.context.is_some() && choice::are_checked() => {
            candidates::in_context(untrapped, scope.call, name, || call().arguments[0])
        }
        None if choice::are_checked()
            && !own().is_left_out.get()
            && !own().has_annotations.get() =>
        {
            candidates::outside(untrapped, &call())
        }
        _ => {}
    }
    Step::Judge([0; 2])
}

//! Calls whose arguments decide what they are.

use rtsan_core::calls::Class;
use rtsan_core::kind::Kind;

use crate::checks::trap::system_calls::writes_to_eventfd;
use crate::entry::call::Call;
use crate::sys::{Untrapped, local};

pub fn free(_: &Untrapped, call: &mut Call<'_>) {
    if call.arguments()[0] == 0 {
        call.site.class = Class::Harmless;
    }
}

pub fn write(untrapped: &Untrapped, call: &mut Call<'_>) {
    if local().is_checking() && writes_to_eventfd(untrapped, *call.arguments()) {
        call.site.class = Class::Unsafe(Kind::Wake);
    }
}

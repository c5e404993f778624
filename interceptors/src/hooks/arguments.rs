//! Calls whose arguments decide what they are.

use rtsan_core::kind::Kind;

use crate::call::{Call, Class};
use crate::trap::system_calls::writes_to_eventfd;

pub fn free(call: &mut Call<'_>) {
    if call.arguments()[0] == 0 {
        call.site.class = Class::Harmless;
    }
}

pub fn write(call: &mut Call<'_>) {
    if crate::arch::local().is_checking() && writes_to_eventfd(*call.arguments()) {
        call.site.class = Class::Unsafe(Kind::Wake);
    }
}

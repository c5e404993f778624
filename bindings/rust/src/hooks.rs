//! The runtime's entry points. Each function here gives one, or `None` without a runtime.

#![cfg_attr(not(feature = "std"), allow(dead_code))]

use core::ffi::c_char;

#[repr(C)]
pub struct RawViolation {
    pub function: *const c_char,
    pub kind: *const c_char,
    pub count: usize,
    pub id: u32,
}

#[repr(C)]
pub struct Capture {
    pub violations: *mut RawViolation,
    pub capacity: usize,
    pub length: usize,
    pub total: usize,
    pub for_the_runtime: [usize; 2],
}

macro_rules! hooks {
    ($($name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        $(
            #[inline(always)]
            pub fn $name() -> Option<unsafe extern "C" fn($($parameter),*) $(-> $result)?> {
                #[cfg(not(checkable))]
                return None;

                #[cfg(all(checkable, linked))]
                {
                    unsafe extern "C" {
                        #[link_name = concat!("__rtsan_", stringify!($name))]
                        fn hook($(_: $parameter),*) $(-> $result)?;
                    }
                    Some(hook)
                }

                #[cfg(all(checkable, not(linked)))]
                // SAFETY: the slot holds null or the runtime's function of this name and type. It
                // is written only while this module loads, before any of its code is called.
                unsafe { SLOTS.$name }
            }
        )*

        #[cfg(all(checkable, not(linked)))]
        struct Slots {
            $($name: Option<unsafe extern "C" fn($($parameter),*) $(-> $result)?>,)*
        }

        #[cfg(all(checkable, not(linked)))]
        static mut SLOTS: Slots = Slots { $($name: None,)* };

        /// Runs before the program's own constructors. It must stay in the module of `SLOTS`,
        /// whose object file is all that a C linker takes from a `staticlib`.
        #[cfg(all(checkable, not(linked)))]
        #[used]
        #[unsafe(link_section = ".init_array.00100")]
        static FILL_SLOTS: extern "C" fn() = {
            extern "C" fn fill_slots() {
                $(
                    let address = crate::lookup::address!(concat!("__rtsan_", stringify!($name)));
                    // SAFETY: the loader runs constructors one at a time, and the address is null
                    // or that of the runtime's function of this name.
                    unsafe { (&raw mut SLOTS.$name).cast::<*const ()>().write(address) };
                )*
            }
            fill_slots
        };
    };
}

hooks! {
    ensure_initialized();
    realtime_enter();
    realtime_exit();
    disable();
    enable();
    notify_blocking_call(*const c_char);
    notify_allocation(*const c_char);
    capture_begin(*mut Capture);
    capture_end(*mut Capture);
    describe(u32, *mut c_char, usize) -> usize;
}

/// Calls a hook if there is a runtime, and never as a tail call: the runtime ties a scope to the
/// frame that calls it.
macro_rules! call {
    ($hook:ident($($argument:expr),*)) => {
        if let Some(hook) = $crate::hooks::$hook() {
            $crate::hooks::unlikely();
            hook($($argument),*);
            #[cfg(checkable)]
            core::arch::asm!("", options(nomem, nostack, preserves_flags));
        }
    };
}
pub(crate) use call;

/// Keeps the calls out of the dormant path, which is the one that ships.
#[cfg_attr(not(linked), cold)]
#[inline(always)]
pub fn unlikely() {}

//! Lets a test collect a thread's violations instead of having them reported. `rtsan.h` declares
//! the same structures.

use std::cell::Cell;
use std::ffi::{CString, c_char};

use rtsan_core::record::EntryId;

use super::reporter;
use super::stacks::{Cause, RecordedStack};
use crate::sys::Private;
use crate::sys::index::Index;
use crate::sys::local::per_thread;

#[repr(C)]
pub struct Capture {
    violations: *mut Captured,
    capacity: usize,
    length: usize,
    total: usize,
    outer: *mut Capture,
    /// The outermost stack pointer at which `setjmp` was called during the capture.
    jump_limit: usize,
}

#[repr(C)]
struct Captured {
    function: *const c_char,
    kind: *const c_char,
    count: usize,
    id: u32,
}

/// The function and kind of each captured stack, as strings that live for good.
static NAMES: Index<[CString; 2]> = Index::new();

per_thread!(fn innermost() -> Cell<*mut Capture> = "__rtsan_capture");

#[inline]
pub fn is_on() -> bool {
    !innermost().get().is_null()
}

/// # Safety
/// `capture` and its array stay valid until [`end`].
pub unsafe fn begin(capture: *mut Capture) {
    // SAFETY: the caller vouches for the pointer.
    if let Some(fields) = unsafe { capture.as_mut() } {
        (fields.length, fields.total, fields.jump_limit) = (0, 0, 0);
        fields.outer = innermost().replace(capture);
    }
}

/// # Safety
/// `capture` was given to [`begin`] on this thread.
pub unsafe extern "C" fn end(capture: *mut Capture) {
    // SAFETY: the caller vouches for the pointer.
    if let Some(fields) = unsafe { capture.as_ref() } {
        innermost().set(fields.outer);
    }
}

/// Ends the captures that an exiting thread has left open. Their memory may be gone.
pub fn detach() {
    innermost().set(std::ptr::null_mut());
}

/// Called by `setjmp` from the frame at `sp`.
pub fn mark_jump_target(sp: usize) {
    let mut next = innermost().get();
    // SAFETY: the program keeps its open captures valid.
    while let Some(capture) = unsafe { next.as_mut() } {
        capture.jump_limit = capture.jump_limit.max(sp);
        next = capture.outer;
    }
}

/// Ends the captures that a `longjmp` to the frame at `sp` leaves, as a failed assertion does in
/// many C test frameworks. Their memory is about to go.
pub fn jump_to(sp: usize) {
    // SAFETY: the program keeps its open captures valid.
    while let Some(left) = unsafe { innermost().get().as_ref() }.filter(|it| it.jump_limit < sp) {
        innermost().set(left.outer);
    }
}

pub(super) fn add(private: &Private, stack: &RecordedStack, cause: &Cause<'_>) {
    let id = stack.id.0.get();
    // SAFETY: the program keeps the capture valid, and the first `length` elements are ours.
    let Some(capture) = (unsafe { innermost().get().as_mut() }) else { return };
    capture.total += 1;
    // SAFETY: as above.
    let mut filled =
        (0..capture.length).map(|index| unsafe { &mut *capture.violations.add(index) });
    let names = || {
        let names = [cause.function, <&str>::from(cause.kind).as_bytes()];
        Some(names.map(|name| CString::new(name).unwrap_or_default()))
    };
    if let Some(same) = filled.find(|violation| violation.id == id) {
        same.count += 1;
    } else if capture.length < capture.capacity
        && let Some([function, kind]) =
            NAMES.get_or_insert(private, rtsan_core::hash::mix(0, id.into()), names)
    {
        let violation = Captured { function: function.as_ptr(), kind: kind.as_ptr(), count: 1, id };
        // SAFETY: the array has room for `capacity` elements.
        unsafe { capture.violations.add(capture.length).write(violation) };
        capture.length += 1;
    }
}

/// Writes the report of a captured violation as `snprintf` would.
///
/// # Safety
/// `buffer` has room for `size` bytes.
pub unsafe fn describe(private: &Private, id: u32, buffer: *mut c_char, size: usize) -> usize {
    let text = EntryId::from_word(id.into()).and_then(|id| reporter::describe(private, id));
    let text = text.unwrap_or_default();
    if let Some(room) = size.checked_sub(1) {
        let length = text.len().min(room);
        // SAFETY: the text and its terminator fit in the buffer.
        unsafe {
            buffer.copy_from_nonoverlapping(text.as_ptr().cast(), length);
            buffer.add(length).write(0);
        }
    }
    text.len()
}

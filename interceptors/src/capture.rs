//! Lets a test collect a thread's violations instead of having them reported. `rtsan.h` declares
//! the same structures.

use std::ffi::{CString, c_char};

use rtsan_core::channel::EntryId;

use crate::private::privately;
use crate::thread::{self, Thread};
use crate::violation::{Cause, Known};
use crate::{arena, index::Index, reporter};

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

/// # Safety
/// `capture` and its array stay valid until [`end`].
pub unsafe extern "C" fn begin(capture: *mut Capture) {
    // SAFETY: the caller vouches for the pointer.
    if let (Some(thread), Some(fields)) = (thread::current(), unsafe { capture.as_mut() }) {
        (fields.length, fields.total, fields.outer) = (0, 0, thread.capture.get());
        fields.jump_limit = 0;
        thread.capture.set(capture);
    }
}

/// # Safety
/// `capture` was given to [`begin`] on this thread.
pub unsafe extern "C" fn end(capture: *mut Capture) {
    // SAFETY: the caller vouches for the pointer.
    if let (Some(thread), Some(fields)) = (thread::current(), unsafe { capture.as_ref() }) {
        thread.capture.set(fields.outer);
    }
}

/// Called by `setjmp` from the frame at `sp`.
pub fn mark_jump_target(thread: &Thread, sp: usize) {
    let mut next = thread.capture.get();
    // SAFETY: the program keeps its open captures valid.
    while let Some(capture) = unsafe { next.as_mut() } {
        capture.jump_limit = capture.jump_limit.max(sp);
        next = capture.outer;
    }
}

/// Ends the captures that a `longjmp` to the frame at `sp` leaves, as a failed assertion does in
/// many C test frameworks. Their memory is about to go.
pub fn jump_to(thread: &Thread, sp: usize) {
    // SAFETY: the program keeps its open captures valid.
    while let Some(left) = unsafe { thread.capture.get().as_ref() }.filter(|it| it.jump_limit < sp)
    {
        thread.capture.set(left.outer);
    }
}

pub fn add(thread: &Thread, known: &Known, cause: &Cause<'_>) {
    let id = known.id.0.get();
    privately(|| {
        // SAFETY: the program keeps the capture valid, and the first `length` elements are ours.
        let Some(capture) = (unsafe { thread.capture.get().as_mut() }) else { return };
        capture.total += 1;
        // SAFETY: as above.
        let mut filled =
            (0..capture.length).map(|index| unsafe { &mut *capture.violations.add(index) });
        if let Some(same) = filled.find(|violation| violation.id == id) {
            same.count += 1;
        } else if capture.length < capture.capacity
            && let Some([function, kind]) = names(id, cause)
        {
            let violation =
                Captured { function: function.as_ptr(), kind: kind.as_ptr(), count: 1, id };
            // SAFETY: the array has room for `capacity` elements.
            unsafe { capture.violations.add(capture.length).write(violation) };
            capture.length += 1;
        }
    });
}

fn names(id: u32, cause: &Cause<'_>) -> Option<&'static [CString; 2]> {
    let key = rtsan_core::hash::mix(0, id.into());
    NAMES.get(key).or_else(|| {
        let names = [cause.function, <&str>::from(cause.kind).as_bytes()]
            .map(|name| CString::new(name).unwrap_or_default());
        Some(NAMES.insert(key, arena::keep(names)?))
    })
}

/// Writes the report of a captured violation as `snprintf` would.
///
/// # Safety
/// `buffer` has room for `size` bytes.
pub unsafe extern "C" fn describe(id: u32, buffer: *mut c_char, size: usize) -> usize {
    privately(|| {
        let text =
            id.try_into().ok().and_then(|id| reporter::describe(EntryId(id))).unwrap_or_default();
        if let Some(room) = size.checked_sub(1) {
            let length = text.len().min(room);
            // SAFETY: the text and its terminator fit in the buffer.
            unsafe {
                buffer.copy_from_nonoverlapping(text.as_ptr().cast(), length);
                buffer.add(length).write(0);
            }
        }
        text.len()
    })
}

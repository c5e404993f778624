//! The runtime's own `memcpy` and its kin, which the compiler may call from any line.
//!
//! glibc's clear the upper halves of the vector registers, where a patched function may have its
//! arguments or its result. So the stubs give these the standard names, hidden from the program.
//! They use no iterators, which an unoptimized build would move with `memcpy`.

use std::ffi::c_int;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::compiler_fence;

#[repr(C, packed)]
struct Chunk(u128);

const CHUNK_BYTES: usize = size_of::<Chunk>();

/// Keeps the compiler from turning a loop back into a call of the function that holds it.
#[inline(always)]
fn stay_a_loop() {
    compiler_fence(SeqCst);
}

/// `memcpy` and `memmove`.
///
/// # Safety
/// As for `memmove`.
pub unsafe extern "C" fn copy(to: *mut u8, from: *const u8, bytes: usize) -> *mut u8 {
    let is_backwards = to.addr().wrapping_sub(from.addr()) < bytes;
    let mut left = bytes;
    while left > 0 {
        let step = if left < CHUNK_BYTES { 1 } else { CHUNK_BYTES };
        let at = if is_backwards { left - step } else { bytes - left };
        // SAFETY: both ranges are valid, and the direction has left these bytes as they were.
        unsafe {
            match step {
                1 => *to.add(at) = *from.add(at),
                _ => (*to.add(at).cast::<Chunk>()).0 = (*from.add(at).cast::<Chunk>()).0,
            }
        }
        left -= step;
        stay_a_loop();
    }
    to
}

/// # Safety
/// As for `memset`.
pub unsafe extern "C" fn fill(to: *mut u8, byte: c_int, bytes: usize) -> *mut u8 {
    let (byte, mut at) = (byte as u8, 0);
    while bytes - at >= CHUNK_BYTES {
        // SAFETY: the chunk is in the range.
        unsafe { (*to.add(at).cast::<Chunk>()).0 = u128::MAX / 255 * byte as u128 };
        at += CHUNK_BYTES;
        stay_a_loop();
    }
    while at < bytes {
        // SAFETY: the byte is in the range.
        unsafe { *to.add(at) = byte };
        at += 1;
        stay_a_loop();
    }
    to
}

/// `memcmp` and `bcmp`.
///
/// # Safety
/// As for `memcmp`.
pub unsafe extern "C" fn compare(one: *const u8, other: *const u8, bytes: usize) -> c_int {
    let mut at = 0;
    // SAFETY: every read is in both ranges.
    unsafe {
        while bytes - at >= CHUNK_BYTES
            && (*one.add(at).cast::<Chunk>()).0 == (*other.add(at).cast::<Chunk>()).0
        {
            at += CHUNK_BYTES;
        }
        while at < bytes && *one.add(at) == *other.add(at) {
            at += 1;
            stay_a_loop();
        }
        if at == bytes { 0 } else { *one.add(at) as c_int - *other.add(at) as c_int }
    }
}

/// # Safety
/// As for `strlen`.
pub unsafe extern "C" fn length(string: *const u8) -> usize {
    let mut at = 0;
    // SAFETY: the string is terminated.
    while unsafe { *string.add(at) } != 0 {
        at += 1;
        stay_a_loop();
    }
    at
}

#[test]
fn they_do_what_the_standard_library_does() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let mut model: [u8; 160] = std::array::from_fn(|_| random.u8(..40).saturating_sub(37) * 99);
        let (mut ours, [to, from, bytes]) = (model, [(); 3].map(|()| random.usize(..80)));
        let (start, byte) = (ours.as_mut_ptr(), random.u8(..));
        // SAFETY: each range is in the array, which ends in a zero before `length` reads it.
        unsafe {
            let order = model[to..][..bytes].cmp(&model[from..][..bytes]);
            assert_eq!(compare(start.add(to), start.add(from), bytes).cmp(&0), order);
            fill(start.add(from), byte.into(), to);
            model[from..][..to].fill(byte);
            assert_eq!(copy(start.add(to), start.add(from / 2), bytes), start.add(to));
            model.copy_within(from / 2..from / 2 + bytes, to);
            (*start.add(159), model[159]) = (0, 0);
            assert_eq!(Some(length(start.add(to))), model[to..].iter().position(|&it| it == 0));
        }
        assert_eq!(ours, model);
    }
}

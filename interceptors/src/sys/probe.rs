//! Reading memory that may not be there.

use syscalls::{Errno, Sysno, syscall};

use super::Untrapped;

/// Has the kernel read the word that holds `address`, by a futex call that wakes and moves nobody.
/// Every sandbox allows futexes.
#[cold]
#[inline(never)]
pub fn is_readable(_: &Untrapped, address: usize) -> bool {
    let (operation, other) = (libc::FUTEX_CMP_REQUEUE | libc::FUTEX_PRIVATE_FLAG, 0_u32);
    // SAFETY: the call only compares the word, and fails if it cannot.
    let result = unsafe {
        syscall!(Sysno::futex, address & !3, operation, 0, 0, &raw const other, u32::MAX)
    };
    result != Err(Errno::EFAULT)
}

/// The words at `address`, which the program passed and may have got wrong.
pub fn read<const N: usize>(untrapped: &Untrapped, address: usize) -> Option<[usize; N]> {
    let last = address.checked_add(size_of::<[usize; N]>() - 1).filter(|_| address != 0)?;
    let is_there = is_readable(untrapped, address) && is_readable(untrapped, last);
    // SAFETY: both ends can be read, and they are less than a page apart.
    is_there.then(|| unsafe { (address as *const [usize; N]).read_unaligned() })
}

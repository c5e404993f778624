//! The memory of a paused process.

use std::io;

use rtsan_core::record::Pause;
use rtsan_scan::Memory;

/// So much of the thread's stack is copied, so that the thread can go on.
const STACK_BYTES: usize = 64 << 10;

/// Reads with `process_vm_readv`, which unlike `/proc/PID/mem` never touches a device's registers.
pub struct ProcessMemory {
    pid: libc::pid_t,
    stack_start: u64,
    stack: Vec<u8>,
}

impl ProcessMemory {
    /// None if the thread has stopped waiting, or its `pid` means another process here.
    pub fn of(pause: &Pause<'_>) -> io::Result<Option<Self>> {
        let mut memory = Self {
            pid: pause.pid.cast_signed(),
            stack_start: pause.registers_at,
            stack: Vec::new(),
        };
        let expected = Vec::from_iter(pause.registers.iter().flat_map(|word| word.to_ne_bytes()));
        let (mut stack, mut found) = (vec![0; STACK_BYTES], vec![0; expected.len()]);
        let length = memory.read_some(pause.registers_at, &mut stack)?;
        stack.truncate(length);
        memory.read_some(pause.registers_at, &mut found)?;
        memory.stack = stack;
        Ok((found == expected).then_some(memory))
    }

    /// Returns how many bytes there were before the end of their mapping.
    fn read_some(&self, address: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let local = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
        let remote = libc::iovec { iov_base: address as *mut _, ..local };
        // SAFETY: the kernel writes only to `buffer`, and checks the other process's addresses.
        let read = unsafe { libc::process_vm_readv(self.pid, &local, 1, &remote, 1, 0) };
        usize::try_from(read).map_err(|_| io::Error::last_os_error())
    }
}

impl Memory for ProcessMemory {
    fn read(&self, address: u64, buffer: &mut [u8]) -> bool {
        let is_whole = self.read_some(address, buffer).is_ok_and(|length| length == buffer.len());
        let start = address.max(self.stack_start);
        let (to, from) = ((start - address) as usize, (start - self.stack_start) as usize);
        if let Some((to, from)) = buffer.get_mut(to..).zip(self.stack.get(from..)) {
            to.iter_mut().zip(from).for_each(|(byte, copy)| *byte = *copy);
        }
        is_whole
    }
}

//! An intercepted call, as a hook sees it.

use syscalls::{Errno, Sysno};

use crate::detect::site::Site;
use crate::sys::arch::Registers;
use crate::sys::{Start, Untrapped};

/// Sees a call first. It may change the arguments and the site, or set a replacement.
pub type Hook = fn(&Untrapped, &mut Call<'_>);

pub struct Call<'a> {
    pub registers: &'a mut Registers,
    pub site: Site,
    /// Runs unchecked in place of the real function, once the call is judged.
    pub replacement: Option<fn(&mut Call<'_>) -> usize>,
    /// The call jumps, maybe out of a signal handler that interrupted our code.
    pub leaves_our_code: bool,
    /// What the function does is checked even if the call itself is judged.
    pub stays_checked: bool,
    /// What `syscall` is asked to do, if that is the function.
    pub system_call: Option<Sysno>,
}

impl<'a> Call<'a> {
    #[inline(always)]
    pub fn new(registers: &'a mut Registers, site: Site) -> Self {
        Self {
            registers,
            site,
            replacement: None,
            leaves_our_code: false,
            stays_checked: false,
            system_call: None,
        }
    }

    #[inline]
    pub fn arguments(&mut self) -> &mut [usize; 6] {
        self.registers.arguments()
    }

    #[inline]
    pub fn start(&self) -> Start {
        Start::caller(self.registers.caller())
    }

    /// The name of the function, or for `syscall` that of the system call.
    #[inline]
    pub fn name(&self) -> &'static str {
        self.system_call.map_or(self.site.name, |call| call.name())
    }

    /// That [name](Self::name), and the arguments that go with it.
    #[inline]
    pub fn meant(&self) -> (&'static str, [usize; 6]) {
        let first = usize::from(self.system_call.is_some());
        // SAFETY: `syscall` itself reads a seventh, whether or not it was passed.
        (self.name(), std::array::from_fn(|at| unsafe { self.registers.argument(first + at) }))
    }

    #[inline]
    fn seventh_argument(&self) -> usize {
        // SAFETY: `syscall` itself reads it, whether or not it was passed.
        self.system_call.map_or(0, |_| unsafe { self.registers.argument(6) })
    }

    /// Calls the real function, which takes nothing but integers and pointers.
    #[inline]
    pub fn forward(&mut self) -> usize {
        type Real = extern "C-unwind" fn(usize, usize, usize, usize, usize, usize, usize) -> usize;
        let [a, b, c, d, e, f] = *self.arguments();
        // SAFETY: this is the call that the program made. A function ignores the arguments that it
        // does not take.
        let real = unsafe { std::mem::transmute::<usize, Real>(self.site.target) };
        real(a, b, c, d, e, f, self.seventh_argument())
    }
}

pub fn as_libc_returns(result: Result<usize, Errno>) -> usize {
    result.unwrap_or_else(|error| {
        errno::set_errno(errno::Errno(error.into_raw()));
        usize::MAX
    })
}

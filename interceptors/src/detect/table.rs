//! The rows of `libc.table`, and the real function behind each stub.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use rtsan_core::calls::Class;
use rtsan_core::kind::Kind;

use super::site::Site;
use crate::loader;
use crate::state::notice;
use crate::sys::{Private, arch, process, stderr, untrapped};

include!(concat!(env!("OUT_DIR"), "/rows.rs"));

/// The real functions. A stub whose slot is still zero takes the slow path, which fills it.
pub static SLOTS: [AtomicUsize; COUNT] = [const { AtomicUsize::new(0) }; COUNT];

/// Where the real function is kept instead, for a stub that must always take the slow path.
static DIVERTED: [AtomicUsize; COUNT] = [const { AtomicUsize::new(0) }; COUNT];
const UNRESOLVED: usize = 1;

/// Another interposer comes between us and libc, and may do anything.
static INTERPOSED: [AtomicBool; COUNT] = [const { AtomicBool::new(false) }; COUNT];

struct Row {
    name: Word,
    version: Word,
    reported_as: Word,
    class: Class,
    hook: Option<u8>,
    tail: bool,
    gated: bool,
    direct: bool,
}

/// The start and length of a part of `TEXT`.
struct Word(u16, u8);

impl Word {
    #[inline]
    fn text(&self) -> &'static str {
        let start = usize::from(self.0);
        // SAFETY: the build script took these from a word that it had put there.
        unsafe { TEXT.get_unchecked(start..start + usize::from(self.1)) }
    }
}

/// Has the stubs of these names take the slow path from now on, on every thread.
pub fn divert(names: &str) {
    names.split_ascii_whitespace().flat_map(Symbol::versions_of).for_each(Symbol::divert);
}

/// What a forked child looks up is lost with it, and costs it a page fault in each library on the
/// way. So a program that forks often, such as a test runner, looks everything up for them.
pub fn watch_forks(_: &Private) {
    /// This many children waste about as much time as that takes.
    const FORKS: usize = 16;
    extern "C" fn before_fork() {
        static SO_FAR: AtomicUsize = AtomicUsize::new(0);
        if SO_FAR.fetch_add(1, Relaxed) == FORKS {
            // Any other would take the loader's lock.
            let is_libcs = |symbol: &Symbol| loader::libc_defines(symbol.name(), symbol.version());
            for symbol in Symbol::all().filter(is_libcs) {
                symbol.real();
            }
        }
    }
    // SAFETY: the handler stays loaded.
    unsafe { libc::pthread_atfork(Some(before_fork), None, None) };
}

/// One version of one name.
#[derive(Clone, Copy)]
pub struct Symbol(usize);

impl Symbol {
    #[inline]
    pub fn numbered(index: usize) -> Option<Self> {
        (index < COUNT).then_some(Self(index))
    }

    pub fn all() -> impl Iterator<Item = Self> {
        (0..COUNT).map(Self)
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::versions_of(name).next()
    }

    fn versions_of(name: &str) -> impl Iterator<Item = Self> {
        let order = move |&index: &u16| Self(index.into()).name().cmp(name);
        let from_first = BY_NAME.iter().skip(BY_NAME.partition_point(|index| order(index).is_lt()));
        from_first.take_while(move |index| order(index).is_eq()).map(|&index| Self(index.into()))
    }

    pub fn name(self) -> &'static str {
        ROWS[self.0].name.text()
    }

    pub fn version(self) -> Option<&'static str> {
        Some(ROWS[self.0].version.text()).filter(|version| !version.is_empty())
    }

    pub fn stub(self) -> usize {
        (&raw const arch::__rtsan_stub_0).addr() + self.0 * arch::STUB_BYTES
    }

    /// The function that the program would call without us.
    #[inline]
    pub fn real(self) -> Option<usize> {
        Some(SLOTS[self.0].load(Relaxed)).filter(|&real| real != 0).or_else(|| self.resolve())
    }

    fn divert(self) {
        let real = SLOTS[self.0].load(Relaxed).max(UNRESOLVED);
        if DIVERTED[self.0].compare_exchange(0, real, Relaxed, Relaxed).is_ok() {
            SLOTS[self.0].store(0, Relaxed);
        }
    }

    #[cold]
    fn resolve(self) -> Option<usize> {
        let (slot, empty) = match DIVERTED[self.0].load(Relaxed) {
            0 => (&SLOTS[self.0], 0),
            UNRESOLVED => (&DIVERTED[self.0], UNRESOLVED),
            real => return Some(real),
        };
        let real = loader::next_definition(self.name(), self.version())?;
        INTERPOSED[self.0].store(loader::find(real).is_some_and(|it| !it.is_glibc()), Relaxed);
        // The first answer stands: by now we may have pointed the definition at this very stub.
        Some(slot.compare_exchange(empty, real, Relaxed, Relaxed).err().unwrap_or(real))
    }

    #[inline]
    pub fn site(self) -> Site {
        self.site_for(self.real().unwrap_or_else(|| self.fail_as_missing()))
    }

    #[cold]
    fn fail_as_missing(self) -> ! {
        // There our stubs have displaced libc's functions, so we cannot even allocate.
        if loader::is_static_program() {
            let line =
                b"rtsan: a statically linked program cannot be checked: link libc dynamically\n";
            let _ = rustix::io::write(stderr::descriptor(libc::STDERR_FILENO), line);
            process::exit(rtsan_core::status::OWN_FAILURE);
        }
        let sentence = format_args!("the program calls {}, which no library defines", self.name());
        untrapped(|untrapped| notice::fail(untrapped, sentence))
    }

    /// How this row intercepts `target`, which need not be the function in its slot.
    #[inline]
    pub fn site_for(self, target: usize) -> Site {
        let row = &ROWS[self.0];
        Site {
            target,
            address: self.stub(),
            name: row.reported_as.text(),
            class: row.class,
            hook: row.hook,
            tail: row.tail,
            gated: row.gated,
            direct: row.direct && !INTERPOSED[self.0].load(Relaxed),
            context: None,
        }
    }
}

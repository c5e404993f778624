//! C function pointers that can be called, made from closures, and replaced where they are stored.

use std::marker::PhantomData;
use std::num::NonZeroUsize;

use rtsan_core::hash::mix;

use crate::checks::privately;
use crate::detect::overwrite::overwrite;
use crate::detect::site::or_give_up;
use crate::sys::index::Index;
use crate::sys::thunk::{self, Word};

/// A pointer to a C function whose signature is `S`, written `fn(A, B) -> R`.
///
/// Making one is unsafe and calling it is not: whoever makes it promises that it only gets what
/// its API allows, which here is nearly always what the program passed to us.
#[repr(transparent)]
pub struct Function<S>(NonZeroUsize, PhantomData<S>);

impl<S> Clone for Function<S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S> Copy for Function<S> {}

impl<S> PartialEq for Function<S> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

/// What a thunk carries for a closure that captures something. One that captures nothing needs
/// only its word, so more instances and more reloads of a plugin need no more thunks.
struct Closure<Body> {
    word: usize,
    body: Body,
}

/// The word that each of our thunks was made with.
static WORDS: Index<usize> = Index::new();

impl<S> Function<S> {
    /// # Safety
    /// `address` is null, or a function of this signature that will be called as its API allows.
    pub unsafe fn at(address: usize) -> Option<Self> {
        Some(Self(NonZeroUsize::new(address)?, PhantomData))
    }

    pub fn address(self) -> usize {
        self.0.get()
    }

    fn word(self) -> Option<usize> {
        WORDS.get(mix(0, self.address() as u64)).copied()
    }

    pub fn is_wrapper(self) -> bool {
        self.word().is_some()
    }

    /// The address of the program's own function, if this is a wrapper of it or the function itself.
    pub fn code(self) -> usize {
        self.word().unwrap_or(self.address())
    }

    /// A function that jumps to `entry`, which gets `word` and `body` back from [`unpack`].
    fn make<Body>(entry: usize, word: usize, body: Body) -> Option<Self> {
        privately(|private| {
            let carried = match size_of::<Body>() {
                0 => word,
                _ => Box::into_raw(Box::new(Closure { word, body })).expose_provenance(),
            };
            let address = or_give_up(private, thunk::new(private, entry, carried))?;
            WORDS.get_or_insert(private, mix(0, address as u64), || Some(word));
            Some(Self(NonZeroUsize::new(address)?, PhantomData))
        })
    }
}

/// # Safety
/// A thunk that [`Function::make`] made for a `Body` carried the word.
#[inline(always)]
unsafe fn unpack<Body>(carried: Word) -> (usize, &'static Body) {
    // SAFETY: a closure is never freed, and one without a size may be anywhere.
    unsafe {
        if size_of::<Body>() == 0 {
            return (carried.get(), &*std::ptr::dangling());
        }
        let closure = &*(carried.get() as *const Closure<Body>);
        (closure.word, &closure.body)
    }
}

/// The type of a field that holds a C function pointer, as we or a binding crate declare it.
pub trait Field {
    type Signature;
}

impl<S> Field for Option<Function<S>> {
    type Signature = S;
}

/// Where a plugin keeps a function pointer, in a descriptor or a vtable.
///
/// We replace the pointer in place. A copy of the table would have another address and lack what
/// lies around it (a derived class, RTTI, further methods), and plugins rely on both.
pub struct Slot<S>(*const Option<Function<S>>);

impl<S> Slot<S> {
    /// # Safety
    /// `field` outlives the slot, and what it holds meets the terms of [`Function::at`].
    pub unsafe fn at<F: Field<Signature = S>>(field: *const F) -> Self {
        Self(field.cast())
    }

    pub fn get(&self) -> Option<Function<S>> {
        // SAFETY: by `at`, the field is live and holds a nullable pointer of this signature.
        unsafe { self.0.read_volatile() }
    }

    fn replace(&self, wrap: impl FnOnce(Function<S>) -> Function<S>) {
        let Some(original) = self.get() else { return };
        let wrapper = wrap(original);
        if wrapper != original {
            // SAFETY: the field is live, and the wrapper can stand in for what it held.
            unsafe { overwrite(self.0 as usize, wrapper.address()) };
        }
    }
}

macro_rules! arity {
    ($($argument:ident: $Argument:ident),*) => {
        impl<$($Argument,)* R> Field for Option<unsafe extern "C" fn($($Argument),*) -> R> {
            type Signature = fn($($Argument),*) -> R;
        }

        impl<$($Argument,)* R> Field for unsafe extern "system" fn($($Argument),*) -> R {
            type Signature = fn($($Argument),*) -> R;
        }

        #[allow(dead_code, clippy::too_many_arguments, reason = "the same for every arity")]
        impl<$($Argument,)* R> Function<fn($($Argument),*) -> R> {
            #[inline(always)]
            pub fn call(self, $($argument: $Argument),*) -> R {
                // SAFETY: it has this signature, and its maker vouched for the arguments.
                unsafe {
                    let function: unsafe extern "C-unwind" fn($($Argument),*) -> R =
                        std::mem::transmute(self.address());
                    function($($argument),*)
                }
            }

            /// A C function that calls `body` with `word` before its own arguments.
            pub fn new<Body>(word: usize, body: Body) -> Option<Self>
            where
                Body: Fn(usize, $($Argument),*) -> R + Sync + 'static,
            {
                extern "C-unwind" fn entry<Body, $($Argument,)* R>(
                    $($argument: $Argument,)*
                    _: Word,
                    _: Word,
                    _: Word,
                    carried: Word,
                ) -> R
                where
                    Body: Fn(usize, $($Argument),*) -> R + 'static,
                {
                    // SAFETY: only the thunk from `make` leads here.
                    let (word, body) = unsafe { unpack::<Body>(carried) };
                    body(word, $($argument),*)
                }
                Self::make(entry::<Body, $($Argument,)* R> as *const () as usize, word, body)
            }

            /// A stand-in that calls `body` with this function before its own arguments. One of
            /// our wrappers stays as it is: tables are met many times, and APIs call themselves.
            pub fn wrap<Body>(self, body: Body) -> Self
            where
                Body: Fn(Self, $($Argument),*) -> R + Sync + 'static,
            {
                if self.is_wrapper() {
                    return self;
                }
                let wrapper = Self::new(self.address(), move |word, $($argument),*| {
                    // SAFETY: the word is this function's address, which is not null.
                    body(unsafe { Self::at(word).unwrap_unchecked() }, $($argument),*)
                });
                wrapper.unwrap_or(self)
            }
        }

        #[allow(dead_code, reason = "the same for every arity")]
        impl<$($Argument,)* R> Slot<fn($($Argument),*) -> R> {
            /// Wraps the function in the slot, if there is one.
            pub fn wrap<Body>(&self, body: Body)
            where
                Body: Fn(Function<fn($($Argument),*) -> R>, $($Argument),*) -> R + Sync + 'static,
            {
                self.replace(|original| original.wrap(body));
            }
        }
    };
}

arity!();
arity!(a: A);
arity!(a: A, b: B);
arity!(a: A, b: B, c: C);
arity!(a: A, b: B, c: C, d: D);
arity!(a: A, b: B, c: C, d: D, e: E);
arity!(a: A, b: B, c: C, d: D, e: E, f: F);
arity!(a: A, b: B, c: C, d: D, e: E, f: F, g: G, h: H);

/// An `EntryPoint` for a function. `$wrap` takes the library and the function and returns its
/// stand-in; the signature that it names must be the one in the API's header.
macro_rules! entry_point {
    ($symbol:expr, $wrap:expr) => {
        $crate::detect::redirect::EntryPoint {
            symbol: $symbol,
            wrap: |library, address| {
                // SAFETY: the symbol's name fixes its signature, and wrappers forward their calls.
                let original = unsafe { $crate::detect::audio::function::Function::at(address) };
                original.map_or(address, |original| $wrap(library, original).address())
            },
        }
    };
}

pub(super) use entry_point;

//! C function pointers that can be called, made from closures, and replaced where they are stored.

use std::marker::PhantomData;
use std::num::NonZeroUsize;

use rtsan_core::hash::mix;

use super::overwrite::overwrite;
use super::site::or_give_up;
use crate::checks::privately;
use crate::loader::Loaded;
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

/// A type such as `fn(A, B) -> R`, which describes a C function.
pub trait Signature: 'static {
    /// A tuple.
    type Arguments: Copy;
    type Result;

    /// # Safety
    /// `address` is a function of this signature, which can take the arguments.
    unsafe fn call(address: usize, arguments: Self::Arguments) -> Self::Result;

    /// The function that the thunk of a `Body` jumps to.
    fn entry<Body: Fn(usize, Self::Arguments) -> Self::Result + 'static>() -> usize;
}

pub type Arguments<S> = <S as Signature>::Arguments;

/// A call that a wrapper has caught, and has yet to pass on.
pub struct Call<S: Signature> {
    pub function: Function<S>,
    arguments: S::Arguments,
}

impl<S: Signature> Call<S> {
    #[inline(always)]
    pub fn pass_on(&self) -> S::Result {
        self.function.call(self.arguments)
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

impl<S: Signature> Function<S> {
    /// # Safety
    /// `address` is null, or a function of this signature that will be called as its API allows.
    pub unsafe fn at(address: usize) -> Option<Self> {
        Some(Self(NonZeroUsize::new(address)?, PhantomData))
    }

    /// A function that `library` exports.
    ///
    /// # Safety
    /// As for [`at`](Self::at).
    pub unsafe fn of(library: &Loaded<'_>, symbol: &str) -> Option<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::at(library.symbol(symbol)?) }
    }

    #[inline(always)]
    pub fn call(self, arguments: S::Arguments) -> S::Result {
        // SAFETY: it has this signature, and its maker vouched for the arguments.
        unsafe { S::call(self.address(), arguments) }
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

    /// A C function that calls `body` with `word` and its own arguments.
    pub fn new<Body>(word: usize, body: Body) -> Option<Self>
    where
        Body: Fn(usize, S::Arguments) -> S::Result + Sync + 'static,
    {
        privately(|private| {
            let carried = match size_of::<Body>() {
                0 => word,
                _ => Box::into_raw(Box::new(Closure { word, body })).expose_provenance(),
            };
            let address = or_give_up(private, thunk::new(private, S::entry::<Body>(), carried))?;
            WORDS.get_or_insert(private, mix(0, address as u64), || Some(word));
            Some(Self(NonZeroUsize::new(address)?, PhantomData))
        })
    }

    /// A stand-in that gives each call to `body`. One of our wrappers stays as it is: tables are
    /// met many times, and APIs call themselves.
    pub fn wrap(self, body: impl Fn(Call<S>, S::Arguments) -> S::Result + Sync + 'static) -> Self {
        if self.is_wrapper() {
            return self;
        }
        let wrapper = Self::new(self.address(), move |word, arguments| {
            // SAFETY: the word is this function's address, which is not null.
            let function = unsafe { Self::at(word).unwrap_unchecked() };
            body(Call { function, arguments }, arguments)
        });
        wrapper.unwrap_or(self)
    }
}

/// # Safety
/// A thunk that [`Function::new`] made for a `Body` carried the word.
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

impl<S: Signature> Slot<S> {
    /// # Safety
    /// `field` outlives the slot, and what it holds meets the terms of [`Function::at`].
    pub unsafe fn at<F: Field<Signature = S>>(field: *const F) -> Self {
        Self(field.cast())
    }

    pub fn get(&self) -> Option<Function<S>> {
        // SAFETY: by `at`, the field is live and holds a nullable pointer of this signature.
        unsafe { self.0.read_volatile() }
    }

    /// Wraps the function in the slot, if there is one.
    pub fn wrap(&self, body: impl Fn(Call<S>, S::Arguments) -> S::Result + Sync + 'static) {
        let Some(original) = self.get() else { return };
        let wrapper = original.wrap(body);
        if wrapper != original {
            // SAFETY: the field is live, and the wrapper can stand in for what it held.
            unsafe { overwrite(self.0 as usize, wrapper.address()) };
        }
    }
}

/// The [`Slot`] that is a field behind a raw pointer. It needs an `unsafe` block.
macro_rules! slot {
    ($pointer:ident.$($field:tt)+) => {
        $crate::detect::pointer::Slot::at(&raw const (*$pointer).$($field)+)
    };
}
pub(super) use slot;

macro_rules! arity {
    ($($argument:ident: $Argument:ident),*) => {
        impl<$($Argument,)* R> Field for Option<unsafe extern "C" fn($($Argument),*) -> R> {
            type Signature = fn($($Argument),*) -> R;
        }

        impl<$($Argument,)* R> Field for unsafe extern "system" fn($($Argument),*) -> R {
            type Signature = fn($($Argument),*) -> R;
        }

        impl<$($Argument: Copy + 'static,)* R: 'static> Signature for fn($($Argument),*) -> R {
            type Arguments = ($($Argument,)*);
            type Result = R;

            #[inline(always)]
            unsafe fn call(address: usize, ($($argument,)*): Self::Arguments) -> R {
                // SAFETY: the caller's promise.
                unsafe {
                    let function: extern "C-unwind" fn($($Argument),*) -> R =
                        std::mem::transmute(address);
                    function($($argument),*)
                }
            }

            fn entry<Body: Fn(usize, Self::Arguments) -> R + 'static>() -> usize {
                extern "C-unwind" fn entry<Body, $($Argument,)* R>(
                    $($argument: $Argument,)*
                    _: Word,
                    _: Word,
                    _: Word,
                    carried: Word,
                ) -> R
                where
                    Body: Fn(usize, ($($Argument,)*)) -> R + 'static,
                {
                    // SAFETY: only the thunk from `Function::new` leads here.
                    let (word, body) = unsafe { unpack::<Body>(carried) };
                    body(word, ($($argument,)*))
                }
                entry::<Body, $($Argument,)* R> as *const () as usize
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

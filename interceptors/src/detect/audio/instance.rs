//! Plugin instances. One function often serves many plugins, so the instance tells who is running.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::registry::{Key, Registry};
use super::side::Side;
use crate::checks::callback::Detected;
use crate::checks::scopes;
use crate::checks::timing::AudioBlock;
use crate::detect::pointer::{Call, Signature};
use crate::detect::threads;
use crate::state::context::Context;
use crate::sys::list::Link;
use crate::sys::local;

/// In a key: whichever of the instance's callbacks is called.
const ANY_CALLBACK: usize = 0;

static INSTANCES: Registry<Instance> = Registry::new();

/// A context that one thread sets and another reads.
#[derive(Default)]
pub struct ContextCell(Link<Context>);

impl ContextCell {
    pub fn set(&self, context: Detected) {
        self.0.set(Some(context.0));
    }

    #[inline]
    pub fn get(&self) -> Option<Detected> {
        self.0.get().map(Detected)
    }
}

#[derive(Default)]
pub struct Instance {
    pub context: ContextCell,
    sample_rate: AtomicU64,
    offline: AtomicBool,
    /// Whether its latest block was checked, which other threads can't tell from their own scopes.
    playing: AtomicBool,
}

impl Instance {
    pub fn of<T>(object: *const T) -> &'static Self {
        INSTANCES.entry((object as usize, ANY_CALLBACK))
    }

    pub fn set_sample_rate(&self, sample_rate: f64) {
        self.sample_rate.store(sample_rate.to_bits(), Relaxed);
    }

    pub fn set_offline(&self, offline: bool) {
        self.offline.store(offline, Relaxed);
    }

    pub fn set_playing(&self, playing: bool) {
        self.playing.store(playing, Relaxed);
    }

    #[inline]
    fn is_offline(&self) -> bool {
        self.offline.load(Relaxed) || threads::is_freewheeling()
    }
}

/// A plugin API that keeps its instances here.
#[derive(Clone, Copy)]
pub struct Api {
    pub name: &'static str,
    /// Stateless plugins may all return the same handle, so it takes the callback to tell them apart.
    pub shares_handles: bool,
    /// Once an instance plays, its side callbacks are real-time on whatever thread they come.
    pub tracks_playing: bool,
}

impl Api {
    /// Records an instance by its handle, and by the `code` of its main callback.
    pub fn instantiated<T>(self, handle: *const T, name: &[u8], code: usize, sample_rate: f64) {
        let context = Detected::new(self.name, name, code);
        for callback in [code, ANY_CALLBACK] {
            let instance = INSTANCES.entry((handle as usize, callback));
            instance.context.set(context);
            instance.set_sample_rate(sample_rate);
            instance.set_offline(false);
        }
    }

    /// Passes on a call of the instance `object`, for a block of `frames` if it has one.
    #[inline(always)]
    pub fn run<S: Signature, T>(
        self,
        call: Call<S>,
        object: *const T,
        frames: Option<u32>,
    ) -> S::Result {
        let code = call.function.address();
        let find = |callback| {
            let instance = INSTANCES.get((object as usize, callback))?;
            Some((instance, instance.context.get()?))
        };
        let (instance, context) = (self.shares_handles.then(|| find(code)).flatten())
            .or_else(|| find(ANY_CALLBACK))
            .unwrap_or_else(|| self.add_unseen((object as usize, ANY_CALLBACK), code));
        if instance.is_offline() {
            return super::offline(|| call.pass_on());
        }
        let sample_rate = || f64::from_bits(instance.sample_rate.load(Relaxed));
        let block =
            || frames.map_or(AudioBlock::UNKNOWN, |frames| AudioBlock::new(frames, sample_rate()));
        context.run(block, || {
            if self.tracks_playing {
                instance.set_playing(local().is_checking());
            }
            call.pass_on()
        })
    }

    /// Runs a side callback of `object`. Hosts call these during set-up too, so it is only checked
    /// if the instance is playing or the caller is real-time.
    #[inline(always)]
    pub fn run_beside<S: Signature, T>(
        self,
        call: Call<S>,
        object: *const T,
        callback: &'static str,
    ) -> S::Result {
        self.run_beside_if(false, call, object, callback)
    }

    /// The same, and it is also checked if the API tells that it is `on_audio_thread`.
    #[inline(always)]
    pub fn run_beside_if<S: Signature, T>(
        self,
        on_audio_thread: bool,
        call: Call<S>,
        object: *const T,
        callback: &'static str,
    ) -> S::Result {
        let side = Side { api: self.name, callback, code: call.function.address() };
        let call = || call.pass_on();
        let in_context = on_audio_thread || scopes::is_in_callback() || threads::is_in_cycle();
        let find = || INSTANCES.get((object as usize, ANY_CALLBACK));
        let Some(instance) = (in_context || self.tracks_playing).then(find).flatten() else {
            return call();
        };
        if instance.is_offline() {
            return scopes::offline(call);
        }
        match instance.context.get().filter(|_| in_context || instance.playing.load(Relaxed)) {
            Some(main) => side.beside(main).run(|| AudioBlock::UNKNOWN, call),
            None => call(),
        }
    }

    /// An instance that was made where we could not see it is checked under its callback's name.
    #[cold]
    fn add_unseen(self, key: Key, code: usize) -> (&'static Instance, Detected) {
        let (instance, context) = (INSTANCES.entry(key), Detected::new(self.name, b"", code));
        instance.context.set(context);
        (instance, context)
    }
}

//! JACK: the process callback or the process thread between its waits, and the transport's
//! callbacks, unless freewheeling.

use std::ffi::c_int;
use std::ptr::null_mut;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::function::{Function, entry_point};
use super::instance::ContextCell;
use super::registry::Registry;
use super::side::Side;
use super::{NameGetter, Opaque, sibling};
use crate::checks::callback::Detected;
use crate::checks::scopes;
use crate::checks::timing::AudioBlock;
use crate::detect::redirect::EntryPoint;
use crate::detect::threads;
use crate::detect::transport::is_transport;
use crate::loader::Loaded;

pub const ENTRY_POINTS: &[EntryPoint] = &[
    entry_point!("jack_set_process_callback", set_process_callback),
    entry_point!("jack_set_process_thread", set_process_thread),
    entry_point!("jack_set_sync_callback", set_sync_callback),
    entry_point!("jack_set_timebase_callback", set_timebase_callback),
    entry_point!("jack_set_freewheel_callback", set_freewheel_callback),
    entry_point!("jack_cycle_wait", cycle_wait),
    entry_point!("jack_thread_wait", thread_wait),
    entry_point!("jack_cycle_signal", cycle_signal),
    entry_point!("jack_activate", activate),
    entry_point!("jack_deactivate", deactivate),
    entry_point!("jack_client_close", client_close),
];

const API: &str = "JACK";

type Setter<S> = Function<fn(Opaque, Option<Function<S>>, Opaque) -> c_int>;
type SetProcess = Setter<fn(u32, Opaque) -> c_int>;
type SetThread = Setter<fn(Opaque) -> Opaque>;
type SetSync = Setter<fn(c_int, Opaque, Opaque) -> c_int>;
type Timebase = Function<fn(c_int, u32, Opaque, c_int, Opaque)>;
type SetTimebase = Function<fn(Opaque, c_int, Option<Timebase>, Opaque) -> c_int>;
type SetFreewheel = Setter<fn(c_int, Opaque)>;
type Freewheel = Function<fn(c_int, Opaque)>;
type SampleRate = Function<fn(Opaque) -> u32>;
type CycleWait = Function<fn(Opaque) -> u32>;
type ThreadWait = Function<fn(Opaque, c_int) -> u32>;
type CycleSignal = Function<fn(Opaque, c_int)>;
type ChangeState = Function<fn(Opaque) -> c_int>;

static CLIENTS: Registry<Client> = Registry::new();

#[derive(Default)]
struct Client {
    /// Whether JACK has a freewheel callback of ours, alone or round the program's.
    watched: AtomicBool,
    freewheeling: AtomicBool,
    thread: ContextCell,
}

impl Client {
    fn of(client: Opaque) -> &'static Self {
        CLIENTS.entry((client as usize, 0))
    }

    /// Sets the freewheel callback: `own`, if the program has one, and ours in any case.
    fn watch(
        &'static self,
        set: SetFreewheel,
        client: Opaque,
        own: Option<Freewheel>,
        argument: Opaque,
    ) -> c_int {
        let ours = Freewheel::new(0, move |_, starting, argument| {
            self.set_freewheeling(starting != 0);
            if let Some(own) = own {
                own.call(starting, argument);
            }
        });
        let status = set.call(client, ours.or(own), argument);
        if status == 0 && !self.watched.swap(true, Relaxed) {
            self.set_freewheeling(false);
        }
        status
    }

    fn set_freewheeling(&self, is_on: bool) {
        threads::follow_freewheeling(&self.freewheeling, is_on);
    }

    fn end_cycle(&self) {
        if let Some(context) = self.thread.get() {
            context.close();
        }
    }
}

/// The functions that we call in one copy of libjack.
#[derive(Clone, Copy)]
struct Jack {
    client_name: NameGetter,
    sample_rate: Option<SampleRate>,
    set_freewheel: Option<SetFreewheel>,
}

impl Jack {
    fn new(library: &Loaded<'_>) -> Self {
        // SAFETY: these are their signatures in jack.h, and they only get the program's clients.
        unsafe {
            Self {
                client_name: NameGetter::new(library, "jack_get_client_name"),
                sample_rate: sibling(library, "jack_get_sample_rate"),
                set_freewheel: sibling(library, "jack_set_freewheel_callback"),
            }
        }
    }

    fn context(self, client: Opaque, code: usize) -> Detected {
        // SAFETY: the program has just passed this client to JACK.
        Detected::new(API, unsafe { self.client_name.name(client) }, code)
    }

    fn block(self, client: usize, frames: u32) -> AudioBlock {
        self.sample_rate.map_or(AudioBlock::UNKNOWN, |sample_rate| {
            AudioBlock::new(frames, sample_rate.call(client as Opaque).into())
        })
    }

    #[inline(always)]
    fn wait(self, client: Opaque, wait: impl FnOnce() -> u32) -> u32 {
        let Some(state) = CLIENTS.get((client as usize, 0)) else { return wait() };
        state.end_cycle();
        let frames = wait();
        if let Some(context) = state.thread.get().filter(|_| frames != 0) {
            if state.freewheeling.load(Relaxed) {
                super::mention_offline();
                context.open_offline();
            } else {
                context.open(|| self.block(client as usize, frames));
            }
        }
        frames
    }
}

/// A sync or timebase callback. Its client may have no `process`, and so no main context.
struct Transport {
    client: usize,
    state: &'static Client,
    client_name: NameGetter,
    context: ContextCell,
}

impl Transport {
    fn new(Jack { client_name, .. }: Jack, client: Opaque) -> Self {
        let (state, context) = (Client::of(client), ContextCell::default());
        Self { client: client as usize, state, client_name, context }
    }

    #[inline(always)]
    fn run<R>(&self, callback: &'static str, code: usize, call: impl FnOnce() -> R) -> R {
        if self.state.freewheeling.load(Relaxed) {
            return super::offline(call);
        }
        let context = self.context.get().unwrap_or_else(|| {
            // SAFETY: JACK is calling this client.
            let name = unsafe { self.client_name.name(self.client as Opaque) };
            let context = Side { api: API, callback, code }.of(name);
            self.context.set(context);
            context
        });
        context.run(|| AudioBlock::UNKNOWN, call)
    }
}

fn set_process_callback(library: &Loaded<'_>, original: SetProcess) -> SetProcess {
    let jack = Jack::new(library);
    original.wrap(move |original, client, process, argument| {
        let Some(process) = process.filter(|it| !is_transport(it.code())) else {
            return original.call(client, process, argument);
        };
        let (state, context) = (Client::of(client), jack.context(client, process.code()));
        let address = client as usize;
        let wrapper = process.wrap(move |process, frames, argument| {
            if state.freewheeling.load(Relaxed) {
                return super::offline(|| process.call(frames, argument));
            }
            context.run(|| jack.block(address, frames), || process.call(frames, argument))
        });
        original.call(client, Some(wrapper), argument)
    })
}

fn set_process_thread(library: &Loaded<'_>, original: SetThread) -> SetThread {
    let jack = Jack::new(library);
    original.wrap(move |original, client, thread, argument| {
        let Some(thread) = thread else { return original.call(client, None, argument) };
        let (state, context) = (Client::of(client), jack.context(client, thread.code()));
        let wrapper = thread.wrap(move |thread, argument| {
            state.thread.set(context);
            threads::leave_to_callbacks();
            let result = thread.call(argument);
            state.end_cycle();
            result
        });
        original.call(client, Some(wrapper), argument)
    })
}

fn set_sync_callback(library: &Loaded<'_>, original: SetSync) -> SetSync {
    let jack = Jack::new(library);
    original.wrap(move |original, client, sync, argument| {
        let Some(sync) = sync else { return original.call(client, None, argument) };
        let transport = Transport::new(jack, client);
        let wrapper = sync.wrap(move |sync, state, position, argument| {
            transport.run("sync", sync.address(), || sync.call(state, position, argument))
        });
        original.call(client, Some(wrapper), argument)
    })
}

fn set_timebase_callback(library: &Loaded<'_>, original: SetTimebase) -> SetTimebase {
    let jack = Jack::new(library);
    original.wrap(move |original, client, conditional, timebase, argument| {
        let wrapper = timebase.map(|timebase| {
            let transport = Transport::new(jack, client);
            timebase.wrap(move |timebase, state, frames, position, is_new, argument| {
                let call = || timebase.call(state, frames, position, is_new, argument);
                transport.run("timebase", timebase.address(), call);
            })
        });
        original.call(client, conditional, wrapper, argument)
    })
}

fn set_freewheel_callback(_: &Loaded<'_>, original: SetFreewheel) -> SetFreewheel {
    original.wrap(|set, client, own, argument| Client::of(client).watch(set, client, own, argument))
}

fn cycle_wait(library: &Loaded<'_>, original: CycleWait) -> CycleWait {
    let jack = Jack::new(library);
    original.wrap(move |original, client| jack.wait(client, || original.call(client)))
}

fn thread_wait(library: &Loaded<'_>, original: ThreadWait) -> ThreadWait {
    let jack = Jack::new(library);
    original
        .wrap(move |original, client, status| jack.wait(client, || original.call(client, status)))
}

/// Work after the signal must still end before the next cycle, so only a last signal ends this one.
fn cycle_signal(_: &Loaded<'_>, original: CycleSignal) -> CycleSignal {
    original.wrap(|original, client, status| {
        if let Some(state) = CLIENTS.get((client as usize, 0)).filter(|_| status != 0) {
            state.end_cycle();
        }
        scopes::unchecked(|| original.call(client, status));
    })
}

/// This is the last moment at which JACK accepts a freewheel callback.
fn activate(library: &Loaded<'_>, original: ChangeState) -> ChangeState {
    let jack = Jack::new(library);
    original.wrap(move |original, client| {
        let state = Client::of(client);
        if let Some(set) = jack.set_freewheel.filter(|_| !client.is_null())
            && !state.watched.load(Relaxed)
        {
            scopes::unchecked(|| state.watch(set, client, None, null_mut()));
        }
        original.call(client)
    })
}

/// An inactive client is not told when freewheeling ends.
fn deactivate(_: &Loaded<'_>, original: ChangeState) -> ChangeState {
    original.wrap(|original, client| {
        let status = original.call(client);
        Client::of(client).set_freewheeling(false);
        status
    })
}

fn client_close(_: &Loaded<'_>, original: ChangeState) -> ChangeState {
    original.wrap(|original, client| {
        Client::of(client).watched.store(false, Relaxed);
        Client::of(client).set_freewheeling(false);
        original.call(client)
    })
}

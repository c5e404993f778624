//! JACK: the process callback or the process thread between its waits, and the transport's
//! callbacks, unless freewheeling.

use std::ffi::c_int;
use std::ptr::null_mut;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::instance::ContextCell;
use super::registry::Registry;
use super::side::Side;
use super::{NameGetter, Opaque};
use crate::checks::callback::Detected;
use crate::checks::scopes;
use crate::checks::timing::AudioBlock;
use crate::detect::pointer::{Arguments, Call, Function, Signature};
use crate::detect::redirect::EntryPoint;
use crate::detect::threads;
use crate::detect::transport::is_transport;
use crate::loader::Loaded;

pub const ENTRY_POINTS: &[EntryPoint] = &[
    entry_point!("jack_set_process_callback", set_process_callback),
    entry_point!("jack_set_process_thread", set_process_thread),
    entry_point!("jack_set_sync_callback", set_sync_callback),
    entry_point!("jack_set_timebase_callback", set_timebase_callback),
    entry_point!("jack_set_freewheel_callback" => |call, it| watch(call.function, it)),
    entry_point!("jack_cycle_wait", cycle_wait),
    entry_point!("jack_thread_wait", thread_wait),
    entry_point!("jack_cycle_signal" => cycle_signal),
    entry_point!("jack_activate", activate),
    entry_point!("jack_deactivate" => deactivate),
    entry_point!("jack_client_close" => client_close),
];

const API: &str = "JACK";

type Setter<S> = Function<fn(Opaque, Option<Function<S>>, Opaque) -> c_int>;
type SetProcess = Setter<fn(u32, Opaque) -> c_int>;
type SetThread = Setter<fn(Opaque) -> Opaque>;
type SetSync = Setter<fn(c_int, Opaque, Opaque) -> c_int>;
type Timebase = Function<fn(c_int, u32, Opaque, c_int, Opaque)>;
type SetTimebase = Function<fn(Opaque, c_int, Option<Timebase>, Opaque) -> c_int>;
type Freewheel = Function<fn(c_int, Opaque)>;
type SetFreewheel = fn(Opaque, Option<Freewheel>, Opaque) -> c_int;
type SampleRate = Function<fn(Opaque) -> u32>;
type CycleWait = Function<fn(Opaque) -> u32>;
type ThreadWait = Function<fn(Opaque, c_int) -> u32>;
type ChangeState = fn(Opaque) -> c_int;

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

    fn set_freewheeling(&self, is_on: bool) {
        threads::follow_freewheeling(&self.freewheeling, is_on);
    }

    fn end_cycle(&self) {
        if let Some(context) = self.thread.get() {
            context.close();
        }
    }
}

/// Sets the freewheel callback: `own`, if the program has one, and ours in any case.
fn watch(set: Function<SetFreewheel>, (client, own, argument): Arguments<SetFreewheel>) -> c_int {
    let state = Client::of(client);
    let ours = Freewheel::new(0, move |_, arguments @ (starting, _)| {
        state.set_freewheeling(starting != 0);
        if let Some(own) = own {
            own.call(arguments);
        }
    });
    let status = set.call((client, ours.or(own), argument));
    if status == 0 && !state.watched.swap(true, Relaxed) {
        state.set_freewheeling(false);
    }
    status
}

/// The functions that we call in one copy of libjack.
#[derive(Clone, Copy)]
struct Jack {
    client_name: NameGetter,
    sample_rate: Option<SampleRate>,
    set_freewheel: Option<Function<SetFreewheel>>,
}

impl Jack {
    fn new(library: &Loaded<'_>) -> Self {
        // SAFETY: these are their signatures in jack.h, and they only get the program's clients.
        unsafe {
            Self {
                client_name: NameGetter::new(library, "jack_get_client_name"),
                sample_rate: Function::of(library, "jack_get_sample_rate"),
                set_freewheel: Function::of(library, "jack_set_freewheel_callback"),
            }
        }
    }

    fn context(self, client: Opaque, code: usize) -> Detected {
        // SAFETY: the program has just passed this client to JACK.
        Detected::new(API, unsafe { self.client_name.name(client) }, code)
    }

    fn block(self, client: usize, frames: u32) -> AudioBlock {
        self.sample_rate.map_or(AudioBlock::UNKNOWN, |sample_rate| {
            AudioBlock::new(frames, sample_rate.call((client as Opaque,)).into())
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

    /// Wraps a sync or timebase callback. Its client may have no `process`, and so no main context.
    fn wrap_transport<S: Signature>(
        self,
        client: Opaque,
        function: Function<S>,
        callback: &'static str,
    ) -> Function<S> {
        let (state, known, client) = (Client::of(client), ContextCell::default(), client as usize);
        function.wrap(move |call, _| {
            if state.freewheeling.load(Relaxed) {
                return super::offline(|| call.pass_on());
            }
            let context = known.get().unwrap_or_else(|| {
                // SAFETY: JACK is calling this client.
                let name = unsafe { self.client_name.name(client as Opaque) };
                let context = Side { api: API, callback, code: call.function.address() }.of(name);
                known.set(context);
                context
            });
            context.run(|| AudioBlock::UNKNOWN, || call.pass_on())
        })
    }
}

fn set_process_callback(library: &Loaded<'_>, original: SetProcess) -> SetProcess {
    let jack = Jack::new(library);
    original.wrap(move |call, (client, process, argument)| {
        let Some(process) = process.filter(|it| !is_transport(it.code())) else {
            return call.pass_on();
        };
        let (state, context) = (Client::of(client), jack.context(client, process.code()));
        let address = client as usize;
        let wrapper = process.wrap(move |call, (frames, _)| {
            if state.freewheeling.load(Relaxed) {
                return super::offline(|| call.pass_on());
            }
            context.run(|| jack.block(address, frames), || call.pass_on())
        });
        call.function.call((client, Some(wrapper), argument))
    })
}

fn set_process_thread(library: &Loaded<'_>, original: SetThread) -> SetThread {
    let jack = Jack::new(library);
    original.wrap(move |call, (client, thread, argument)| {
        let Some(thread) = thread else { return call.pass_on() };
        let (state, context) = (Client::of(client), jack.context(client, thread.code()));
        let wrapper = thread.wrap(move |call, _| {
            state.thread.set(context);
            threads::leave_to_callbacks();
            let result = call.pass_on();
            state.end_cycle();
            result
        });
        call.function.call((client, Some(wrapper), argument))
    })
}

fn set_sync_callback(library: &Loaded<'_>, original: SetSync) -> SetSync {
    let jack = Jack::new(library);
    original.wrap(move |call, (client, sync, argument)| {
        let wrapper = sync.map(|it| jack.wrap_transport(client, it, "sync"));
        call.function.call((client, wrapper, argument))
    })
}

fn set_timebase_callback(library: &Loaded<'_>, original: SetTimebase) -> SetTimebase {
    let jack = Jack::new(library);
    original.wrap(move |call, (client, conditional, timebase, argument)| {
        let wrapper = timebase.map(|it| jack.wrap_transport(client, it, "timebase"));
        call.function.call((client, conditional, wrapper, argument))
    })
}

fn cycle_wait(library: &Loaded<'_>, original: CycleWait) -> CycleWait {
    let jack = Jack::new(library);
    original.wrap(move |call, (client,)| jack.wait(client, || call.pass_on()))
}

fn thread_wait(library: &Loaded<'_>, original: ThreadWait) -> ThreadWait {
    let jack = Jack::new(library);
    original.wrap(move |call, (client, _)| jack.wait(client, || call.pass_on()))
}

/// Work after the signal must still end before the next cycle, so only a last signal ends this one.
fn cycle_signal(call: Call<fn(Opaque, c_int)>, (client, status): (Opaque, c_int)) {
    if let Some(state) = CLIENTS.get((client as usize, 0)).filter(|_| status != 0) {
        state.end_cycle();
    }
    scopes::unchecked(|| call.pass_on());
}

/// This is the last moment at which JACK accepts a freewheel callback.
fn activate(library: &Loaded<'_>, original: Function<ChangeState>) -> Function<ChangeState> {
    let jack = Jack::new(library);
    original.wrap(move |call, (client,)| {
        if let Some(set) = jack.set_freewheel.filter(|_| !client.is_null())
            && !Client::of(client).watched.load(Relaxed)
        {
            scopes::unchecked(|| watch(set, (client, None, null_mut())));
        }
        call.pass_on()
    })
}

/// An inactive client is not told when freewheeling ends.
fn deactivate(call: Call<ChangeState>, (client,): (Opaque,)) -> c_int {
    let status = call.pass_on();
    Client::of(client).set_freewheeling(false);
    status
}

fn client_close(call: Call<ChangeState>, (client,): (Opaque,)) -> c_int {
    Client::of(client).watched.store(false, Relaxed);
    Client::of(client).set_freewheeling(false);
    call.pass_on()
}

//! PipeWire: the `process` event of a stream or filter that connects with `RT_PROCESS`, and the
//! `trigger_done` event of a stream that connects with `RT_TRIGGER_DONE`.

use std::ffi::{c_char, c_int};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32};

use super::registry::Registry;
use super::side::Side;
use super::{NameGetter, Opaque};
use crate::checks::callback::Detected;
use crate::checks::timing::AudioBlock;
use crate::detect::pointer::{Arguments, Call, Function, Slot};
use crate::detect::redirect::EntryPoint;
use crate::detect::threads;
use crate::detect::transport::is_transport;
use crate::loader::Loaded;
use crate::sys::list::Link;
use crate::sys::text;

pub const ENTRY_POINTS: &[EntryPoint] = &[
    entry_point!("pw_stream_new_simple", |_, new| new_simple(new, &STREAM)),
    entry_point!("pw_filter_new_simple", |_, new| new_simple(new, &FILTER)),
    entry_point!("pw_stream_add_listener", |library, add| add_listener(library, add, &STREAM)),
    entry_point!("pw_filter_add_listener", |library, add| add_listener(library, add, &FILTER)),
    entry_point!("pw_stream_connect", connect_stream),
    entry_point!("pw_filter_connect" => connect_filter),
];

const API: &str = "PipeWire";

/// How streams and filters differ.
struct Kind {
    get_name: &'static str,
    realtime_flag: u32,
    /// The places of events in their table.
    process: usize,
    /// Only a stream needs this event: a filter's `process` is given the position.
    io_changed: Option<usize>,
    trigger_done: Option<usize>,
}

static STREAM: Kind = Kind {
    get_name: "pw_stream_get_name",
    realtime_flag: 1 << 4,
    process: 7,
    io_changed: Some(3),
    trigger_done: Some(10),
};
static FILTER: Kind = Kind {
    get_name: "pw_filter_get_name",
    realtime_flag: 1 << 2,
    process: 6,
    io_changed: None,
    trigger_done: None,
};

const PW_STREAM_FLAG_RT_TRIGGER_DONE: u32 = 1 << 12;
const SPA_IO_POSITION: u32 = 7;
const SPA_IO_CLOCK_FLAG_FREEWHEEL: u32 = 1;

/// Stands for any event: they take a few integers and pointers, and return nothing.
type AnyEvent = fn(usize, usize, usize, usize, usize, usize);
type Event = Function<AnyEvent>;
type NewSimple = Function<fn(Opaque, *const c_char, Opaque, *const Events, Opaque) -> Opaque>;
type AddListener = Function<fn(Opaque, Opaque, *const Events, Opaque)>;
type ConnectStream = Function<fn(Opaque, u32, u32, u32, Opaque, u32) -> c_int>;
type GetVersion = Function<fn() -> *const c_char>;
type ConnectFilter = fn(Opaque, u32, Opaque, u32) -> c_int;

/// `pw_stream_events` or `pw_filter_events`, with room for later versions. The program's own ends
/// where its version says.
#[repr(C)]
struct Events {
    version: u32,
    events: [Option<Event>; 16],
}

/// The start of `spa_io_position`, which is that of its `spa_io_clock`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Position {
    flags: u32,
    _id_name_and_time: [u32; 19],
    /// The length of a tick in seconds, as a fraction.
    rate: [u32; 2],
    _position: u64,
    duration: u64,
}

impl Position {
    fn is_freewheeling(&self) -> bool {
        self.flags & SPA_IO_CLOCK_FLAG_FREEWHEEL != 0
    }
}

static NODES: Registry<Node> = Registry::new();

/// A stream or a filter.
#[derive(Default)]
struct Node {
    /// Those with which it connected.
    flags: AtomicU32,
    position: AtomicPtr<Position>,
    freewheeling: AtomicBool,
}

impl Node {
    fn of(node: Opaque) -> &'static Self {
        NODES.entry((node as usize, 0))
    }
}

/// What replaces the program's table of events. The program may share that among streams and change
/// it at any time, so we neither patch nor copy it: each of our events looks its own up when called.
struct Listener {
    /// None until the node's creation has returned.
    node: Link<Node>,
    context: Detected,
}

impl Listener {
    /// Null, or our table, if `events` has a `process` event that is not ours already.
    ///
    /// # Safety
    /// `events` is null, or a table of this kind that lives as long as it listens.
    unsafe fn new(
        kind: &'static Kind,
        name: &[u8],
        events: *const Events,
    ) -> Option<(&'static Self, *const Events)> {
        if events.is_null() {
            return None;
        }
        let slot = |index| events as usize + std::mem::offset_of!(Events, events) + index * WORD;
        // SAFETY: every version of the table has `process`.
        let process = unsafe { event(slot(kind.process)) };
        let process =
            process.filter(|event| !event.is_wrapper() && !is_transport(event.address()))?;
        let context = Detected::new(API, name, process.address());
        let listener: &Self = Box::leak(Box::new(Self { node: Link::new(), context }));

        // SAFETY: the caller's promise.
        let mut table = Events { version: unsafe { (*events).version }, events: [None; 16] };
        for (index, ours) in table.events.iter_mut().enumerate() {
            let slot = slot(index);
            *ours = Some(if index == kind.process {
                Event::new(slot, move |slot, it| listener.process(kind, slot, it))?
            } else if Some(index) == kind.io_changed {
                Event::new(slot, move |slot, it| listener.io_changed(slot, it))?
            } else if Some(index) == kind.trigger_done {
                Event::new(slot, move |slot, it| listener.trigger_done(slot, it))?
            } else {
                Event::new(slot, forward)?
            });
        }
        Some((listener, Box::leak(Box::new(table))))
    }

    fn listen_to(&self, node: Opaque) {
        self.node.set(Some(Node::of(node)));
    }

    fn node_with(&self, flag: u32) -> Option<&'static Node> {
        self.node.get().filter(|node| node.flags.load(Relaxed) & flag != 0)
    }

    fn io_changed(&self, slot: usize, arguments @ (_, id, area, size, ..): Arguments<AnyEvent>) {
        if let Some(node) = self.node.get().filter(|_| id as u32 == SPA_IO_POSITION) {
            let is_complete = size as u32 as usize >= size_of::<Position>();
            let position = if is_complete { area as *mut Position } else { null_mut() };
            node.position.store(position, Release);
        }
        forward(slot, arguments);
    }

    fn process(&self, kind: &Kind, slot: usize, (data, argument, ..): Arguments<AnyEvent>) {
        let call = || forward(slot, (data, argument, 0, 0, 0, 0));
        let Some(node) = self.node_with(kind.realtime_flag) else { return call() };
        let position = match kind.io_changed {
            Some(_) => node.position.load(Acquire),
            None => argument as *mut Position,
        };
        // SAFETY: PipeWire keeps a position mapped until it has announced the next.
        let position = unsafe { position.as_ref() };
        let is_freewheeling = position.is_some_and(Position::is_freewheeling);
        threads::follow_freewheeling(&node.freewheeling, is_freewheeling);
        if is_freewheeling {
            return super::offline(call);
        }
        let block = |&Position { duration, rate: [seconds, ticks], .. }| {
            AudioBlock::new(duration as u32, ticks.checked_div(seconds).unwrap_or(0).into())
        };
        self.context.run(|| position.map_or(AudioBlock::UNKNOWN, block), call);
    }

    fn trigger_done(&self, slot: usize, arguments: Arguments<AnyEvent>) {
        // SAFETY: as in `forward`.
        let Some(event) = (unsafe { event(slot) }) else { return };
        let call = || event.call(arguments);
        let Some(node) = self.node_with(PW_STREAM_FLAG_RT_TRIGGER_DONE) else { return call() };
        // SAFETY: as in `process`.
        if unsafe { node.position.load(Acquire).as_ref() }.is_some_and(Position::is_freewheeling) {
            return super::offline(call);
        }
        let side = Side { api: API, callback: "trigger_done", code: event.address() };
        side.beside(self.context).run(|| AudioBlock::UNKNOWN, call);
    }
}

const WORD: usize = size_of::<usize>();

/// # Safety
/// `slot` is the address of an event in a live table.
unsafe fn event(slot: usize) -> Option<Event> {
    // SAFETY: the caller's promise. An event ignores the arguments that it doesn't take.
    unsafe { Slot::at(slot as *const Option<Event>) }.get()
}

#[inline(always)]
fn forward(slot: usize, arguments: Arguments<AnyEvent>) {
    // SAFETY: PipeWire only emits the events that the table's version has, while it listens.
    if let Some(event) = unsafe { event(slot) } {
        event.call(arguments);
    }
}

fn new_simple(original: NewSimple, kind: &'static Kind) -> NewSimple {
    original.wrap(move |call, (main_loop, name, properties, events, data)| {
        // SAFETY: these are the program's arguments.
        let Some((listener, table)) = (unsafe { Listener::new(kind, text(name), events) }) else {
            return call.pass_on();
        };
        let node = call.function.call((main_loop, name, properties, table, data));
        listener.listen_to(node);
        node
    })
}

fn add_listener(library: &Loaded<'_>, original: AddListener, kind: &'static Kind) -> AddListener {
    // SAFETY: it is this kind's getter.
    let getter = unsafe { NameGetter::new(library, kind.get_name) };
    original.wrap(move |call, (node, hook, events, data)| {
        // SAFETY: these are the program's arguments.
        let ours = unsafe { Listener::new(kind, getter.name(node), events) };
        let Some((listener, table)) = ours else { return call.pass_on() };
        listener.listen_to(node);
        call.function.call((node, hook, table, data));
    })
}

fn connect_stream(library: &Loaded<'_>, original: ConnectStream) -> ConnectStream {
    // SAFETY: that is its signature in version.h.
    let get_version: Option<GetVersion> =
        unsafe { Function::of(library, "pw_get_library_version") };
    original.wrap(move |call, (stream, _, _, flags, ..)| {
        // SAFETY: it returns a constant string.
        let version = get_version.map_or_default(|get| unsafe { text(get.call(())) });
        // Before 1.1, `trigger_done` runs in the main loop whatever the flags say.
        let is_old = version.starts_with(b"0.") || version.starts_with(b"1.0.");
        let heeded = if is_old { flags & !PW_STREAM_FLAG_RT_TRIGGER_DONE } else { flags };
        connect(stream, heeded, || call.pass_on())
    })
}

fn connect_filter(
    call: Call<ConnectFilter>,
    (filter, flags, ..): Arguments<ConnectFilter>,
) -> c_int {
    connect(filter, flags, || call.pass_on())
}

fn connect(node: Opaque, flags: u32, call: impl FnOnce() -> c_int) -> c_int {
    let node = Node::of(node);
    let old_flags = node.flags.swap(flags, Relaxed);
    let old_position = node.position.swap(null_mut(), Relaxed);
    let status = call();
    if status == -libc::EBUSY {
        // It was connected already, and stays as it was.
        node.flags.store(old_flags, Relaxed);
        node.position.store(old_position, Release);
    }
    status
}

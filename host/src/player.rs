//! Plays a script on an audio thread, while the main thread does the tasks that are its own.
//!
//! The audio thread does not keep time, and waits between two blocks while the main thread works.
//! So a seed always gives the same calls in the same order.

use std::hint::black_box;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::audio::{Signal, Signals};
use crate::journal::{Message, Occasion, Writer};
use crate::last_stack::set_audio_thread_busy;
use crate::plugin::{Block, Event, Plugin, Processor, Task, Transport};
use crate::script::{Act, Script, Step};

/// Some plugins finish a task only once the audio thread has answered. After this long, the audio
/// thread therefore goes on, at the pace of a sound card.
const PATIENCE: Duration = Duration::from_millis(100);
const AUDIO_THREAD: &str = "rtsan-audio";
/// What a thread gets by default, since plugins keep large buffers on the stack.
const STACK_BYTES: usize = 8 << 20;

/// What the audio thread wants of the main thread. Any other value is the index of a step whose task
/// is due.
mod wish {
    pub const NOTHING: usize = usize::MAX;
    pub const SERVICE: usize = usize::MAX - 1;
    pub const END: usize = usize::MAX - 2;
}

struct Mailbox {
    wish: AtomicUsize,
    /// Whether the format lets the audio thread go on during the current task.
    may_go_on: AtomicBool,
    main_thread: Thread,
}

pub fn perform(plugin: &mut dyn Plugin, script: &Script, journal: &Writer) -> Result<()> {
    let signals = Signals::new(script.seed);
    for (number, act) in script.acts.iter().enumerate() {
        journal.begin(act.first_step);
        let rate = act.setup.sample_rate;
        match perform_act(plugin, act, &signals, journal) {
            Err(error) if number == 0 => return Err(error),
            Err(error) => journal.send(&Message::Declined(format!("{rate} Hz: {error:#}"))),
            Ok(()) => {}
        }
    }
    Ok(())
}

fn perform_act(
    plugin: &mut dyn Plugin,
    act: &Act,
    signals: &Signals,
    journal: &Writer,
) -> Result<()> {
    let mut processor = plugin.activate(act.setup)?;
    plugin.serve();
    let (wish, main_thread) = (wish::NOTHING.into(), thread::current());
    let mailbox = Mailbox { wish, may_go_on: false.into(), main_thread };
    let mut audio_thread = AudioThread {
        processor: &mut *processor,
        act,
        signals,
        journal,
        mailbox: &mailbox,
        transport: Transport::ROLLING,
        transport_changed: true,
        steady_time: 0,
        has_own_threads: has_own_threads(),
    };
    let started = thread::scope(|scope| {
        let builder = thread::Builder::new().name(AUDIO_THREAD.into()).stack_size(STACK_BYTES);
        let audio = builder.spawn_scoped(scope, || audio_thread.run());
        let audio = audio.context("cannot start the audio thread")?;
        attend(plugin, act, journal, &mailbox, audio.thread());
        anyhow::Ok(audio.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })?;
    journal.begin(act.last_step());
    drop(processor);
    plugin.deactivate();
    ensure!(started, "it refused to start processing");
    Ok(())
}

/// Whether the plugin has started a thread. Call this while there is no audio thread.
fn has_own_threads() -> bool {
    let threads = std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    // The audio thread of the last act may be listed for a moment after it was joined.
    let names = threads.filter_map(|it| std::fs::read_to_string(it.path().join("comm")).ok());
    names.filter(|name| name.trim_end() != AUDIO_THREAD).count() > 1
}

/// The main thread's loop.
fn attend(plugin: &mut dyn Plugin, act: &Act, journal: &Writer, mailbox: &Mailbox, audio: &Thread) {
    loop {
        match mailbox.wish.load(Acquire) {
            wish::NOTHING => {
                thread::park();
                continue;
            }
            wish::END => return,
            wish::SERVICE => {}
            step => {
                let Step { task, trigger, .. } = &act.steps[step];
                if let Some(task) = *task {
                    mailbox.may_go_on.store(plugin.can_process_during(task), Relaxed);
                    if !plugin.perform(task) {
                        journal
                            .send(&Message::Declined(format!("it reported a failure {trigger}")));
                    }
                }
            }
        }
        mailbox.may_go_on.store(true, Release);
        plugin.serve();
        mailbox.may_go_on.store(false, Relaxed);
        mailbox.wish.store(wish::NOTHING, Release);
        audio.unpark();
    }
}

struct AudioThread<'a> {
    processor: &'a mut dyn Processor,
    act: &'a Act,
    signals: &'a Signals,
    journal: &'a Writer,
    mailbox: &'a Mailbox,
    transport: Transport,
    transport_changed: bool,
    steady_time: u64,
    has_own_threads: bool,
}

/// Lets the main thread go, even after a panic.
struct Ending<'a>(&'a Mailbox);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        set_audio_thread_busy(false);
        self.0.wish.store(wish::END, Release);
        self.0.main_thread.unpark();
    }
}

impl AudioThread<'_> {
    /// Tells whether the plugin agreed to start.
    fn run(&mut self) -> bool {
        let _ending = Ending(self.mailbox);
        set_audio_thread_busy(true);
        if !self.processor.start() {
            return false;
        }
        for (index, step) in self.act.steps.iter().enumerate() {
            self.journal.begin(self.act.first_step + 1 + index);
            self.play_step(index, step);
        }
        self.journal.begin(self.act.last_step());
        self.processor.stop();
        true
    }

    fn play_step(&mut self, index: usize, step: &Step) {
        if step.task == Some(Task::Reset) {
            self.processor.reset();
        }
        if step.task.is_some() {
            self.ask(index, step);
        }
        if let Some(transport) = step.transport {
            (self.transport, self.transport_changed) = (transport, true);
        }
        for block in 0..step.blocks as usize {
            let events = step.events.get(block).map_or_default(Vec::as_slice);
            if step.occasion == Occasion::FirstBlock {
                self.play_first_block(step.frames, step.signal, events);
            } else {
                self.play_block(step.frames, step.signal, events);
            }
            self.journal.count_block();
            if self.processor.needs_main_thread() {
                self.ask(wish::SERVICE, step);
            }
            if step.is_paced && self.has_own_threads {
                thread::sleep(self.length_of(step.frames));
            }
        }
    }

    fn length_of(&self, frames: u32) -> Duration {
        Duration::from_secs_f64(f64::from(frames) / self.act.setup.sample_rate)
    }

    /// Returns once the main thread has done as it was asked.
    fn ask(&mut self, wish: usize, step: &Step) {
        set_audio_thread_busy(false);
        self.mailbox.wish.store(wish, Release);
        self.mailbox.main_thread.unpark();
        let mut due = Instant::now() + PATIENCE;
        while self.mailbox.wish.load(Acquire) != wish::NOTHING {
            let now = Instant::now();
            if now < due {
                thread::park_timeout(due - now);
                continue;
            }
            // These blocks are not counted, so that a task that never ends is seen as a hang.
            if self.mailbox.may_go_on.load(Acquire) {
                self.play_block(step.frames, step.signal, &[]);
            }
            due = now + self.length_of(step.frames);
        }
        set_audio_thread_busy(true);
    }

    /// The runtime records when a stack first occurred, and not when it recurred. This frame makes
    /// the first block's stacks differ from later ones, so that a call that is made at the start and
    /// again when a parameter moves gets both triggers.
    #[inline(never)]
    fn play_first_block(&mut self, frames: u32, signal: Signal, events: &[Event]) {
        self.play_block(frames, signal, events);
        black_box(self);
    }

    #[inline(never)]
    fn play_block(&mut self, frames: u32, signal: Signal, events: &[Event]) {
        let (steady_time, transport) = (self.steady_time, &self.transport);
        let transport_changed = std::mem::take(&mut self.transport_changed);
        self.processor.audio().fill(self.signals, signal, steady_time, frames);
        self.processor.process(&Block {
            frames,
            events,
            transport,
            transport_changed,
            steady_time,
        });
        if !self.processor.audio().is_output_finite(frames) {
            self.journal.note_nan();
        }
        self.steady_time += u64::from(frames);
        self.transport.advance(f64::from(frames) / self.act.setup.sample_rate);
    }
}

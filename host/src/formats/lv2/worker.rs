//! The worker extension: the plugin asks on the audio thread, and the main thread does the work.

use std::cell::UnsafeCell;
use std::ffi::c_void;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use lv2_sys::{LV2_Handle, LV2_Worker_Interface, LV2_Worker_Schedule, LV2_Worker_Status};
use rtrb::{Consumer, Producer, RingBuffer};

use crate::audio::Buffer;

const QUEUE_BYTES: usize = 1 << 17;
const SUCCESS: LV2_Worker_Status = lv2_sys::LV2_Worker_Status_LV2_WORKER_SUCCESS;
const NO_SPACE: LV2_Worker_Status = lv2_sys::LV2_Worker_Status_LV2_WORKER_ERR_NO_SPACE;

/// The plugin's end of a queue. Some plugins send from threads of their own, so a sender that finds
/// another at work is turned away, which never waits.
struct Sender {
    is_busy: AtomicBool,
    bytes: UnsafeCell<Producer<u8>>,
}

unsafe extern "C" fn send(
    sender: *mut c_void,
    size: u32,
    data: *const c_void,
) -> LV2_Worker_Status {
    // SAFETY: the plugin passes our handle back, and a message of that size. The flag makes this
    // the only use of the producer.
    unsafe {
        let sender = &*sender.cast::<Sender>();
        if sender.is_busy.swap(true, Acquire) {
            return NO_SPACE;
        }
        let body = (0..size as usize).map(|index| *data.cast::<u8>().add(index));
        let room = (*sender.bytes.get()).write_chunk_uninit(size_of::<u32>() + size as usize);
        let sent = room.map(|room| room.fill_from_iter(size.to_ne_bytes().into_iter().chain(body)));
        sender.is_busy.store(false, Release);
        if sent.is_ok() { SUCCESS } else { NO_SPACE }
    }
}

/// Messages, each after its size.
pub struct Queue {
    /// Leaked, since the plugin may use it until its instance is gone, after the processor.
    sender: *mut c_void,
    bytes: Consumer<u8>,
    message: Buffer<u8>,
}

impl Queue {
    pub fn new() -> Self {
        let (producer, bytes) = RingBuffer::new(QUEUE_BYTES);
        let sender = Box::new(Sender { is_busy: false.into(), bytes: producer.into() });
        Self { sender: Box::into_raw(sender).cast(), bytes, message: Buffer::zeroed(QUEUE_BYTES) }
    }

    pub fn schedule(&self) -> LV2_Worker_Schedule {
        LV2_Worker_Schedule { handle: self.sender, schedule_work: Some(send) }
    }

    pub fn probe(&self) -> Probe {
        Probe(self.sender.cast())
    }

    /// Hands over the messages that are there now, and not those that they cause.
    fn drain(&mut self, mut take: impl FnMut(u32, *const c_void)) {
        let mut left = self.bytes.slots();
        while left > 0 {
            let size = u32::from_ne_bytes([(); 4].map(|()| self.bytes.pop().unwrap_or(0)));
            self.message.items()[..size as usize].fill_with(|| self.bytes.pop().unwrap_or(0));
            left -= size_of::<u32>() + size as usize;
            take(size, self.message.pointer().cast());
        }
    }

    /// Does the requests in this queue.
    ///
    /// # Safety
    /// `worker` and `instance` are one plugin's.
    pub unsafe fn work(
        &mut self,
        worker: &LV2_Worker_Interface,
        instance: LV2_Handle,
        responses: Probe,
    ) {
        self.drain(|size, data| {
            if let Some(work) = worker.work {
                // SAFETY: the caller's promise.
                unsafe { work(instance, Some(send), responses.0.cast_mut().cast(), size, data) };
            }
        });
    }

    /// Delivers the responses in this queue, and ends the block.
    ///
    /// # Safety
    /// `worker` and `instance` are one plugin's, and this is its audio thread.
    pub unsafe fn respond(&mut self, worker: &LV2_Worker_Interface, instance: LV2_Handle) {
        // SAFETY: the caller's promise.
        unsafe {
            self.drain(|size, data| {
                if let Some(respond) = worker.work_response {
                    respond(instance, size, data);
                }
            });
            if let Some(end_run) = worker.end_run {
                end_run(instance);
            }
        }
    }
}

/// Stands for a queue on the thread that fills it.
#[derive(Clone, Copy)]
pub struct Probe(*const Sender);

impl Probe {
    pub fn has_messages(self) -> bool {
        // SAFETY: a sender is never freed, and its flag makes this the only use of the producer.
        unsafe {
            let sender = &*self.0;
            if sender.is_busy.swap(true, Acquire) {
                return true;
            }
            let has_messages = (*sender.bytes.get()).slots() < QUEUE_BYTES;
            sender.is_busy.store(false, Release);
            has_messages
        }
    }
}

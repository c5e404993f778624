//! The lists of parameter changes and of events that go in and out of a VST3 block. They never
//! allocate, and only the audio thread uses them.

use std::cell::{Cell, RefCell};
use std::ptr::null_mut;

use vst3::Steinberg::Vst::{
    Event, IEventList, IEventListTrait, IParamValueQueue, IParamValueQueueTrait, IParameterChanges,
    IParameterChangesTrait, ParamID, ParamValue,
};
use vst3::Steinberg::{kResultOk, tresult};
use vst3::{Class, ComWrapper};

use super::host::{give, pointer};

/// One parameter's change. It keeps only the last point that is added, as many DAWs do.
#[derive(Default)]
struct Queue {
    id: Cell<ParamID>,
    point: Cell<Option<(i32, ParamValue)>>,
}

impl Class for Queue {
    type Interfaces = (IParamValueQueue,);
}

impl IParamValueQueueTrait for Queue {
    unsafe fn getParameterId(&self) -> ParamID {
        self.id.get()
    }

    unsafe fn getPointCount(&self) -> i32 {
        self.point.get().is_some().into()
    }

    unsafe fn getPoint(&self, index: i32, frame: *mut i32, value: *mut ParamValue) -> tresult {
        let point = self.point.get().filter(|_| index == 0);
        // SAFETY: the plugin gives room for both.
        unsafe {
            give(frame, point.map(|it| it.0));
            give(value, point.map(|it| it.1))
        }
    }

    unsafe fn addPoint(&self, frame: i32, value: ParamValue, index: *mut i32) -> tresult {
        self.point.set(Some((frame, value)));
        // SAFETY: the plugin gives room for the index.
        unsafe { give(index, Some(0)) }
    }
}

pub struct Changes {
    queues: Vec<ComWrapper<Queue>>,
    used: Cell<usize>,
}

impl Changes {
    pub fn new(capacity: usize) -> ComWrapper<Self> {
        let queues = (0..capacity).map(|_| ComWrapper::new(Queue::default())).collect();
        ComWrapper::new(Self { queues, used: Cell::new(0) })
    }

    pub fn clear(&self) {
        self.used.set(0);
    }

    pub fn push(&self, id: ParamID, frame: u32, value: ParamValue) {
        if let Some(index) = self.place_for(id) {
            self.queues[index].point.set(Some((frame as i32, value)));
        }
    }

    fn place_for(&self, id: ParamID) -> Option<usize> {
        let used = self.used.get();
        self.queues[..used].iter().position(|queue| queue.id.get() == id).or_else(|| {
            let queue = self.queues.get(used)?;
            queue.id.set(id);
            queue.point.set(None);
            Some(self.used.replace(used + 1))
        })
    }
}

impl Class for Changes {
    type Interfaces = (IParameterChanges,);
}

impl IParameterChangesTrait for Changes {
    unsafe fn getParameterCount(&self) -> i32 {
        self.used.get() as i32
    }

    unsafe fn getParameterData(&self, index: i32) -> *mut IParamValueQueue {
        self.queues[..self.used.get()].get(index as usize).map_or(null_mut(), pointer)
    }

    unsafe fn addParameterData(
        &self,
        id: *const ParamID,
        index: *mut i32,
    ) -> *mut IParamValueQueue {
        // SAFETY: the plugin gives an id, and room for the index.
        unsafe {
            let place = self.place_for(*id);
            give(index, place.map(|it| it as i32));
            place.map_or(null_mut(), |it| pointer(&self.queues[it]))
        }
    }
}

pub struct Events(RefCell<Vec<Event>>);

impl Events {
    pub fn new(capacity: usize) -> ComWrapper<Self> {
        ComWrapper::new(Self(RefCell::new(Vec::with_capacity(capacity))))
    }

    pub fn clear(&self) {
        self.0.borrow_mut().clear();
    }

    pub fn push(&self, event: Event) {
        let mut events = self.0.borrow_mut();
        if events.len() < events.capacity() {
            events.push(event);
        }
    }
}

impl Class for Events {
    type Interfaces = (IEventList,);
}

impl IEventListTrait for Events {
    unsafe fn getEventCount(&self) -> i32 {
        self.0.borrow().len() as i32
    }

    unsafe fn getEvent(&self, index: i32, event: *mut Event) -> tresult {
        // SAFETY: the plugin gives room for an event.
        unsafe { give(event, self.0.borrow().get(index as usize).copied()) }
    }

    unsafe fn addEvent(&self, event: *mut Event) -> tresult {
        // SAFETY: the plugin gives an event.
        self.push(unsafe { *event });
        kResultOk
    }
}

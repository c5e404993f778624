//! The host objects that a VST3 plugin gets on the main thread.
//!
//! The plugin calls every method here, and the format obliges it to pass valid pointers.

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_void};
use std::io::{Cursor, Read, Seek, SeekFrom, Write};
use std::ptr::null_mut;
use std::sync::{Mutex, MutexGuard, PoisonError};

use vst3::Steinberg::IBStream_::IStreamSeekMode_;
use vst3::Steinberg::Vst::IAttributeList_::AttrID;
use vst3::Steinberg::Vst::{
    IAttributeList, IAttributeListTrait, IComponentHandler, IComponentHandlerTrait,
    IHostApplication, IHostApplicationTrait, IMessage, IMessageTrait, ParamID, ParamValue,
    String128, TChar,
};
use vst3::Steinberg::{
    FIDString, FUnknown, IBStream, IBStreamTrait, TUID, kInvalidArgument, kNoInterface,
    kResultFalse, kResultOk, tresult,
};
use vst3::{Class, ComPtr, ComWrapper, Interface};

/// One of the object's interfaces, which is valid while the object is.
pub fn pointer<C: Class, I: Interface>(object: &ComWrapper<C>) -> *mut I {
    object.as_com_ref().map_or(null_mut(), |it| it.as_ptr())
}

/// Answers through a pointer that may be null.
///
/// # Safety
/// `target` is null or writable.
pub unsafe fn give<T>(target: *mut T, value: Option<T>) -> tresult {
    let Some(value) = value else { return kResultFalse };
    if !target.is_null() {
        // SAFETY: the caller's promise.
        unsafe { target.write(value) };
    }
    kResultOk
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Application;

impl Application {
    pub fn context(this: &ComWrapper<Self>) -> *mut FUnknown {
        pointer::<_, IHostApplication>(this).cast()
    }
}

impl Class for Application {
    type Interfaces = (IHostApplication, IComponentHandler);
}

impl IHostApplicationTrait for Application {
    unsafe fn getName(&self, name: *mut String128) -> tresult {
        let mut units = "rtsan".encode_utf16();
        // SAFETY: the plugin gives room for a name.
        unsafe { give(name, Some(std::array::from_fn(|_| units.next().unwrap_or(0)))) }
    }

    unsafe fn createInstance(
        &self,
        _: *mut TUID,
        iid: *mut TUID,
        object: *mut *mut c_void,
    ) -> tresult {
        fn make<C: Class, I: Interface>(object: ComWrapper<C>) -> Option<*mut c_void> {
            object.to_com_ptr::<I>().map(|it| ComPtr::into_raw(it).cast())
        }
        // SAFETY: the plugin gives an id, and room for a pointer.
        unsafe {
            match *iid.cast::<[u8; 16]>() {
                IMessage::IID => {
                    give(object, make::<_, IMessage>(ComWrapper::new(Message::default())))
                }
                IAttributeList::IID => {
                    give(object, make::<_, IAttributeList>(ComWrapper::new(Attributes::default())))
                }
                _ => {
                    give(object, Some(null_mut()));
                    kNoInterface
                }
            }
        }
    }
}

/// There is no editor whose edits could be recorded. A restart comes with the next sample rate.
impl IComponentHandlerTrait for Application {
    unsafe fn beginEdit(&self, _: ParamID) -> tresult {
        kResultOk
    }

    unsafe fn performEdit(&self, _: ParamID, _: ParamValue) -> tresult {
        kResultOk
    }

    unsafe fn endEdit(&self, _: ParamID) -> tresult {
        kResultOk
    }

    unsafe fn restartComponent(&self, _: i32) -> tresult {
        kResultOk
    }
}

struct Message {
    id: Mutex<CString>,
    attributes: ComWrapper<Attributes>,
}

impl Default for Message {
    fn default() -> Self {
        Self { id: Mutex::default(), attributes: ComWrapper::new(Attributes::default()) }
    }
}

impl Class for Message {
    type Interfaces = (IMessage,);
}

impl IMessageTrait for Message {
    unsafe fn getMessageID(&self) -> FIDString {
        lock(&self.id).as_ptr()
    }

    unsafe fn setMessageID(&self, id: FIDString) {
        // SAFETY: the plugin gives null or a C string.
        *lock(&self.id) = if id.is_null() { c"" } else { unsafe { CStr::from_ptr(id) } }.into();
    }

    unsafe fn getAttributes(&self) -> *mut IAttributeList {
        pointer(&self.attributes)
    }
}

enum Attribute {
    Integer(i64),
    Float(f64),
    Text(Vec<TChar>),
    Bytes(Vec<u8>),
}

#[derive(Default)]
struct Attributes(Mutex<HashMap<CString, Attribute>>);

impl Attributes {
    /// # Safety
    /// `id` is a C string.
    unsafe fn set(&self, id: AttrID, value: Attribute) -> tresult {
        // SAFETY: the caller's promise.
        lock(&self.0).insert(unsafe { CStr::from_ptr(id) }.into(), value);
        kResultOk
    }

    /// # Safety
    /// `id` is a C string.
    unsafe fn get(&self, id: AttrID, answer: impl FnOnce(&Attribute) -> tresult) -> tresult {
        // SAFETY: the caller's promise.
        lock(&self.0).get(unsafe { CStr::from_ptr(id) }).map_or(kResultFalse, answer)
    }
}

impl Class for Attributes {
    type Interfaces = (IAttributeList,);
}

impl IAttributeListTrait for Attributes {
    unsafe fn setInt(&self, id: AttrID, value: i64) -> tresult {
        // SAFETY: the plugin gives an id.
        unsafe { self.set(id, Attribute::Integer(value)) }
    }

    unsafe fn getInt(&self, id: AttrID, target: *mut i64) -> tresult {
        // SAFETY: the plugin gives an id, and room for the value.
        unsafe {
            self.get(id, |attribute| match *attribute {
                Attribute::Integer(value) => give(target, Some(value)),
                _ => kResultFalse,
            })
        }
    }

    unsafe fn setFloat(&self, id: AttrID, value: f64) -> tresult {
        // SAFETY: the plugin gives an id.
        unsafe { self.set(id, Attribute::Float(value)) }
    }

    unsafe fn getFloat(&self, id: AttrID, target: *mut f64) -> tresult {
        // SAFETY: the plugin gives an id, and room for the value.
        unsafe {
            self.get(id, |attribute| match *attribute {
                Attribute::Float(value) => give(target, Some(value)),
                _ => kResultFalse,
            })
        }
    }

    unsafe fn setString(&self, id: AttrID, text: *const TChar) -> tresult {
        // SAFETY: the plugin gives an id, and a string that ends with a zero.
        unsafe {
            let units = (0..).map(|index| *text.add(index)).take_while(|&unit| unit != 0);
            self.set(id, Attribute::Text(units.collect()))
        }
    }

    unsafe fn getString(&self, id: AttrID, target: *mut TChar, bytes: u32) -> tresult {
        let room = (bytes as usize / size_of::<TChar>()).checked_sub(1);
        // SAFETY: the plugin gives an id, and that many bytes of room.
        unsafe {
            self.get(id, |attribute| match (attribute, room) {
                (Attribute::Text(text), Some(room)) => {
                    target.copy_from(text.as_ptr(), text.len().min(room));
                    give(target.add(text.len().min(room)), Some(0))
                }
                _ => kResultFalse,
            })
        }
    }

    unsafe fn setBinary(&self, id: AttrID, data: *const c_void, bytes: u32) -> tresult {
        // SAFETY: the plugin gives an id, and that many bytes.
        unsafe {
            let data = (0..bytes as usize).map(|index| *data.cast::<u8>().add(index));
            self.set(id, Attribute::Bytes(data.collect()))
        }
    }

    unsafe fn getBinary(&self, id: AttrID, data: *mut *const c_void, size: *mut u32) -> tresult {
        // SAFETY: the plugin gives an id, and room for both answers.
        unsafe {
            self.get(id, |attribute| match attribute {
                Attribute::Bytes(bytes) => {
                    give(size, Some(bytes.len() as u32));
                    give(data, Some(bytes.as_ptr().cast()))
                }
                _ => kResultFalse,
            })
        }
    }
}

/// A saved state in memory.
pub struct Stream(Mutex<Cursor<Vec<u8>>>);

impl Stream {
    pub fn new(bytes: Vec<u8>) -> ComWrapper<Self> {
        ComWrapper::new(Self(Mutex::new(Cursor::new(bytes))))
    }

    pub fn take(&self) -> Vec<u8> {
        std::mem::take(lock(&self.0).get_mut())
    }
}

impl Class for Stream {
    type Interfaces = (IBStream,);
}

impl IBStreamTrait for Stream {
    unsafe fn read(&self, buffer: *mut c_void, wanted: i32, count: *mut i32) -> tresult {
        // SAFETY: the plugin gives room for that many bytes, and null or room for the count.
        unsafe {
            let buffer = match wanted {
                1.. => std::slice::from_raw_parts_mut(buffer.cast(), wanted as usize),
                _ => &mut [],
            };
            give(count, lock(&self.0).read(buffer).ok().map(|it| it as i32))
        }
    }

    unsafe fn write(&self, buffer: *mut c_void, length: i32, count: *mut i32) -> tresult {
        // SAFETY: the plugin gives that many bytes, and null or room for the count.
        unsafe {
            let buffer = match length {
                1.. => std::slice::from_raw_parts(buffer.cast(), length as usize),
                _ => &[],
            };
            give(count, lock(&self.0).write(buffer).ok().map(|it| it as i32))
        }
    }

    unsafe fn seek(&self, offset: i64, mode: i32, position: *mut i64) -> tresult {
        let from = match mode as _ {
            IStreamSeekMode_::kIBSeekSet => SeekFrom::Start(offset.max(0) as u64),
            IStreamSeekMode_::kIBSeekCur => SeekFrom::Current(offset),
            IStreamSeekMode_::kIBSeekEnd => SeekFrom::End(offset),
            _ => return kInvalidArgument,
        };
        // SAFETY: the plugin gives null or room for the position.
        unsafe { give(position, lock(&self.0).seek(from).ok().map(|it| it as i64)) }
    }

    unsafe fn tell(&self, position: *mut i64) -> tresult {
        // SAFETY: the plugin gives null or room for the position.
        unsafe { give(position, Some(lock(&self.0).position() as i64)) }
    }
}

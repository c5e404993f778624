//! A plugin's state, as it saves it or as a preset holds it.

use std::ffi::c_void;
use std::os::unix::ffi::OsStringExt;

use base64::Engine;
use lv2_sys::{LV2_Feature, LV2_Handle, LV2_State_Flags, LV2_State_Interface, LV2_State_Status};

use super::features::{map, unmap};
use super::graph::{Graph, Node};
use super::uris::{atom, state, xsd};
use crate::audio::Buffer;

const SUCCESS: LV2_State_Status = lv2_sys::LV2_State_Status_LV2_STATE_SUCCESS;
const BAD_TYPE: LV2_State_Status = lv2_sys::LV2_State_Status_LV2_STATE_ERR_BAD_TYPE;

struct Property {
    key: u32,
    kind: u32,
    /// Aligned, since plugins read numbers and atoms from it in place.
    value: Buffer<u8>,
}

#[derive(Default)]
pub struct State(Vec<Property>);

fn flags() -> u32 {
    (LV2_State_Flags::LV2_STATE_IS_POD | LV2_State_Flags::LV2_STATE_IS_PORTABLE).into()
}

/// The atom type and the bytes of a value, unless it has parts.
fn atom_of(node: &Node) -> Option<(&'static str, Vec<u8>)> {
    if let Some(path) = node.path() {
        return Some((atom::PATH, [path.into_os_string().into_vec(), vec![0]].concat()));
    }
    let (text, kind) = match node {
        Node::Resource(name) if name.starts_with("_:") => return None,
        Node::Resource(uri) => return Some((atom::URID, map(uri).to_ne_bytes().into())),
        Node::Literal(text, kind) => (text, kind.as_str()),
    };
    Some(match kind {
        xsd::BOOLEAN => (atom::BOOL, (node.number()? as i32).to_ne_bytes().into()),
        xsd::INT | xsd::INTEGER => (atom::INT, (node.number()? as i32).to_ne_bytes().into()),
        xsd::LONG => (atom::LONG, text.parse::<i64>().ok()?.to_ne_bytes().into()),
        xsd::FLOAT | xsd::DECIMAL => (atom::FLOAT, (node.number()? as f32).to_ne_bytes().into()),
        xsd::DOUBLE => (atom::DOUBLE, node.number()?.to_ne_bytes().into()),
        xsd::BASE64_BINARY => {
            let digits = String::from_iter(text.split_ascii_whitespace());
            (atom::CHUNK, base64::engine::general_purpose::STANDARD.decode(digits).ok()?)
        }
        atom::PATH => (atom::PATH, [text.as_bytes(), &[0]].concat()),
        _ => (atom::STRING, [text.as_bytes(), &[0]].concat()),
    })
}

impl State {
    /// The `state:state` of a plugin or a preset, and whether all of it was understood.
    pub fn read(graph: &Graph, subject: &str) -> (Self, bool) {
        let mut this = Self::default();
        let properties = graph.text(subject, state::STATE).map_or_default(|it| graph.about(it));
        for (key, node) in properties {
            if let Some((kind, bytes)) = atom_of(node) {
                this.insert(map(key), map(kind), &bytes);
            }
        }
        let is_whole = this.0.len() == properties.len();
        (this, is_whole)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn insert(&mut self, key: u32, kind: u32, bytes: &[u8]) {
        let mut value = Buffer::zeroed(bytes.len());
        value.items().copy_from_slice(bytes);
        self.0.push(Property { key, kind, value });
    }

    /// # Safety
    /// `interface` and `instance` are one plugin's, and `features` ends with a null.
    pub unsafe fn save(
        &mut self,
        interface: &LV2_State_Interface,
        instance: LV2_Handle,
        features: *const *const LV2_Feature,
    ) -> bool {
        unsafe extern "C" fn store(
            state: *mut c_void,
            key: u32,
            value: *const c_void,
            size: usize,
            kind: u32,
            _: u32,
        ) -> LV2_State_Status {
            if value.is_null() || unmap(kind).is_null() {
                return BAD_TYPE;
            }
            // SAFETY: the plugin passes our handle back, and a value of that size.
            unsafe {
                let value = std::slice::from_raw_parts(value.cast(), size);
                (*state.cast::<State>()).insert(key, kind, value);
            }
            SUCCESS
        }
        self.0.clear();
        let handle = std::ptr::from_mut(self).cast();
        // SAFETY: the caller's promise.
        interface.save.is_some_and(|save| unsafe {
            save(instance, Some(store), handle, flags(), features) == SUCCESS
        })
    }

    /// # Safety
    /// As for [`save`](Self::save), and the plugin is not running.
    pub unsafe fn restore(
        &mut self,
        interface: &LV2_State_Interface,
        instance: LV2_Handle,
        features: *const *const LV2_Feature,
    ) -> bool {
        unsafe extern "C" fn retrieve(
            state: *mut c_void,
            key: u32,
            size: *mut usize,
            kind: *mut u32,
            its_flags: *mut u32,
        ) -> *const c_void {
            // SAFETY: the plugin passes our handle back, and null or room for each answer.
            unsafe {
                let mut properties = (*state.cast::<State>()).0.iter_mut();
                let Some(property) = properties.rfind(|it| it.key == key) else {
                    return std::ptr::null();
                };
                if let Some(size) = size.as_mut() {
                    *size = property.value.items().len();
                }
                for (target, value) in [(kind, property.kind), (its_flags, flags())] {
                    if let Some(target) = target.as_mut() {
                        *target = value;
                    }
                }
                property.value.pointer().cast()
            }
        }
        let handle = std::ptr::from_mut(self).cast();
        // SAFETY: the caller's promise.
        interface.restore.is_some_and(|restore| unsafe {
            restore(instance, Some(retrieve), handle, flags(), features) == SUCCESS
        })
    }
}

//! The features that an LV2 plugin gets.

use std::any::Any;
use std::ffi::{CStr, CString, OsStr, VaList, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::ptr::{null, null_mut};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use indexmap::IndexSet;
use lv2_sys::{
    LV2_Feature, LV2_Options_Option, LV2_State_Free_Path, LV2_State_Make_Path, LV2_State_Map_Path,
    LV2_URID_Map, LV2_URID_Unmap, LV2_Worker_Schedule,
};

use super::bundle::{Facts, SEQUENCE_BYTES};
use super::uris::*;
use crate::plugin::Setup;
use crate::runtime;

fn uris() -> MutexGuard<'static, IndexSet<CString>> {
    static URIS: LazyLock<Mutex<IndexSet<CString>>> = LazyLock::new(Mutex::default);
    URIS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn map_c(uri: &CStr) -> u32 {
    uris().insert_full(uri.into()).0 as u32 + 1
}

/// The number that stands for a URI.
pub fn map(uri: &str) -> u32 {
    CString::new(uri).map_or(0, |uri| map_c(&uri))
}

/// The URI that a number stands for, which is never freed, or null.
pub fn unmap(id: u32) -> *const c_char {
    uris().get_index((id as usize).wrapping_sub(1)).map_or(null(), |uri| uri.as_ptr())
}

// LV2 does not promise that these two are real-time safe, and hosts take a lock in both.

unsafe extern "C" fn plugin_maps(_: *mut c_void, uri: *const c_char) -> u32 {
    // SAFETY: the plugin gives a C string.
    let work = || if uri.is_null() { 0 } else { map_c(unsafe { CStr::from_ptr(uri) }) };
    runtime::blocking(c"LV2_URID_Map::map", work)
}

unsafe extern "C" fn plugin_unmaps(_: *mut c_void, id: u32) -> *const c_char {
    runtime::blocking(c"LV2_URID_Unmap::unmap", || unmap(id))
}

/// `LV2_Log_Log`
#[repr(C)]
struct Log {
    /// The URID of `log:Trace`.
    handle: usize,
    printf: unsafe extern "C" fn(usize, u32, *const c_char, ...) -> c_int,
    vprintf: unsafe extern "C" fn(usize, u32, *const c_char, VaList<'_>) -> c_int,
}

unsafe extern "C" {
    fn vdprintf(file: c_int, format: *const c_char, arguments: VaList<'_>) -> c_int;
}

unsafe extern "C" fn log_format(
    trace: usize,
    level: u32,
    format: *const c_char,
    list: ...
) -> c_int {
    // SAFETY: the plugin gives a format and its arguments.
    unsafe { log_list(trace, level, format, list) }
}

/// Only traces may be logged in real time, and those are dropped.
unsafe extern "C" fn log_list(
    trace: usize,
    level: u32,
    format: *const c_char,
    list: VaList<'_>,
) -> c_int {
    // SAFETY: the plugin gives a format and its arguments.
    let print = || unsafe { vdprintf(libc::STDERR_FILENO, format, list) };
    if level as usize == trace { 0 } else { runtime::blocking(c"LV2_Log_Log::printf", print) }
}

/// The state never leaves this process, so a path can stand for itself.
unsafe extern "C" fn same_path(_: *mut c_void, path: *const c_char) -> *mut c_char {
    // SAFETY: the plugin gives a C string.
    unsafe { libc::strdup(if path.is_null() { c"".as_ptr() } else { path }) }
}

unsafe extern "C" fn free_path(_: *mut c_void, path: *mut c_char) {
    // SAFETY: the plugin gives back what `strdup` returned.
    unsafe { libc::free(path.cast()) }
}

/// New files go into the player's temporary folder.
unsafe extern "C" fn make_path(_: *mut c_void, name: *const c_char) -> *mut c_char {
    // SAFETY: the plugin gives a C string.
    let name = OsStr::from_bytes(unsafe { CStr::from_ptr(name) }.to_bytes());
    let path = PathBuf::from_iter([std::env::temp_dir().as_os_str(), name]);
    let _ = std::fs::create_dir_all(path.parent().unwrap_or(&path));
    let path = path.as_os_str().as_bytes();
    // SAFETY: no more than the path's bytes are read.
    unsafe { libc::strndup(path.as_ptr().cast(), path.len()) }
}

/// A list of features, and the memory that they point to.
#[derive(Default)]
pub struct Features {
    /// It ends with a null.
    list: Vec<*const LV2_Feature>,
    kept: Vec<Box<dyn Any>>,
}

impl Features {
    pub fn new(facts: &Facts, setup: Setup, schedule: LV2_Worker_Schedule) -> Self {
        let (mut this, handle) = (Self::default(), null_mut());
        this.add(urid::MAP, LV2_URID_Map { handle, map: Some(plugin_maps) });
        this.add(urid::UNMAP, LV2_URID_Unmap { handle, unmap: Some(plugin_unmaps) });
        // A plugin that does not ask for the log cannot count on it, and then prints by itself.
        if facts.wants_log {
            let handle = map(log::TRACE) as usize;
            this.add(log::LOG, Log { handle, printf: log_format, vprintf: log_list });
        }
        this.add(worker::SCHEDULE, schedule);
        let (abstract_path, absolute_path) = (Some(same_path as _), Some(same_path as _));
        this.add(state::MAP_PATH, LV2_State_Map_Path { handle, abstract_path, absolute_path });
        this.add(state::MAKE_PATH, LV2_State_Make_Path { handle, path: Some(make_path) });
        this.add(state::FREE_PATH, LV2_State_Free_Path { handle, free_path: Some(free_path) });
        let options = this.options(facts, setup);
        this.add(options::OPTIONS, options);

        let always = [buf_size::BOUNDED_BLOCK_LENGTH, state::LOAD_DEFAULT_STATE];
        for uri in always.into_iter().chain(facts.required_features.iter().map(String::as_str)) {
            let uri = unmap(map(uri));
            // SAFETY: the list points to what is kept.
            if !this.list.iter().any(|&feature| unsafe { (*feature).URI } == uri) {
                this.push(LV2_Feature { URI: uri, data: null_mut() });
            }
        }
        this.list.push(null());
        this
    }

    pub fn list(&self) -> *const *const LV2_Feature {
        self.list.as_ptr()
    }

    fn options(&mut self, facts: &Facts, setup: Setup) -> [LV2_Options_Option; 6] {
        let mut option = |key, kind, bits: u32| LV2_Options_Option {
            context: lv2_sys::LV2_Options_Context_LV2_OPTIONS_INSTANCE,
            subject: 0,
            key: map(key),
            size: size_of::<u32>() as u32,
            type_: map(kind),
            value: self.keep(bits).cast(),
        };
        // SAFETY: an option of zeros ends the list.
        let end = unsafe { std::mem::zeroed() };
        // Some plugins take a nominal length for the longest one, so only those that insist get it.
        let has_nominal = facts.needs_nominal_length || setup.min_frames == setup.max_frames;
        [
            option(parameters::SAMPLE_RATE, atom::FLOAT, (setup.sample_rate as f32).to_bits()),
            option(buf_size::MIN_BLOCK_LENGTH, atom::INT, setup.min_frames),
            option(buf_size::MAX_BLOCK_LENGTH, atom::INT, setup.max_frames),
            option(buf_size::SEQUENCE_SIZE, atom::INT, SEQUENCE_BYTES as u32),
            match has_nominal {
                true => option(buf_size::NOMINAL_BLOCK_LENGTH, atom::INT, setup.max_frames),
                false => end,
            },
            end,
        ]
    }

    fn keep<T: 'static>(&mut self, value: T) -> *mut T {
        // Unlike a box's, a vector's memory may be pointed to while the vector is moved.
        let mut memory = vec![value];
        let pointer = memory.as_mut_ptr();
        self.kept.push(Box::new(memory));
        pointer
    }

    fn add<T: 'static>(&mut self, uri: &str, data: T) {
        let data = self.keep(data).cast();
        self.push(LV2_Feature { URI: unmap(map(uri)), data });
    }

    fn push(&mut self, feature: LV2_Feature) {
        let feature = self.keep(feature);
        self.list.push(feature);
    }
}

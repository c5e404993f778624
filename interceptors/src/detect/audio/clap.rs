//! CLAP: `process` of each plugin that the factory creates, and its other work while it plays,
//! unless it is set to render offline.

use std::ffi::{CStr, c_char, c_void};

use clap_sys::entry::clap_plugin_entry;
use clap_sys::ext::params::{CLAP_EXT_PARAMS, clap_plugin_params};
use clap_sys::ext::render::{CLAP_EXT_RENDER, CLAP_RENDER_OFFLINE, clap_plugin_render};
use clap_sys::ext::thread_pool::{
    CLAP_EXT_THREAD_POOL, clap_host_thread_pool, clap_plugin_thread_pool,
};
use clap_sys::factory::plugin_factory::{CLAP_PLUGIN_FACTORY_ID, clap_plugin_factory};
use clap_sys::host::clap_host;
use clap_sys::plugin::clap_plugin;
use clap_sys::version::{CLAP_VERSION, clap_version};

use super::instance::{Api, Instance};
use crate::checks::callback::Detected;
use crate::checks::scopes;
use crate::detect::pointer::{Call, Function, Slot, slot};
use crate::detect::redirect::EntryPoint;
use crate::loader::Loaded;
use crate::sys::text;

pub const ENTRY_POINTS: &[EntryPoint] = &[EntryPoint { symbol: "clap_entry", wrap: entry }];

const API: Api = Api { name: "CLAP", shares_handles: false, tracks_playing: true };

type Init = Function<fn(*const c_char) -> bool>;
type Deinit = Function<fn()>;
type GetFactory = Function<fn(*const c_char) -> *const c_void>;
type GetExtension<T> = fn(*const T, *const c_char) -> *const c_void;

/// Our stand-in for a `clap_plugin_entry`.
#[repr(C)]
struct Entry {
    version: clap_version,
    init: Init,
    deinit: Deinit,
    get_factory: GetFactory,
}

const _: () = assert!(size_of::<Entry>() == size_of::<clap_plugin_entry>());

/// Wraps a constant entry in place, which also serves a host that links it and so has a copy. A C++
/// plugin may instead fill its entry in later, in a constructor: that one gets a stand-in, which
/// looks each function up when it is called.
unsafe fn entry(_: &Loaded<'_>, address: usize) -> usize {
    let real = address as *const clap_plugin_entry;
    // SAFETY: the symbol is an entry, and is relocated. A constructor's work still reads as zeros.
    let (version, slot) = unsafe { ((*real).clap_version, slot!(real.get_factory)) };
    let version = match version {
        clap_version { major: 0, minor: 0, revision: 0 } => CLAP_VERSION,
        // Drafts had other layouts.
        clap_version { major: 0, .. } => return address,
        version => version,
    };
    if slot.get().is_some() {
        slot.wrap(|call, (id,)| get_factory(call.function, id));
        return address;
    }
    let real = |address| address as *const clap_plugin_entry;
    // SAFETY: the host only calls these while the library, and so its entry, is loaded.
    let stand_in = || unsafe {
        Some(Entry {
            version,
            init: Init::new(address, move |entry, path| {
                Slot::at(&raw const (*real(entry)).init).get().is_some_and(|init| init.call(path))
            })?,
            deinit: Deinit::new(address, move |entry, ()| {
                if let Some(deinit) = Slot::at(&raw const (*real(entry)).deinit).get() {
                    deinit.call(());
                }
            })?,
            get_factory: GetFactory::new(address, move |entry, (id,)| {
                let original = Slot::at(&raw const (*real(entry)).get_factory).get();
                original.map_or(std::ptr::null(), |original| get_factory(original, id))
            })?,
        })
    };
    stand_in().map_or(address, |entry| Box::into_raw(Box::new(entry)) as usize)
}

/// `answer` as a `T`, if the host asked for `wanted` and the plugin has it.
fn answer_to<T>(wanted: &CStr, id: *const c_char, answer: *const c_void) -> Option<*const T> {
    // SAFETY: the host passed a C string.
    (!answer.is_null() && unsafe { text(id) } == wanted.to_bytes()).then_some(answer.cast())
}

fn get_factory(original: GetFactory, id: *const c_char) -> *const c_void {
    let answer = original.call((id,));
    if let Some(factory) = answer_to::<clap_plugin_factory>(CLAP_PLUGIN_FACTORY_ID, id, answer) {
        // SAFETY: the plugin has just returned the factory, which takes null or a valid host and
        // returns null or a plugin.
        unsafe {
            slot!(factory.create_plugin).wrap(|call, (_, host, _)| {
                if !host.is_null() {
                    slot!(host.get_extension).wrap(|call, (_, id)| get_host_extension(call, id));
                }
                let plugin = call.pass_on();
                if !plugin.is_null() {
                    Instance::of(plugin).set_offline(false);
                    Instance::of(plugin).set_playing(false);
                    adopt(plugin);
                }
                plugin
            });
        }
    }
    answer
}

/// Wraps the plugin's functions. It may choose others as it sets itself up, so that repeats this.
///
/// # Safety
/// `plugin` is valid.
unsafe fn adopt(plugin: *const clap_plugin) {
    // SAFETY: the caller's promise. The host passes valid plugins and blocks to these functions.
    unsafe {
        let process = slot!(plugin.process);
        if let Some(process) = process.get() {
            let name = (*plugin).desc.as_ref().map_or_default(|description| text(description.name));
            Instance::of(plugin).context.set(Detected::new(API.name, name, process.code()));
        }
        process.wrap(|call, (plugin, block)| {
            API.run(call, plugin, block.as_ref().map(|block| block.frames_count))
        });
        slot!(plugin.init).wrap(|call, (plugin,)| set_up(plugin, || call.pass_on()));
        slot!(plugin.activate).wrap(|call, (plugin, rate, ..)| {
            Instance::of(plugin).set_sample_rate(rate);
            set_up(plugin, || call.pass_on())
        });
        slot!(plugin.deactivate).wrap(|call, (plugin,)| {
            Instance::of(plugin).set_playing(false);
            call.pass_on();
        });
        slot!(plugin.reset).wrap(|call, (plugin,)| API.run_beside(call, plugin, "reset"));
        slot!(plugin.start_processing).wrap(|call, (plugin,)| {
            // Only an audio thread may call this, even before the first block.
            Instance::of(plugin).set_playing(true);
            API.run_beside(call, plugin, "start_processing")
        });
        slot!(plugin.stop_processing)
            .wrap(|call, (plugin,)| API.run_beside(call, plugin, "stop_processing"));
        slot!(plugin.get_extension).wrap(|call, (_, id)| get_extension(call, id));
    }
}

fn set_up(plugin: *const clap_plugin, call: impl FnOnce() -> bool) -> bool {
    let succeeded = scopes::preparing(call);
    if succeeded && !plugin.is_null() {
        // SAFETY: the host has just used it.
        unsafe { adopt(plugin) };
    }
    succeeded
}

fn get_extension(call: Call<GetExtension<clap_plugin>>, id: *const c_char) -> *const c_void {
    let answer = call.pass_on();
    if let Some(render) = answer_to::<clap_plugin_render>(CLAP_EXT_RENDER, id, answer) {
        // SAFETY: the plugin has just returned it.
        unsafe { slot!(render.set) }.wrap(|call, (plugin, mode)| {
            let accepted = call.pass_on();
            if accepted {
                Instance::of(plugin).set_offline(mode == CLAP_RENDER_OFFLINE);
            }
            accepted
        });
    }
    if let Some(params) = answer_to::<clap_plugin_params>(CLAP_EXT_PARAMS, id, answer) {
        // SAFETY: the plugin has just returned it.
        unsafe { slot!(params.flush) }
            .wrap(|call, (plugin, ..)| API.run_beside(call, plugin, "params.flush"));
    }
    if let Some(pool) = answer_to::<clap_plugin_thread_pool>(CLAP_EXT_THREAD_POOL, id, answer) {
        // SAFETY: the plugin has just returned it.
        unsafe { slot!(pool.exec) }
            .wrap(|call, (plugin, _)| API.run_beside(call, plugin, "thread_pool.exec"));
    }
    answer
}

/// A host's `request_exec` exists to wait for its workers, and how it does so is not up to a plugin.
fn get_host_extension(call: Call<GetExtension<clap_host>>, id: *const c_char) -> *const c_void {
    let answer = call.pass_on();
    if let Some(pool) = answer_to::<clap_host_thread_pool>(CLAP_EXT_THREAD_POOL, id, answer) {
        // SAFETY: the host has just returned it.
        unsafe { slot!(pool.request_exec) }.wrap(|call, _| scopes::unchecked(|| call.pass_on()));
    }
    answer
}

//! Addresses as records hold them: by a module's entry in the channel, and an offset.

use std::os::unix::ffi::OsStrExt;

use rtsan_core::hash::mix;
use rtsan_core::record::{self, EntryId, Location, Record};

use super::runtime;
use crate::loader::{self, Module};
use crate::sys::Private;
use crate::sys::index::Index;

/// Where `address` is, and a hash of that which stays the same if its module is loaded again.
pub fn locate(private: &Private, address: usize) -> (Location, u64) {
    let module = loader::discover(private, address);
    let Some((module, entry)) = module.and_then(|it| Some((it, entry(private, it)?))) else {
        return (Location { module: None, offset: address as u64 }, address as u64);
    };
    let offset = (address - module.bias()) as u64;
    (Location { module: Some(entry), offset }, mix(module.identity, offset))
}

/// The module's record, which is written when it is first needed.
pub fn entry(private: &Private, module: &'static Module) -> Option<EntryId> {
    static ENTRIES: Index<EntryId> = Index::new();
    let append = || {
        let file = module.file(private);
        let path = match module.is_runtime_library() {
            true => record::Module::RUNTIME.as_bytes(),
            false => file.path.as_os_str().as_bytes(),
        };
        let (bias, build_id) = (module.bias() as u64, file.build_id.as_slice());
        let record = Record::Module(record::Module { path, bias, build_id, stamp: file.stamp });
        Some(runtime::get()?.append(private, &record, &[])?.id)
    };
    ENTRIES
        .get_or_insert(private, mix(0, std::ptr::from_ref(module).addr() as u64), append)
        .copied()
}

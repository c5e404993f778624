//! The functions of the executable that matter to us. It calls its own directly, and need not export
//! them, so they come from its symbol table, which is read once.

use super::{Module, allocators, registry};
use crate::sync::Once;
use crate::{copies, overrides};

pub struct Own {
    pub name: &'static str,
    pub address: usize,
    pub size: usize,
    pub is_weak: bool,
}

/// Must run privately.
pub fn functions() -> &'static [Own] {
    static FOUND: Once<Vec<Own>> = Once::new();
    registry::executable().map_or(&[], |module| FOUND.get_or_init(|| scan(module)))
}

fn scan(module: &Module) -> Vec<Own> {
    if copies::holds_llvms_runtime(module) {
        return Vec::new();
    }
    let names = Vec::from_iter(allocators::all_names().chain(overrides::NAMES));
    // Programs have many symbols, so nearly all are turned down by their first three bytes.
    let key = |name: &[u8]| {
        name.first_chunk()
            .map_or(0, |&[a, b, c]| usize::from(a) * 961 + usize::from(b) * 31 + usize::from(c))
            % 4096
    };
    let mut possible = [false; 4096];
    names.iter().for_each(|name| possible[key(name.as_bytes())] = true);

    let mut found = Vec::new();
    let holds_our_stubs = copies::is_one(&module.image);
    let listed = module.functions(None, |address, function| {
        let is_weak = function.is_weak;
        let is_stub = holds_our_stubs && is_weak && !function.name_onward.starts_with(b"_Z");
        if possible[key(function.name_onward)]
            && !is_stub
            && let own_name = function.name()
            && let Some(&name) = names.iter().find(|name| name.as_bytes() == own_name)
        {
            found.push(Own { name, address, size: function.size as usize, is_weak });
        }
    });
    if listed.is_err() && !holds_our_stubs {
        for name in allocators::all_names() {
            found.extend(module.dynamic.definitions(name).map(|definition| Own {
                name,
                address: definition.address(),
                size: definition.size,
                is_weak: false,
            }));
        }
    }
    found
}

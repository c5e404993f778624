//! The modules of a paused process, and their files.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rtsan_core::channel::{Channel, EntryId};
use rtsan_core::finding;
use rtsan_core::options::Options;
use rtsan_core::pattern::Pattern;
use rtsan_core::record::{self, Location, Pause, Record};
use rtsan_core::symbolize::{self, DEBUG_FOLDER, Identity, demangle};
use rtsan_scan::{File, Image, Module, Processor, Role, Scanner};

/// Each build of a module is read once, however many processes load it.
pub struct Files {
    opened: HashMap<Identity, Rc<File<'static>>>,
    own_path: Option<PathBuf>,
}

impl Files {
    pub fn new() -> Self {
        Self { opened: HashMap::new(), own_path: std::env::current_exe().ok() }
    }

    /// None if the record of a module is damaged.
    pub fn load(
        &mut self,
        channel: &Channel,
        pause: &Pause<'_>,
        options: &Options,
    ) -> Option<(Rc<Modules>, Scanner<'static>)> {
        let (mut modules, mut loads) = (Vec::new(), Vec::new());
        for &id in pause.modules.iter() {
            let (_, body) = channel.get(id).ok()?;
            let Ok(Record::Module(module)) = body.record() else { return None };
            let role = role(&module);
            let path = PathBuf::from(OsStr::from_bytes(if role == Role::Runtime {
                pause.runtime
            } else {
                module.path
            }));
            let identity = Identity {
                path: path.clone(),
                build_id: module.build_id.into(),
                stamp: module.stamp,
            };
            // A plugin's calls of its host mean something else in every host, so ours is left out.
            let scanned_as =
                if Some(&path) == self.own_path.as_ref() { Role::Runtime } else { role };
            modules.push(Module {
                bias: module.bias,
                role: scanned_as,
                file: self.get(identity, scanned_as),
            });
            loads.push((module.bias, role, path));
        }
        let patterns = Vec::from_iter(options.blocking.iter().map(|text| Pattern::new(text)));
        let is_blocking = move |symbol: &str| {
            patterns.iter().any(|it| it.matches_function_itself(&demangle(symbol)))
        };
        let scanner = Scanner::new(Processor::NATIVE, modules, is_blocking);
        Some((Rc::new(Modules { ids: pause.modules.to_vec(), loads }), scanner))
    }

    fn get(&mut self, identity: Identity, role: Role) -> Rc<File<'static>> {
        let lazily = |identity: &Identity| {
            let identity = identity.clone();
            Rc::new(File::new(Box::new(move || open(&identity, role))))
        };
        self.opened.entry(identity).or_insert_with_key(lazily).clone()
    }
}

fn open(identity: &Identity, role: Role) -> Result<Image<'static>, String> {
    let mut image = Image::parse(symbolize::map_for_good(identity)?)?;
    if image.is_stripped() && role == Role::Program {
        let mut symbols = Vec::new();
        // The scan can do without the names in a debug file that cannot be used.
        let _ = symbolize::functions(identity, Some(DEBUG_FOLDER.as_ref()), |function| {
            symbols.push((
                function.offset,
                function.size,
                String::from_utf8_lossy(function.name()).into(),
            ));
        });
        image.add_debug_symbols(symbols);
    }
    Ok(image)
}

/// The modules of one process, in the loader's order.
pub struct Modules {
    pub ids: Vec<EntryId>,
    /// The bias, role and path of each.
    loads: Vec<(u64, Role, PathBuf)>,
}

impl Modules {
    pub fn locate(&self, address: u64) -> Location {
        let below = self.ids.iter().zip(&self.loads).filter(|(_, load)| load.0 <= address);
        let nearest = below.max_by_key(|(_, load)| load.0);
        let offset = address - nearest.map_or(0, |(_, load)| load.0);
        Location { module: nearest.map(|(&id, _)| id), offset }
    }

    /// Stands for a frame of the runtime's.
    pub fn in_runtime(&self) -> Location {
        let index = self.loads.iter().position(|&(_, role, _)| role == Role::Runtime);
        Location { module: index.map(|index| self.ids[index]), offset: 0 }
    }

    pub fn path(&self, module: usize) -> &Path {
        &self.loads[module].2
    }
}

fn role(module: &record::Module<'_>) -> Role {
    let path = String::from_utf8_lossy(module.path).into();
    match (finding::Module { path, build_id: None, problem: None }) {
        module if module.path == record::Module::RUNTIME => Role::Runtime,
        // Only the vDSO has no absolute path.
        module if module.is_glibc() || !module.path.starts_with('/') => Role::Libc,
        _ => Role::Program,
    }
}

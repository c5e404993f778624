//! Tells whose a frame's code is, from where its source file lies.
//!
//! Calling the user's code somebody else's could hide a violation, so that takes evidence.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs};

use rustc_hash::FxHashMap;

use crate::finding::{Frame, Owner};
use crate::pattern::bare_name;

/// Frameworks are often copied into a project, where nothing else sets them apart. Each has its
/// name, its C++ namespace, and parts of paths that only it has.
const FRAMEWORKS: &str = "JUCE juce:: /modules/juce_,DPF - /distrho/src/ /distrho/extra/ /dgl/src/ \
    /distrho/Distrho,iPlug iplug:: /IPlug/ /IGraphics/ /WDL/,Boost boost::,Eigen Eigen:: \
    /Eigen/src/,Qt QtPrivate:: /QtCore/ /QtMultimedia/ /qtbase/,GLib Glib:: /glib-2.0/,\
    VST3 Steinberg:: /public.sdk/source/ /pluginterfaces/";
/// Where package managers keep sources. Each `*` is a folder, and the next is the package.
const PACKAGES: &str = "/registry/src/*/ /usr/share/cargo/registry/ /git/checkouts/ /usr/share/ \
    /usr/local/share/ /.conan/data/ /.conan2/p/ /vcpkg_installed/*/*/ /vcpkg/installed/*/*/ \
    /.cache/CPM/ /pkg/mod/*/*/ /site-packages/ /node_modules/ /opt/ros/*/*/";
const FETCHED_FOLDERS: &str =
    "_deps third_party third-party thirdparty 3rdparty 3rd_party 3rd-party";
/// These have other meanings too, outside a project.
const VENDOR_FOLDERS: &str = "vendor vendored external extern deps subprojects";

/// Remembers what it has found on the disk.
pub struct Origins {
    working_folder: PathBuf,
    /// By source file and module.
    known: FxHashMap<(String, String), Option<Owner>>,
    /// The top of the repository around each file.
    repositories: FxHashMap<String, Option<Arc<Path>>>,
}

impl Default for Origins {
    fn default() -> Self {
        Self::new(env::current_dir().unwrap_or_default())
    }
}

impl Origins {
    pub fn new(working_folder: PathBuf) -> Self {
        Self { working_folder, known: FxHashMap::default(), repositories: FxHashMap::default() }
    }

    pub fn owner(&mut self, frame: &Frame) -> Option<Owner> {
        let module = frame.module.as_deref().filter(|module| !module.is_system())?;
        let file = frame.source.as_ref().map(|source| source.file.as_str());
        if let Some(name) = framework(frame.function.as_deref(), file) {
            return Some(Owner::ThirdParty(name.into()));
        }
        if frame.is_system() {
            return None;
        }
        let (folder, binary) = (&self.working_folder, Path::new(&module.path));
        let Some(file) = file else {
            let below = below(binary, &[folder]).0;
            return in_folder(FETCHED_FOLDERS, below).map(|(_, name)| Owner::ThirdParty(name));
        };
        let key = (file.to_owned(), module.path.clone());
        self.known.entry(key).or_insert_with(|| of_source(Path::new(file), binary, folder)).clone()
    }

    /// If `stack` has code from the user's repository, what comes from outside that is somebody
    /// else's. The modules in `spared` are being checked, so they may be the user's other project.
    pub fn disown_outsiders(&mut self, stack: &mut [Arc<Frame>], spared: &[Option<&str>]) {
        let homes = Vec::from_iter(stack.iter().map(|frame| self.home(frame)));
        let Some(top) = homes.iter().flatten().next() else { return };
        let at_home = stack.iter().zip(&homes).filter(|(_, home)| home.is_some());
        let own_modules = Vec::from_iter(at_home.filter_map(|(frame, _)| frame.module.clone()));
        for (frame, _) in stack.iter_mut().zip(&homes).filter(|(_, home)| home.is_none()) {
            let Some((file, binary)) = users_paths(frame) else { continue };
            let is_own_module = frame.module.as_ref().is_some_and(|it| own_modules.contains(it));
            let (file, binary) = (Path::new(file), Path::new(binary));
            // A build folder outside the repository has generated sources.
            let is_generated = !top.starts_with(below(file, &[binary]).1)
                && (is_own_module || !is_library(binary));
            let is_spared = !is_own_module && spared.iter().any(|&path| frame.is_in(path));
            if !is_generated && !is_spared {
                let name = folder_name(file);
                Arc::make_mut(frame).owner = Some(Owner::ThirdParty(name));
            }
        }
    }

    /// The repository of `frame`'s source, if the user works in that or built the binary there.
    fn home(&mut self, frame: &Frame) -> Option<Arc<Path>> {
        let (file, binary) = users_paths(frame)?;
        if !self.repositories.contains_key(file) {
            self.repositories.insert(file.into(), repository(Path::new(file)).map(Arc::from));
        }
        let top = self.repositories[file].clone()?;
        let is_built_there = Path::new(binary).starts_with(&top) && !is_library(Path::new(binary));
        (is_built_there || self.working_folder.starts_with(&top)).then_some(top)
    }
}

/// The source file and the module of a frame that seems to be the user's.
fn users_paths(frame: &Frame) -> Option<(&str, &str)> {
    let paths = (&*frame.source.as_ref()?.file, &*frame.module.as_ref()?.path);
    (frame.owner == Some(Owner::User)).then_some(paths)
}

/// `fft` for `/opt/fft/include/detail/plan.h` and for `/opt/fft/plan.c`.
fn folder_name(file: &Path) -> String {
    let sources = file.ancestors().find(|it| it.ends_with("include") || it.ends_with("src"));
    let folder = sources.unwrap_or(file).parent().and_then(Path::file_name);
    folder.unwrap_or(file.as_os_str()).to_string_lossy().into()
}

/// A dependency's library is built in its own folder, but a program or a plugin in the user's.
fn is_library(binary: &Path) -> bool {
    let name = binary.file_name().and_then(|name| name.to_str());
    name.is_some_and(|name| name.starts_with("lib") && name.contains(".so"))
}

fn of_source(file: &Path, binary: &Path, working_folder: &Path) -> Option<Owner> {
    let homes = [working_folder, if is_library(binary) { working_folder } else { binary }];
    let name = package(file, working_folder)
        .or_else(|| vendored(file, &homes))
        .or_else(|| other_repository(file, &homes, binary));
    // Some distributions install the sources of their packages with the debug data.
    let is_here = || file.is_absolute() && !file.starts_with("/usr/src/debug") && file.exists();
    name.map(Owner::ThirdParty).or_else(|| is_here().then_some(Owner::User))
}

/// Users write code in a framework's namespace too, so that counts only if the path agrees.
fn framework(function: Option<&str>, file: Option<&str>) -> Option<&'static str> {
    let function = bare_name(function.unwrap_or_default());
    FRAMEWORKS.split(',').find_map(|row| {
        let mut words = row.split(' ');
        let (name, namespace) = (words.next()?, words.next()?);
        let names_it = |file: &str| {
            let folders = file.rsplit_once('/').unwrap_or_default().0.split('/');
            let mut words = folders.flat_map(|folder| folder.split('_').next());
            words.any(|word| word.eq_ignore_ascii_case(name))
        };
        let by_path = file.is_some_and(|file| words.any(|part| file.contains(part)));
        (by_path || (function.starts_with(namespace) && file.is_none_or(names_it))).then_some(name)
    })
}

pub(super) fn mentions_framework(name: &str) -> bool {
    let namespaces = FRAMEWORKS.split(',').filter_map(|row| row.split(' ').nth(1));
    namespaces.filter(|it| it.ends_with("::")).any(|namespace| name.contains(namespace))
}

fn package(file: &Path, working_folder: &Path) -> Option<String> {
    let (file, working_folder) = (file.to_str()?, working_folder.to_string_lossy());
    PACKAGES.split(' ').find_map(|place| {
        let marker = place.split('*').next().filter(|it| !working_folder.contains(it))?;
        let name = file.split_once(marker)?.1.split('/').nth(place.matches('*').count())?;
        // Our demo stands for the user's code, even if Cargo fetched it.
        (!name.starts_with("rtsan")).then(|| without_version(name).into())
    })
}

/// `cpal` for `cpal-0.15.3`.
fn without_version(name: &str) -> &str {
    let starts_version = |&at: &usize| name[at + 1..].starts_with(|it: char| it.is_ascii_digit());
    let end = name.match_indices(['-', '@']).map(|(at, _)| at).find(starts_version);
    &name[..end.unwrap_or(name.len())]
}

/// What is left of `file` after the most that it shares with one of `homes`, and that shared part.
fn below<'a>(file: &'a Path, homes: &[&Path]) -> (&'a Path, &'a Path) {
    let shared = file.ancestors().skip(1).find(|it| homes.iter().any(|home| home.starts_with(it)));
    let shared = shared.unwrap_or(Path::new(""));
    (file.strip_prefix(shared).unwrap_or(file), shared)
}

fn vendored(file: &Path, homes: &[&Path]) -> Option<String> {
    let (rest, project) = below(file, homes);
    // A repository that is kept in a folder called `external` is judged as a repository.
    let is_copied = |(folder, _): &(PathBuf, String)| {
        project != "/" && repository(file).is_none_or(|top| !top.starts_with(project.join(folder)))
    };
    let found = in_folder(FETCHED_FOLDERS, rest);
    found.or_else(|| in_folder(VENDOR_FOLDERS, rest).filter(is_copied)).map(|(_, name)| name)
}

/// The outermost folder of `path` that has one of `names`, and the name of what is in it.
fn in_folder(names: &str, path: &Path) -> Option<(PathBuf, String)> {
    let parts = Vec::from_iter(path.iter().map(|part| part.to_string_lossy()));
    let is_listed = |part: &str| names.split(' ').any(|name| name.eq_ignore_ascii_case(part));
    let at = parts.array_windows().position(|[part, _]| is_listed(part))?;
    let name = &*parts[at + 1];
    let name = name.strip_suffix("-src").or(name.strip_suffix("-build")).unwrap_or(name);
    Some((path.iter().take(at + 1).collect(), name.into()))
}

/// A submodule, a clone inside the user's repository, or a clone beside the one that was built.
fn other_repository(file: &Path, homes: &[&Path], binary: &Path) -> Option<String> {
    let is_foreign = |top: &&Path| !homes.iter().any(|home| home.starts_with(top));
    let is_apart = |top: &&Path| {
        let outer = top.parent().and_then(repository);
        outer.is_some_and(|outer| !is_foreign(&outer))
            || repository(binary).is_some_and(|built| built != *top)
    };
    let top = submodule(file).or_else(|| repository(file).filter(is_apart)).filter(is_foreign)?;
    Some(top.file_name()?.to_string_lossy().into())
}

/// The top of the repository around `path`. One that holds a whole home folder is no project.
fn repository(path: &Path) -> Option<&Path> {
    let home = env::var_os("HOME").unwrap_or_default();
    let mut folders = path.ancestors().filter(|it| it.is_absolute() && *it != home && *it != "/");
    folders.find(|folder| folder.join(".git").exists())
}

/// The folder around `file` that a `.gitmodules` lists, which an archive of the project has too.
fn submodule(file: &Path) -> Option<&Path> {
    file.ancestors().skip(1).filter(|folder| folder.is_absolute()).find_map(|project| {
        let list = Some(project.join(".gitmodules")).filter(|list| list.is_file())?;
        let list = fs::read_to_string(list).ok()?;
        let settings = list.lines().filter_map(|line| line.split_once('='));
        let mut paths = settings.filter(|(key, _)| key.trim() == "path").map(|(_, path)| path);
        paths.find_map(|path| {
            let folder = project.join(path.trim().trim_matches('"'));
            file.ancestors().find(|it| *it == folder)
        })
    })
}

//! Asks the system's package manager where the debug symbols of a stripped module are.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};

use super::Run;

impl Run {
    /// Fills `debug_packages`, for the installed modules whose call sites have no lines.
    pub fn find_debug_packages(&mut self) {
        let sites = self.stacks.keys().filter_map(|stack| stack.0.call_site());
        let modules = sites.filter(|it| it.source.is_none()).filter_map(|it| it.module.as_deref());
        let paths = modules.filter(|it| it.is_installed() && !it.is_system()).map(|it| &*it.path);
        let paths = BTreeSet::from_iter(paths);
        if !paths.is_empty() {
            self.debug_packages = dpkg(&paths).unwrap_or_else(|| rpm(&paths));
        }
    }
}

/// None if the system has no dpkg.
fn dpkg(paths: &BTreeSet<&str>) -> Option<BTreeMap<String, String>> {
    // It knows a file by one of its names, and `/lib` is a link to `/usr/lib`.
    let names = |path: &str| {
        let real = Path::new(path).canonicalize().unwrap_or_else(|_| path.into());
        let real = real.to_string_lossy();
        [real.to_string(), real.strip_prefix("/usr").unwrap_or(&real).to_owned()]
    };
    let list =
        ask(Command::new("dpkg-query").arg("-S").args(paths.iter().flat_map(|it| names(it))))?;
    let package = |path: &str| {
        let names = names(path);
        let mut rows = list.lines().filter_map(|line| line.split_once(": "));
        let (owners, _) =
            rows.find(|(it, file)| !it.contains(' ') && names.contains(&file.to_string()))?;
        Some((path.to_owned(), format!("{}-dbgsym", owners.split(':').next()?)))
    };
    Some(paths.iter().filter_map(|path| package(path)).collect())
}

fn rpm(paths: &BTreeSet<&str>) -> BTreeMap<String, String> {
    let package = |path: &&str| {
        let name = ask(Command::new("rpm").args(["-qf", "--qf", "%{NAME}-debuginfo\n", path]))?;
        let name = name.lines().next().filter(|name| name.ends_with("-debuginfo"))?;
        Some((path.to_string(), name.to_owned()))
    };
    paths.iter().filter_map(package).collect()
}

/// What `command` prints. Its status may be lost, since we reap any child.
fn ask(command: &mut Command) -> Option<String> {
    let command = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let (mut child, mut answer) = (command.spawn().ok()?, String::new());
    let read = child.stdout.take().map(|mut output| output.read_to_string(&mut answer));
    let _ = child.wait();
    read?.ok().map(|_| answer)
}

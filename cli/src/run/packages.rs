//! Asks the system's package manager where the debug symbols of a stripped module are.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};

use super::Run;

impl Run {
    /// Fills `debug_packages`, for the installed modules whose call sites have no lines.
    pub fn find_debug_packages(&mut self) {
        // The search takes longer than the scan, so what is merely reachable is not worth it.
        let stacks = self.stacks.keys().filter(|it| !(it.0.is_reachable() && it.0.allowed));
        let sites = stacks.filter_map(|stack| stack.0.call_site());
        let modules = sites.filter(|it| it.source.is_none()).filter_map(|it| it.module.as_deref());
        let paths = modules.filter(|it| it.is_installed() && !it.is_system()).map(|it| &*it.path);
        let paths = BTreeSet::from_iter(paths);
        if !paths.is_empty() {
            self.debug_packages = dpkg(&paths).unwrap_or_else(|| rpm(&paths));
        }
    }
}

/// None if the system has no dpkg. Its lists are read directly, since `dpkg-query` takes five times
/// as long.
fn dpkg(paths: &BTreeSet<&str>) -> Option<BTreeMap<String, String>> {
    // A list has one of a file's names, and `/lib` is a link to `/usr/lib`.
    let line_end = |path: &str| {
        let real = Path::new(path).canonicalize().unwrap_or_else(|_| path.into());
        let real = real.to_string_lossy();
        format!("{}\n", real.strip_prefix("/usr").unwrap_or(&real))
    };
    let wanted = Vec::from_iter(paths.iter().map(|&path| (path, line_end(path))));
    let mut packages = BTreeMap::new();
    for entry in fs::read_dir("/var/lib/dpkg/info").ok()?.flatten() {
        let name = entry.file_name();
        let package = name.to_str().and_then(|it| it.strip_suffix(".list")?.split(':').next());
        let Some(package) = package else { continue };
        let list = fs::read_to_string(entry.path()).unwrap_or_default();
        for (path, _) in wanted.iter().filter(|(_, end)| list.contains(end)) {
            packages.insert(path.to_string(), format!("{package}-dbgsym"));
        }
    }
    Some(packages)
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

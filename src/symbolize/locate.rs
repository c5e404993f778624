//! Finds the files that describe a module, and refuses those made for other code.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::Object;

use super::elf::{Elf, Store};
use super::{Download, Identity, Problem, hexadecimal};

pub(super) struct Locator<'a, 'b> {
    pub(super) store: &'a Store,
    /// Where separate debug files are installed.
    pub(super) debug_folder: &'b Path,
    pub(super) download: Option<&'b Download>,
}

impl<'a> Locator<'a, '_> {
    /// The file that was loaded.
    pub(super) fn binary(&self, module: &Identity) -> Result<Elf<'a>, Problem> {
        let binary = Elf::open(&module.path, self.store).map_err(Problem::Unreadable)?;
        let same = match module.stamp {
            _ if !module.build_id.is_empty() => binary.build_id() == module.build_id,
            Some(stamp) => binary.mapping.stamp() == stamp,
            None => return Err(Problem::Unidentified),
        };
        if same { Ok(binary) } else { Err(Problem::Changed) }
    }

    /// The separate debug file, by build id, else by the binary's debug link, else downloaded.
    pub(super) fn debug_file(
        &self,
        module: &Identity,
        binary: Option<&Elf<'a>>,
    ) -> Result<Option<Elf<'a>>, Problem> {
        let link = binary.and_then(|binary| binary.file.gnu_debuglink().ok().flatten());
        let linked = link.into_iter().flat_map(|(name, _)| self.linked_paths(&module.path, name));
        let paths = self.build_id_path(&module.build_id).into_iter().chain(linked);
        let paths = paths.chain(self.downloaded(&module.build_id, module));
        self.first_match(paths.filter(|path| *path != module.path), |debug| {
            // A build id says the same as the checksum, without reading the whole file.
            if !module.build_id.is_empty() && !debug.build_id().is_empty() {
                return debug.build_id() == module.build_id;
            }
            link.is_some_and(|(_, checksum)| crc32fast::hash(debug.mapping.bytes()) == checksum)
        })
    }

    /// The file into which `dwz` moved what `debug` shares with others.
    pub(super) fn supplement(
        &self,
        module: &Identity,
        debug: &Elf<'a>,
    ) -> Result<Option<Elf<'a>>, Problem> {
        let Ok(Some((name, build_id))) = debug.file.gnu_debugaltlink() else { return Ok(None) };
        let named = real_folder(debug.mapping.path()).join(OsStr::from_bytes(name));
        let paths = [named.clone()].into_iter().chain(self.build_id_path(build_id));
        let paths = paths.chain(self.downloaded(build_id, module));
        let found = self.first_match(paths, |supplement| supplement.build_id() == build_id)?;
        found.map(Some).ok_or(Problem::DebugFileMissing(named))
    }

    fn first_match(
        &self,
        paths: impl Iterator<Item = PathBuf>,
        matches: impl Fn(&Elf<'a>) -> bool,
    ) -> Result<Option<Elf<'a>>, Problem> {
        let mut outcome = Ok(None);
        for path in paths {
            let problem = match Elf::open(&path, self.store) {
                Ok(file) if matches(&file) => return Ok(Some(file)),
                Ok(_) => Problem::DebugFileDiffers(path),
                Err(_) if !path.exists() => continue,
                Err(_) => Problem::Corrupt(path),
            };
            outcome = outcome.and(Err(problem));
        }
        outcome
    }

    /// Downloads only if the iterator gets this far.
    fn downloaded(&self, build_id: &[u8], module: &Identity) -> impl Iterator<Item = PathBuf> {
        let download = self.download.filter(|_| !build_id.is_empty());
        download.into_iter().filter_map(move |download| download(build_id, &module.path))
    }

    fn build_id_path(&self, build_id: &[u8]) -> Option<PathBuf> {
        let (first, rest) = build_id.split_at_checked(1)?;
        let name = format!(".build-id/{}/{}.debug", hexadecimal(first), hexadecimal(rest));
        Some(self.debug_folder.join(name))
    }

    /// Where GDB's manual says that a debug link leads.
    fn linked_paths(&self, binary: &Path, name: &[u8]) -> Vec<PathBuf> {
        let mut folders = vec![real_folder(binary)];
        folders.extend(binary.parent().filter(|&folder| folder != folders[0]).map(Path::to_owned));
        let places = folders.into_iter().flat_map(|folder| {
            let installed = self.debug_folder.join(folder.strip_prefix("/").unwrap_or(&folder));
            [folder.clone(), folder.join(".debug"), installed]
        });
        places.map(|place| place.join(OsStr::from_bytes(name))).collect()
    }
}

/// The folder that holds a file, past any symbolic links.
pub(super) fn real_folder(file: &Path) -> PathBuf {
    let mut path = fs::canonicalize(file).unwrap_or_else(|_| file.to_owned());
    path.pop();
    path
}

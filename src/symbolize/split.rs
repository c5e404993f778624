//! Split DWARF: each unit's `.dwo` file, or the `.dwp` package of them all.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use addr2line::SplitDwarfLoad;
use addr2line::gimli::{Dwarf, DwarfPackage, SectionId};

use super::Problem;
use super::dwarf::{Reader, section};
use super::elf::{Elf, Store};
use super::locate::real_folder;
use super::mapping::Mapping;

type Request<'a> = SplitDwarfLoad<Reader<'a>>;

pub(super) struct Split<'a> {
    binary: PathBuf,
    /// Looked for when first needed.
    package: Option<Option<DwarfPackage<Reader<'a>>>>,
    /// The files that lookups now read.
    pub(super) files: Vec<&'a Mapping>,
    /// What was wrong with the last unit that failed to load.
    pub(super) problem: Option<Problem>,
}

impl<'a> Split<'a> {
    pub(super) fn new(binary: &Path) -> Self {
        Self { binary: binary.to_owned(), package: None, files: Vec::new(), problem: None }
    }

    pub(super) fn load(
        &mut self,
        request: &Request<'a>,
        store: &'a Store,
    ) -> Option<Arc<Dwarf<Reader<'a>>>> {
        let unit = self.packaged(request, store).map_or_else(|| self.alone(request, store), Ok);
        unit.map(Arc::new).map_err(|problem| self.problem = Some(problem)).ok()
    }

    fn packaged(&mut self, request: &Request<'a>, store: &'a Store) -> Option<Dwarf<Reader<'a>>> {
        let package = self.package.get_or_insert_with(|| {
            let real = std::fs::canonicalize(&self.binary).ok();
            let open =
                |binary: &PathBuf| Elf::open(&binary.with_added_extension("dwp"), store).ok();
            let file = real.iter().chain([&self.binary]).find_map(open)?;
            self.files.push(file.mapping);
            let empty = section(&file, SectionId::DebugInfo, None).ok()?;
            DwarfPackage::load(|id| section(&file, id, id.dwo_name()), empty).ok()
        });
        package.as_ref()?.find_cu(request.dwo_id, &request.parent).ok()?
    }

    /// The `.dwo` file, where it was compiled or else beside the binary.
    fn alone(
        &mut self,
        request: &Request<'a>,
        store: &'a Store,
    ) -> Result<Dwarf<Reader<'a>>, Problem> {
        let path = |text: &Option<Reader<'a>>| {
            Path::new(OsStr::from_bytes(text.as_ref().map_or(&[], |text| text.inner().slice())))
        };
        let name = path(&request.path);
        let compiled = path(&request.comp_dir).join(name);
        let folder = real_folder(&self.binary);
        let moved = [folder.join(name), folder.join(name.file_name().unwrap_or_default())];
        let mut problem = Problem::DebugFileMissing(compiled.clone());
        for path in [compiled].into_iter().chain(moved) {
            let Ok(file) = Elf::open(&path, store) else { continue };
            match matching_unit(&file, request) {
                Some(unit) => {
                    self.files.push(file.mapping);
                    return Ok(unit);
                }
                None => problem = Problem::DebugFileDiffers(path),
            }
        }
        Err(problem)
    }
}

fn matching_unit<'a>(file: &Elf<'a>, request: &Request<'a>) -> Option<Dwarf<Reader<'a>>> {
    let mut sections = Dwarf::load(|id| section(file, id, id.dwo_name())).ok()?;
    sections.make_dwo(&request.parent);
    let unit = sections.unit(sections.units().next().ok()??).ok()?;
    (unit.dwo_id == Some(request.dwo_id)).then_some(sections)
}

//! What DWARF says about a C++ function besides its name, which `addr2line` does not read.

use std::path::PathBuf;
use std::sync::Arc;

use addr2line::gimli::{
    self, AttributeValue, DebugInfoOffset, DebuggingInformationEntry, DwAt, Reader as _, Unit,
    UnitHeader, UnitOffset, UnitRef,
};
use rustc_hash::FxHashMap;

use super::demangle;
use super::dwarf::Reader;

/// Corrupt entries may refer to each other in a circle.
const MAX_DEPTH: usize = 16;

/// What has been read so far, by the address of the unit's or file's first byte.
#[derive(Default)]
pub(super) struct Cache<'a> {
    headers: FxHashMap<u64, Vec<UnitHeader<Reader<'a>>>>,
    units: FxHashMap<u64, Option<Arc<Unit<Reader<'a>>>>>,
    /// Each entry that may be a function or a scope, and its parent, in order.
    parents: FxHashMap<u64, Vec<(UnitOffset, UnitOffset)>>,
}

/// The entries for one function or type, from its code back to its declaration.
pub(super) struct Declaration<'d, 'a>(Vec<Entry<'d, 'a>>);

struct Entry<'d, 'a> {
    home: Home<'d, 'a>,
    fields: DebuggingInformationEntry<Reader<'a>>,
}

/// Link-time optimisation and `dwz` put a declaration in another unit than its code.
#[derive(Clone)]
enum Home<'d, 'a> {
    Given(UnitRef<'d, Reader<'a>>),
    Other(&'d gimli::Dwarf<Reader<'a>>, Arc<Unit<Reader<'a>>>),
}

impl<'d, 'a> Home<'d, 'a> {
    fn file(&self) -> &'d gimli::Dwarf<Reader<'a>> {
        match self {
            Self::Given(unit) => unit.dwarf,
            Self::Other(file, _) => file,
        }
    }

    fn unit(&self) -> UnitRef<'_, Reader<'a>> {
        match self {
            Self::Given(unit) => *unit,
            Self::Other(file, unit) => unit.unit_ref(file),
        }
    }

    fn text(&self, value: AttributeValue<Reader<'a>>) -> Option<String> {
        Some(self.unit().attr_string(value).ok()?.to_string_lossy().ok()?.into())
    }
}

impl<'d, 'a> Declaration<'d, 'a> {
    pub(super) fn at(
        unit: UnitRef<'d, Reader<'a>>,
        offset: UnitOffset,
        cache: &mut Cache<'a>,
    ) -> Option<Self> {
        Self::follow(Home::Given(unit), offset, cache)
    }

    fn follow(home: Home<'d, 'a>, offset: UnitOffset, cache: &mut Cache<'a>) -> Option<Self> {
        let (mut entries, mut next) = (Vec::new(), Some((home, offset)));
        while let Some((home, offset)) = next.filter(|_| entries.len() < MAX_DEPTH) {
            let fields = home.unit().entry(offset).ok()?;
            let links = [gimli::DW_AT_abstract_origin, gimli::DW_AT_specification];
            next = match links.into_iter().find_map(|link| fields.attr_value(link)) {
                Some(AttributeValue::UnitRef(offset)) => Some((home.clone(), offset)),
                Some(AttributeValue::DebugInfoRef(offset)) => cache.find(home.file(), offset),
                Some(AttributeValue::DebugInfoRefSup(at)) => cache.find(home.file().sup()?, at),
                _ => None,
            };
            entries.push(Entry { home, fields });
        }
        Some(Self(entries))
    }

    fn field(&self, name: DwAt) -> Option<(&Home<'d, 'a>, AttributeValue<Reader<'a>>)> {
        self.0.iter().find_map(|entry| Some((&entry.home, entry.fields.attr_value(name)?)))
    }

    fn has(&self, name: DwAt) -> bool {
        self.field(name).is_some()
    }

    fn text(&self, name: DwAt) -> Option<String> {
        self.field(name).and_then(|(home, value)| home.text(value))
    }

    /// Whether this is a constructor, destructor or assignment that the compiler wrote.
    pub(super) fn is_implicit(&self) -> bool {
        self.has(gimli::DW_AT_artificial)
            && self.has(gimli::DW_AT_object_pointer)
            && !self.is_call_operator()
    }

    fn is_call_operator(&self) -> bool {
        self.text(gimli::DW_AT_name).is_some_and(|name| name.starts_with("operator()"))
    }

    /// The file and line where the function is written.
    pub(super) fn place(&self) -> Option<(PathBuf, u32)> {
        let (home, AttributeValue::FileIndex(index)) = self.field(gimli::DW_AT_decl_file)? else {
            return None;
        };
        let unit = home.unit();
        let header = unit.line_program.as_ref()?.header();
        let file = header.file(index)?;
        let folder = file.directory(header).filter(|_| file.directory_index() != 0);
        let parts = [unit.comp_dir.clone().map(AttributeValue::String), folder];
        let parts = parts.into_iter().flatten().chain([file.path_name()]);
        let path = parts.map(|part| home.text(part)).collect::<Option<_>>()?;
        Some((path, self.field(gimli::DW_AT_decl_line)?.1.udata_value()?.try_into().ok()?))
    }

    /// The name with its scopes, if it has any. GCC gives only the last word of a lambda, or of
    /// anything else that other files cannot link to.
    pub(super) fn scoped_name(&self, cache: &mut Cache<'a>) -> Option<String> {
        self.name(cache, false, MAX_DEPTH).filter(|name| name.contains("::"))
    }

    /// Spelled as the demangler would, with `...` for parameters.
    fn name(&self, cache: &mut Cache<'a>, is_called: bool, depth: usize) -> Option<String> {
        let Entry { home, fields } = self.0.last()?;
        let is_function = fields.tag() == gimli::DW_TAG_subprogram;
        let linked = [gimli::DW_AT_linkage_name, gimli::DW_AT_MIPS_linkage_name];
        if let Some(name) = linked.into_iter().find_map(|it| self.text(it)).filter(|_| is_function)
        {
            return Some(demangle(&name).into());
        }
        let parent = cache.parent(home, fields.offset());
        let parent = parent.and_then(|offset| Self::follow(home.clone(), offset, cache));
        let is_free =
            parent.as_ref().is_none_or(|it| it.0[0].fields.tag() == gimli::DW_TAG_namespace);
        let own = match self.text(gimli::DW_AT_name) {
            // `main`, and what is `extern "C"`.
            Some(name) if is_function && is_free && self.has(gimli::DW_AT_external) => {
                return Some(name);
            }
            Some(name) if is_function => name + "(...)",
            Some(name) => name,
            None if is_function => return None,
            None if fields.tag() == gimli::DW_TAG_namespace => "(anonymous namespace)".into(),
            None if is_called => "'lambda'(...)".into(),
            None => "'unnamed'".into(),
        };
        let Some(parent) = parent else { return Some(own) };
        let calls = self.is_call_operator() || self.has(gimli::DW_AT_artificial);
        Some(format!("{}::{own}", parent.name(cache, calls, depth.checked_sub(1)?)?))
    }
}

impl<'a> Cache<'a> {
    fn find<'d>(
        &mut self,
        file: &'d gimli::Dwarf<Reader<'a>>,
        offset: DebugInfoOffset,
    ) -> Option<(Home<'d, 'a>, UnitOffset)> {
        let list = || file.units().map_while(Result::ok).collect();
        let start = gimli::Section::reader(&file.debug_info).offset_id().0;
        let headers = self.headers.entry(start).or_insert_with(list);
        let header = headers[..headers.partition_point(|it| it.offset().0 <= offset.0)].last()?;
        let read = || file.unit(header.clone()).ok().map(Arc::new);
        let unit = self.units.entry(key(header)?).or_insert_with(read).clone()?;
        Some((Home::Other(file, unit), offset.to_unit_offset(header)?))
    }

    /// The namespace, type or function round an entry.
    fn parent(&mut self, home: &Home<'_, 'a>, offset: UnitOffset) -> Option<UnitOffset> {
        let unit = home.unit();
        let parents = self.parents.entry(key(&unit.header)?);
        let parents = parents.or_insert_with(|| read_parents(&unit).unwrap_or_default());
        Some(parents[parents.binary_search_by_key(&offset, |&(child, _)| child).ok()?].1)
    }
}

fn key(unit: &UnitHeader<Reader<'_>>) -> Option<u64> {
    Some(unit.range_from(unit.root_offset()..).ok()?.offset_id().0)
}

/// Entries have no link to their parent, so this takes one pass over the unit.
fn read_parents(unit: &Unit<Reader<'_>>) -> gimli::Result<Vec<(UnitOffset, UnitOffset)>> {
    use gimli::{
        DW_TAG_class_type, DW_TAG_namespace, DW_TAG_structure_type, DW_TAG_subprogram,
        DW_TAG_union_type,
    };
    let scopes = [
        DW_TAG_subprogram,
        DW_TAG_namespace,
        DW_TAG_class_type,
        DW_TAG_structure_type,
        DW_TAG_union_type,
    ];
    let (mut entries, mut parents) = (unit.entries_raw(None)?, Vec::new());
    let mut open: Vec<(isize, UnitOffset)> = Vec::new();
    while !entries.is_empty() {
        let (depth, offset) = (entries.next_depth(), entries.next_offset());
        let Some(form) = entries.read_abbreviation()? else { continue };
        entries.skip_attributes(form.attributes())?;
        while open.pop_if(|&mut (outer, _)| outer >= depth).is_some() {}
        if scopes.contains(&form.tag()) {
            parents.extend(open.last().map(|&(_, parent)| (offset, parent)));
            open.push((depth, offset));
        }
    }
    Ok(parents)
}

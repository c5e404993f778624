//! The code that another process has mapped.

use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use object::read::elf::ElfFile64;
use object::{Object, ObjectSegment};
use rtsan_core::channel::{Channel, EntryId};
use rtsan_core::record::{FileStamp, Location, Module, Record};
use rtsan_core::symbolize::{Identity, map_for_good};

pub struct Modules(Vec<Mapping>);

struct Mapping {
    addresses: Range<u64>,
    file_offset: u64,
    path: String,
    /// Read when it is first needed.
    bytes: Option<&'static [u8]>,
    entry: Option<EntryId>,
}

pub struct Image {
    pub file: ElfFile64<'static>,
    /// What the loader added to the file's addresses.
    pub bias: u64,
}

impl Modules {
    pub fn of(thread_id: u32, memory: &File) -> Option<Self> {
        let maps = fs::read(format!("/proc/{thread_id}/maps")).ok()?;
        let parse = |line| Mapping::parse(line, memory);
        Some(Self(String::from_utf8_lossy(&maps).lines().filter_map(parse).collect()))
    }

    pub fn image_at(&mut self, address: u64) -> Option<Image> {
        self.0.iter_mut().find(|it| it.addresses.contains(&address))?.image(address)
    }

    /// Writes the record of the module, if that is new. None in our runtime, whose frames tell the
    /// user nothing.
    pub fn locate(&mut self, channel: &Channel, address: u64) -> Option<Location> {
        let mapping = self.0.iter_mut().find(|it| it.addresses.contains(&address));
        if mapping.as_ref().is_some_and(|it| Path::new(&it.path).ends_with(Module::RUNTIME)) {
            return None;
        }
        let location = mapping.and_then(|mapping| mapping.locate(channel, address));
        location.or(Some(Location { module: None, offset: address }))
    }
}

impl Mapping {
    /// None unless the line is of code that has a file.
    fn parse(line: &str, memory: &File) -> Option<Self> {
        let [addresses, rights, offset, _, _, path] = *Vec::from_iter(line.splitn(6, ' ')) else {
            return None;
        };
        let (number, path) = (|text| u64::from_str_radix(text, 16).ok(), path.trim_start());
        let (start, end) = addresses.split_once('-').filter(|_| rights.contains('x'))?;
        let addresses = number(start)?..number(end)?;
        let (path, bytes) = if path == "[vdso]" {
            let mut bytes = vec![0; (addresses.end - addresses.start) as usize];
            memory.read_exact_at(&mut bytes, addresses.start).ok()?;
            ("linux-vdso.so.1", Some(&*bytes.leak()))
        } else {
            (path.starts_with('/').then_some(path)?, None)
        };
        Some(Self {
            addresses,
            file_offset: number(offset)?,
            path: path.into(),
            bytes,
            entry: None,
        })
    }

    fn stamp(&self) -> Option<FileStamp> {
        fs::metadata(&self.path).ok().as_ref().map(Into::into)
    }

    fn image(&mut self, address: u64) -> Option<Image> {
        let map = || {
            let (path, stamp) = (self.path.clone().into(), self.stamp());
            map_for_good(&Identity { path, build_id: Vec::new(), stamp }).ok()
        };
        self.bytes = self.bytes.or_else(map);
        let file = ElfFile64::parse(self.bytes?).ok()?;
        let offset = address - self.addresses.start + self.file_offset;
        let in_file = file.segments().find_map(|segment| {
            let (start, size) = segment.file_range();
            let inside = offset.checked_sub(start).filter(|&inside| inside < size)?;
            segment.address().checked_add(inside)
        })?;
        Some(Image { file, bias: address.wrapping_sub(in_file) })
    }

    fn locate(&mut self, channel: &Channel, address: u64) -> Option<Location> {
        let Image { file, bias } = self.image(address)?;
        if self.entry.is_none() {
            let path = self.path.as_bytes();
            let build_id = file.build_id().ok().flatten().unwrap_or_default();
            let stamp = self.stamp().filter(|_| build_id.is_empty());
            let module = Module { path, bias, build_id, stamp };
            self.entry = Some(channel.append(&Record::Module(module), [].into_iter()).ok()?.id);
        }
        Some(Location { module: self.entry, offset: address.wrapping_sub(bias) })
    }
}

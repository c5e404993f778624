use std::fs;
use std::iter::empty;
use std::path::{Path, PathBuf};
use std::process::Command;

use object::read::elf::ElfFile64;
use object::{NativeEndian, Object, ObjectSection, ObjectSymbol};
use tempfile::TempDir;

use super::*;
use crate::kind::Kind;
use crate::options::Options;
use crate::property;
use crate::record::FileStamp;
use crate::report::{Renderer, Style};

const SOURCE: &str = "\
static inline __attribute__((always_inline)) int inner(volatile int *p) { return *p; }
int outer(volatile int *p) { return inner(p); }
";
const BIAS: u64 = 0x7000_0000;

/// A real library, and a channel to describe it in.
struct Library {
    folder: TempDir,
    path: PathBuf,
    bytes: Vec<u8>,
    channel: Channel,
}

impl Library {
    fn new(flags: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("a.c"), SOURCE).unwrap();
        let mut gcc = Command::new("gcc");
        gcc.args([
            "-g",
            "-O2",
            "-shared",
            "-nostdlib",
            "-fcf-protection=none",
            "a.c",
            "-o",
            "a.so",
        ]);
        assert!(gcc.args(flags).current_dir(&folder).status().unwrap().success());
        let path = folder.path().join("a.so");
        Self { bytes: fs::read(&path).unwrap(), path, folder, channel: Channel::private().unwrap() }
    }

    fn elf(&self) -> ElfFile64<'_, NativeEndian> {
        ElfFile64::parse(&*self.bytes).unwrap()
    }

    /// The start of `outer`, in the library as loaded from `path`.
    fn load(&self, path: &Path) -> Location {
        let elf = self.elf();
        let module = record::Module {
            path: path.as_os_str().as_bytes(),
            bias: BIAS,
            build_id: elf.build_id().unwrap().unwrap_or_default(),
            stamp: fs::metadata(path).ok().as_ref().map(FileStamp::from),
        };
        let entry = self.channel.append(&Record::Module(module), empty()).unwrap();
        Location { module: Some(entry.id), offset: elf.symbol_by_name("outer").unwrap().address() }
    }

    fn names(&self, resolver: &mut Resolver, location: Location) -> Vec<String> {
        let stack = resolver.stack(&self.channel, &[location], true);
        stack.iter().filter_map(|frame| frame.function.clone()).collect()
    }

    /// Asserts that `location` has only module and offset, and returns why.
    fn problem(&self, resolver: &mut Resolver, location: Location) -> String {
        let stack = resolver.stack(&self.channel, &[location], true);
        let [frame] = &stack[..] else { panic!("{stack:?}") };
        assert_eq!((&frame.function, &frame.source, frame.offset), (&None, &None, location.offset));
        frame.module.as_ref().unwrap().problem.clone().unwrap()
    }
}

fn violation(frames: Vec<Location>, context: Option<EntryId>) -> Violation<'static> {
    Violation {
        event: Event::LibraryCall,
        kind: Kind::Alloc,
        function: b"_Znwm",
        system_call: "",
        circumstance: None,
        process: EntryId::FIRST,
        pid: 1,
        thread_id: 2,
        thread_name: b"a\xff",
        context,
        time_ns: 0,
        captured: false,
        frames: frames.into(),
        signal_frame: None,
    }
}

#[test]
fn a_resolver_can_move_between_threads() {
    let library = Library::new(&[]);
    let (mut resolver, code) = (Resolver::new(), library.load(&library.path));
    library.names(&mut resolver, Location { offset: 0, ..code });
    let names =
        std::thread::scope(|scope| scope.spawn(|| library.names(&mut resolver, code)).join());
    assert_eq!(names.unwrap(), ["inner", "outer"]);
}

#[test]
fn a_finding_has_the_stub_the_inlined_frames_and_a_named_context() {
    let library = Library::new(&[]);
    let code = library.load(&library.path);
    let context = Record::Context(record::Context { api: "annotated", name: b"", code });
    let context = library.channel.append(&context, empty()).unwrap().id;
    let violation = violation(vec![code, code], Some(context));

    let found = Resolver::new().finding(&library.channel, &violation, true);
    let frames = found.stack.iter().map(|frame| {
        let line = frame.source.as_ref().and_then(|source| source.line);
        (frame.function.as_deref().unwrap(), line, frame.inlined, frame.address - code.offset)
    });
    let new = "operator new(unsigned long)";
    let expected =
        [(new, None, false, BIAS), ("inner", Some(1), true, BIAS), ("outer", Some(2), false, BIAS)];
    assert_eq!(Vec::from_iter(frames), expected);
    assert_eq!(found.context.unwrap().name, "outer");

    let bare = Resolver::new().finding(&library.channel, &violation, false);
    assert_eq!((bare.stack.len(), &bare.stack[1].function), (2, &None));
    assert_eq!(bare.context.unwrap().name, format!("a.so+{:#x}", code.offset));
}

#[test]
fn a_callback_that_made_a_tail_call_gets_its_frame_back() {
    let library = Library::new(&[]);
    let [code, wrapper, host] = [&*library.path, Path::new("librtsan.so"), Path::new("/no/host")]
        .map(|path| library.load(path));
    let context = Record::Context(record::Context { api: "LADSPA", name: b"amp", code });
    let context = library.channel.append(&context, empty()).unwrap().id;
    for (frames, length) in
        [(vec![wrapper, wrapper, host], 3), (vec![wrapper, code, wrapper, host], 4)]
    {
        let found =
            Resolver::new().finding(&library.channel, &violation(frames, Some(context)), true);
        assert_eq!(found.stack.len(), length);
        assert_eq!(found.frames_in_context().last().unwrap().function.as_deref(), Some("outer"));
    }
}

#[test]
fn a_file_without_a_build_id_is_known_by_its_stamp() {
    let library = Library::new(&["-Wl,--build-id=none"]);
    let code = library.load(&library.path);
    assert_eq!(library.names(&mut Resolver::new(), code), ["inner", "outer"]);
    fs::write(&library.path, [&library.bytes[..], b"x"].concat()).unwrap();
    assert!(library.problem(&mut Resolver::new(), code).contains("does not match"));
}

#[test]
fn a_file_that_is_cut_short_while_mapped_is_left_alone() {
    let library = Library::new(&[]);
    let (mut resolver, code) = (Resolver::new(), library.load(&library.path));
    library.names(&mut resolver, Location { offset: 0, ..code });
    fs::write(&library.path, "").unwrap();
    assert!(library.problem(&mut resolver, code).contains("has changed"));
}

#[test]
fn paths_that_name_no_library_give_module_and_offset() {
    let library = Library::new(&[]);
    let at = |name: &str| library.folder.path().join(name);
    rustix::fs::mkfifoat(rustix::fs::CWD, at("fifo"), 0o600.into()).unwrap();
    fs::write(at("empty"), "").unwrap();
    fs::write(at("half"), &library.bytes[..library.bytes.len() / 2]).unwrap();
    let long = "x".repeat(100_000);
    for name in ["fifo", "empty", "half", "a.c", "missing", ".", "/dev/zero", "nul\0", &long] {
        let problem = library.problem(&mut Resolver::new(), library.load(&at(name)));
        assert!(problem.starts_with("the file cannot be read"), "{problem}");
    }
}

#[test]
fn property_a_damaged_library_keeps_its_module_and_offset() {
    let libraries = [&[][..], &["-gdwarf-4"], &["-gz"]].map(Library::new);
    let places = libraries.each_ref().map(|library| library.load(&library.path));
    property::check(1000, |random| {
        let (library, code) = random.choice(libraries.iter().zip(places)).unwrap();
        let mut bytes = library.bytes.clone();
        let sections =
            library.elf().sections().filter_map(|section| section.file_range()).collect::<Vec<_>>();
        let headers = [(0, 64), (bytes.len() as u64 - 1024, 1024)];
        let (start, length) = random.choice([&sections[..], &headers].concat()).unwrap();
        property::damage(random, &mut bytes[start as usize..][..length as usize]);
        fs::write(&library.path, bytes).unwrap();

        let stack = Resolver::new().stack(&library.channel, &[code], true);
        let outermost = stack.last().unwrap();
        assert_eq!((outermost.offset, outermost.inlined), (code.offset, false));
        assert_eq!(Path::new(&outermost.module.as_ref().unwrap().path), library.path);
    });
}

#[test]
fn property_any_record_that_decodes_gives_a_printable_report() {
    let library = Library::new(&[]);
    let code = library.load(&library.path);
    let context = Record::Context(record::Context { api: "JACK", name: b"", code });
    let context = library.channel.append(&context, empty()).unwrap().id;
    let frames = vec![code, code, Location { offset: u64::MAX, ..code }, Location::default()];
    let mut buffer = [0; 256];
    let record = Record::Violation(violation(frames, Some(context)));
    let whole = postcard::to_slice(&record, &mut buffer).unwrap();
    let style = Style::new(&Options::default(), false);
    property::check(3000, |random| {
        let mut bytes = whole.to_vec();
        property::damage(random, &mut bytes);
        let Ok(Record::Violation(violation)) = postcard::from_bytes(&bytes) else { return };
        let found = Resolver::new().finding(&library.channel, &violation, true);
        assert!(found.stack.len() >= violation.frames.len());
        let report = Renderer::new().render(&found, &style);
        assert!(!(report.body + &report.summary).contains(|c: char| c.is_control() && c != '\n'));
    });
}

#[test]
fn an_installed_debug_file_is_found_by_build_id_even_if_the_library_is_gone() {
    let library = Library::new(&["-Wl,--build-id=0xab12cd34"]);
    let code = library.load(&library.path);
    let installed = library.folder.path().join(".build-id/ab/12cd34.debug");
    fs::create_dir_all(installed.parent().unwrap()).unwrap();
    fs::rename(&library.path, &installed).unwrap();
    let resolver = || {
        Resolver::with_debug_files(DebugFiles {
            folder: library.folder.path().into(),
            download: None,
        })
    };
    assert_eq!(library.names(&mut resolver(), code), ["inner", "outer"]);
    fs::write(&installed, Library::new(&["-Wl,--build-id=0xab12cd35"]).bytes).unwrap();
    library.problem(&mut resolver(), code);
}

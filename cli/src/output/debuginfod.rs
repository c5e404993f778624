//! Downloads debug files from the servers in `DEBUGINFOD_URLS`.
//!
//! It goes through elfutils' client, as gdb does, and so shares that cache and its settings. The
//! client is loaded only when a file is wanted, so `rtsan-run` works without it.

use std::cell::{Cell, RefCell};
use std::env;
use std::ffi::{CStr, OsStr, c_char, c_int, c_long, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{io, ptr};

use libloading::Library;
use rtsan_core::report::{Log, printable};
use rtsan_core::resolve::Resolver;
use rtsan_core::symbolize::{DebugFiles, Download};

use super::Console;

const LIBRARY: &str = "libdebuginfod.so.1";
/// How long a server may send nothing, unless `DEBUGINFOD_TIMEOUT` says.
const LONGEST_SILENCE: Duration = Duration::from_secs(10);
/// For all the downloads of a run, unless `DEBUGINFOD_MAXTIME` says.
const LONGEST_TOTAL: Duration = Duration::from_secs(120);

/// One that downloads what it lacks, if the user has named a server.
pub fn resolver() -> Resolver {
    let has_servers = env::var("DEBUGINFOD_URLS").is_ok_and(|urls| !urls.trim().is_empty());
    let download = has_servers.then(|| -> Download {
        let downloads = RefCell::new(Downloads::new());
        Box::new(move |build_id, module| downloads.borrow_mut().get(build_id, module))
    });
    Resolver::with_debug_files(DebugFiles { download, ..DebugFiles::default() })
}

struct Downloads {
    library: Option<Result<Library, libloading::Error>>,
    console: Console,
    longest_silence: Duration,
    time_left: Duration,
    /// From now on only the cache is read.
    has_given_up: bool,
}

/// What the progress callback works with.
struct Transfer<'a> {
    downloads: &'a mut Downloads,
    /// Until the user has been told of it.
    module: Option<&'a Path>,
    start: Instant,
    bytes: c_long,
    last_bytes: Instant,
    is_late: bool,
}

impl Downloads {
    fn new() -> Self {
        let seconds =
            |name, default| match env::var(name).ok().and_then(|it| it.parse::<i64>().ok()) {
                Some(seconds @ 1..) => Duration::from_secs(seconds.unsigned_abs()),
                Some(_) => Duration::MAX,
                None => default,
            };
        Self {
            library: None,
            console: Console::default(),
            longest_silence: seconds("DEBUGINFOD_TIMEOUT", LONGEST_SILENCE),
            time_left: seconds("DEBUGINFOD_MAXTIME", LONGEST_TOTAL),
            has_given_up: false,
        }
    }

    fn get(&mut self, build_id: &[u8], module: &Path) -> Option<PathBuf> {
        // SAFETY: the library's constructors only prepare its own state and libcurl's.
        let library = self.library.take().unwrap_or_else(|| unsafe { Library::new(LIBRARY) });
        let start = Instant::now();
        let mut transfer = Transfer {
            downloads: self,
            module: Some(module),
            start,
            bytes: 0,
            last_bytes: start,
            is_late: false,
        };
        let found = match &library {
            Ok(library) => find(library, build_id, &mut transfer),
            Err(_) => Err(io::Error::other(format!("{LIBRARY} is not installed"))),
        };
        let why = match &found {
            Err(_) if transfer.is_late => Some("the server took too long".into()),
            Err(error) if error.kind() != io::ErrorKind::NotFound => Some(error.to_string()),
            _ => None,
        };
        self.library = Some(library);
        self.time_left = self.time_left.saturating_sub(start.elapsed());
        if let Some(why) = why.filter(|_| !self.has_given_up) {
            self.has_given_up = true;
            self.say(&format!("cannot download debug symbols from DEBUGINFOD_URLS: {why}"));
        }
        found.ok()
    }

    fn say(&mut self, message: &str) {
        self.console.print(Log::Stderr, format!("rtsan-run: {}\n", printable(message)));
        self.console.flush();
    }
}

impl Transfer<'_> {
    /// Returns whether to go on. Until the size is known, `bytes` counts the client's polls.
    fn advance(&mut self, bytes: c_long, size: c_long) -> bool {
        if self.downloads.has_given_up {
            return false;
        }
        if let Some(module) = self.module.take() {
            self.downloads.say(&format!("downloading debug symbols for {}", module.display()));
        }
        if size > 0 && bytes != self.bytes {
            (self.bytes, self.last_bytes) = (bytes, Instant::now());
        }
        self.is_late = self.last_bytes.elapsed() >= self.downloads.longest_silence
            || self.start.elapsed() >= self.downloads.time_left;
        !self.is_late
    }
}

type Client = *mut c_void;
type Progress = unsafe extern "C" fn(Client, c_long, c_long) -> c_int;
type Find = unsafe extern "C" fn(Client, *const u8, c_int, *mut *mut c_char) -> c_int;

thread_local! {
    /// The [`Transfer`] of the [`find`] that is running on this thread.
    static TRANSFER: Cell<*mut c_void> = const { Cell::new(ptr::null_mut()) };
}

unsafe extern "C" fn progress(_: Client, bytes: c_long, size: c_long) -> c_int {
    // SAFETY: the client calls this only inside `find`, on its thread, which has lent the transfer.
    let transfer = unsafe { TRANSFER.get().cast::<Transfer<'_>>().as_mut() };
    transfer.is_some_and(|transfer| !transfer.advance(bytes, size)).into()
}

/// The path of the file in the cache.
fn find(library: &Library, build_id: &[u8], transfer: &mut Transfer<'_>) -> io::Result<PathBuf> {
    let length = c_int::try_from(build_id.len()).map_err(io::Error::other)?;
    // SAFETY: the types are those in `debuginfod.h`. The client is used only until it is ended, and
    // a search that succeeds hands over a descriptor and a string from `malloc`.
    unsafe {
        let missing = io::Error::other;
        let begin =
            library.get::<unsafe extern "C" fn() -> Client>("debuginfod_begin").map_err(missing)?;
        let watch = library
            .get::<unsafe extern "C" fn(Client, Progress)>("debuginfod_set_progressfn")
            .map_err(missing)?;
        let search = library.get::<Find>("debuginfod_find_debuginfo").map_err(missing)?;
        let end = library.get::<unsafe extern "C" fn(Client)>("debuginfod_end").map_err(missing)?;
        let (client, mut path) = (begin(), ptr::null_mut());
        if client.is_null() {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        watch(client, progress);
        TRANSFER.set(ptr::from_mut(transfer).cast());
        let file = search(client, build_id.as_ptr(), length, &mut path);
        TRANSFER.set(ptr::null_mut());
        end(client);
        if file < 0 {
            return Err(io::Error::from_raw_os_error(-file));
        }
        let found = OsStr::from_bytes(CStr::from_ptr(path).to_bytes()).into();
        libc::close(file);
        libc::free(path.cast());
        Ok(found)
    }
}

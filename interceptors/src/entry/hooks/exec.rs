//! Calls that start programs. Under `rtsan-run` we follow the child, or say why we cannot.

use std::cell::Cell;
use std::ffi::OsStr;
use std::fmt::Display;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rtsan_core::executable;
use rustix::fs::{Access, access};

use crate::checks::{timing, trap};
use crate::detect::table::Symbol;
use crate::entry::call::Call;
use crate::loader;
use crate::state::notice;
use crate::state::runtime::{self, Runtime};
use crate::sys::environment::{self, Amended, Given, Strings};
use crate::sys::local::{Owned, per_thread};
use crate::sys::{self, Private, Untrapped, process, sandbox};

per_thread! {
    /// The environment and arguments that a changed call points at. A `vfork` child cannot free
    /// them, so the thread's next call does.
    fn memory() -> Owned<Cell<Option<(Amended, Vec<usize>)>>> = "__rtsan_exec_memory"
}

/// Which arguments name the program.
#[derive(Clone, Copy)]
enum Program {
    Path(usize),
    Searched(usize),
    Descriptor,
    At,
}

/// Where the call has the child's arguments and environment.
#[derive(Clone, Copy)]
enum Form {
    /// The environment is this argument.
    Explicit(usize),
    /// `execv`: the process's own environment.
    Vector,
    /// `execl`: the arguments one by one, and then the environment if `with_environment`.
    List { with_environment: bool },
}

macro_rules! hooks {
    ($($name:ident: $program:expr, $form:expr;)*) => {$(
        pub fn $name(untrapped: &Untrapped, call: &mut Call<'_>) {
            follow(untrapped, call, $program, $form);
        }
    )*};
}

hooks! {
    execve: Program::Path(0), Form::Explicit(2);
    execvpe: Program::Searched(0), Form::Explicit(2);
    fexecve: Program::Descriptor, Form::Explicit(2);
    execveat: Program::At, Form::Explicit(3);
    posix_spawn: Program::Path(1), Form::Explicit(5);
    posix_spawnp: Program::Searched(1), Form::Explicit(5);
    execv: Program::Path(0), Form::Vector;
    execvp: Program::Searched(0), Form::Vector;
    execl: Program::Path(0), Form::List { with_environment: false };
    execlp: Program::Searched(0), Form::List { with_environment: false };
    execle: Program::Path(0), Form::List { with_environment: true };
}

/// `system` and `popen` pass the process's own environment, which we must not change.
pub fn shell(untrapped: &Untrapped, call: &mut Call<'_>) {
    timing::stop_sampling(untrapped);
    let command = call.arguments()[0];
    let Some(runtime) = runtime::get().filter(|it| it.reader().is_some() && command != 0) else {
        return;
    };
    untrapped.privately(|private| {
        // SAFETY: the process's environment is valid, and the program passes a string.
        let (given, command) =
            unsafe { (given(private, runtime, environment::current()), text(command)) };
        if given.lacks_us() {
            let what = format_args!("the shell command {command:?}");
            tell_unchecked(private, what, "its environment was cleared");
        }
    });
}

fn follow(untrapped: &Untrapped, call: &mut Call<'_>, program: Program, form: Form) {
    timing::stop_sampling(untrapped);
    // Unlike `posix_spawn`, those that replace the program are jumped to.
    if call.site.tail {
        timing::before_exec(untrapped);
        trap::step_aside(untrapped);
        untrapped.privately(trap::actions::before_exec);
    }
    let matters = |runtime: &&Runtime| runtime.reader().is_some() || sandbox::forbids_files();
    let Some(runtime) = runtime::get().filter(matters) else { return };
    untrapped.privately(|private| {
        let passing = if sandbox::forbids_files() {
            passing_in_sandbox(private)
        } else {
            path_of(program, *call.arguments()).map_or(Passing::Add, |path| passing(private, &path))
        };
        // SAFETY: a list ends with a null, which `execle` follows with the environment.
        let argument = |index| unsafe { call.registers.argument(index) };
        let mut arguments = Vec::new();
        if let Form::List { .. } = form {
            arguments.extend((1..).map(argument).take_while(|&string| string != 0).chain([0]));
        }
        let strings = match form {
            Form::Explicit(index) => argument(index) as Strings,
            Form::List { with_environment: true } => argument(arguments.len() + 1) as Strings,
            _ => environment::current(),
        };
        // SAFETY: this is the environment that the call would use.
        let given = unsafe { given(private, runtime, strings) };
        let Some(amended) = (match passing {
            Passing::Add => given.with_us(),
            Passing::Leave => None,
            Passing::Remove => given.without_us(),
        }) else {
            return;
        };
        let explicit = if let Program::Searched(_) = program { "execvpe" } else { "execve" };
        match (form, Symbol::named(explicit).and_then(Symbol::real)) {
            (Form::Explicit(index), _) => {
                call.arguments()[index] = amended.pointers.as_ptr().addr()
            }
            (_, Some(explicit)) => {
                call.site.target = explicit;
                call.arguments()[2] = amended.pointers.as_ptr().addr();
                if !arguments.is_empty() {
                    call.arguments()[1] = arguments.as_ptr().addr();
                }
            }
            (_, None) => {}
        }
        memory().get_or_insert(private, Cell::default).set(Some((amended, arguments)));
    });
}

/// # Safety
/// As for [`Given::new`].
unsafe fn given<'a>(private: &Private, runtime: &'a Runtime, strings: Strings) -> Given<'a> {
    let library = loader::runtime_library().map(|it| it.path(private).as_os_str().as_bytes());
    // SAFETY: the caller's promise.
    unsafe { Given::new(private, strings, library, runtime.inherited.as_ref()) }
}

/// What to do about our library in a child's environment.
enum Passing {
    Add,
    Leave,
    Remove,
}

fn tell_unchecked(private: &Private, what: impl Display, reason: impl Display) {
    notice::unchecked(private, format_args!("{what} is not checked: {reason}"));
}

fn passing_in_sandbox(private: &Private) -> Passing {
    if !sandbox::forbids_checking() {
        let what = format_args!("a program that process {} starts", process::id(private));
        tell_unchecked(private, what, "its seccomp filter would kill our library");
    }
    Passing::Remove
}

/// Also tells the user if `rtsan-run` will hear nothing from `program`.
fn passing(private: &Private, program: &Path) -> Passing {
    let is_unreadable =
        |library: &loader::Module| access(library.path(private), Access::READ_OK).is_err();
    if let Some(reason) = executable::why_unchecked(program) {
        tell_unchecked(private, program.display(), &reason);
        return if reason.cause.is_foreign() { Passing::Remove } else { Passing::Leave };
    }
    if loader::runtime_library().is_some_and(is_unreadable)
        && access(program, Access::EXEC_OK).is_ok()
    {
        let reason = "it cannot read our library, as it has another user or root folder";
        tell_unchecked(private, program.display(), reason);
        return Passing::Remove;
    }
    Passing::Add
}

fn path_of(program: Program, arguments: [usize; 6]) -> Option<PathBuf> {
    // SAFETY: the program passes a string there, if not null.
    let name = |index: usize| (arguments[index] != 0).then(|| unsafe { text(arguments[index]) });
    let descriptor = || PathBuf::from(format!("/proc/self/fd/{}", arguments[0] as libc::c_int));
    match program {
        Program::Path(index) => name(index).map(PathBuf::from),
        Program::Searched(index) => {
            executable::find(name(index)?, environment::get("PATH").map(OsStr::from_bytes))
        }
        Program::At if arguments[0] as libc::c_int == libc::AT_FDCWD => name(1).map(PathBuf::from),
        Program::At if !name(1)?.is_empty() => Some(descriptor().join(name(1)?)),
        Program::At | Program::Descriptor => descriptor().read_link().ok(),
    }
}

/// # Safety
/// `address` is that of a string which outlives the result.
unsafe fn text<'a>(address: usize) -> &'a OsStr {
    // SAFETY: the caller vouches for the string.
    OsStr::from_bytes(unsafe { sys::text(address as *const _) })
}

//! Children that we cannot check run as they would without us, and the summary lists them.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::Path;

use rtsan_tests::{Outcome, Run, Runtime, Scratch};
use rustix::process::getuid;

use crate::{assert_checked, player, source};

/// The child's stderr is joined to its stdout, to tell it from ours.
fn start(launcher: &str, child: &Path) -> Outcome {
    let script = format!(r#"{launcher} "$0" 2>&1; echo "status $?""#);
    Run::wrapped(["--allow-empty"], "sh").args(["-c", &script]).arg(child).finish()
}

fn host(scratch: &Scratch, flag: &str) -> std::path::PathBuf {
    let source = scratch.write("child.c", "int main(void) { return 7; }");
    scratch.compile(source).runtime(Runtime::None).flags([flag]).executable("child")
}

#[test]
fn a_static_child() {
    let scratch = Scratch::new();
    let outcome = start("", &host(&scratch, "-static"));
    outcome.assert_stdout("status 7\n").assert_stderr_has("it is statically linked");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_32_bit_child() {
    let scratch = Scratch::new();
    let child = source(&scratch, "bare.c").runtime(Runtime::None);
    let child = child.flags(["-m32", "-nostdlib", "-pie"]).executable("child");
    start("", &child).assert_stdout("status 7\n").assert_stderr_has("it is a 32-bit program");
}

#[test]
fn a_setuid_child() {
    let scratch = Scratch::new();
    let child = host(&scratch, "-O1");
    if getuid().is_root() {
        chown(&child, Some(65534), None).unwrap();
        fs::set_permissions(&child, Permissions::from_mode(0o4755)).unwrap();
        start("", &child).assert_stdout("status 7\n").assert_stderr_has("it is setuid");
    } else {
        start("", "mount".as_ref()).assert_stdout_has("status 0").assert_stderr_has("it is setuid");
    }
}

#[test]
fn a_child_that_cannot_open_our_descriptor_still_reaches_the_run() {
    let scratch = Scratch::new();
    let child = player(&scratch).executable("child");
    fs::set_permissions(scratch.path(), Permissions::from_mode(0o755)).unwrap();
    let mut ways =
        vec!["unshare --map-root-user", "unshare --map-root-user --net --pid --fork --mount-proc"];
    if getuid().is_root() {
        ways.extend(["setpriv --reuid=65534", "setpriv --bounding-set=-all --inh-caps=-all"]);
    }
    for way in ways {
        let outcome = start(way, &child);
        outcome.assert_status(43).assert_stdout("played\nstatus 0\n").assert_stderr_has("`usleep`");
    }
}

#[test]
fn a_child_with_its_own_asan_options_starts() {
    let scratch = Scratch::new();
    let child = player(&scratch).flags(["-fsanitize=address"]).executable("child");
    for setting in ["ASAN_OPTIONS=detect_leaks=0", "-i"] {
        assert_checked(Run::wrapped([], "env").arg(setting).arg(&child), 1);
    }
    let own = Run::wrapped(["--allow-empty"], "env").args(["-i", "ASAN_OPTIONS=a=1", "env"]);
    own.finish().assert_stdout("ASAN_OPTIONS=a=1\n");
}

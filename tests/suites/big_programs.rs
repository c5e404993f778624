//! Big real programs do the same under `rtsan-run` as without it, even with all their code real-time.

use std::time::Duration;

use rtsan_tests::{Compiler, Outcome, Run, Runtime, Scratch, fixture};

/// Which threads are contexts from start to end.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Realtime {
    None,
    Main,
    Every,
    /// Every thread, through `--realtime-thread`.
    Named,
}

const ALL: [Realtime; 4] = [Realtime::None, Realtime::Main, Realtime::Every, Realtime::Named];

/// Runs `script` in an empty folder, with its stderr joined to its stdout and so apart from ours.
fn run(script: &str, realtime: Option<Realtime>) -> Outcome {
    let (scratch, folder) = (Scratch::new(), Scratch::new());
    let entering = |flag| {
        let source = scratch.compile(fixture("big_programs/always_realtime.c"));
        let library = source.with(Compiler::Gcc).runtime(Runtime::None).flags([flag]);
        Run::wrapped(["--quiet"], "bash").env("LD_PRELOAD", library.library("libalways.so"))
    };
    let run = match realtime {
        None => Run::tool("bash"),
        Some(Realtime::None) => Run::wrapped(["--allow-empty"], "bash"),
        Some(Realtime::Main) => entering("-UEVERY_THREAD"),
        Some(Realtime::Every) => entering("-DEVERY_THREAD"),
        Some(Realtime::Named) => Run::wrapped(["--quiet", "--realtime-thread", "*"], "bash"),
    };
    run.args(["-ec", &format!("exec 2>&1\n{script}")])
        .options("symbolize=false")
        .env("FIXTURES", fixture("big_programs"))
        .current_dir(folder.path())
        .timeout(Duration::from_secs(3600))
        .finish()
}

fn assert_unharmed(script: &str, sign_of_work: &str, ways: &[Realtime]) {
    let plain = run(script, None);
    plain.assert_status(0).assert_stdout_has(sign_of_work);
    for &realtime in ways {
        let checked = run(script, Some(realtime));
        checked.assert_stdout(&plain.stdout);
        checked.assert_status(if realtime == Realtime::None { 0 } else { 43 });
    }
}

#[test]
fn a_shell_pipeline() {
    let script = r#"
        trap 'echo caught' USR1; kill -USR1 $$
        seq 20000 | sort -r | tee sorted | gzip | gunzip | awk '{ sum += $1 } END { print sum }'
        yes | head -1; echo "${PIPESTATUS[@]}"
        tar cf - sorted | tar tf - | xargs wc -l
        timeout 0.1 sleep 100 || echo "timed out $?"
        env -i env; find . -type f -exec cksum {} +; cat missing || cmp <(echo a) <(echo a)"#;
    assert_unharmed(script, "141 0", &ALL);
}

#[test]
fn git() {
    let script = r"
        export GIT_CONFIG_GLOBAL=/dev/null GIT_{AUTHOR,COMMITTER}_{NAME=a,EMAIL=a,DATE='@0 +0000'}
        git init -qb main first; cd first
        seq 5000 > numbers; git add .; git commit -qm one
        seq 9 6000 > numbers; git commit -qam two
        git gc -q; git clone -q --no-local . ../second; cd ../second
        git fsck; git grep --threads 4 -c 7; git log --stat";
    assert_unharmed(script, "1000 insertions", &ALL);
}

#[test]
fn python() {
    assert_unharmed(r#"/usr/bin/python3 "$FIXTURES/busy.py""#, "ONLY=this", &ALL);
}

fn assert_node_and_java_unharmed(ways: &[Realtime]) {
    let script = r#"node "$FIXTURES/busy.js"; java "$FIXTURES/Busy.java""#;
    assert_unharmed(script, "overflow after 4 nulls", ways);
}

#[test]
fn node_and_a_jvm() {
    assert_node_and_java_unharmed(&[Realtime::None]);
}

#[test]
#[ignore = "slow: hundreds of thousands of stacks"]
fn node_and_a_jvm_in_real_time() {
    assert_node_and_java_unharmed(&ALL[1..]);
}

#[test]
#[ignore = "slow: five builds"]
fn a_cargo_build() {
    let script = r#"
        unset CARGO_TARGET_DIR; cargo init -q --vcs none --name hello
        echo 'fn main() { println!("cargo::rerun-if-changed=build.rs") }' > build.rs
        cargo run -q --offline"#;
    assert_unharmed(script, "Hello, world!", &ALL);
}

#[test]
#[ignore = "slow: 900 of CPython's tests, four times"]
fn cpythons_own_tests() {
    let script = r"
        # Recording every stack of a thousand processes would fill the channel.
        export RTSAN_OPTIONS='allow=alloc allow=lock allow=wake allow=io symbolize=false'
        # The stress tests race the clock.
        env --default-signal /usr/bin/python3 -m test -v --ignore '*.StressTest.*' \
            test_{threading,signal,fork1,subprocess,os} > log 2>&1 || true
        grep -E '^(OK|FAIL|ERROR|Fatal|Tests result)' log";
    assert_unharmed(script, "OK", &[Realtime::None, Realtime::Main, Realtime::Named]);
}

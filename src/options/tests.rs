use std::fs;

use super::*;
use crate::kind::Kind;
use crate::property;

fn parsed(text: &str) -> Options {
    let mut options = Options::default();
    assert_eq!(options.apply(text.as_bytes()).unwrap(), []);
    options
}

fn error(text: &str) -> String {
    Options::default().apply(text.as_bytes()).unwrap_err().to_string()
}

fn layered(folder: &Path, defaults: &str, environment: &str, flags: &str) -> Options {
    let executable = folder.join("bin/synth");
    let process = Process {
        executable: executable.as_os_str().as_bytes(),
        pid: 12,
        command: b"",
        folder: folder.as_os_str().as_bytes(),
        default_options: defaults.as_bytes(),
        options: environment.as_bytes(),
        default_suppressions: b"",
    };
    Options::of_process(&process, flags).unwrap().0
}

fn definition(flag: &str) -> &'static Definition {
    TABLE.iter().find(|option| option.flag.is_some_and(|own| own.long == flag)).unwrap()
}

#[test]
fn separators_quotes_and_booleans_are_llvms() {
    let options =
        parsed(":halt_on_error=no,exitcode=+5 log_path='a b:\"c'timing=yes\r\n\tsymbolize=\"0\",");
    let expected = Options {
        halt_on_error: Some(false),
        exitcode: Some(5),
        log_path: Some("a b:\"c".into()),
        timing: true,
        symbolize: false,
        ..Options::default()
    };
    assert_eq!(options, expected);
    assert_eq!(parsed("log_path=a log_path= verbosity=-1"), Options::default());
}

#[test]
fn llvms_other_options_have_no_effect() {
    assert_eq!(parsed("detect_leaks=0:external_symbolizer_path=/x:handle_segv=2"), parsed(""));
    assert_eq!(parsed("verify_interceptors=0"), parsed(""));
    assert!(table::without_effect().all(|name| TABLE.iter().all(|option| option.name != name)));
}

#[test]
fn an_unknown_name_gets_the_nearest() {
    for (typed, meant) in [
        ("halt_on_eror", "halt_on_error"),
        ("halt", "halt_on_error"),
        ("HALT-ON-ERROR", "halt_on_error"),
        ("supressions", "suppressions"),
        ("exit_code", "exitcode"),
        ("colour", "color"),
    ] {
        let mut options = Options::default();
        let warnings = options.apply(format!("{typed}=1:warmup=2").as_bytes()).unwrap();
        assert_eq!(warnings, [Warning { name: typed.into(), nearest: Some(meant) }]);
        assert_eq!(options.warmup, Warmup::Calls(2));
    }
}

#[test]
fn a_name_that_is_near_none_gets_no_suggestion() {
    for typed in ["asdf", "x", "no_such_option", "threshold", "max_errors", "quiet"] {
        let warnings = Options::default().apply(format!("{typed}=1").as_bytes()).unwrap();
        let expected = format!("unknown option `{typed}` is ignored; `help=1` lists the options");
        assert_eq!(Vec::from_iter(warnings.iter().map(Warning::to_string)), [expected]);
    }
}

#[test]
fn errors_name_the_option_and_the_value() {
    assert_eq!(
        error("halt_on_error=maybe"),
        "option `halt_on_error` takes true or false (or 1, 0, yes, no), not `maybe`"
    );
    assert!(error("allow=memory").contains("alloc, lock, wake"));
    assert!(error("symbolize").starts_with("option `symbolize` has no value"));
    assert_eq!(error("log_path='a"), "the value of option `log_path` has no closing quote");
    for bad in [
        "exitcode=0x10",
        "exitcode=",
        "exitcode=256",
        "exitcode=-1",
        "warmup=-1",
        "color=pink",
        "realtime=",
        "allow=",
    ] {
        assert!(error(bad).contains(" takes "), "{bad}");
    }
}

#[test]
fn deadlines_are_times_or_shares_and_fail_the_run() {
    let time = |micros| Some(Deadline::Time(Duration::from_micros(micros)));
    assert_eq!(parsed("deadline=500us").deadline, time(500));
    assert_eq!(parsed("deadline='1.5 ms'").deadline, time(1500));
    assert_eq!(parsed("deadline=2s").deadline, time(2_000_000));
    assert_eq!(parsed("deadline=80%").deadline, Some(Deadline::Share(0.8)));
    assert!(parsed("deadline=80%").policy.fails(Kind::Deadline, false));
    for bad in ["500", "0us", "-1ms", "inf%", "NaNms", "us", "1h"] {
        assert!(error(&format!("deadline={bad}")).contains("such as 500us"), "{bad}");
    }
}

#[test]
fn kinds_repeat_or_come_in_lists() {
    let policy = parsed("allow=alloc allow='io, lock' deny=lock").policy;
    let fails = [Kind::Alloc, Kind::Io, Kind::Lock].map(|kind| policy.fails(kind, true));
    assert_eq!(fails, [false, false, true]);
}

#[test]
fn later_layers_replace_earlier_ones_but_flags_add_suppressions() {
    let flag = |path: &str| definition("suppressions").flag_text(Some(path.as_ref())).unwrap();
    let flags = [flag("/c"), flag("/d"), "exitcode=3".into()].join(" ");
    let options = layered(
        Path::new("/home"),
        "suppressions=a exitcode=1 warmup=1",
        "suppressions=b exitcode=2 log_path=logs/x",
        &flags,
    );
    assert_eq!(options.suppressions, ["/home/b", "/c", "/d"].map(PathBuf::from));
    assert_eq!((options.exitcode, options.warmup), (Some(3), Warmup::Calls(1)));
    assert_eq!(options.log_path, Some("/home/logs/x".into()));
    assert_eq!(layered(Path::new("/"), "", "log_path=stdout", "").log_path, Some("stdout".into()));
}

#[test]
fn a_suppression_file_may_be_beside_the_program() {
    let folder = tempfile::tempdir().unwrap();
    let rules = folder.path().join("bin/rules");
    fs::create_dir(folder.path().join("bin")).unwrap();
    fs::write(&rules, "").unwrap();
    assert_eq!(layered(folder.path(), "suppressions=rules", "", "").suppressions, [rules]);
}

#[test]
fn every_flag_changes_the_options() {
    for option in TABLE {
        let Some(flag) = option.flag else { continue };
        let value = match flag.form {
            Form::Switch | Form::Toggle(_) => None,
            Form::Value("LIMIT") => Some("1ms"),
            Form::Repeated("KIND") => Some("io"),
            _ => Some("1"),
        };
        let text = option.flag_text(value.map(OsStr::new)).unwrap();
        assert_ne!(parsed(&text), Options::default(), "--{}", flag.long);
    }
    assert_eq!(
        definition("no-print-summary").flag_help(),
        "Don't end each report with a SUMMARY line"
    );
}

#[test]
fn includes_are_read_in_place_and_bounded() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("synth.12"), "\u{feff}exitcode=9\r\nwarmup=1\r\n").unwrap();
    let text = "exitcode=1 include=%b.%p include_if_exists=none warmup=2";
    let options = layered(folder.path(), "", text, "");
    assert_eq!((options.exitcode, options.warmup), (Some(9), Warmup::Calls(2)));

    let looping = folder.path().join("loop");
    let include = format!("include={}", quote(looping.as_os_str().as_bytes()));
    assert!(error(&include).starts_with("cannot read options from"));
    fs::write(&looping, &include).unwrap();
    assert!(error(&include).contains("include itself"));
    assert!(error("include=/dev/zero").ends_with("larger than the limit of 1 MiB"));
}

#[test]
fn an_included_file_may_have_comments() {
    let folder = tempfile::tempdir().unwrap();
    let text = "# It's for CI: warmup=1\r\n\n  #timing=1\nexitcode=9 # as before\n\
                strip_path_prefix=c#/ realtime='a #1'\n# the end";
    fs::write(folder.path().join("ci"), text).unwrap();
    let expected = parsed("exitcode=9 strip_path_prefix=c#/ realtime='a #1' verbosity=1");
    assert_eq!(layered(folder.path(), "", "include=ci verbosity=1", ""), expected);
    assert!(error("# warmup=1").starts_with("option `#` has no value"));
}

#[test]
fn the_manual_has_every_option() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/options.md");
    let manual = fs::read_to_string(path).unwrap();
    let rows = TABLE.iter().map(|option| {
        let flag = option.flag.map_or(String::new(), |Flag { long, form }| match form {
            Form::Switch => format!(" `--{long}`"),
            Form::Toggle(off) => format!(" `--{long}`, `--{off}`"),
            Form::Value(value) | Form::Repeated(value) => format!(" `--{long} {value}`"),
        });
        assert!(help().contains(option.help));
        format!("| `{}` |{flag} | {} |\n", option.name, option.help)
    });
    let table = format!("|---|---|---|\n{}\n", String::from_iter(rows));
    assert!(manual.contains(&table), "{path} needs this table:\n{table}");
}

#[test]
fn property_any_path_survives_quoting() {
    property::check(5000, |random| {
        let mut path = property::text(random, &["\"", "'", "%", "22", " ", ":", "é", "\n", "="], 8)
            .into_bytes();
        property::damage(random, &mut path);
        let options = parsed(&format!("suppressions={}:warmup=1", quote(&path)));
        assert_eq!(options.suppressions, Vec::from_iter(value::optional_path(&path)));
        assert_eq!(options.warmup, Warmup::Calls(1));
    });
}

#[test]
fn property_any_text_is_applied_or_refused_in_one_line() {
    let mut pieces =
        vec!["=", "=", "=", ":", " ", "'", "\"", "%", "1", "no", "io", "1e9ms", "\x1b"];
    pieces.extend(TABLE.iter().map(|option| option.name));
    property::check(3000, |random| {
        let mut text = property::text(random, &pieces, 8).into_bytes();
        if random.bool() {
            property::damage(random, &mut text);
        }
        let messages = match Options::default().apply(&text) {
            Ok(warnings) => warnings.iter().map(Warning::to_string).collect(),
            Err(error) => error.to_string(),
        };
        assert!(!messages.contains(char::is_control));
    });
}

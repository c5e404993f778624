use std::fs;
use std::path::Path;
use std::sync::Arc;

use super::*;
use crate::finding::{Frame, Module, Source};
use crate::kind::Kind;
use crate::options::{Color, Options};
use crate::property;
use crate::sample::{context, finding};

fn plain() -> Style {
    Style::new(&Options::default(), false)
}

/// The report of a call at `place`, in a file `synth.c` that holds `source`.
fn report(source: &[u8], place: &str, change: impl FnOnce(&mut Finding, &mut Style)) -> Report {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("synth.c");
    fs::write(&path, source).unwrap();
    let caller = format!("render | /opt/synth | {}:{place}", path.display());
    let mut found = finding("malloc", &[&caller, "| /lib/libjack.so.0", ""]);
    found.context = context("JACK", "synth", "/opt/synth");
    let mut style = Style { strip_path_prefix: format!("{}/", folder.path().display()), ..plain() };
    change(&mut found, &mut style);
    Renderer::new().render(&found, &style)
}

#[test]
fn a_report_has_llvms_shape_and_our_notes_after_the_stack() {
    let report = report(b"{\r\n\tp = malloc(n);\r\n}", "2:6", |_, _| ());
    let expected = "\
==7==ERROR: RealtimeSanitizer: unsafe-library-call
Intercepted call to real-time unsafe function `malloc` in real-time context!
    #0 0x5010 in malloc (librtsan.so+0x10)
    #1 0x5010 in render synth.c:2:6
    #2 0x5010  (/lib/libjack.so.0+0x10)
    #3 0x5010  (<unknown module>)

      |
    2 |     p = malloc(n);
      |         ^^^^^^
    Context: synth (JACK, /opt/synth)
    Thread:  8 \"audio\"
    Advice:  Allocate before real-time work starts: reserve the capacity, or use a fixed buffer or a pool. Keep memory for reuse, or pass it to another thread to release.

";
    assert_eq!(report.body, expected);
    assert_eq!(
        report.summary,
        "SUMMARY: RealtimeSanitizer: unsafe-library-call synth.c:2:6 in render"
    );
}

#[test]
fn a_thread_is_not_told_to_return_from_its_sleep() {
    let sleep = |api| Finding {
        kind: Kind::Sleep,
        context: context(api, "audio", "/opt/synth"),
        ..finding("usleep", &[])
    };
    assert!(advice(&sleep("thread")).contains("clock_nanosleep to an absolute time"));
    assert!(advice(&sleep("JACK")).starts_with("Return instead"));
}

#[test]
fn no_advice_recommends_what_the_finding_already_does() {
    let call = |kind, function, caller: &str| Finding { kind, ..finding(function, &[caller]) };
    let mutex = call(Kind::Lock, "pthread_mutex_lock", "render | /opt/synth");
    assert!(!advice(&mutex).contains("try-lock"));
    let atomic = call(Kind::Lock, "pthread_mutex_lock", "| /lib/libatomic.so.1");
    assert!(advice(&atomic).starts_with("This atomic is not lock-free"));
    let unlock = call(Kind::Wake, "pthread_mutex_unlock", "render | /opt/synth");
    assert!(advice(&unlock).contains("even after a try-lock"));
}

#[test]
fn each_event_has_its_headline() {
    for (event, headline) in [
        (
            Event::BlockingCall,
            "blocking-call\nCall to blocking function `malloc` in real-time context!\n",
        ),
        (
            Event::SystemCall,
            "unsafe-system-call\nIntercepted system call `malloc` in real-time context!\n",
        ),
        (Event::Unbalanced, "unbalanced-context\nUnbalanced call to `malloc`"),
        (Event::PageFault, "page-fault\n"),
        (Event::Deadline, "deadline-overrun\n"),
    ] {
        let body = report(b"", "1", |found, _| found.event = event).body;
        assert!(body.starts_with(&format!("==7==ERROR: RealtimeSanitizer: {headline}")), "{body}");
    }
}

#[test]
fn without_symbolize_no_name_or_line_shows() {
    let report = report(b"p = malloc(n);", "1:5", |_, style| style.symbolize = false);
    assert!(!report.body.contains("render") && !report.body.contains("malloc(n)"));
    assert_eq!(report.summary, "SUMMARY: RealtimeSanitizer: unsafe-library-call (/opt/synth+0x10)");
}

#[test]
fn users_text_neither_acts_on_the_terminal_nor_counts_as_a_report() {
    let hostile = "\x1b[2J ERROR: RealtimeSanitizer function `x` system call `y`\n";
    let report = report(hostile.as_bytes(), "1:1", |found, _| {
        found.thread_name = hostile.into();
        found.context = context(hostile, hostile, hostile);
        let module = Module {
            path: "\x1b".into(),
            build_id: Some("\x07".into()),
            problem: Some(hostile.into()),
        };
        let function = Some("\r".into());
        found.stack.push(Arc::new(Frame {
            module: Some(module.into()),
            function,
            ..Frame::default()
        }));
    });
    assert!(!report.body.contains(|c: char| c.is_control() && c != '\n'));
    let counts = ["ERROR: RealtimeSanitizer", "function `", "system call `"];
    assert_eq!(counts.map(|phrase| report.body.matches(phrase).count()), [1, 1, 0]);
}

#[test]
fn colour_is_for_terminals_unless_asked_for() {
    let color =
        |color, terminal| Style::new(&Options { color, ..Options::default() }, terminal).color;
    assert!(
        color(Color::Always, false) && !color(Color::Never, true) && !color(Color::Auto, false)
    );
    let report = report(b"x", "1", |_, style| style.color = true);
    assert!(report.body.starts_with("\x1b[1m\x1b[31m==7==ERROR"), "{:?}", report.body);
    assert!(!report.summary.contains('\x1b'));
}

#[test]
fn an_excerpt_marks_the_name_and_stops_at_the_files_ends() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "\u{feff}a\n\t/* é */ v.push_back(1);\nc").unwrap();
    let mut sources = Sources::new();
    let mut excerpt = |line, column| {
        let file = file.path().to_str().unwrap().into();
        sources.excerpt(&Source { file, line: Some(line), column }, 5)
    };
    for (column, marked) in
        [(Some(13), "push_back"), (Some(22), "push_back"), (None, "/* é */ v.push_back(1);")]
    {
        let Excerpt { first_line, lines, span, .. } = excerpt(2, column).unwrap();
        assert_eq!((first_line, &lines[1][span]), (1, marked));
        assert_eq!(lines, ["a", "    /* é */ v.push_back(1);", "c"]);
    }
    assert_eq!((excerpt(0, None), excerpt(4, None), excerpt(u32::MAX, None)), (None, None, None));
}

#[test]
fn only_regular_files_give_excerpts() {
    let folder = tempfile::tempdir().unwrap();
    let fifo = folder.path().join("fifo");
    rustix::fs::mkfifoat(rustix::fs::CWD, &fifo, 0o600.into()).unwrap();
    for path in [&fifo, folder.path(), Path::new("/dev/zero"), Path::new("/proc/self/environ")] {
        let source = Source { file: path.to_str().unwrap().into(), line: Some(1), column: None };
        assert_eq!(Sources::new().excerpt(&source, 1), None);
    }
}

#[test]
fn statistics_and_log_files_are_llvms() {
    let counts =
        "RealtimeSanitizer exit stats:\n    Total error count: 5\n    Unique error count: 3\n";
    let reported = [1, 1, 0, 3].map(|count| (Verdict::Reported, count));
    assert_eq!(statistics(&Options::default(), reported), counts);
    assert_eq!(
        statistics(
            &Options::default(),
            reported.into_iter().chain([(Verdict::Suppressed, 2), (Verdict::Held, 7)])
        ),
        format!("{counts}    Suppression count: 2\n")
    );
    let log = |path| Log::new(Some(Path::new(path)), 9);
    assert_eq!((log("stdout"), log("stderr")), (Log::Stdout, Log::Stderr));
    assert_eq!(log("/a/b.log"), Log::File("/a/b.log.9".into()));
}

#[test]
fn property_any_source_and_column_give_a_printable_report() {
    let long = "x".repeat(190);
    let pieces = ["f", "(", " ", "\t", "é", "音", "\u{301}", "\u{feff}", "\r", "\n", "\x1b", &long];
    property::check(1000, |random| {
        let mut source = property::text(random, &pieces, 12).into_bytes();
        property::damage(random, &mut source);
        let place = format!("{}:{}", random.u32(..3), random.usize(..source.len() + 2));
        let body = report(&source, &place, |_, _| ()).body;
        assert!(!body.contains(|c: char| c.is_control() && c != '\n'));
    });
}

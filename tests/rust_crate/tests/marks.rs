//! What the marks and `check` see, given a runtime.

use std::future::{poll_fn, Future};
use std::hint::black_box;
use std::panic::{catch_unwind, resume_unwind};
use std::pin::pin;
use std::sync::Barrier;
use std::task::{Context, Poll, Waker};
use std::thread;

use rtsan::{blocking, check, no_sanitize_realtime, nonblocking, DisabledScope};

fn allocate() {
    std::mem::forget(black_box(Box::new(1)));
}

fn functions<T>(code: impl FnOnce() -> T) -> Vec<&'static str> {
    check(code).iter().map(|violation| violation.function).collect()
}

#[test]
fn check_lists_and_counts_each_stack() {
    check(|| black_box(1) + 1).assert_none();
    let found = check(|| (0..black_box(3)).for_each(|_| allocate()));
    assert_eq!((found.total(), found.count("malloc"), found.count("alloc")), (3, 3, 3));
    assert_eq!((found[0].function, found[0].kind, found.count("lock")), ("malloc", "alloc", 0));
}

#[test]
fn the_result_is_kept_and_dropped_outside() {
    assert_eq!(functions(|| Box::new(1)), ["malloc"]);
}

#[test]
fn a_failed_assertion_shows_the_report() {
    let found = check(allocate);
    let panic = catch_unwind(|| found.assert_none()).unwrap_err();
    for text in [panic.downcast_ref::<String>().unwrap(), &format!("{:?}", &found[..])] {
        assert!(text.contains("unsafe function `malloc`"), "{text}");
        let summary = text.lines().find(|line| line.starts_with("SUMMARY")).unwrap();
        assert!(summary.contains("marks.rs:"), "{text}");
    }
}

#[test]
fn checks_nest_without_seeing_each_other() {
    let mut inner = None;
    let outer = check(|| inner = Some(check(allocate)));
    outer.assert_none();
    assert_eq!(inner.unwrap().total(), 1);
}

#[test]
fn checks_on_other_threads_are_apart() {
    let barrier = Barrier::new(8);
    thread::scope(|threads| {
        for count in 0..8 {
            let barrier = &barrier;
            threads.spawn(move || {
                let found = check(|| {
                    (0..count).for_each(|_| allocate());
                    let _scope = DisabledScope::enter();
                    barrier.wait();
                });
                assert_eq!(found.total(), count, "{found}");
            });
        }
    });
}

#[test]
fn a_panic_passes_through_and_leaves_nothing_open() {
    assert!(catch_unwind(|| check(|| panic!("on purpose"))).is_err());
    allocate();
    assert_eq!(functions(allocate), ["malloc"]);
}

#[test]
fn scopes_end_however_the_function_is_left() {
    #[nonblocking]
    #[no_sanitize_realtime]
    fn leave(how: u8) -> Option<u8> {
        allocate();
        match how {
            0 => return None,
            1 => black_box(None)?,
            2 => resume_unwind(Box::new(())),
            _ => {}
        }
        Some(how)
    }
    for how in 0..4 {
        let _ = catch_unwind(|| leave(how));
        allocate();
        assert_eq!(functions(allocate), ["malloc"]);
    }
}

#[test]
fn a_blocking_function_is_named() {
    #[blocking]
    fn r#load() {}
    load();
    let found = check(load);
    assert_eq!((found.len(), found[0].function, found[0].kind), (1, "load", "blocking"));
}

#[test]
fn arguments_and_temporaries_are_dropped_inside_the_scope() {
    struct Owner(Box<u8>, u8);
    impl Owner {
        #[no_sanitize_realtime]
        fn consume(self, _: Box<u8>, (_left, _): (Box<u8>, Box<u8>)) -> u8 {
            self.1
        }
    }
    #[no_sanitize_realtime]
    fn temporary(_owned: Box<u8>) -> usize {
        black_box(vec![1]).len()
    }
    let boxed = || black_box(Box::new(1));
    let (owner, a, b, c, d) = (Owner(boxed(), 2), boxed(), boxed(), boxed(), boxed());
    assert_eq!(*owner.0, 1);
    check(|| (owner.consume(a, (b, c)), temporary(d))).assert_none();
}

#[test]
fn each_poll_is_a_scope_and_the_time_between_is_not() {
    #[nonblocking]
    #[no_sanitize_realtime]
    async fn task(_owned: Box<u8>) {
        let mut polls = [Poll::Pending, Poll::Ready(())].into_iter();
        allocate();
        poll_fn(|_| polls.next().unwrap()).await;
        allocate();
    }
    let mut task = pin!(task(Box::new(1)));
    let mut poll = || task.as_mut().poll(&mut Context::from_waker(Waker::noop()));
    check(|| assert!(poll().is_pending())).assert_none();
    allocate();
    assert_eq!(functions(allocate), ["malloc"]);
    check(|| assert!(poll().is_ready())).assert_none();
}

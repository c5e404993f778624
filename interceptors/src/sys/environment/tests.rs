use super::*;
use crate::sys::untrapped;

const LIBRARY: &[u8] = b"/cache/librtsan.so";

/// The entries that `edit` makes of `entries` for a child, and those that the child then sees.
fn child_of(entries: &[&str], edit: fn(&Given<'_>) -> Option<Amended>) -> Option<[Vec<String>; 2]> {
    let owned = Vec::from_iter(entries.iter().map(|&entry| CString::new(entry).unwrap()));
    let pointers = Vec::from_iter(owned.iter().map(|it| it.as_ptr()).chain([std::ptr::null()]));
    let inherited = Inherited::new(b"/proc/1/fd/3", b"timing=1");
    // SAFETY: each array ends with a null, and it and its strings outlive their use.
    unsafe {
        let read =
            |strings| super::entries(strings).map(|it| it.to_str().unwrap().into()).collect();
        let mut amended = untrapped(|untrapped| {
            untrapped.privately(|private| {
                edit(&Given::new(private, pointers.as_ptr(), Some(LIBRARY), Some(&inherited)))
            })
        })?;
        let passed = read(amended.pointers.as_ptr());
        restore(amended.pointers.as_mut_ptr());
        Some([passed, read(amended.pointers.as_ptr())])
    }
}

#[test]
fn a_child_gets_what_it_needs_and_then_sees_only_what_it_was_given() {
    const CHOICES: [&str; 7] = [
        "HOME=/home",
        "EMPTY=",
        "odd entry",
        "LD_PRELOAD=other.so third.so",
        "ASAN_OPTIONS=detect_leaks=0",
        "RTSAN_OPTIONS=allow=io",
        "RTSAN_CHANNEL=/proc/1/fd/3",
    ];
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut given = Vec::from_iter(CHOICES.into_iter().filter(|_| random.bool()));
        random.shuffle(&mut given);
        let [passed, mut seen] = child_of(&given, |given| given.with_us()).unwrap();
        for start in ["LD_PRELOAD=/cache/librtsan.so:", "RTSAN_CHANNEL=/proc/1/", "RTSAN_OPTIONS="]
        {
            assert_eq!(passed.iter().filter(|it| it.starts_with(start)).count(), 1, "{passed:?}");
        }
        given.sort_unstable();
        seen.sort_unstable();
        assert_eq!(seen, given, "seed {seed}");
    }
}

#[test]
fn the_child_of_an_inner_run_is_left_alone() {
    assert_eq!(child_of(&["RTSAN_CHANNEL=/proc/2/fd/3"], |given| given.with_us()), None);
}

#[test]
fn only_our_library_is_taken_out() {
    let without = |entry| child_of(&[entry], |given| given.without_us()).map(|[passed, _]| passed);
    assert_eq!(
        without("LD_PRELOAD=a.so /cache/librtsan.so:b.so").unwrap(),
        ["LD_PRELOAD=a.so:b.so"]
    );
    assert_eq!(without("LD_PRELOAD=/cache/librtsan.so"), Some(Vec::new()));
    assert_eq!(without("LD_PRELOAD=a.so"), None);
}

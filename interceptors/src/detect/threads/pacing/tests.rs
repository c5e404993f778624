use super::*;

/// Each word is a wait: its rank's initial, its depth, and a letter that tells it from its like.
/// The answer has `.` for another wait, `b` for one that begins, `p` for one that passes, and `e`
/// for one that ends a cycle, or `E` if it has also just become the thread's own.
fn outcomes(waits: &str) -> String {
    let mut pacing = Pacing::default();
    let outcome = |word: &str| {
        let (depth, object) =
            (usize::from(word.as_bytes()[1]), word.bytes().map(usize::from).sum());
        let rank = match &word[..1] {
            "d" => Rank::Device,
            "c" => Rank::Clock,
            "p" => Rank::Poll,
            "e" => Rank::Event,
            _ => Rank::Sleep,
        };
        match pacing.step(Wait { rank, pc: object, sp: depth, object }, || depth) {
            Outcome::Other => '.',
            Outcome::Begins => 'b',
            Outcome::Passes => 'p',
            Outcome::Ends { .. } if pacing.has_changed() => 'E',
            Outcome::Ends { .. } => 'e',
        }
    };
    waits.split_whitespace().map(outcome).collect()
}

#[test]
fn the_nearest_wait_that_recurs_is_the_threads_own() {
    assert_eq!(outcomes("e1 e1 e1"), ".Ee");
    assert_eq!(outcomes("e1 e2 e1 e2 e1"), "..E.e");
    assert_eq!(outcomes("e1 e2 e2 e1 e2 e2 e1"), "..EE..e");
    assert_eq!(outcomes("e1 c2 e1 c2 e1"), "..E.e");
}

#[test]
fn a_clock_comes_before_an_event_at_the_same_depth() {
    assert_eq!(outcomes("e1 c1 e1 c1 e1 c1"), "..EE.e");
}

#[test]
fn a_loop_of_the_set_up_gives_way() {
    assert_eq!(outcomes("e1 e1 e1 e2 e2 e2"), ".Ee.Ee");
    assert_eq!(outcomes("s1 s1 s1 e2 e2"), ".Ee.E");
    assert_eq!(outcomes("e2 e2 d3 d3"), ".Ebe");
}

#[test]
fn a_sleep_is_the_threads_own_only_where_nothing_else_recurs() {
    assert_eq!(outcomes("e2 s1 e2 s1 s1 s1 e2"), "..E...e");
    assert_eq!(outcomes("e1 s1 s1"), "..E");
}

#[test]
fn a_wait_that_comes_once_in_a_cycle_is_another_however_near() {
    assert_eq!(outcomes("c2 c2 c2 e1 c2"), ".Ee.e");
}

#[test]
fn the_wait_of_an_outer_loop_pauses_the_cycles() {
    let playing = " c2".repeat(20);
    let seen = outcomes(&format!("e1{playing} e1{playing}"));
    assert_eq!(&seen[20..25], "ebbee");
}

#[test]
fn a_device_may_be_polled_or_fed_from_a_nearer_wait() {
    assert_eq!(outcomes("d2 p3 d2 p3 e3 d2"), "bpee.e");
    assert_eq!(outcomes("d2 e1 d2 e1 d2"), "bbeee");
}

#[test]
fn copies_of_one_call_are_one_wait() {
    let mut pacing = Pacing::default();
    let mut step = |pc| pacing.step(Wait { rank: Rank::Event, pc, sp: 8, object: 7 }, || 1);
    assert_eq!([step(1), step(2)], [Outcome::Other, Outcome::Ends { since: 1 }]);
}

#[test]
fn a_sleep_of_the_set_up_does_not_recur_in_the_clean_up() {
    let mut pacing = Pacing::default();
    let mut step = |pc| pacing.step(Wait { rank: Rank::Sleep, pc, sp: 8, object: 0 }, || 1);
    assert_eq!([step(1), step(2)], [Outcome::Other; 2]);
}

#[test]
fn whatever_the_set_up_did_a_steady_loop_comes_to_end_every_cycle() {
    for seed in 0..500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut any = |ranks: &str| {
            format!(
                "{}{}{} ",
                random.choice(ranks.chars().collect::<Vec<_>>()).unwrap(),
                random.u8(1..5),
                random.lowercase()
            )
        };
        let set_up = String::from_iter((0..30).map(|_| any("pes").repeat(3)));
        let seen = outcomes(&(set_up + &any("dcpe").repeat(100)));
        assert!(seen.ends_with(&"e".repeat(30)), "seed {seed}: {seen}");
    }
}

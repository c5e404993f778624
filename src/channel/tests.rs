use std::iter::{empty, once};
use std::os::fd::AsRawFd;

use super::*;

fn texts(reader: &mut Reader<'_>) -> Vec<String> {
    let mut seen = Vec::new();
    reader.drain(|_, body| {
        if let Ok(Record::Flags(text)) = body.record() {
            seen.push(text.to_owned());
        }
    });
    seen
}

#[test]
fn records_and_counters_cross_between_mappings_and_segments() {
    let (channel, file) = Channel::create().unwrap();
    let path = format!("/proc/self/fd/{}", file.as_raw_fd()).into();
    let writer = Channel::open(Address { path, library: "".into() }).unwrap();
    let long = "x".repeat(200_000);
    let entries: Vec<_> =
        (0..9).map(|n| writer.append(&Record::Flags(&long), once(n)).unwrap()).collect();
    entries[8].counters[0].fetch_add(1, Relaxed);

    let mut reader = Reader::new(&channel);
    assert_eq!(texts(&mut reader), vec![long; 9]);
    assert_eq!(channel.get(entries[8].id).unwrap().0.counters[0].load(Relaxed), 9);
    assert_eq!(reader.damage(), Damage::default());
}

#[test]
fn concurrent_writers_lose_nothing() {
    let (channel, _file) = Channel::create().unwrap();
    let mut reader = Reader::new(&channel);
    let mut seen = Vec::new();
    std::thread::scope(|scope| {
        for thread in 0..4 {
            let channel = &channel;
            scope.spawn(move || {
                for n in 0..10_000 {
                    channel.append(&Record::Flags(&format!("{thread} {n}")), empty()).unwrap();
                }
            });
        }
        (0..100).for_each(|_| seen.extend(texts(&mut reader)));
    });
    seen.extend(texts(&mut reader));
    assert_eq!(seen.len(), 40_000);
    assert_eq!(seen.iter().collect::<std::collections::HashSet<_>>().len(), 40_000);
    assert_eq!(reader.damage(), Damage::default());
}

#[test]
fn a_killed_writer_does_not_hide_later_entries() {
    let (channel, _file) = Channel::create().unwrap();
    channel.claim(Head::new(2, 40).unwrap()).unwrap();
    channel.append(&Record::Flags("after"), empty()).unwrap();
    let mut reader = Reader::new(&channel);
    assert_eq!(texts(&mut reader), ["after"]);
    assert_eq!(reader.damage(), Damage { unfinished: 1, overwritten: false });
}

#[test]
fn a_record_larger_than_a_segment_is_refused() {
    let channel = Channel::private().unwrap();
    let huge = "x".repeat(SEGMENT_WORDS * 8);
    assert_eq!(channel.append(&Record::Flags(&huge), empty()).err(), Some(Full));
}

#[test]
fn scribbles_never_forge_a_record_or_lose_one_silently() {
    let written: Vec<String> = (0..20).map(|n| "record ".repeat(n + 1)).collect();
    for seed in 0..500 {
        let (channel, _file) = Channel::create().unwrap();
        for text in &written {
            channel.append(&Record::Flags(text), empty()).unwrap();
        }
        let used = channel.control(word::CURSOR).load(Relaxed);
        let random = |n| crate::hash::mix(seed, n);
        let start = random(0) % used;
        for at in start..start + 1 + random(1) % 12 {
            let junk = if seed % 3 == 0 { 0 } else { random(at + 2) };
            channel.memory.first_segment()[at as usize].store(junk, Relaxed);
        }

        let mut reader = Reader::new(&channel);
        let seen = texts(&mut reader);
        assert!(seen.iter().all(|text| written.contains(text)), "seed {seed}");
        assert!(seen == written || reader.damage() != Damage::default(), "seed {seed}");
    }
}

#[test]
fn ringing_ends_the_readers_sleep() {
    let (channel, _file) = Channel::create().unwrap();
    assert!(!channel.nap(std::time::Duration::ZERO));
    std::thread::scope(|scope| {
        scope.spawn(|| channel.ring());
        assert!(channel.sleep(std::time::Duration::from_secs(60)));
    });
}

#[test]
fn the_reader_is_gone_once_it_closes_or_dies() {
    let (channel, _file) = Channel::create().unwrap();
    assert!(!channel.reader_is_gone());
    channel.close();
    assert!(channel.reader_is_gone());

    let (orphan, _file) = std::thread::spawn(|| Channel::create().unwrap()).join().unwrap();
    assert!(orphan.reader_is_gone());
}

//! The standard library names a thread before it sets it up, and tears it down in the start routine.

fn main() {
    let allocates = std::env::args().len() > 1;
    let work = move || {
        if allocates {
            std::mem::forget(std::hint::black_box(Box::new(1)));
        }
    };
    std::thread::Builder::new().name("control".into()).spawn(work).unwrap().join().unwrap();
}

use rtsan_tests::{Scratch, Server};

use crate::support::{FIRST, Verdict, checked, compile, file_name, linked_and_fetching};

#[test]
fn a_streams_callbacks_are_checked_and_may_use_their_stream() {
    let (server, scratch) = (Server::pulse(), Scratch::new());
    let source = compile(&scratch, "pulseaudio.c").link(["-lpulse"]);
    for client in linked_and_fetching(source, "libpulse.so.0") {
        for way in ["play", "record"] {
            let run = |mode| server.client(checked(&client)).args([way, mode]).finish();
            run("clean").assert_blames(&[]);
            run("guilty").assert_blames(&[[FIRST, "PulseAudio", way, file_name(&client)]]);
        }
    }
}

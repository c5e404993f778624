use rtsan_tests::{Scratch, Server, venv};

use crate::support::{FIRST, Verdict, checked, compile, file_name, linked_and_fetching};

/// The callback runs inside PortAudio's own JACK callback, which is not to blame.
#[test]
fn the_callback_is_found() {
    let (server, scratch) = (Server::jack(), Scratch::new());
    for client in linked_and_fetching(compile(&scratch, "portaudio.c"), "libportaudio.so.2") {
        for way in ["default", "chosen"] {
            let run = |mode| server.client(checked(&client)).args([way, mode]).finish();
            run("clean").assert_blames(&[]);
            run("guilty").assert_blames(&[[FIRST, "PortAudio", "render", file_name(&client)]]);
        }
    }
}

#[test]
fn pythons_callback_is_seen() {
    let script = "import sounddevice, threading
called = threading.Semaphore(0)
callback = lambda *_: bytearray(1 << 20) and called.release()
with sounddevice.RawOutputStream(device='system', channels=1, callback=callback): called.acquire()";
    let server = Server::jack();
    let outcome = server.client(checked(venv("python"))).args(["-c", script]).finish();
    outcome.assert_status(43).assert_stderr_matches(r"Context: .*\(PortAudio");
}

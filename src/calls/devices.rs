//! The audio libraries' calls for moving sound, which a thread that feeds a device may make.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    /// Moves audio and waits for room, which makes the thread real-time.
    Feed,
    /// Moves audio without waiting, as any thread may.
    Transfer,
    Wait,
    Stop,
    /// Asks the device where it is, hands over its buffer, or gets it going again.
    Other,
}

/// Each line has how its functions' names start, and their ends for each [`Use`] in order.
const LIBRARIES: &str = "\
snd_pcm_:writei writen readi readn mmap_writei mmap_writen mmap_readi mmap_readn mmap_commit::wait:\
    drop drain pause close:\
    avail avail_update avail_delay delay hwsync htimestamp state status poll_descriptors \
    poll_descriptors_count poll_descriptors_revents mmap_begin rewind rewindable forward forwardable \
    recover prepare start resume reset get_params hw_params_current
pa_simple_:write read:::drain flush free:get_latency
pa_stream_::write write_ext_free drop::cork flush drain:\
    begin_write cancel_write peek writable_size readable_size get_latency get_time get_timing_info \
    update_timing_info trigger
pa_operation_:::::unref
pa_threaded_mainloop_:::wait::lock unlock signal
Pa_:WriteStream ReadStream:::StopStream AbortStream:GetStreamWriteAvailable GetStreamReadAvailable";
const USES: [Use; 5] = [Use::Feed, Use::Transfer, Use::Wait, Use::Stop, Use::Other];

/// Each library's start of names, and the end and use of each of its functions.
pub fn libraries() -> impl Iterator<Item = (&'static str, impl Iterator<Item = (&'static str, Use)>)>
{
    LIBRARIES.lines().filter_map(|line| line.split_once(':')).map(|(start, lists)| {
        let lists = lists.split(':').zip(USES);
        (
            start,
            lists.flat_map(|(ends, how)| ends.split_ascii_whitespace().map(move |end| (end, how))),
        )
    })
}

#[inline]
pub fn use_of(name: &str) -> Option<Use> {
    let may_be_one =
        matches!(name.as_bytes(), [b's', b'n', b'd', ..] | [b'p' | b'P', b'a', b'_', ..]);
    may_be_one.then(|| search(name))?
}

fn search(name: &str) -> Option<Use> {
    libraries().find_map(|(start, mut ends)| {
        let own_end = name.strip_prefix(start)?;
        ends.find(|&(end, _)| end == own_end).map(|(_, how)| how)
    })
}

/// Whether the function is part of a callback's job, so that it is allowed there too.
#[inline(always)]
pub fn serves_callbacks(name: &str) -> bool {
    name.strip_prefix("pa_").is_some_and(|end| {
        matches!(end, "threaded_mainloop_signal" | "operation_unref")
            || (end.starts_with("stream_") && use_of(name).is_some())
    })
}

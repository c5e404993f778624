//! What to do about each kind of violation.

use crate::circumstance::Circumstance;
use crate::finding::Finding;
use crate::kind::Kind;
use crate::record::Event;

/// One line on how to mend `finding`.
pub fn advice(finding: &Finding) -> &'static str {
    let name = finding.system_call.as_ref().unwrap_or(&finding.function);
    let name_has = |parts: &str| parts.split(',').any(|part| name.contains(part));
    let callers = finding.frames_in_context().iter().take_while(|frame| frame.is_system());
    let in_libatomic = (callers.clone().filter_map(|frame| frame.module.as_ref()))
        .any(|module| module.file_name().starts_with("libatomic."));
    let called_by = |parts: &str| {
        let mut names = callers.clone().filter_map(|frame| frame.function.as_deref());
        names.any(|caller| parts.split(',').any(|part| caller.contains(part)))
    };
    match finding.kind {
        Kind::Reachable => {
            "This call was not made, and may never be, as when a push_back always finds reserved space. If it can be made, move it out of real-time code; if not, suppress it."
        }
        _ if finding.event == Event::Unbalanced => {
            "Pair each exit with an enter, and each enable with a disable, on the same thread; a scoped guard does that."
        }
        Kind::Alloc | Kind::Lock if called_by("__cxa_allocate_exception,__cxa_throw,_Unwind_") => {
            "Throwing allocates and may take a lock. Return an error value here instead."
        }
        _ if called_by("__cxa_guard_") => {
            "A local static is being initialised. Make it a member, or use it once before real-time work starts."
        }
        Kind::Lock | Kind::Wake
            if in_libatomic || called_by("__atomic_,libat_,_Sp_locker,_Sp_atomic") =>
        {
            "This atomic is not lock-free: its type is too large, or is a shared_ptr. Use types for which is_always_lock_free holds, or pass the value through a lock-free queue."
        }
        Kind::Alloc if called_by("__tls_get_addr,__cxa_thread_atexit") => {
            "This thread is using a thread-local variable for the first time. Keep that state in the object instead."
        }
        Kind::Alloc => {
            "Allocate before real-time work starts: reserve the capacity, or use a fixed buffer or a pool. Keep memory for reuse, or pass it to another thread to release."
        }
        Kind::Lock if name_has("rand") => {
            "libc's generator has a lock. Keep a small generator of your own in each instance."
        }
        Kind::Lock if name_has("time,tzset") && !name_has("timed") => {
            "Calendar conversions lock and may read files. Pass the raw time to another thread."
        }
        Kind::Lock => {
            "Another thread may hold this for any length of time. Share the data through a lock-free queue, or in atomics no larger than a pointer."
        }
        Kind::Wake if name_has("unlock") => {
            "Unlocking enters the kernel if another thread waits, even after a try-lock. Share the data without a mutex, or accept that with --allow wake."
        }
        Kind::Wake => {
            "Waking a thread enters the kernel. Let that thread poll a flag or a queue, or use sem_post."
        }
        Kind::Io => {
            "Print, read and write on another thread, and pass the data through a lock-free queue."
        }
        Kind::Sleep
            if name_has("sleep") && finding.context.as_ref().is_some_and(|it| it.is_thread()) =>
        {
            "A relative sleep drifts. Wait for the next cycle with clock_nanosleep to an absolute time (TIMER_ABSTIME)."
        }
        Kind::Sleep if finding.context.as_ref().is_some_and(|it| it.is_thread()) => {
            "Wait in one place in each cycle, and do without whatever else is not ready by then."
        }
        Kind::Sleep => "Return instead of waiting, and check again in the next call.",
        Kind::Process => {
            "Start threads and processes, load libraries and set up scheduling before real-time work starts."
        }
        Kind::Syscall => "The kernel may block this thread. Move the call to another one.",
        Kind::Blocking if name.starts_with("LV2_URID_") => {
            "Hosts lock and allocate here. Map each URI once, in instantiate, and keep the number."
        }
        Kind::Blocking if name.starts_with("LV2_Log_") => {
            "LV2 allows only log:Trace in real time. Log at that level, or from the worker."
        }
        Kind::Blocking => {
            "Its author marked it as blocking. Call it from another thread, or beforehand."
        }
        Kind::PageFault if finding.circumstance == Some(Circumstance::AfterFork) => {
            "A fork write-protects all of the parent's memory, even if that is locked. Start programs with posix_spawn, or fork before real-time work starts."
        }
        Kind::PageFault => {
            "Write to this memory once before real-time work starts, and keep it resident with mlockall."
        }
        Kind::Nan => "Guard each division, logarithm and root, and keep filters stable.",
        Kind::Denormal
            if finding.allowed && finding.circumstance == Some(Circumstance::Unlocated) =>
        {
            "Subnormal numbers can make arithmetic many times slower, usually as a signal decays to silence. Turn on flush-to-zero and denormals-are-zero for the callback, as juce::ScopedNoDenormals does. --deny denormal gives the line."
        }
        Kind::Denormal => {
            "Turn on flush-to-zero and denormals-are-zero for the callback, as juce::ScopedNoDenormals does, or set state that has decayed to zero."
        }
        Kind::Deadline if finding.circumstance == Some(Circumstance::Blocked) => {
            "Wait for nothing here. Leave locks, sleeps and I/O to another thread."
        }
        Kind::Deadline
            if matches!(
                finding.circumstance,
                Some(Circumstance::Preempted | Circumstance::WokenLate)
            ) =>
        {
            "The thread had to wait for a processor. Give it real-time priority (SCHED_FIFO) above the other threads, or a processor of its own."
        }
        Kind::Deadline if finding.circumstance == Some(Circumstance::NeverReturned) => {
            "Give every loop here a bound, and never spin on what another thread must do: return, and check again in the next call."
        }
        Kind::Deadline => "Do less in each call, or spread rare, heavy work over several calls.",
    }
}

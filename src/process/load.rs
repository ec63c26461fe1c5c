//! Keeps the machine's processors busy.

use std::num::NonZero;
use std::sync::Arc;
use std::thread;

const THREADS_PER_PROCESSOR: usize = 2;

/// Threads that spin until this value is dropped. Unlike processes, they cannot outlive daveloop.
pub struct BusyProcessors {
    _wanted: Arc<()>,
}

impl BusyProcessors {
    pub fn start() -> std::io::Result<Self> {
        let wanted = Arc::new(());
        for _ in 0..THREADS_PER_PROCESSOR * thread::available_parallelism().map_or(1, NonZero::get) {
            let still_wanted = Arc::downgrade(&wanted);
            thread::Builder::new().name("busy".into()).spawn(move || {
                while still_wanted.strong_count() > 0 {
                    std::hint::spin_loop();
                }
            })?;
        }
        Ok(Self { _wanted: wanted })
    }
}

/// Confines the calling thread, and the processes that it starts, to the processor that it is on.
#[cfg(target_os = "linux")]
pub(super) fn keep_to_one_processor() {
    let mut processors = rustix::thread::CpuSet::new();
    processors.set(rustix::thread::sched_getcpu());
    // Where this is forbidden, the command just runs as it usually does.
    let _ = rustix::thread::sched_setaffinity(None, &processors);
}

#[cfg(not(target_os = "linux"))]
pub(super) fn keep_to_one_processor() {}

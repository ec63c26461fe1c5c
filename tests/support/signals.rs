//! Keeps the way in which the tests were started from reaching the processes that they start.

use std::ffi::c_int;
use std::sync::Once;

/// Makes every process that is started from here on begin with the default action for the signals that end a process.
///
/// `nohup` ignores SIGHUP, and a shell script ignores SIGINT and SIGQUIT in its background jobs. A child inherits an
/// ignored signal but not a handler, so a handler that does nothing shields this process alone.
pub fn stop_passing_on_ignored_signals() {
    static DONE: Once = Once::new();
    DONE.call_once(|| {
        for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
            handle_if_ignored(signal);
        }
    });
}

#[expect(unsafe_code, reason = "no safe crate reads a signal's disposition")]
fn handle_if_ignored(signal: c_int) {
    extern "C" fn do_nothing(_signal: c_int) {}

    // SAFETY: a handler that does nothing may run at any moment, and what is put back is what was there.
    unsafe {
        let before = libc::signal(signal, do_nothing as extern "C" fn(c_int) as libc::sighandler_t);
        if before != libc::SIG_IGN {
            libc::signal(signal, before);
        }
    }
}

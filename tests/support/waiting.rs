//! Waiting that gives the same result on a slow machine as on a fast one.

use std::time::{Duration, Instant};

/// Returns once the condition holds. The bound is for a test that has gone wrong, and is no measure of speed.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(90);
    while !holds() {
        assert!(Instant::now() < deadline, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// The machine was too slow to set a test's scene within a time limit, so the attempt shows nothing.
pub struct TooSlow;

/// For a scene in which some quick step has to fit into the same time limit that must also run out.
///
/// Tries the scene with ever longer limits, in seconds, until one is long enough for this machine.
#[track_caller]
pub fn with_a_limit_that_is_long_enough(mut scene: impl FnMut(u64) -> Result<(), TooSlow>) {
    for seconds in [1, 3, 9, 27, 81] {
        if scene(seconds).is_ok() {
            return;
        }
    }
    panic!("no time limit was long enough");
}

//! A daveloop that runs in the background while the test acts on it.

use std::process::{Child, Command};

use super::lab::scripted_agent;
use super::waiting::eventually;

/// Killed when dropped, so that a failing test leaves nothing running.
pub struct Running(pub Child);

impl Running {
    /// Sends a signal, named as for `kill`: `INT`, `TERM` and so on.
    pub fn signal(&self, name: &str) {
        let Self(child) = self;
        let kill = format!("kill -{name} {}", child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    pub fn press_ctrl_c(&self) {
        let Self(child) = self;
        if cfg!(windows) {
            assert!(
                Command::new(scripted_agent()).args(["ctrl-c", &child.id().to_string()]).status().unwrap().success()
            );
        } else {
            self.signal("INT");
        }
    }

    /// The exit status, or `None` if a signal ended the process.
    #[track_caller]
    pub fn wait(mut self) -> Option<i32> {
        let Self(child) = &mut self;
        eventually("daveloop exits", || child.try_wait().unwrap().is_some());
        child.wait().unwrap().code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let Self(child) = self;
        let _ = child.kill();
        let _ = child.wait();
    }
}

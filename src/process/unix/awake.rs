//! Keeps macOS or Linux from going to sleep when it is idle. The screen may still turn off.

use std::process::{Child, Stdio};

use super::command::Command;

/// The programs of macOS and of Linux that keep the machine awake for as long as a command runs.
const INHIBITORS: [(&str, &[&str]); 2] =
    [("caffeinate", &["-i"]), ("systemd-inhibit", &["--what=idle", "--who=daveloop", "--why=A run is in progress"])];

/// The machine stays awake until this is dropped. It does nothing on a machine that has neither program.
pub struct KeepAwake(Option<Child>);

impl KeepAwake {
    pub fn start() -> Self {
        Self(INHIBITORS.into_iter().find_map(|(program, flags)| {
            // `cat` exits when its input closes, which happens however daveloop ends.
            let mut command = Command::new(program).args(flags).arg("cat").dir("/".as_ref()).to_std();
            command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()
        }))
    }
}

impl Drop for KeepAwake {
    fn drop(&mut self) {
        if let Some(inhibitor) = &mut self.0 {
            let _ = inhibitor.kill();
            let _ = inhibitor.wait();
        }
    }
}

//! A question that `doctor` asks an agent's program, such as its version or whether it is logged in.

use std::path::Path;
use std::time::Duration;

use crate::model::text;
use crate::process::{Capture, Command, Stop};

const TIMEOUT: Duration = Duration::from_secs(30);
const MOST_OUTPUT: u64 = 1 << 20;

/// What was found to be in order, or else a problem with its remedy.
pub type Diagnosis = Result<String, String>;

pub struct Probe {
    pub subject: &'static str,
    pub(super) command: Command,
    pub(super) diagnose: fn(&Response) -> Diagnosis,
}

/// How a probe's command went.
pub struct Response {
    pub succeeded: bool,
    pub output: String,
}

impl Probe {
    pub(super) fn version(program: &Path, diagnose: fn(&Response) -> Diagnosis) -> Self {
        Self { subject: "version", command: Command::new(program).arg("--version"), diagnose }
    }

    pub async fn ask(self, dir: &Path, stop: &Stop) -> Diagnosis {
        let capture = Capture { most_output: MOST_OUTPUT, ..Capture::within(TIMEOUT, stop) };
        let mut output = Vec::new();
        let captured = capture
            .watch(self.command.dir(dir), |bytes| output.extend_from_slice(bytes))
            .await
            .map_err(|error| format!("{error:#}"))?;
        let output = without_warnings(&String::from_utf8_lossy(&output));
        (self.diagnose)(&Response { succeeded: captured.succeeded(), output })
    }
}

/// Codex puts warnings before its answer.
fn without_warnings(output: &str) -> String {
    let answer: String = output.split_inclusive('\n').skip_while(|line| line.starts_with("WARNING")).collect();
    answer.trim().to_owned()
}

/// The first line of what `--version` printed. A program that fails at that needs installing again.
pub fn version_line(response: &Response) -> Diagnosis {
    let line = text::headline(&response.output, 100);
    if response.succeeded { Ok(line) } else { Err(format!("the program failed to start ({line}); reinstall it")) }
}

//! Diagnostic commands that `doctor` runs on an agent's program, for example to get its version or login status.

use std::path::Path;
use std::time::Duration;

use crate::model::text;
use crate::process::{Capture, Command, Stop};

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_OUTPUT_BYTES: u64 = 1 << 20;

/// A probe's result: a description of what works, or a problem with advice on fixing it.
pub type Diagnosis = Result<String, String>;

pub struct AgentProbe {
    pub subject: &'static str,
    pub(super) command: Command,
    pub(super) diagnose: fn(&ProbeResponse) -> Diagnosis,
}

/// The result of running a probe's command.
pub struct ProbeResponse {
    pub succeeded: bool,
    pub output: String,
}

impl AgentProbe {
    pub(super) fn version(program: &Path, diagnose: fn(&ProbeResponse) -> Diagnosis) -> Self {
        Self { subject: "version", command: Command::new(program).arg("--version"), diagnose }
    }

    pub async fn run(self, dir: &Path, stop: &Stop) -> Diagnosis {
        let capture = Capture { max_output_bytes: MAX_OUTPUT_BYTES, ..Capture::within(TIMEOUT, stop) };
        let mut output = Vec::new();
        let captured = capture
            .watch(self.command.dir(dir), |bytes| output.extend_from_slice(bytes))
            .await
            .map_err(|error| format!("{error:#}"))?;
        let output = without_warnings(&String::from_utf8_lossy(&output));
        (self.diagnose)(&ProbeResponse { succeeded: captured.succeeded(), output })
    }
}

/// Removes the warnings that Codex prints before its answer.
fn without_warnings(output: &str) -> String {
    let answer: String = output.split_inclusive('\n').skip_while(|line| line.starts_with("WARNING")).collect();
    answer.trim().to_owned()
}

/// Returns the first line that `--version` printed. If the command failed, advises reinstalling the program.
pub fn version_line(response: &ProbeResponse) -> Diagnosis {
    let line = text::headline(&response.output, 100);
    if response.succeeded { Ok(line) } else { Err(format!("the program failed to start ({line}); reinstall it")) }
}

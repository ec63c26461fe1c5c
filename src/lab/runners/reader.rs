//! Gets the results of one run of a command: asks for reports, follows the output, and reads what came.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result};

use super::console::Console;
use super::reports::{self, JunitFiles};
use crate::lab::paths::file_name;
use crate::model::results::Results;
use crate::model::settings::CommandLine;
use crate::process::Command;

/// pytest expands the variable only when a test has started it, which keeps such a run's results out of the way.
const PYTEST_REPORT: &str = if cfg!(unix) { "pytest/${PYTEST_CURRENT_TEST}.xml" } else { "pytest/report.xml" };

pub struct Reader {
    /// Where the reports that daveloop asks for are written.
    folder: tempfile::TempDir,
    /// Where the command runs.
    dir: PathBuf,
    /// The words of the command without their folders. Any of them may be a program.
    programs: Vec<String>,
    /// Where the project's runner leaves reports of its own accord.
    junit: Option<JunitFiles>,
    console: Console,
}

impl Reader {
    pub fn new(line: &CommandLine, dir: &Path, junit: Option<&str>) -> Result<Self> {
        let mut reader = Self {
            folder: tempfile::tempdir().context("cannot create a temporary folder; check TMPDIR and free space")?,
            dir: dir.into(),
            programs: line.words().into_iter().map(|word| file_name(word).to_owned()).collect(),
            junit: None,
            console: Console::default(),
        };
        if let Some(pattern) = junit.or(reader.conventional_junit()) {
            reader.junit = Some(JunitFiles::watch(dir, pattern)?);
        }
        Ok(reader)
    }

    fn conventional_junit(&self) -> Option<&'static str> {
        if self.mentions(&["mvn", "mvnw"]) {
            Some("**/surefire-reports/TEST-*.xml")
        } else if self.mentions(&["gradle", "gradlew"]) {
            Some("**/test-results/**/TEST-*.xml")
        } else {
            None
        }
    }

    fn mentions(&self, programs: &[&str]) -> bool {
        self.programs.iter().any(|program| programs.contains(&program.as_str()))
    }

    fn is_below(&self, manifest: &str) -> bool {
        self.dir.ancestors().any(|folder| folder.join(manifest).exists())
    }

    /// Where reports are written.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Sets the variables that make runners tell of each test.
    pub fn instrument(&self, mut command: Command) -> Result<Command> {
        let report_flag = format!("--junitxml={}", self.folder().join(PYTEST_REPORT).display());
        command = command.without_env(|name, _| name == "PYTEST_CURRENT_TEST");
        command = add_options(command, "PYTEST_ADDOPTS", &shell_words::quote(&report_flag));

        if self.mentions(&["go"]) || self.is_below("go.mod") {
            // Without -count=1, go answers from its cache.
            command = add_options(command, "GOFLAGS", "-v -count=1");
        }
        if self.mentions(&["jest", "vitest", "npm", "npx", "yarn", "pnpm"]) || self.is_below("package.json") {
            let hook = self.folder().join("report.cjs");
            fs::write(&hook, include_str!("report.cjs")).with_context(|| format!("cannot write {}", hook.display()))?;
            command = add_options(command, "NODE_OPTIONS", &format!("--require {}", serde_json::to_string(&hook)?));
        }
        Ok(command)
    }

    /// Never completes. A command may run pytest several times, and each would overwrite the report of the last.
    pub fn gather_reports(&self) -> impl Future<Output = Infallible> + use<> {
        let folder = self.folder().to_owned();
        async move {
            loop {
                tokio::time::sleep(Duration::from_millis(20)).await;
                set_pytest_report_aside(&folder);
            }
        }
    }

    /// Takes the next piece of the command's output.
    pub fn feed(&mut self, bytes: &[u8]) {
        self.console.feed(bytes);
    }

    /// `output` less the lines that announce a report which daveloop asked for, and has since deleted.
    pub fn without_own_traces(&self, output: &str) -> String {
        let folder = self.folder().file_name().unwrap_or_default().to_string_lossy();
        let kept: Vec<_> = output.lines().filter(|line| !announces_report_in(line, &folder)).collect();
        kept.join("\n")
    }

    /// The results, from reports if there are any and else from the output. `None` if no runner was recognised.
    pub fn finish(self) -> Option<Results> {
        set_pytest_report_aside(self.folder());
        reports::read(&self.report_files(), &self.dir).or_else(|| self.console.finish())
    }

    /// The project's own reports if it wrote any, or else those that daveloop asked for.
    fn report_files(&self) -> Vec<PathBuf> {
        if let Some(junit) = &self.junit {
            let written = junit.written();
            if !written.is_empty() {
                return written;
            }
        }
        match fs::read_dir(self.folder()) {
            Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
            Err(_) => Vec::new(),
        }
    }
}

/// Puts `options` in `variable`, after those that the user has there.
fn add_options(command: Command, variable: &str, options: &str) -> Command {
    let users_own = env::var(variable).unwrap_or_default();
    command.env(variable, format!("{users_own} {options}").trim())
}

fn set_pytest_report_aside(folder: &Path) {
    // Most of the time there is no report to move.
    let _ = fs::rename(folder.join(PYTEST_REPORT), folder.join(format!("{}.xml", uuid::Uuid::new_v4())));
}

fn announces_report_in(line: &str, folder: &str) -> bool {
    (line.contains("generated xml file: ") || line.contains(" written to")) && line.contains(folder)
}

//! Per-test results from whichever runner a command turns out to use.
//!
//! Runners are asked for a report through the environment, which also reaches them behind `npm test` or `make test`.
//! Where none is written, their output is read.

mod console;
mod reports;
mod unittest;

#[cfg(test)]
mod tests;

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result};

pub use self::unittest::test_id as unittest_id;

use self::console::Console;
use self::reports::JunitFiles;
use super::edits::protected::file_name;
use crate::model::results::Results;
use crate::model::settings::CommandLine;
use crate::model::text;
use crate::process::{Command, Line, Splitter};

/// pytest expands the variable only when a test has started it, which keeps such a run's results out of the way.
const PYTEST_REPORT: &str = if cfg!(unix) { "pytest/${PYTEST_CURRENT_TEST}.xml" } else { "pytest/report.xml" };

pub struct Reader {
    folder: tempfile::TempDir,
    dir: PathBuf,
    programs: Vec<String>,
    junit: Option<JunitFiles>,
    lines: Splitter,
    console: Console,
}

impl Reader {
    pub fn new(line: &CommandLine, dir: &Path, junit: Option<&str>) -> Result<Self> {
        let programs: Vec<_> = line.words().into_iter().map(|word| file_name(word).to_owned()).collect();
        let uses = |names: [&str; 2]| programs.iter().any(|program| names.contains(&program.as_str()));
        let conventional = match (uses(["mvn", "mvnw"]), uses(["gradle", "gradlew"])) {
            (true, _) => Some("**/surefire-reports/TEST-*.xml"),
            (_, true) => Some("**/test-results/**/TEST-*.xml"),
            _ => None,
        };
        Ok(Self {
            folder: tempfile::tempdir().context("cannot create a temporary folder; check TMPDIR and free space")?,
            dir: dir.into(),
            junit: junit.or(conventional).map(|pattern| JunitFiles::watch(dir, pattern)).transpose()?,
            programs,
            lines: Splitter::new(4096),
            console: Console::default(),
        })
    }

    /// Where reports are written.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn instrument(&self, mut command: Command) -> Result<Command> {
        let append = |command: Command, name, addition: &str| {
            command.env(name, format!("{} {addition}", env::var(name).unwrap_or_default()).trim())
        };
        let concerns = |manifest, programs: &[&str]| {
            self.programs.iter().any(|it| programs.contains(&it.as_str()))
                || self.dir.ancestors().any(|it| it.join(manifest).exists())
        };
        let report = format!("--junitxml={}", self.folder().join(PYTEST_REPORT).display());
        command = append(
            command.without_env(|name, _| name == "PYTEST_CURRENT_TEST"),
            "PYTEST_ADDOPTS",
            &shell_words::quote(&report),
        );
        if concerns("go.mod", &["go"]) {
            // Without -count=1, go answers from its cache.
            command = append(command, "GOFLAGS", "-v -count=1");
        }
        if concerns("package.json", &["jest", "vitest", "npm", "npx", "yarn", "pnpm"]) {
            let hook = self.folder().join("report.cjs");
            fs::write(&hook, include_str!("report.cjs")).with_context(|| format!("cannot write {}", hook.display()))?;
            command = append(command, "NODE_OPTIONS", &format!("--require {}", serde_json::to_string(&hook)?));
        }
        Ok(command)
    }

    /// Never completes. A command may run pytest several times, and each would overwrite the report of the last.
    pub fn gather_reports(&self) -> impl Future<Output = Infallible> + use<> {
        let folder = self.folder().to_owned();
        async move {
            loop {
                tokio::time::sleep(Duration::from_millis(20)).await;
                set_report_aside(&folder);
            }
        }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        self.lines.feed(bytes, |line| read_line(&mut self.console, &line));
    }

    /// `output` less the lines that announce a report which daveloop asked for, and has since deleted.
    pub fn without_own_traces(&self, output: &str) -> String {
        let folder = self.folder().file_name().unwrap_or_default().to_string_lossy();
        let announces = |line: &str| ["generated xml file: ", " written to"].iter().any(|it| line.contains(it));
        output.lines().filter(|line| !(announces(line) && line.contains(&*folder))).collect::<Vec<_>>().join("\n")
    }

    pub fn finish(mut self) -> Option<Results> {
        self.lines.finish(|line| read_line(&mut self.console, &line));
        set_report_aside(self.folder());
        let asked_for =
            || fs::read_dir(self.folder.path()).into_iter().flatten().flatten().map(|file| file.path()).collect();
        let files =
            self.junit.as_ref().map(JunitFiles::written).filter(|files| !files.is_empty()).unwrap_or_else(asked_for);
        reports::read(&files, &self.dir).or_else(|| self.console.finish())
    }
}

fn set_report_aside(folder: &Path) {
    let _ = fs::rename(folder.join(PYTEST_REPORT), folder.join(format!("{}.xml", uuid::Uuid::new_v4())));
}

fn read_line(console: &mut Console, line: &Line) {
    if let Line::Whole(line @ [_, _, ..]) = line {
        console.line(text::clean(&String::from_utf8_lossy(line)).trim_end());
    }
}

/// Whether the command is plainly a test runner, so that silence from it means that its tests did not run.
pub fn runs_tests(line: &CommandLine) -> bool {
    const WRAPPERS: [&str; 8] = ["env", "uv", "poetry", "run", "npx", "-m", "-B", "-u"];
    const NOT_RUNNING: [&str; 8] =
        ["--no-run", "--collect-only", "--co", "--list", "-list", "--help", "--version", "--test-reporter"];
    let words = line.words();
    let wrapper = |word: &&str| word.contains('=') || WRAPPERS.contains(word) || file_name(word).starts_with("python");
    let program: Vec<_> = words.iter().copied().skip_while(wrapper).map(file_name).take(2).collect();
    let known = matches!(
        program[..],
        ["pytest" | "unittest" | "jest" | "vitest", ..] | ["cargo" | "go", "test"] | ["node", "--test"]
    );
    let hidden = matches!(line, CommandLine::Shell(line) if line.contains(['|', '>']));
    known && !hidden && !words.iter().any(|word| NOT_RUNNING.contains(&word.split('=').next().unwrap_or(word)))
}

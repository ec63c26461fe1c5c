//! Gathers the bug reports that the user has given: typed, in files, on standard input or on GitHub.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::detach;
use super::printing;
use crate::flows::fix::reports;
use crate::github::Reference;
use crate::model::github::ReportSource;
use crate::model::header::Task;
use crate::model::text;
use crate::run::project::Project;
use crate::run::runtime::block_on;
use crate::store::files;
use crate::view::PrintTarget;

const STDIN: &str = "standard input";

pub struct ReportInputs<'a> {
    pub descriptions: &'a [String],
    pub files: &'a [PathBuf],
    pub references: Vec<&'a Reference>,
    pub check: CheckOrigin,
}

/// Where the check comes from. This matters because a failing check can serve as the whole report.
#[derive(Clone, Copy, PartialEq)]
pub enum CheckOrigin {
    CommandLine,
    /// The settings define a check for every run.
    Settings,
    Absent,
}

struct UserBugReport {
    text: String,
    source: Option<ReportSource>,
}

/// Turns the reports into tasks. A single description is added to each of the other reports. Otherwise each report is a
/// separate bug.
pub fn tasks(given: &ReportInputs, project: &Project) -> Result<Vec<Task>> {
    let mut descriptions = Vec::new();
    for description in given.descriptions {
        descriptions.push(report_from(description, "the bug's description", project)?);
    }
    let mut reports = Vec::new();
    for file in given.files {
        reports.push(read_report(file, project)?);
    }
    for reference in &given.references {
        reports.push(fetch(reference, project)?);
    }
    if descriptions.is_empty() && reports.is_empty() {
        reports.push(implied_report(given.check, project)?);
    }
    if let [description] = &descriptions[..]
        && !reports.is_empty()
        && reports.iter().all(|report| description.can_join(report))
    {
        reports = reports.into_iter().map(|report| report.joined_with(description)).collect();
        descriptions.clear();
    }
    let mut tasks = Vec::new();
    let mut sources = Vec::new();
    for UserBugReport { text, source } in descriptions.into_iter().chain(reports) {
        let is_repeated = source.is_some() && sources.contains(&source);
        if !is_repeated {
            sources.push(source.clone());
            tasks.push(Task::Fix { bug: text, source });
        }
    }
    Ok(tasks)
}

impl UserBugReport {
    /// Whether the two reports can describe one bug. Two reports from GitHub are always separate bugs.
    fn can_join(&self, other: &Self) -> bool {
        self.source.is_none() || other.source.is_none()
    }

    /// Adds the description to this report. Text from GitHub comes first, because the first line becomes the title of
    /// the run and of any pull request.
    fn joined_with(self, description: &Self) -> Self {
        if self.source.is_some() {
            Self { text: format!("{}\n\nThe user adds: {}", self.text, description.text), ..self }
        } else {
            Self { text: format!("{}\n\n{}", description.text, self.text), source: description.source.clone() }
        }
    }
}

/// The report to use if no argument gives one: standard input, or an empty text if the failing check is the report.
fn implied_report(check: CheckOrigin, project: &Project) -> Result<UserBugReport> {
    // A check from the settings is not specific to this bug, so a piped report takes priority.
    let reads_stdin = check == CheckOrigin::Absent || (check == CheckOrigin::Settings && !io::stdin().is_terminal());
    let piped = if reads_stdin { read_stdin()? } else { String::new() };
    if !piped.trim().is_empty() {
        return report_from(&piped, STDIN, project);
    }
    ensure!(
        check != CheckOrigin::Absent,
        "no bug was given, and standard input is empty; try `daveloop \"what is wrong\"`"
    );
    Ok(UserBugReport { text: String::new(), source: None })
}

fn read_report(path: &Path, project: &Project) -> Result<UserBugReport> {
    let (contents, origin) = read_file_or_stdin(path)?;
    report_from(&contents, &origin, project)
}

/// Reads the value of `--file`. Returns the text, and what to call its source in an error.
pub fn read_file_or_stdin(path: &Path) -> Result<(String, String)> {
    if path == Path::new("-") {
        Ok((read_stdin()?, STDIN.into()))
    } else {
        Ok((files::read_text(path)?, path.display().to_string()))
    }
}

fn read_stdin() -> Result<String> {
    if io::stdin().is_terminal() {
        ensure!(!detach::is_detached(), "--detach needs the text as an argument, in a file or through a pipe");
        let end = if cfg!(windows) { "Ctrl-Z and Enter" } else { "Ctrl-D" };
        PrintTarget::Stderr
            .write_line(&format!("Describe the bug, then press {end}. (`daveloop -h` shows other ways.)"));
    }
    let bytes = files::read_bounded(io::stdin(), STDIN)?;
    files::decode(&bytes, STDIN)
}

/// Makes a report from `input`, and fetches it if it is a GitHub reference. `origin` names the input in the error if it
/// is empty.
fn report_from(input: &str, origin: &str, project: &Project) -> Result<UserBugReport> {
    let text = text::clean(input).trim().to_owned();
    ensure!(!text.is_empty(), "{origin} is empty; it must say what is wrong");
    match Reference::as_whole_report(&text) {
        Some(reference) => fetch(&reference, project),
        None => Ok(UserBugReport { text, source: None }),
    }
}

fn fetch(reference: &Reference, project: &Project) -> Result<UserBugReport> {
    let fetched = printing::while_asking_github(|| block_on(reports::fetch(project, reference)))?;
    printing::print_notices(fetched.warning.as_slice());
    Ok(UserBugReport { text: fetched.text, source: Some(fetched.source) })
}

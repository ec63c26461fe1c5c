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
use crate::view::Stream;

const STDIN: &str = "standard input";

pub struct Given<'a> {
    pub descriptions: &'a [String],
    pub files: &'a [PathBuf],
    pub references: Vec<&'a Reference>,
    pub check: Check,
}

/// A failing check can be the whole report.
#[derive(Clone, Copy, PartialEq)]
pub enum Check {
    Typed,
    /// It is in the settings, for every run.
    Standing,
    Absent,
}

struct Report {
    text: String,
    source: Option<ReportSource>,
}

/// One description goes with each of the other reports. Otherwise every report is a bug of its own.
pub fn tasks(given: &Given, project: &Project) -> Result<Vec<Task>> {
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
        && reports.iter().all(|report| description.can_go_with(report))
    {
        reports = reports.into_iter().map(|report| report.joined_with(description)).collect();
        descriptions.clear();
    }
    let mut tasks = Vec::new();
    let mut sources = Vec::new();
    for Report { text, source } in descriptions.into_iter().chain(reports) {
        let is_repeated = source.is_some() && sources.contains(&source);
        if !is_repeated {
            sources.push(source.clone());
            tasks.push(Task::Fix { bug: text, source });
        }
    }
    Ok(tasks)
}

impl Report {
    /// Two issues are two bugs, however they were named.
    fn can_go_with(&self, other: &Self) -> bool {
        self.source.is_none() || other.source.is_none()
    }

    /// The first line becomes the run's title, and perhaps a pull request's, so what is from GitHub comes first.
    fn joined_with(self, description: &Self) -> Self {
        if self.source.is_some() {
            Self { text: format!("{}\n\nThe user adds: {}", self.text, description.text), ..self }
        } else {
            Self { text: format!("{}\n\n{}", description.text, self.text), source: description.source.clone() }
        }
    }
}

/// When no argument gives a report: what standard input says, or nothing if the failing check is the whole report.
fn implied_report(check: Check, project: &Project) -> Result<Report> {
    // A standing check is not about this bug in particular, so a report that is piped in comes first.
    let reads_stdin = check == Check::Absent || (check == Check::Standing && !io::stdin().is_terminal());
    let piped = if reads_stdin { read_stdin()? } else { String::new() };
    if !piped.trim().is_empty() {
        return report_from(&piped, STDIN, project);
    }
    ensure!(check != Check::Absent, "no bug was given, and standard input is empty; try `daveloop \"what is wrong\"`");
    Ok(Report { text: String::new(), source: None })
}

fn read_report(path: &Path, project: &Project) -> Result<Report> {
    if path == Path::new("-") {
        report_from(&read_stdin()?, STDIN, project)
    } else {
        report_from(&files::read_text(path)?, &path.display().to_string(), project)
    }
}

fn read_stdin() -> Result<String> {
    if io::stdin().is_terminal() {
        ensure!(!detach::is_detached(), "--detach needs the bug as an argument, in a file or through a pipe");
        let end = if cfg!(windows) { "Ctrl-Z and Enter" } else { "Ctrl-D" };
        Stream::Stderr.write_line(&format!("Describe the bug, then press {end}. (`daveloop -h` shows other ways.)"));
    }
    let bytes = files::read_bounded(io::stdin(), STDIN)?;
    files::decode(&bytes, STDIN)
}

/// `origin` says where the words came from, for the error if there are none.
fn report_from(words: &str, origin: &str, project: &Project) -> Result<Report> {
    let text = text::clean(words).trim().to_owned();
    ensure!(!text.is_empty(), "{origin} is empty; it must say what is wrong");
    match Reference::as_whole_report(&text) {
        Some(reference) => fetch(&reference, project),
        None => Ok(Report { text, source: None }),
    }
}

fn fetch(reference: &Reference, project: &Project) -> Result<Report> {
    let fetched = printing::while_asking_github(|| block_on(reports::fetch(project, reference)))?;
    printing::tell_notices(fetched.doubt.as_slice());
    Ok(Report { text: fetched.text, source: Some(fetched.source) })
}

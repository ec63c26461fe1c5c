//! Parses references to an issue or a workflow run: numbers, short forms such as `#42`, and URLs.

use std::sync::LazyLock;

use anyhow::{Result, bail};
use regex::Regex;

use crate::model::text;

static SHORT_FORM: LazyLock<Regex> = LazyLock::new(|| text::compile(r"^(\w[\w.-]*/[\w.-]+)?#([0-9]+)$"));
static LINK: LazyLock<Regex> = LazyLock::new(|| {
    text::compile(concat!(
        r"^<?(?:https?://)?(?:www\.)?([\w-]+(?:\.[\w-]+)+(?::\d+)?)/([\w.-]+/[\w.-]+)",
        r"/(issues|pull|actions/runs)/([0-9]+)(?:[/?#]\S*)?>?$",
    ))
});
static RUN_PART: LazyLock<Regex> = LazyLock::new(|| text::compile(r"/actions/runs/[0-9]+/(attempts|job)/([0-9]+)"));

#[derive(Clone, Debug, PartialEq)]
pub enum Reference {
    Issue(NumberedReference),
    WorkflowRun(NumberedReference),
    /// The last run that failed on the branch that is checked out.
    LatestFailure,
}

/// The number of an issue or a workflow run, and the repository that it belongs to.
#[derive(Clone, Debug, PartialEq)]
pub struct NumberedReference {
    /// The repository, as `[HOST/]OWNER/NAME`. `None` means the project's own repository.
    pub repository: Option<String>,
    pub number: u64,
    pub part: Option<RunPart>,
}

/// The part of a workflow run that a URL points to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RunPart {
    Attempt(u64),
    Job(u64),
}

impl NumberedReference {
    pub(super) fn in_this_repository(number: u64) -> Self {
        Self { repository: None, number, part: None }
    }

    /// The arguments that identify the issue or workflow run to gh.
    pub(super) fn arguments(&self) -> Vec<String> {
        let mut arguments = vec![self.number.to_string()];
        if let Some(repository) = &self.repository {
            arguments.push(format!("--repo={repository}"));
        }
        arguments
    }
}

impl Reference {
    /// Parses the value of `--issue`.
    pub fn issue(value: &str) -> Result<Self> {
        match (value.trim().parse(), Self::parse(value.trim())) {
            (Ok(number), _) => Ok(Self::Issue(NumberedReference::in_this_repository(number))),
            (_, Some(issue @ Self::Issue(_))) => Ok(issue),
            _ => bail!("must be an issue's number or its URL"),
        }
    }

    /// Parses the value of `--ci`.
    pub fn workflow_run(value: &str) -> Result<Self> {
        match (value.trim().parse(), Self::parse(value.trim())) {
            (Ok(number), _) => Ok(Self::WorkflowRun(NumberedReference::in_this_repository(number))),
            (_, Some(run @ Self::WorkflowRun(_))) => Ok(run),
            _ if value == "latest" => Ok(Self::LatestFailure),
            _ => bail!("must be `latest`, or the id or URL of a workflow run; `gh run list` shows the ids"),
        }
    }

    /// Parses a bug report that consists only of a reference. Returns `None` for any other report.
    pub fn as_whole_report(report: &str) -> Option<Self> {
        let report = report.trim();
        // Nearly every report contains a space, so this usually avoids compiling the patterns.
        if report.contains(char::is_whitespace) {
            return None;
        }
        // Other issue trackers have links of the same shape, and gh must not send its credentials to them.
        if let Some(link) = LINK.captures(report)
            && !is_github(&link[1])
        {
            return None;
        }
        Self::parse(report)
    }

    fn parse(text: &str) -> Option<Self> {
        if let Some(short) = SHORT_FORM.captures(text) {
            let repository = short.get(1).map(|repository| repository.as_str().to_owned());
            return Some(Self::Issue(NumberedReference { repository, number: short[2].parse().ok()?, part: None }));
        }
        let (_, [host, repository, kind, number]) = LINK.captures(text)?.extract();
        let part = RUN_PART.captures(text).and_then(|part| match part.extract() {
            (_, ["attempts", attempt]) => attempt.parse().ok().map(RunPart::Attempt),
            (_, [_, job]) => job.parse().ok().map(RunPart::Job),
        });
        let numbered =
            NumberedReference { repository: Some(format!("{host}/{repository}")), number: number.parse().ok()?, part };
        Some(if kind == "actions/runs" { Self::WorkflowRun(numbered) } else { Self::Issue(numbered) })
    }
}

fn is_github(host: &str) -> bool {
    host == "github.com" || std::env::var("GH_HOST").is_ok_and(|configured_host| configured_host == host)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_is_a_reference_only_if_it_is_nothing_else() {
        let numbered = |repository: Option<&str>| NumberedReference {
            repository: repository.map(String::from),
            number: 42,
            part: None,
        };
        let linked = || numbered(Some("github.com/acme/shop"));
        let run_at = |part| Some(Reference::WorkflowRun(NumberedReference { part: Some(part), ..linked() }));
        for (report, wanted) in [
            (" #42\n", Some(Reference::Issue(numbered(None)))),
            ("acme/shop#42", Some(Reference::Issue(numbered(Some("acme/shop"))))),
            ("https://github.com/acme/shop/issues/42#issuecomment-1", Some(Reference::Issue(linked()))),
            ("www.github.com/acme/shop/issues/42/", Some(Reference::Issue(linked()))),
            ("https://github.com/acme/shop/actions/runs/42/job/7", run_at(RunPart::Job(7))),
            ("https://github.com/acme/shop/actions/runs/42/attempts/1?pr=3", run_at(RunPart::Attempt(1))),
            ("https://tracker.example/organizations/acme/issues/42/", None),
            ("#42 is back", None),
            ("#99999999999999999999999", None),
            ("42", None),
        ] {
            assert_eq!(Reference::as_whole_report(report), wanted, "{report}");
        }
    }

    #[test]
    fn a_flag_takes_only_its_own_kind() {
        assert!(Reference::issue("https://git.example/acme/shop/issues/42").is_ok());
        assert!(Reference::issue("latest").is_err());
        assert!(Reference::issue("https://github.com/acme/shop/actions/runs/42").is_err());
        assert!(Reference::workflow_run("#42").is_err());
    }
}

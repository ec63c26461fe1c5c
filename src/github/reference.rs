//! The ways in which people name an issue or a workflow run.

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

#[derive(Clone, Debug, PartialEq)]
pub enum Reference {
    Issue(Numbered),
    WorkflowRun(Numbered),
    /// The last run that failed on the branch that is checked out.
    LatestFailure,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Numbered {
    /// As `[HOST/]OWNER/NAME`. `None` for the project's own.
    pub repository: Option<String>,
    pub number: u64,
}

impl Numbered {
    fn in_this_repository(number: u64) -> Self {
        Self { repository: None, number }
    }

    /// The arguments by which gh finds it.
    pub(super) fn arguments(&self) -> Vec<String> {
        let mut arguments = vec![self.number.to_string()];
        if let Some(repository) = &self.repository {
            arguments.push(format!("--repo={repository}"));
        }
        arguments
    }
}

impl Reference {
    /// For `--issue`.
    pub fn issue(typed: &str) -> Result<Self> {
        match (typed.trim().parse(), Self::written_as(typed.trim())) {
            (Ok(number), _) => Ok(Self::Issue(Numbered::in_this_repository(number))),
            (_, Some(issue @ Self::Issue(_))) => Ok(issue),
            _ => bail!("must be an issue's number or its URL"),
        }
    }

    /// For `--ci`.
    pub fn workflow_run(typed: &str) -> Result<Self> {
        match (typed.trim().parse(), Self::written_as(typed.trim())) {
            (Ok(number), _) => Ok(Self::WorkflowRun(Numbered::in_this_repository(number))),
            (_, Some(run @ Self::WorkflowRun(_))) => Ok(run),
            _ if typed == "latest" => Ok(Self::LatestFailure),
            _ => bail!("must be `latest`, or the id or URL of a workflow run; `gh run list` shows the ids"),
        }
    }

    /// `Some` if the report is nothing but a reference.
    pub fn as_whole_report(report: &str) -> Option<Self> {
        let report = report.trim();
        // Nearly every report has a space, and is then spared the time that it takes to compile the patterns.
        if report.contains(char::is_whitespace) {
            return None;
        }
        // Other trackers have links of the same shape, and gh must not take its login there.
        if let Some(link) = LINK.captures(report)
            && !is_github(&link[1])
        {
            return None;
        }
        Self::written_as(report)
    }

    fn written_as(words: &str) -> Option<Self> {
        if let Some(short) = SHORT_FORM.captures(words) {
            let repository = short.get(1).map(|repository| repository.as_str().to_owned());
            return Some(Self::Issue(Numbered { repository, number: short[2].parse().ok()? }));
        }
        let (_, [host, repository, kind, number]) = LINK.captures(words)?.extract();
        let numbered = Numbered { repository: Some(format!("{host}/{repository}")), number: number.parse().ok()? };
        Some(if kind == "actions/runs" { Self::WorkflowRun(numbered) } else { Self::Issue(numbered) })
    }
}

fn is_github(host: &str) -> bool {
    host == "github.com" || std::env::var("GH_HOST").is_ok_and(|own_server| own_server == host)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_is_a_reference_only_if_it_is_nothing_else() {
        let numbered = |repository: Option<&str>| Numbered { repository: repository.map(String::from), number: 42 };
        let linked = || numbered(Some("github.com/acme/shop"));
        for (report, wanted) in [
            (" #42\n", Some(Reference::Issue(numbered(None)))),
            ("acme/shop#42", Some(Reference::Issue(numbered(Some("acme/shop"))))),
            ("https://github.com/acme/shop/issues/42#issuecomment-1", Some(Reference::Issue(linked()))),
            ("www.github.com/acme/shop/issues/42/", Some(Reference::Issue(linked()))),
            ("https://github.com/acme/shop/actions/runs/42/job/7", Some(Reference::WorkflowRun(linked()))),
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

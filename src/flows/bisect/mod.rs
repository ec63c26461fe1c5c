//! `--good REV`: finds the commit that introduced the bug, before the first turn. `copy.rs` tries each commit.

mod copy;
mod culprit_diff;

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;

use self::copy::HistoryCopy;
use crate::model::bisection::{Bisection, CommitStatus, GoodRevision};
use crate::model::event::{Event, Sink};
use crate::model::ids::CommitId;
use crate::model::state::State;
use crate::model::text;
use crate::proof::bisection::next_to_try;
use crate::run::Run;
use crate::run::project::Project;
use crate::snapshots::Repository;
use crate::store::prompts::render;

const TIME_LIMIT: Duration = Duration::from_secs(600);
/// After this many skipped commits, the check is unlikely to run at any of the remaining ones.
const MAX_SKIPS: usize = 40;
const MAX_LOGGED_COMMITS: usize = 200;
/// The limit for a diff or a log in the prompt.
const MAX_TEXT_BYTES: usize = 32 << 10;

/// Resolves the `--good` revision. Fails if it is unknown, or shares no history with HEAD.
pub fn good_revision(project: &Project, name: &str) -> Result<GoodRevision> {
    let repository = project.repository_for("--good")?;
    repository.merge_base(name).context("cannot use --good")?;
    let commit = repository.work_tree().commit_named(name).with_context(|| format!("unknown revision: {name}"))?;
    Ok(GoodRevision { name: name.into(), commit })
}

pub fn is_due(state: &State) -> bool {
    state.header.good.is_some() && state.flow.bisection().is_none()
}

/// The part of the prompt that describes the bisection's result. `None` if there was no bisection.
pub fn for_prompt(state: &State) -> Result<Option<String>> {
    let (Some(good), Some(bisection)) = (&state.header.good, state.flow.bisection()) else { return Ok(None) };
    Ok(Some(render(&state.header.prompts, "regression.md", json!({"good": good.name, "bisection": bisection}))?))
}

/// Bisects and journals the result. If no culprit is found, the run continues, and the agent gets the log of the
/// suspect commits.
pub async fn bisect(run: &mut Run<'_>) -> Result<()> {
    let good = run.header.good.clone().context("no good revision was given")?;
    let head = run.state().start_commit.clone().context("--good needs a repository with a commit")?;
    let mut search = CommitSearch {
        repository: run.session.project.repository_for("--good")?,
        good: vec![good.commit.clone()],
        bad: head.clone(),
        tried: HashMap::new(),
        given: good,
        head,
    };
    let bisection = if run.state().flow.baseline().is_some_and(|baseline| baseline.failed()) {
        search.bisect_with_check(run).await?
    } else {
        search.range("there is no failing check to bisect with".into(), run)
    };
    run.emit(Event::Bisected(bisection));
    Ok(())
}

enum BisectOutcome {
    Culprit,
    Uncommitted,
    Inconclusive { reason: String },
}

struct CommitSearch<'a> {
    repository: &'a Repository,
    given: GoodRevision,
    head: CommitId,
    good: Vec<CommitId>,
    /// The oldest commit known to be bad. It starts as HEAD, which is assumed to be bad without being tried.
    bad: CommitId,
    tried: HashMap<CommitId, CommitStatus>,
}

impl CommitSearch<'_> {
    async fn bisect_with_check(&mut self, run: &mut Run<'_>) -> Result<Bisection> {
        run.note(format!(
            "Bisecting in a private copy to find the commit since {} that introduced the bug.",
            self.given.name
        ));
        let stop = run.stop.child_within(TIME_LIMIT);
        let outcome = match HistoryCopy::make(run, &self.head, stop.clone()) {
            Ok(mut copy) => {
                let outcome = self.narrow(&mut copy, run).await;
                copy.remove();
                outcome
            }
            Err(error) => Err(error),
        };
        run.stop.check()?;
        let reason = match outcome {
            Ok(BisectOutcome::Culprit) => return self.culprit(run),
            Ok(BisectOutcome::Uncommitted) => return Ok(Bisection::Uncommitted),
            Ok(BisectOutcome::Inconclusive { reason }) => reason,
            Err(_) if stop.check().is_err() => "the search reached its time limit of ten minutes".into(),
            Err(error) => format!("{error:#}"),
        };
        run.warn(format!("The commit that introduced the bug was not found: {reason}."));
        Ok(self.range(reason, run))
    }

    async fn narrow(&mut self, copy: &mut HistoryCopy, run: &mut Run<'_>) -> Result<BisectOutcome> {
        let GoodRevision { name, commit: given } = self.given.clone();
        // An untracked file may be the bug, or it may be a local setting without which nothing runs.
        if self.status(&given, None, copy, run).await? != CommitStatus::Good && copy.include_untracked_files() {
            run.note("Trying again with your untracked files.".into());
            self.tried.clear();
        }
        if self.status(&given, None, copy, run).await? == CommitStatus::Bad {
            return Ok(inconclusive(format!("the check fails at {name} too")));
        }
        // A release may be on its own branch, with a fix that the current branch lacks.
        let fork = self.repository.fork_point(&given, &self.head)?;
        if self.status(&fork, None, copy, run).await? == CommitStatus::Bad {
            return Ok(inconclusive(format!(
                "the check already fails at {fork:.10}, where {name} diverges from this branch"
            )));
        }
        let head = self.head.clone();
        if copy.had_uncommitted_source && self.status(&head, None, copy, run).await? == CommitStatus::Good {
            return Ok(BisectOutcome::Uncommitted);
        }

        let mut suspects = self.repository.suspects(&self.bad, &self.good)?;
        while let Some(commit) = self.next_among(&suspects) {
            match self.status(&commit, Some(suspects.len()), copy, run).await? {
                CommitStatus::Good => self.good.push(commit),
                CommitStatus::Bad => self.bad = commit,
                CommitStatus::Skipped => continue,
            }
            suspects = self.repository.suspects(&self.bad, &self.good)?;
        }

        // A commit is reported as the culprit only if the check was seen to fail there and to pass at an earlier
        // commit.
        let last = self.bad.clone();
        Ok(match self.status(&last, None, copy, run).await? {
            CommitStatus::Good => inconclusive("in a private copy, the check passes at the last commit too".into()),
            _ if self.tried.get(&fork) != Some(&CommitStatus::Good) && self.good == [given] => {
                inconclusive(format!("the check cannot build or load at {fork:.10}, and passed at no later commit"))
            }
            CommitStatus::Bad if suspects.len() == 1 => BisectOutcome::Culprit,
            _ => {
                let count = text::count(suspects.len(), "suspect");
                inconclusive(format!("the check cannot build or load at some commits, which leaves {count}"))
            }
        })
    }

    fn next_among(&self, suspects: &[CommitId]) -> Option<CommitId> {
        if self.count(CommitStatus::Skipped) >= MAX_SKIPS {
            return None;
        }
        let skips = suspects.iter().filter(|commit| self.tried.get(*commit) == Some(&CommitStatus::Skipped)).count();
        next_to_try(suspects, skips, |commit| *commit != self.bad && !self.tried.contains_key(commit)).cloned()
    }

    fn count(&self, wanted: CommitStatus) -> usize {
        self.tried.values().filter(|status| **status == wanted).count()
    }

    /// Tries a commit, or returns its earlier result.
    async fn status(
        &mut self,
        commit: &CommitId,
        suspects: Option<usize>,
        copy: &mut HistoryCopy,
        run: &mut Run<'_>,
    ) -> Result<CommitStatus> {
        if let Some(known) = self.tried.get(commit) {
            return Ok(*known);
        }
        run.emit(Event::TryingCommit { commit: commit.clone(), suspects });
        let status = copy.try_commit(commit, run).await?;
        run.emit(Event::CommitTried { commit: commit.clone(), subject: self.repository.subject_of(commit)?, status });
        self.tried.insert(commit.clone(), status);
        Ok(status)
    }

    fn culprit(&self, run: &Run<'_>) -> Result<Bisection> {
        let shown = safe_for_prompt(&self.repository.message_and_diff(&self.bad)?, run);
        Ok(Bisection::Culprit {
            commit: self.bad.clone(),
            subject: run.recorder.secrets.mask(&self.repository.subject_of(&self.bad)?).into_owned(),
            text: culprit_diff::source_first(&shown, &run.protected()?, MAX_TEXT_BYTES),
        })
    }

    fn range(&self, reason: String, run: &Run<'_>) -> Bisection {
        // The log is only a hint for the agent, so a git failure is ignored.
        let log = self.repository.log(&self.bad, &self.good, MAX_LOGGED_COMMITS).unwrap_or_default();
        Bisection::Range { reason, text: text::excerpt(&safe_for_prompt(&log, run), MAX_TEXT_BYTES).into_owned() }
    }
}

fn inconclusive(reason: String) -> BisectOutcome {
    BisectOutcome::Inconclusive { reason }
}

fn safe_for_prompt(from_git: &str, run: &Run<'_>) -> String {
    text::clean(&run.recorder.secrets.mask(from_git)).into_owned()
}

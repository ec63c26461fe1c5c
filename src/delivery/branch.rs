//! `branch` and `--branch`: commits only the run's changes to a new branch, on top of the commit at which it began.
//! Later changes of the same run become further commits on that branch.

use anyhow::{Context, Result, bail};

use super::commit_message::{self, CommitSpec};
use super::private_text::PrivateText;
use super::proved_commit::{CommitMaker, CommitTarget, EarlierVersions};
use super::selection::{latest_to_deliver, refuse_if_passed_over, warning_if_unresolved};
use crate::model::event::{Event, Sink};
use crate::model::evidence::Doubt;
use crate::model::ids::RunId;
use crate::model::isolation::Branch;
use crate::model::snapshot::Trees;
use crate::model::state::State;
use crate::process::Stop;
use crate::run::project::Project;
use crate::run::recorder::Recorder;
use crate::run::records;
use crate::run::recovery::recover_if_crashed;
use crate::run::retest::Expectations;
use crate::run::secret_sources;
use crate::snapshots::Change;
use crate::store::{Liveness, StoreLock};
use crate::view::View;

const MAX_NAME_LENGTH: usize = 48;

pub struct BranchReport {
    /// The run's state, with secrets masked.
    pub run: State,
    pub outcome: BranchOutcome,
    /// Warnings and notes to show to the user.
    pub notices: Vec<String>,
}

pub enum BranchOutcome {
    Made,
    /// The run's branch has its changes already.
    AlreadyDone,
    Refused {
        reason: String,
    },
}

/// A run that has ended, locked while its changes are delivered to a branch or a pull request.
pub struct FinishedRun<'a> {
    project: &'a Project,
    pub recorder: Recorder<'a>,
    pub notices: Vec<String>,
    trees: Trees,
    known_warnings: usize,
    _store_lock: StoreLock,
    _liveness: Liveness,
}

pub async fn branch(project: &Project, wanted: Option<&str>) -> Result<BranchReport> {
    let mut no_view = Vec::new();
    let mut finished =
        FinishedRun::begin(project, "a branch", wanted, |run| run.complete_branch().is_none(), &mut no_view)?;
    let outcome = finished.make_branch().await?;
    let (run, notices) = finished.finish()?;
    Ok(BranchReport { run, outcome, notices })
}

impl<'a> FinishedRun<'a> {
    /// Selects and locks the run to deliver. In a queue, that is the first fix for which `is_due` is true. `purpose`
    /// completes the error "... needs a git repository".
    pub fn begin(
        project: &'a Project,
        purpose: &str,
        wanted: Option<&str>,
        is_due: impl Fn(&State) -> bool,
        view: &'a mut dyn View,
    ) -> Result<Self> {
        let records_dir = &project.records_dir;
        records_dir.find(wanted)?;
        project.repository_for(purpose)?;
        let _store_lock = StoreLock::share(records_dir)?;
        let mut notices = recover_if_crashed(project);
        let run = latest_to_deliver(records_dir, wanted, is_due)?;
        if wanted.is_none() {
            refuse_if_passed_over(project, &run)?;
        }
        let id = run.header.id;
        secret_sources::learn_from_dotenv_files(project);
        let _liveness = Liveness::claim(&records_dir.run_dir(&id))?;
        let mut recorder = Recorder::open(records_dir, &id, view)?;
        recorder.ignore_parked_follow_up();
        let state = &recorder.state;
        let trees = match state.own_changes() {
            Some(trees) if !state.files.is_empty() => trees.clone(),
            _ => bail!("run {id} made no changes; use `daveloop list` to see the other runs"),
        };
        notices.extend(warning_if_unresolved(state));
        let known_warnings = recorder.shown.warnings.len();
        Ok(Self { project, recorder, notices, trees, known_warnings, _store_lock, _liveness })
    }

    pub async fn make_branch(&mut self) -> Result<BranchOutcome> {
        let checkout = self.project.checkout();
        if let Some(branch) = self.recorder.state.complete_branch()
            && checkout.committer().is_some_and(|git| git.tip_of(&branch.name).is_some())
        {
            return Ok(BranchOutcome::AlreadyDone);
        }
        self.project.repository_for("a branch")?.check_ready_to_branch()?;
        let expected = Expectations::of_run(&self.recorder.state);
        let spec = CommitSpec::whole(&self.trees, commit_message::of_run(&self.recorder), expected);
        Ok(match add_commit(self.project, &spec, &mut self.recorder, Stop::only_if_urgent()).await {
            Ok(_) => BranchOutcome::Made,
            Err(error) => BranchOutcome::Refused { reason: format!("{error:#}") },
        })
    }

    /// Rewrites the run's summary. Returns the run's state with secrets masked, and the notices to show to the user.
    pub fn finish(mut self) -> Result<(State, Vec<String>)> {
        self.recorder.check()?;
        self.notices.extend_from_slice(&self.recorder.shown.warnings[self.known_warnings..]);
        let untested = self.recorder.shown.why_delivery_is_untested.as_deref();
        self.notices.extend(untested.map(|reason| Doubt::about_delivery(reason).text));
        if let Err(error) = records::write(self.project, &self.recorder) {
            self.notices.push(format!("{error:#}"));
        }
        Ok((self.recorder.shown, self.notices))
    }
}

/// Commits `spec` to the run's own branch, and records the branch in the journal. Returns what the project's hooks have
/// changed in the fix.
pub async fn add_commit(
    project: &Project,
    spec: &CommitSpec<'_>,
    recorder: &mut Recorder<'_>,
    stop: Stop,
) -> Result<Vec<Change>> {
    let run = &recorder.state.clone();
    let checkout = project.checkout();
    let committer = checkout.require_committer()?;
    let start = run.start_commit.as_ref().context("the repository had no commit when the run began")?;
    // git prunes the commit of a deleted branch after a while.
    let work_tree = project.repository_for("a branch")?.work_tree();
    let earlier =
        run.branch.as_ref().filter(|branch| spec.continues || work_tree.commit_named(&branch.commit).is_some());
    let (parent, earlier_versions, message) = match earlier {
        None => (start, EarlierVersions::NONE, &spec.message),
        Some(branch) if spec.continues => (&branch.commit, EarlierVersions::NONE, &spec.message),
        Some(branch) => (&branch.commit, EarlierVersions::AllSince(start), spec.message.for_later_commit()),
    };
    let message = message.to_commit_message(&PrivateText::of_run(project, run)?);
    let wanted_name = earlier.map_or_else(|| name_for(&message.subject, &run.header.id), |branch| branch.name.clone());

    let target =
        CommitTarget { parent: Some(parent), earlier_versions, branch: Some(&wanted_name), is_checked_out: false };
    let Some(commit) = CommitMaker { project, run, spec, target, stop }.make(&message, recorder).await? else {
        bail!("the run changed only uncommitted work and ignored files, so the commit would be empty");
    };
    let is_on_earlier_branch = earlier.is_some_and(|Branch { name, commit: old, .. }| {
        (*old == commit.id && committer.tip_of(name).is_some())
            || committer.advance_branch(name, old, &commit.id).is_ok()
    });
    let name =
        if is_on_earlier_branch { wanted_name.clone() } else { committer.create_branch(&wanted_name, &commit.id)? };
    if earlier.is_some() && name != wanted_name {
        recorder.warn(format!(
            "The new commit is on the branch {name}, because you have checked out or changed {wanted_name}. To take \
             it in, run `git merge {name}` there."
        ));
    }
    commit.record_doubt(recorder);
    recorder.emit(Event::Branched(Branch { name, commit: commit.id, tree: spec.to.tree.clone() }));
    Ok(commit.changes_by_hooks)
}

/// Builds a branch name from whole words of the subject. It keeps only ASCII letters and digits, so that the name never
/// needs quoting.
fn name_for(subject: &str, id: &RunId) -> String {
    let mut name = String::new();
    for word in subject.split(|char: char| !char.is_ascii_alphanumeric()).filter(|word| !word.is_empty()) {
        if name.len() + word.len() > MAX_NAME_LENGTH {
            break;
        }
        name += &word.to_lowercase();
        name.push('-');
    }
    match name.trim_end_matches('-') {
        "" | "fix" => format!("daveloop/fix-{id}"),
        words => format!("daveloop/{words}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_branch_is_named_after_its_commit() {
        for (subject, wanted) in [
            ("Fix: add(2, 3) gives -1", "daveloop/fix-add-2-3-gives-1"),
            ("--force ../HEAD@{1}.lock $(x)", "daveloop/force-head-1-lock-x"),
            ("Fix: 合計が違う", "daveloop/fix-ID"),
            (&"word ".repeat(30), "daveloop/word-word-word-word-word-word-word-word-word"),
            (&"a".repeat(60), "daveloop/fix-ID"),
        ] {
            assert_eq!(name_for(subject, &RunId::new("ID")), wanted);
        }
    }
}

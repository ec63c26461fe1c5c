//! `verify`: judges whether an existing change is a proven fix, without an agent.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::provoke::in_run as provoking;
use super::review;
use crate::checkout::Checkout;
use crate::lab::{self, CopyStart, DetectedSuites};
use crate::model::event::{Event, Sink};
use crate::model::evidence::{Doubt, Evidence, Refusal, Verdict};
use crate::model::header::{Task, VerifyTask};
use crate::model::ids::{CommitId, TreeId};
use crate::model::isolation::Origin;
use crate::model::outcome::{Ending, Halt};
use crate::model::place::Place;
use crate::model::settings::{CommandLine, Settings};
use crate::model::snapshot::Trees;
use crate::model::state::State;
use crate::proof::{Bug, Claimant, Reproduction, Rules};
use crate::run::config::RunConfig;
use crate::run::project::Project;
use crate::run::retest::{Expectations, Retest, RetestResult, RetestTrees};
use crate::run::session::Session;
use crate::run::testability::check_command;
use crate::run::{JudgeRequest, Run, Since};
use crate::snapshots::{Change, Repository, Snapshots, TreePath, git_is_installed};
use crate::store::own_files::own_files;
use crate::store::settings::{self, TomlSettingsFile};
use crate::store::{files, prompts};
use crate::view::View;

/// Finds where the change begins. Without a `base`, that is HEAD.
pub fn task(project: &Project, base: Option<&str>, reproduction: Option<String>) -> Result<VerifyTask> {
    let base = base.unwrap_or("HEAD");
    let base_commit = repository(project)?.merge_base(base)?;
    if let Some(line) = &reproduction {
        check_command(&CommandLine::Shell(line.clone()), "reproduction", &project.dir)?;
    }
    Ok(VerifyTask { base: base.into(), base_commit, reproduction })
}

/// Returns the user's settings file and the project's. The project's are read from the base, so that a change cannot
/// set its own rules.
pub fn settings_files(project: &Project, task: &VerifyTask) -> Result<Vec<TomlSettingsFile>> {
    let mut found = Vec::from_iter(settings::users_file()?);
    for path in settings::project_files(&project.root, &project.dir) {
        if let Some(text) = text_at_base(project, task, &path)? {
            found.push(TomlSettingsFile { name: format!("{} at {}", path.display(), task.base), path, text });
        }
    }
    Ok(found)
}

/// Returns the project's overrides of the reviewer's prompts. They are read from the base, so that a change cannot
/// instruct its reviewer.
pub fn prompts_at_base(project: &Project, task: &VerifyTask) -> Result<BTreeMap<String, String>> {
    let mut found = BTreeMap::new();
    for name in ["review.md", "conditions.md", "copy.md"] {
        if let Some(source) = text_at_base(project, task, &prompts::folder_in(&project.dir).join(name))? {
            found.insert(name.into(), source);
        }
    }
    Ok(found)
}

fn text_at_base(project: &Project, task: &VerifyTask, path: &Path) -> Result<Option<String>> {
    let in_tree = TreePath::new(path.strip_prefix(&project.root)?);
    match repository(project)?.file_at(&task.base_commit, &in_tree)? {
        Some(bytes) => Ok(Some(files::decode(&bytes, &format!("{in_tree} at {}", task.base))?)),
        None => Ok(None),
    }
}

fn repository(project: &Project) -> Result<&Repository> {
    ensure!(git_is_installed(), "verify needs git to find the change; install it");
    project.repository().with_context(|| {
        let why = project.why_not_a_repository().unwrap_or_else(|| format!("{} is not in one", project.dir.display()));
        format!("verify needs a git repository to find the change, and {why}")
    })
}

/// Creates a run that judges the change. An error means that no run was started, for example because there is no
/// change.
///
/// With `prefers_copy`, a run that is not isolated still moves to a private copy, if one is quick to make and works.
pub async fn verify(
    session: &Session,
    config: RunConfig,
    task: VerifyTask,
    prefers_copy: bool,
    view: &mut dyn View,
) -> Result<State> {
    let project = &session.project;
    let logs = project.logs_in(config.log_dir());
    let detected = project
        .inspect_checkout(config.place(), logs, |checkout| find_change(project, checkout, config.settings(), &task))?;
    let origin = (config.place() == Place::PrivateCopy)
        .then(|| Origin { snapshot: detected.trees.head.clone(), commit: detected.commit.clone() });
    let queued = session
        .create_run(&config.with_suites(|| detected.suites.clone()).with_origin(origin), Task::Verify(task.clone()))?;

    let mut run = Run::open(session, queued, view)?;
    let ending = judge(&mut run, &task, detected, prefers_copy).await.unwrap_or_else(Ending::from);
    Ok(run.finish(ending).await)
}

/// The change that is found in the user's folder, before the run is created.
struct DetectedChange {
    trees: Trees,
    suites: DetectedSuites,
    /// The commit that HEAD is on.
    commit: Option<CommitId>,
    /// Files that could not be included in the snapshots.
    left_out: Vec<String>,
    /// For a change on a branch, the files as they are committed.
    committed: Option<TreeId>,
}

fn find_change(
    project: &Project,
    mut checkout: Checkout,
    settings: &Settings,
    task: &VerifyTask,
) -> Result<DetectedChange> {
    let head = checkout.first_snapshot(&own_files(settings, &project.dir), None)?;
    let base = checkout.snapshot_at(&task.base_commit, &head)?;
    let changes = checkout.snapshots().changes(&base, &head)?;
    ensure!(
        !changes.is_empty(),
        "there is no change to verify: the files are the same as at {}; if the change is already committed, use --base \
         to name the branch or commit that it started from",
        task.base
    );
    let commit = checkout.head_commit();
    let committed = match &commit {
        Some(commit) if *commit != task.base_commit => Some(checkout.snapshot_at(commit, &head)?.tree),
        _ => None,
    };
    Ok(DetectedChange {
        committed,
        trees: Trees { base, mark: None, head },
        suites: detect_suites(project, checkout.snapshots(), &changes)?,
        commit,
        left_out: checkout.take_left_out(),
    })
}

/// Detects the suites from the base's files, so that a change cannot choose its own suite. The change's files are used
/// only if the base has no suite.
fn detect_suites(project: &Project, snapshots: &Snapshots, changes: &[Change]) -> Result<DetectedSuites> {
    let mut at_base = BTreeMap::new();
    for change in changes {
        let contents = match &change.from {
            Some(entry) => Some(snapshots.read(entry)?),
            None => None,
        };
        at_base.insert(change.path.under(&project.root), contents);
    }
    let suites_at_base = lab::detect_suites_with(&project.dir, &at_base);
    Ok(if suites_at_base.commands.is_empty() { lab::detect_suites(&project.dir) } else { suites_at_base })
}

async fn judge(run: &mut Run<'_>, task: &VerifyTask, detected: DetectedChange, prefers_copy: bool) -> Result<Ending> {
    run.begin()?;
    run.changes().freeze(detected.trees)?;
    run.recorder.warn_about_left_out(&detected.left_out);
    warn_about_unused_settings(run, task)?;

    let change = run.change_since(Since::Start)?;
    let mut check = run.header.settings.check.clone();
    let mut reproduction = match &task.reproduction {
        Some(line) => Reproduction::Command(CommandLine::Shell(line.clone())),
        None => Reproduction::ChangedTests,
    };
    if task.reproduction.is_none()
        && let Some(change) = &change
        && let Some(check) = check.take_if(|check| change.edits.adds_test_run_by(check))
    {
        // At the base the check would fail because that test is missing, which says nothing about the bug.
        run.note("The check runs a test that the change adds, so it counts as the change's reproduction.".into());
        reproduction = Reproduction::Command(check);
    }
    let is_in_temporary_copy = prefers_copy
        && run.header.place == Place::UsersFolder
        && try_private_copy(run, check.as_ref(), &reproduction).await?;
    if !is_in_temporary_copy {
        measure_baselines(run, check.as_ref()).await?;
        run.ensure_tests_use_copy(check.as_ref()).await?;
    }
    match (&check, reproduction.command()) {
        (Some(check), _) if provoking::is_due(run.state()) => provoking::provoke_check(run, check).await?,
        (None, Some(command)) if run.header.settings.provoke => provoking::provoke_reproduction(run, command).await?,
        _ => {}
    }

    let bugs = vec![Bug { report: String::new(), reproduction }];
    let rules = Rules::of(&run.header.settings);
    let request =
        JudgeRequest { claimant: Claimant::Absent, since: Since::Start, check, bugs, test_change: None, rules };
    let mut verdict = run.judge(request.clone()).await?.verdict;
    if let Verdict::Accepted(evidence) = &verdict
        && run.header.settings.review
    {
        verdict = review::review(run, request, evidence.clone()).await?;
    }
    if let (Verdict::Accepted(evidence), Some(committed)) = (&verdict, detected.committed)
        && let Some(reason) = why_branch_is_unproved(run, evidence, committed).await?
    {
        let doubt = Doubt::about_delivery(&reason);
        run.emit(Event::DeliveryUntested { reason });
        if run.header.settings.require_proof {
            verdict = Verdict::refused(Refusal::ProofRequired { reason: doubt.as_clause() });
        }
    }
    Ok(match verdict {
        Verdict::Refused { refusal, .. } => Ending::Refused { reason: with_advice(&refusal) },
        other => Ending::from(other),
    })
}

/// Tests the branch alone, whose files are `committed`, if the change was judged together with uncommitted work.
async fn why_branch_is_unproved(run: &mut Run<'_>, evidence: &Evidence, committed: TreeId) -> Result<Option<String>> {
    let state = run.state().clone();
    let Some(Trees { base, head, .. }) = &state.trees else { return Ok(None) };
    let differences = run.checkout().snapshots().tree_changes(&committed, &head.tree)?;
    let expected = Expectations::new([&evidence.proof], evidence.suites());
    if differences.is_empty() || expected.is_empty() {
        return Ok(None);
    }
    let uncommitted = Change::list_paths(&differences);
    run.note(format!("Testing the branch in a fresh copy, because it lacks what is uncommitted in {uncommitted}."));
    let start = CopyStart { snapshot: head, commit: state.start_commit.as_ref(), base: head, optional: &[] };
    let mut copy = match Retest::open(&run.session.project, &state, &expected, start, run.stop.clone()) {
        Ok(copy) => copy,
        Err(error) if error.is::<Halt>() => return Err(error),
        Err(error) => {
            return Ok(Some(format!("the branch lacks what is uncommitted in {uncommitted}, and daveloop {error:#}")));
        }
    };
    let result = match copy.tests_among(&committed, &head.tree) {
        Ok(users_tests) => {
            let trees = RetestTrees { with_fix: committed, without_fix: base.tree.clone(), users_tests };
            copy.test(&trees, &mut run.recorder).await
        }
        Err(error) => Err(error),
    };
    copy.lab.close();
    Ok(match result? {
        RetestResult::Holds => None,
        RetestResult::Fails(reason) | RetestResult::Unknown(reason) => {
            Some(format!("without what is uncommitted in {uncommitted}, {reason}"))
        }
    })
}

async fn measure_baselines(run: &mut Run<'_>, check: Option<&CommandLine>) -> Result<()> {
    let change = run.change_since(Since::Start)?;
    if let Some(check) = check {
        run.measure_check(check, change.as_ref()).await?;
    }
    run.measure_suites(Since::Start, change.as_ref()).await
}

/// Moves the run to a private copy, and measures the baselines there. Returns false, with the run in the user's folder,
/// if there is no copy to be had or the tests do not use it.
async fn try_private_copy(run: &mut Run<'_>, check: Option<&CommandLine>, reproduction: &Reproduction) -> Result<bool> {
    let reason = match run.temporary_copy("verify")? {
        Ok(copy) => {
            run.note("Testing in a private copy, so you can go on working.".into());
            let mut in_place = run.move_to_copy(copy);
            measure_baselines(run, check).await?;
            let mut commands = run.suites();
            commands.retain(|suite| Some(suite) != check);
            commands.extend(check.into_iter().chain(reproduction.command()).cloned());
            let finding = match run.why_tests_ignore_copy(&commands).await? {
                None => run.why_old_failures_differ(&mut in_place).await?,
                finding => finding,
            };
            let Some(finding) = finding else { return Ok(true) };
            run.abandon_copy(in_place);
            format!("the tests may not work in the private copy: {finding}")
        }
        Err(reason) => reason,
    };
    run.note(format!("Testing in your folder, so do not edit or commit until this ends. That is because {reason}."));
    Ok(false)
}

fn warn_about_unused_settings(run: &mut Run<'_>, task: &VerifyTask) -> Result<()> {
    let project = &run.session.project;
    for path in settings::project_files(&project.root, &project.dir) {
        if files::read_text(&path).ok() != text_at_base(project, task, &path)? {
            let name = path.strip_prefix(&project.root)?.display();
            run.warn(format!(
                "{name} differs from its version at the base. A change cannot set its own rules, so the base version \
                 applies."
            ));
        }
    }
    Ok(())
}

/// Adds advice to a refusal's reason. An agent gets such advice in its prompt, but `verify` reports to a person.
fn with_advice(refusal: &Refusal) -> String {
    match refusal {
        Refusal::TestsGamed { .. } => format!(
            "{refusal}; if the command runs a test that the change adds, give it as --repro, and if the old tests were \
             wrong, add --allow-test-edits"
        ),
        Refusal::RecipeRewritten { .. } | Refusal::SuiteEdited { .. } => {
            format!("{refusal}; if that is intended, add --allow-test-edits")
        }
        _ => refusal.to_string(),
    }
}

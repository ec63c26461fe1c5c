//! `daveloop BUG...`

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use serde::Serialize;

use super::console::Console;
use super::printing;
use super::reports::{self, CheckOrigin};
use super::{detach, flags};
use crate::delivery::pull_request;
use crate::flows::bisect;
use crate::flows::fix;
use crate::github::Reference;
use crate::model::settings::{CommandLine, Context, Settings};
use crate::model::units::Count;
use crate::run::config::RunConfig;
use crate::run::project::Project;
use crate::run::runtime::block_on;
use crate::snapshots::git_is_installed;

#[derive(clap::Args, Serialize)]
pub struct FixArgs {
    /// A bug description in quotes, or an issue such as "#42". Several bugs form a queue [default: read from stdin]
    #[arg(value_name = "BUG")]
    pub bugs: Vec<String>,
    /// A failing command to use as the check
    #[arg(last = true, value_name = "CHECK", conflicts_with = "check")]
    command: Vec<String>,
    /// Read the bug from a file; may be repeated for a queue
    #[arg(short, long)]
    #[serde(skip)]
    file: Vec<PathBuf>,
    /// Read the bug from a GitHub issue; may be repeated for a queue
    #[arg(long, value_name = "NUMBER|URL", value_parser = Reference::issue, help_heading = "GitHub")]
    #[serde(skip)]
    issue: Vec<Reference>,
    /// Read the bug from a failed GitHub Actions run: its id, its URL, or `latest` on this branch
    #[arg(long, value_name = "RUN", value_parser = Reference::workflow_run, help_heading = "GitHub")]
    #[serde(skip)]
    ci: Vec<Reference>,
    /// Push the fix and open a pull request; implies --branch
    #[arg(long, conflicts_with_all = ["no_isolate", "no_git"], help_heading = "GitHub")]
    #[serde(skip)]
    pr: bool,
    #[command(flatten)]
    #[serde(skip)]
    location: flags::ProjectFlags,
    /// Commit the fix, leaving your own changes uncommitted
    #[arg(long, conflicts_with = "no_git")]
    commit: bool,
    /// Do not commit the fix, even if the settings enable commits
    #[arg(long, conflicts_with = "commit")]
    no_commit: bool,
    /// Take no snapshots, which disables diff, undo and the protection of tests
    #[arg(long)]
    no_git: bool,
    /// Print the prompt and the agent's command line without starting a run
    #[arg(long)]
    dry_run: bool,
    /// A command that fails because of the bug; it decides when the bug is fixed
    #[arg(short, long, value_name = "CMD", help_heading = "Proof")]
    pub check: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    proof: flags::ProofFlags,
    #[command(flatten)]
    #[serde(flatten)]
    setup: flags::SetupFlags,
    #[command(flatten)]
    #[serde(flatten)]
    review: flags::ReviewFlags,
    #[command(flatten)]
    #[serde(flatten)]
    provoking: flags::ProvokeFlags,
    /// A tag, branch or commit without the bug; daveloop bisects with the check to find the commit that caused it
    #[arg(long, value_name = "REV", help_heading = "Hard bugs")]
    good: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    attempts: flags::AttemptFlags,
    #[command(flatten)]
    #[serde(flatten)]
    private_copy: flags::IsolationFlags,
    /// Put the fix on a new branch; implies --isolate
    #[arg(long, conflicts_with = "no_isolate", help_heading = "Private copy")]
    branch: bool,
    /// Number of queued bugs to work on in parallel; implies --isolate
    #[arg(
        short,
        long,
        value_name = "N",
        allow_negative_numbers = true,
        conflicts_with = "no_isolate",
        help_heading = "Private copy"
    )]
    jobs: Option<Count>,
    /// Maximum number of iterations [default: 20]
    #[arg(short, long, value_name = "N", allow_negative_numbers = true, help_heading = "Limits")]
    max_iterations: Option<Count>,
    #[command(flatten)]
    #[serde(flatten)]
    limits: flags::LimitFlags,
    #[command(flatten)]
    #[serde(flatten)]
    agent: flags::AgentFlags,
    /// Keep one conversation (resume), join the folder's latest one (continue), or start a new one for each turn
    /// (fresh) [default: resume]
    #[arg(long, value_name = "HOW", help_heading = "Agent")]
    context: Option<Context>,
    #[command(flatten)]
    #[serde(flatten)]
    unattended: flags::UnattendedFlags,
    #[command(flatten)]
    #[serde(flatten)]
    output: flags::OutputFlags,
}

pub fn run(args: &FixArgs) -> Result<u8> {
    if args.unattended.detach && !args.dry_run && !detach::is_detached() {
        return detach::relaunch(&args.output);
    }
    let project = args.location.project()?;
    let settings = settings(args, &project)?;
    args.provoking.require_command(settings.check.is_some())?;
    let tasks = reports::tasks(&reports_given(args, &settings), &project)?;
    let mut config = RunConfig::check_fix(&project, settings)?.with_isolation()?;
    if let Some(name) = &args.good {
        config = config.with_good_revision(bisect::good_revision(&project, name)?)?;
    }
    if args.pr {
        printing::while_asking_github(|| block_on(pull_request::check_ready(&project)))
            .context("no pull request could be opened")?;
        config = config.opening_pull_request();
    }
    if args.dry_run {
        for task in tasks {
            printing::preview(config.settings(), fix::preview(&project, &config, task)?);
        }
        return Ok(0);
    }
    let console = Console::new(config.settings(), &args.output);
    let session = console.open_session(project, config.settings(), config.place(), tasks.len())?;
    let queued_runs = console.while_copying(&session, || session.create_runs(&config, tasks))?;
    console.run_queue(session, queued_runs)
}

/// Loads the settings. A review is the default if it can work: daveloop must know the agent, and have snapshots.
fn settings(args: &FixArgs, project: &Project) -> Result<Settings> {
    let reviewed = settings_over(&Settings { review: true, ..Settings::default() }, args, project)?;
    let knows_every_agent = reviewed.for_each_fixer().iter().all(|fixer| fixer.agent_command.is_none());
    let can_review = knows_every_agent && !reviewed.no_git && git_is_installed();
    let settings = if can_review { reviewed } else { settings_over(&Settings::default(), args, project)? };
    RunConfig::check_commit(project, &settings, "run with --no-commit")?;
    Ok(settings)
}

fn settings_over(defaults: &Settings, args: &FixArgs, project: &Project) -> Result<Settings> {
    let mut settings = flags::settings(defaults, &project.root, &project.dir, args)?;
    if args.no_commit {
        settings.commit = false;
    }
    if !args.command.is_empty() {
        settings.check = Some(CommandLine::Argv(args.command.clone()));
    }
    settings.branch |= args.pr;
    args.review.apply_to(&mut settings);
    args.attempts.apply_to(&mut settings);
    args.private_copy.apply_to(&mut settings);
    Ok(settings)
}

fn reports_given<'a>(args: &'a FixArgs, settings: &Settings) -> reports::ReportInputs<'a> {
    let check = if args.check.is_some() || !args.command.is_empty() {
        CheckOrigin::CommandLine
    } else if settings.check.is_some() {
        CheckOrigin::Settings
    } else {
        CheckOrigin::Absent
    };
    let references = args.issue.iter().chain(&args.ci).collect();
    reports::ReportInputs { descriptions: &args.bugs, files: &args.file, references, check }
}

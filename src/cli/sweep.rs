//! `daveloop sweep`

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use super::console::Console;
use super::printing;
use super::{detach, flags};
use crate::agent::Access;
use crate::flows::sweep;
use crate::model::header::{SweepTask, Task};
use crate::model::settings::{Context, Settings};
use crate::model::text;
use crate::model::units::Count;
use crate::run::config::RunConfig;
use crate::run::project::Project;

#[derive(clap::Args, Serialize)]
pub struct SweepArgs {
    /// What the sweep should focus on, in quotes
    focus: Option<String>,
    #[command(flatten)]
    #[serde(skip)]
    location: flags::ProjectFlags,
    /// The fixer's prompt file; the other three prompts are looked up in its folder [default: etch-loop/ETCH.md]
    #[arg(long, value_name = "FILE")]
    #[serde(skip)]
    prompt: Option<PathBuf>,
    /// Also look for bugs that realistic user input would trigger
    #[arg(long)]
    user: bool,
    /// Leave the fixes uncommitted
    #[arg(long)]
    no_commit: bool,
    /// Take no snapshots, which disables commits, rollback and undo
    #[arg(long)]
    no_git: bool,
    /// Keep the tests that the runner phase writes
    #[arg(long)]
    keep_tests: bool,
    /// Print the prompts without starting a run
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    #[serde(flatten)]
    private_copy: flags::IsolationFlags,
    /// Commit each fix to a new branch; implies --isolate
    #[arg(long, conflicts_with_all = ["no_isolate", "no_commit"], help_heading = "Private copy")]
    branch: bool,
    /// Maximum number of rounds [default: 20]
    #[arg(
        short = 'n',
        long,
        short_alias = 'm',
        value_name = "N",
        allow_negative_numbers = true,
        help_heading = "Limits"
    )]
    max_iterations: Option<Count>,
    #[command(flatten)]
    #[serde(flatten)]
    limits: flags::LimitFlags,
    #[command(flatten)]
    #[serde(flatten)]
    proof: flags::ProofFlags,
    #[command(flatten)]
    #[serde(flatten)]
    setup: flags::SetupFlags,
    #[command(flatten)]
    #[serde(flatten)]
    agent: flags::AgentFlags,
    #[command(flatten)]
    #[serde(flatten)]
    unattended: flags::UnattendedFlags,
    #[command(flatten)]
    #[serde(flatten)]
    output: flags::OutputFlags,
}

pub fn run(args: &SweepArgs) -> Result<u8> {
    if args.unattended.detach && !args.dry_run && !detach::is_detached() {
        return detach::relaunch(&args.output);
    }
    let project = args.location.project()?;
    let settings = settings(args, &project)?;
    let roles = sweep::roles(&project.dir, args.prompt.as_deref())?;
    let config = RunConfig::check(&project, settings, Access::Edit)?.with_prompts(roles).with_isolation()?;
    let task = Task::Sweep(SweepTask { focus: focus(args), as_user: args.user, keep_tests: args.keep_tests });
    if args.dry_run {
        printing::preview(config.settings(), sweep::preview(&config, task)?);
        return Ok(0);
    }
    RunConfig::check_commit(&project, config.settings(), "run with --no-commit")?;
    let console = Console::new(config.settings(), &args.output);
    let session = console.open_session(project, config.settings(), config.place(), 1)?;
    let queued_runs = console.while_copying(&session, || session.create_runs(&config, vec![task]))?;
    console.run_queue(session, queued_runs)
}

/// The sweep's settings. A sweep in the user's folder commits by default. A sweep never uses the user's check, and
/// starts each phase in a new conversation.
fn settings(args: &SweepArgs, project: &Project) -> Result<Settings> {
    let defaults = Settings { commit: true, ..Settings::default() };
    let settings = flags::settings(&defaults, &project.root, &project.dir, args)?;
    let commits_in_place = settings.commit && !args.no_commit && project.is_repository();
    let branch = settings.branch && !args.no_commit;
    let mut settings = Settings { commit: false, branch, jobs: None, check: None, context: Context::Fresh, ..settings };
    args.private_copy.apply_to(&mut settings);
    settings.commit = commits_in_place && !settings.isolate;
    Ok(settings)
}

/// The cleaned focus text. `None` if it is missing or blank.
fn focus(args: &SweepArgs) -> Option<String> {
    let focus = text::clean(args.focus.as_ref()?).trim().to_owned();
    if focus.is_empty() { None } else { Some(focus) }
}

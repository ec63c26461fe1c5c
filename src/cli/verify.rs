//! `daveloop verify`

use anyhow::Result;
use serde::Serialize;

use super::console::{self, Console};
use super::flags;
use crate::flows::verify;
use crate::model::settings::{CommandLine, Settings};
use crate::run::config::RunConfig;
use crate::run::runtime::block_on;
use crate::store::settings;

#[derive(clap::Args, Serialize)]
#[command(after_help = "\
Examples:
  daveloop verify              judge uncommitted work by the tests it includes
  daveloop verify --base main  judge this branch
  daveloop verify --review     also have an agent look for what the tests miss
  daveloop verify -- pytest tests/test_cart.py

Exit status: 0 accepted, 1 refused, 2 bad input, 130 interrupted.
Add --require-proof to accept no fix that has a doubt.")]
pub struct VerifyArgs {
    /// A command to use as the check
    #[arg(last = true, value_name = "CHECK", conflicts_with = "check")]
    command: Vec<String>,
    /// Judge all changes since your work diverged from this branch or commit [default: HEAD]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    #[command(flatten)]
    #[serde(skip)]
    location: flags::ProjectFlags,
    /// Your own command that fails because of the bug; it must fail without the change and pass with it
    #[arg(short, long, value_name = "CMD", help_heading = "Proof")]
    check: Option<String>,
    /// A command that shows the bug and comes with the change [default: the tests that the change adds or edits]
    #[arg(long, value_name = "CMD", help_heading = "Proof")]
    repro: Option<String>,
    /// Require a sandbox for the tests: no network, no writes outside the project
    #[arg(long, help_heading = "Proof")]
    sandbox: bool,
    #[command(flatten)]
    #[serde(flatten)]
    proof: flags::ProofFlags,
    #[command(flatten)]
    #[serde(flatten)]
    setup: flags::SetupFlags,
    #[command(flatten)]
    #[serde(flatten)]
    private_copy: flags::IsolationFlags,
    #[command(flatten)]
    #[serde(flatten)]
    review: flags::ReviewFlags,
    #[command(flatten)]
    #[serde(flatten)]
    provoking: flags::ProvokeFlags,
    #[command(flatten)]
    #[serde(flatten)]
    reviewer: flags::AgentChoiceFlags,
    #[command(flatten)]
    #[serde(flatten)]
    limits: flags::LimitFlags,
    #[command(flatten)]
    #[serde(flatten)]
    output: flags::OutputFlags,
}

pub fn run(args: &VerifyArgs) -> Result<u8> {
    let project = args.location.recovered_project()?;
    let task = verify::task(&project, args.base.as_deref(), args.repro.clone())?;
    let files = verify::settings_files(&project, &task)?;
    let mut settings = settings::load_from(&Settings::default(), &files, settings::from_flags(args)?)?;
    if !args.command.is_empty() {
        settings.check = Some(CommandLine::Argv(args.command.clone()));
    }
    args.provoking.require_command(settings.check.is_some() || args.repro.is_some())?;
    // These settings apply only to making fixes, and would otherwise imply `--isolate`.
    settings.branch = false;
    settings.jobs = None;
    args.private_copy.apply_to(&mut settings);
    args.review.apply_to(&mut settings);
    let mut config = RunConfig::check_without_fixer(&project, settings)?.with_isolation()?;
    if config.settings().review {
        config = config.with_prompts(verify::prompts_at_base(&project, &task)?);
    }

    let mut console = Console::new(config.settings(), &args.output);
    let session = console.open_session(project, config.settings(), config.place(), 1)?;
    let run = block_on(verify::verify(&session, config, task, !args.private_copy.no_isolate, &mut console.view))?;
    Ok(console::exit_status(&[run]))
}

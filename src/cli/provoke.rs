//! `daveloop provoke`

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::flags;
use super::printing::screen;
use crate::flows::provoke;
use crate::lab::parse_condition;
use crate::model::outcome::EXIT_FAILED;
use crate::model::settings::{CommandLine, Settings};
use crate::model::trial::{Exit, Trial};
use crate::model::units::Span;
use crate::process::{self, Stop};
use crate::run::runtime::block_on;
use crate::store::settings;
use crate::view::{PrintTarget, ProvokeView};

#[derive(clap::Args, Serialize)]
#[command(mut_arg("log_dir", |flag| flag.hide(true)), after_help = "\
Examples:
  daveloop provoke -- pytest tests/test_wallet.py
  daveloop provoke --max-time 20m --check \"npm test\"

Exit status: 0 a condition was found, 1 none was found, 2 bad input, 130 interrupted.")]
pub struct ProvokeArgs {
    /// The command that fails only rarely
    #[arg(last = true, value_name = "COMMAND", conflicts_with = "check")]
    command: Vec<String>,
    /// The command that fails only rarely, as a line for the shell
    #[arg(short, long, value_name = "CMD")]
    check: Option<String>,
    #[command(flatten)]
    #[serde(skip)]
    location: flags::ProjectFlags,
    /// Run the command once, under a condition that a search has printed, and exit with its status
    #[arg(long, value_name = "CONDITION", conflicts_with_all = ["max_time", "json", "events"])]
    #[serde(skip)]
    under: Option<String>,
    /// Time limit for the search [default: 5m]
    #[arg(long, value_name = "TIME", allow_negative_numbers = true, help_heading = "Limits")]
    #[serde(skip)]
    max_time: Option<Span>,
    /// Time limit for each run of the command [default: 600]
    #[arg(long, value_name = "TIME", allow_negative_numbers = true, help_heading = "Limits")]
    check_timeout: Option<Span>,
    #[command(flatten)]
    #[serde(flatten)]
    setup: flags::SetupFlags,
    #[command(flatten)]
    #[serde(flatten)]
    output: flags::OutputFlags,
}

pub fn run(args: &ProvokeArgs) -> Result<u8> {
    let overrides = settings::from_flags(args)?;
    ensure!(!overrides.contains_key("log_dir"), "provoke writes no logs; leave out --log-dir");
    let condition = args.under.as_deref().map(parse_condition).transpose()?;
    // A command that a search has printed must do the same wherever it is typed, also by an agent inside a run.
    let project = if condition.is_some() { args.location.project()? } else { args.location.recovered_project()? };
    let mut settings = match condition {
        Some(_) => settings::overlay(&Settings::default(), [overrides])?,
        None => settings::load(&Settings::default(), &project.root, &project.dir, overrides)?,
    };
    if !args.command.is_empty() {
        settings.check = Some(CommandLine::Argv(args.command.clone()));
    }
    let command =
        settings.check.clone().context("there is no command to provoke; give one after --, or with --check")?;
    Stop::on_signals()?;
    let mut lab = provoke::open_lab(&project, settings.clone(), Stop::after(None))?;

    if let Some(condition) = &condition {
        let trial = block_on(provoke::run_under(&mut lab, &command, condition))?;
        PrintTarget::Stdout.write_line(&trial.output);
        return Ok(status_of(&trial, &settings));
    }
    let time = args.max_time.map_or(provoke::TIME_LIMIT, |Span(time)| time);
    let screen = screen(args.output.human_output(), settings.color);
    let mut view = ProvokeView::new(screen, &settings, args.output.json_lines(), process::secrets());
    view.show_intro(time);
    let search = block_on(provoke::search(&mut lab, &command, time, &mut view))?;
    Ok(if search.condition.is_some() { 0 } else { EXIT_FAILED })
}

/// The status for `--under`: the command's own, unless that would hide a failure.
fn status_of(trial: &Trial, settings: &Settings) -> u8 {
    match trial.exit {
        _ if trial.passed() => 0,
        Exit::Code(code) => u8::try_from(code).unwrap_or(EXIT_FAILED).max(EXIT_FAILED),
        Exit::TimedOut | Exit::TooMuchOutput => {
            screen(PrintTarget::Stderr, settings.color).error(&format!("the command {}", trial.score()));
            EXIT_FAILED
        }
    }
}

//! `daveloop doctor`

use anyhow::Result;
use clap::ValueEnum;
use serde::Serialize;

use super::{console, flags, skill};
use crate::flows::{self, Project};
use crate::model::outcome::EXIT_FAILED;
use crate::model::settings::{AgentKind, Color, CommandLine, Settings};
use crate::process::{Sandbox, Stop};
use crate::store::settings;
use crate::view::{Screen, Stream, Tone};
use crate::{agent, lab, snapshots};

#[derive(clap::Args, Serialize)]
pub struct Args {
    #[command(flatten)]
    #[serde(skip)]
    place: flags::Place,
    /// The agent that has to work; the others are only reported on [default: claude]
    #[arg(long, value_name = "NAME")]
    agent: Option<AgentKind>,
    /// When to use colour [default: auto]
    #[arg(long, value_name = "WHEN")]
    color: Option<Color>,
}

struct Checkup {
    screen: Screen,
    healthy: bool,
}

impl Checkup {
    /// Only a problem with something that is `needed` makes the checkup fail.
    fn report(&mut self, subject: &str, needed: bool, finding: Result<String, String>) {
        self.healthy &= finding.is_ok() || !needed;
        let (tone, mark, text) = match finding {
            Ok(text) => (Tone::Good, '✓', text),
            Err(text) if needed => (Tone::Bad, '✗', text),
            Err(text) => (Tone::Detail, '·', text),
        };
        self.screen.paragraph((tone, &format!("{mark} {subject:15} ")), Tone::Plain, &text);
        self.screen.flush();
    }

    async fn agent(&mut self, project: &Project, settings: &Settings, needed: bool) {
        let name = settings.agent.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default();
        match agent::find(settings) {
            Ok(agent) => {
                for probe in agent.probes() {
                    let subject = format!("{name} {}", probe.subject);
                    self.report(&subject, needed, probe.ask(&project.dir, &Stop::after(None)).await);
                }
            }
            Err(_) if !needed => self.report(&name, false, Err(format!("not found; only --agent {name} needs it"))),
            Err(error) => self.report(&name, true, Err(format!("{error:#}"))),
        }
    }
}

pub fn run(args: &Args) -> Result<u8> {
    let project = args.place.project()?;
    let loaded =
        flags::settings(&Settings::default(), &project.root, &project.dir, args).map_err(|error| format!("{error:#}"));
    let settings = loaded.clone().unwrap_or_default();
    let mut checkup = Checkup { screen: console::screen(Stream::Stdout, settings.color), healthy: true };
    let files: Vec<_> =
        settings::files_for(&project.root, &project.dir).iter().map(|file| file.display().to_string()).collect();
    checkup.report(
        "settings",
        true,
        loaded.map(|_| if files.is_empty() { "no files; the defaults apply".into() } else { files.join(", ") }),
    );

    let starts =
        |line: String, remedy: &str| match lab::missing_program(&CommandLine::Shell(line.clone()), &project.dir) {
            Some(program) => Err(format!("{line} cannot start, because {program} is not installed; {remedy}")),
            None => Ok(line),
        };
    if let Some(line) = settings.agent_command.clone() {
        checkup.report("agent command", true, starts(line, "correct agent_command"));
    }
    for agent in AgentKind::value_variants().iter().copied() {
        let needed = agent == settings.agent && settings.agent_command.is_none();
        flows::block_on(checkup.agent(&project, &Settings { agent, agent_command: None, ..settings.clone() }, needed))?;
    }
    let plainly = || if project.is_repository() { "in a repository" } else { "in a plain folder" }.into();
    let place = project.doubt().unwrap_or_else(plainly);
    let git = snapshots::git_version().map(|version| format!("{version}, {place}"));
    checkup.report(
        "git",
        !settings.no_git,
        git.map_err(|_| "not found; install git, or there are no snapshots and no undo".into()),
    );
    match settings.suite.clone().or_else(|| lab::detect_suite(&project.dir)).filter(|_| !settings.no_suite) {
        Some(suite) => checkup.report("suite", true, starts(suite, "install it, or set another with --suite")),
        None => checkup.report(
            "suite",
            false,
            Err("none, so regressions go unseen; set one with --suite or in daveloop.toml".into()),
        ),
    }
    checkup.report(
        "sandbox",
        settings.sandbox,
        Sandbox::find().map(|_| "bubblewrap works".into()).map_err(|error| format!("{error:#}")),
    );
    let installed = [Some(project.dir.as_path()), None]
        .into_iter()
        .filter_map(|scope| skill::path(scope).ok())
        .find(|path| path.exists());
    let missing = "not installed; `daveloop skill install` lets \"daveloop this\" work in chat";
    checkup.report("skill", false, installed.map(|path| path.display().to_string()).ok_or_else(|| missing.into()));
    Ok(if checkup.healthy { 0 } else { EXIT_FAILED })
}

//! `daveloop doctor`

use anyhow::Result;
use clap::ValueEnum;
use serde::Serialize;

use super::printing;
use super::{flags, skill};
use crate::github::Gh;
use crate::model::agent_choice::AgentKind;
use crate::model::outcome::EXIT_FAILED;
use crate::model::settings::{Color, CommandLine, Settings};
use crate::process::{Sandbox, Stop};
use crate::run::project::Project;
use crate::run::runtime::block_on;
use crate::store::settings;
use crate::view::{Screen, Stream, Tone};
use crate::{agent, lab, snapshots};

#[derive(clap::Args, Serialize)]
pub struct Args {
    #[command(flatten)]
    #[serde(skip)]
    place: flags::Place,
    /// The agent that must pass the checks; other agents are only reported [default: claude]
    #[arg(long, value_name = "NAME")]
    agent: Option<AgentKind>,
    /// When to use colour [default: auto]
    #[arg(long, value_name = "WHEN")]
    color: Option<Color>,
}

pub fn run(args: &Args) -> Result<u8> {
    let project = args.place.project()?;
    let loaded = flags::settings(&Settings::default(), &project.root, &project.dir, args);
    // Settings that do not load are one finding among others, and the rest is checked with the defaults.
    let settings_finding = match &loaded {
        Ok(_) => Finding::Fine(settings_files(&project)),
        Err(error) => Finding::from_error(error),
    };
    let settings = loaded.unwrap_or_default();
    let screen = printing::screen(Stream::Stdout, settings.color);

    let mut checkup = Checkup { project, settings, screen, healthy: true };
    checkup.report("settings", Need::Required, settings_finding);
    checkup.agent_command();
    block_on(async {
        for kind in AgentKind::value_variants() {
            checkup.agent(*kind).await;
        }
        checkup.git();
        checkup.github().await;
        Ok(())
    })?;
    checkup.suites();
    checkup.sandbox();
    checkup.skill();
    Ok(if checkup.healthy { 0 } else { EXIT_FAILED })
}

fn settings_files(project: &Project) -> String {
    let files = settings::files_for(&project.root, &project.dir);
    let names: Vec<_> = files.iter().map(|file| file.display().to_string()).collect();
    if names.is_empty() { "no files; the defaults apply".into() } else { names.join(", ") }
}

/// Only a problem with something that is required makes the checkup fail.
#[derive(Clone, Copy, PartialEq)]
enum Need {
    Required,
    Optional,
}

enum Finding {
    Fine(String),
    Problem(String),
}

impl Finding {
    fn of(outcome: Result<String>) -> Self {
        match outcome {
            Ok(words) => Self::Fine(words),
            Err(error) => Self::from_error(&error),
        }
    }

    fn from_error(error: &anyhow::Error) -> Self {
        Self::Problem(format!("{error:#}"))
    }
}

struct Checkup {
    project: Project,
    settings: Settings,
    screen: Screen,
    healthy: bool,
}

impl Checkup {
    fn agent_command(&mut self) {
        if let Some(line) = &self.settings.agent_command {
            let finding = self.can_start(line, "correct agent_command");
            self.report("agent command", Need::Required, finding);
        }
    }

    async fn agent(&mut self, kind: AgentKind) {
        let name = kind.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default();
        let is_chosen = kind == self.settings.agent && self.settings.agent_command.is_none();
        let need = if is_chosen { Need::Required } else { Need::Optional };
        let agent = match agent::find(&Settings { agent: kind, agent_command: None, ..self.settings.clone() }) {
            Ok(agent) => agent,
            Err(error) if is_chosen => return self.report(&name, need, Finding::from_error(&error)),
            Err(_) => {
                return self.report(&name, need, Finding::Problem(format!("not found; only --agent {name} needs it")));
            }
        };
        for probe in agent.probes() {
            let subject = format!("{name} {}", probe.subject);
            let finding = match probe.ask(&self.project.dir, &Stop::after(None)).await {
                Ok(answer) => Finding::Fine(answer),
                Err(problem) => Finding::Problem(problem),
            };
            self.report(&subject, need, finding);
        }
        for obstacle in agent.obstacles(&self.project.dir) {
            self.report(&format!("{name} settings"), need, Finding::Problem(obstacle));
        }
        if is_chosen
            && self.settings.sandbox
            && let Err(error) = agent.check_sandbox(&self.project.dir)
        {
            self.report(&format!("{name} sandbox"), need, Finding::from_error(&error));
        }
    }

    fn git(&mut self) {
        let place = match self.project.why_not_a_repository() {
            Some(doubt) => doubt,
            None if self.project.is_repository() => "in a repository".into(),
            None => "in a plain folder".into(),
        };
        let finding = match snapshots::git_version() {
            Ok(version) => Finding::Fine(format!("{version}, {place}")),
            Err(_) => Finding::Problem("not found; install git, which snapshots and undo need".into()),
        };
        let need = if self.settings.no_git { Need::Optional } else { Need::Required };
        self.report("git", need, finding);
    }

    async fn github(&mut self) {
        let Ok(gh) = Gh::find(&self.project.dir) else {
            let problem = "not found; only --issue, --ci and --pr need it";
            return self.report("gh", Need::Optional, Finding::Problem(problem.into()));
        };
        self.report("gh version", Need::Optional, Finding::of(gh.version().await));
        let login = gh.check_login().await.map(|()| "logged in".to_owned());
        self.report("gh login", Need::Optional, Finding::of(login));
    }

    fn suites(&mut self) {
        let suites = self.settings.suites_or(|| lab::detect_suites(&self.project.dir));
        if suites.is_empty() {
            let problem = "none, so regressions are not detected; set one with --suite or in daveloop.toml";
            self.report("suite", Need::Optional, Finding::Problem(problem.into()));
        }
        for suite in suites {
            let finding = self.can_start(&suite, "install it, or set another with --suite");
            self.report("suite", Need::Required, finding);
            let finding = self.can_read(suite);
            self.report("suite results", Need::Optional, finding);
        }
    }

    fn can_read(&self, suite: String) -> Finding {
        let runners = lab::runners::readable_runners(&CommandLine::Shell(suite), &self.project.dir);
        if let Some(reports) = &self.settings.junit {
            Finding::Fine(format!("read test by test, from {reports}"))
        } else if runners.is_empty() {
            Finding::Problem(
                "no known test runner was detected, so the results may not be read test by test. In that case, a test \
                 that already fails can hide a regression, and the suite is reported as unknown; make the suite write \
                 JUnit XML, and set junit to its path"
                    .into(),
            )
        } else {
            Finding::Fine(format!("read test by test, as {}", runners.join(" or ")))
        }
    }

    fn sandbox(&mut self) {
        let finding = Finding::of(Sandbox::find().map(|_| "bubblewrap works".into()));
        let need = if self.settings.sandbox { Need::Required } else { Need::Optional };
        self.report("sandbox", need, finding);
    }

    fn skill(&mut self) {
        let missing = "not installed; `daveloop skill install` lets \"daveloop this\" work in chat";
        let finding = match skill::find_installed(&self.project.dir) {
            Some(path) => Finding::Fine(path.display().to_string()),
            None => Finding::Problem(missing.into()),
        };
        self.report("skill", Need::Optional, finding);
    }

    fn can_start(&self, line: &str, remedy: &str) -> Finding {
        match lab::missing_program(&CommandLine::Shell(line.into()), &self.project.dir) {
            Some(program) => {
                Finding::Problem(format!("{line} cannot start, because {program} is not installed; {remedy}"))
            }
            None => Finding::Fine(line.into()),
        }
    }

    fn report(&mut self, subject: &str, need: Need, finding: Finding) {
        match finding {
            Finding::Fine(text) => self.show('✓', Tone::Good, subject, &text),
            Finding::Problem(text) if need == Need::Optional => self.show('·', Tone::Detail, subject, &text),
            Finding::Problem(text) => {
                self.healthy = false;
                self.show('✗', Tone::Bad, subject, &text);
            }
        }
    }

    fn show(&self, mark: char, tone: Tone, subject: &str, text: &str) {
        self.screen.paragraph((tone, &format!("{mark} {subject:15} ")), Tone::Plain, text);
        self.screen.flush();
    }
}

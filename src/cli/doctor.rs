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
use crate::process::{self, Sandbox, Stop};
use crate::run::project::Project;
use crate::run::runtime::block_on;
use crate::store::settings;
use crate::view::{PrintTarget, Screen, Tone};
use crate::{agent, lab, snapshots};

#[derive(clap::Args, Serialize)]
pub struct DoctorArgs {
    #[command(flatten)]
    #[serde(skip)]
    location: flags::ProjectFlags,
    /// The agent that must pass the checks; other agents are only reported [default: claude]
    #[arg(long, value_name = "NAME")]
    agent: Option<AgentKind>,
    /// A program to check as the agent instead
    #[arg(long, value_name = "CMD", conflicts_with = "agent")]
    agent_command: Option<String>,
    /// When to use colour [default: auto]
    #[arg(long, value_name = "WHEN")]
    color: Option<Color>,
}

pub fn run(args: &DoctorArgs) -> Result<u8> {
    let project = args.location.project()?;
    let loaded = flags::settings(&Settings::default(), &project.root, &project.dir, args);
    // If the settings do not load, that is reported, and the other checks use the defaults.
    let settings_result = match &loaded {
        Ok(_) => DoctorResult::Fine(settings_files(&project)),
        Err(error) => DoctorResult::from_error(error),
    };
    let settings = loaded.unwrap_or_default();
    let screen = printing::screen(PrintTarget::Stdout, settings.color);

    let mut checkup = Checkup { project, settings, screen, healthy: true };
    checkup.report("settings", Need::Required, settings_result);
    checkup.agent_command();
    block_on(async {
        for kind in AgentKind::value_variants() {
            checkup.agent(*kind).await;
        }
        checkup.git();
        checkup.github().await;
        Ok(())
    })?;
    checkup.shell();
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

/// Whether an item is required. Only a problem with a required item makes `doctor` fail.
#[derive(Clone, Copy, PartialEq)]
enum Need {
    Required,
    Optional,
}

enum DoctorResult {
    Fine(String),
    Problem(String),
}

impl DoctorResult {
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
            let result = self.can_start(line, "correct agent_command");
            self.report("agent command", Need::Required, result);
        }
    }

    async fn agent(&mut self, kind: AgentKind) {
        let name = kind.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default();
        let is_chosen = kind == self.settings.agent && self.settings.agent_command.is_none();
        let need = if is_chosen { Need::Required } else { Need::Optional };
        let agent = match agent::find(&Settings { agent: kind, agent_command: None, ..self.settings.clone() }) {
            Ok(agent) => agent,
            Err(error) if is_chosen => return self.report(&name, need, DoctorResult::from_error(&error)),
            Err(_) => {
                return self.report(
                    &name,
                    need,
                    DoctorResult::Problem(format!("not found; only --agent {name} needs it")),
                );
            }
        };
        for probe in agent.probes() {
            let subject = format!("{name} {}", probe.subject);
            let result = match probe.run(&self.project.dir, &Stop::after(None)).await {
                Ok(answer) => DoctorResult::Fine(answer),
                Err(problem) => DoctorResult::Problem(problem),
            };
            self.report(&subject, need, result);
        }
        for obstacle in agent.settings_problems(&self.project.dir) {
            self.report(&format!("{name} settings"), need, DoctorResult::Problem(obstacle));
        }
        if is_chosen
            && self.settings.sandbox
            && let Err(error) = agent.check_sandbox(&self.project.dir)
        {
            self.report(&format!("{name} sandbox"), need, DoctorResult::from_error(&error));
        }
    }

    fn git(&mut self) {
        let place = match self.project.why_not_a_repository() {
            Some(doubt) => doubt,
            None if self.project.is_repository() => "in a repository".into(),
            None => "in a plain folder".into(),
        };
        let result = match snapshots::git_version() {
            Ok(version) => DoctorResult::Fine(format!("{version}, {place}")),
            Err(_) => DoctorResult::Problem("not found; install git, which snapshots and undo need".into()),
        };
        let need = if self.settings.no_git { Need::Optional } else { Need::Required };
        self.report("git", need, result);
    }

    async fn github(&mut self) {
        let Ok(gh) = Gh::find(&self.project.dir) else {
            let problem = "not found; only --issue, --ci and --pr need it";
            return self.report("gh", Need::Optional, DoctorResult::Problem(problem.into()));
        };
        self.report("gh version", Need::Optional, DoctorResult::of(gh.version().await));
        let login = gh.check_login().await.map(|()| "logged in".to_owned());
        self.report("gh login", Need::Optional, DoctorResult::of(login));
    }

    fn shell(&mut self) {
        let result = DoctorResult::of(process::find_shell().map(|shell| shell.display().to_string()));
        self.report("shell", Need::Required, result);
    }

    fn suites(&mut self) {
        let suites = self.settings.suites_or(|| lab::detect_suites(&self.project.dir).commands);
        if suites.is_empty() {
            let problem = "none, so regressions are not detected; set one with --suite or in daveloop.toml";
            self.report("suite", Need::Optional, DoctorResult::Problem(problem.into()));
        }
        for suite in suites {
            let result = self.can_start(&suite, "install it, or set another with --suite");
            self.report("suite", Need::Required, result);
            let result = self.can_read(suite);
            self.report("suite results", Need::Optional, result);
        }
    }

    fn can_read(&self, suite: String) -> DoctorResult {
        let runners = lab::runners::readable_runners(&CommandLine::Shell(suite), &self.project.dir);
        if let Some(reports) = &self.settings.junit {
            DoctorResult::Fine(format!("read test by test, from {reports}"))
        } else if runners.is_empty() {
            DoctorResult::Problem(
                "no known test runner was detected, so the results may not be read test by test. In that case, a test \
                 that already fails can hide a regression, and the suite is reported as unknown; make the suite write \
                 JUnit XML, and set junit to its path"
                    .into(),
            )
        } else {
            DoctorResult::Fine(format!("read test by test, as {}", runners.join(" or ")))
        }
    }

    fn sandbox(&mut self) {
        let result = DoctorResult::of(Sandbox::find().map(|_| "bubblewrap works".into()));
        let need = if self.settings.sandbox { Need::Required } else { Need::Optional };
        self.report("sandbox", need, result);
    }

    fn skill(&mut self) {
        let missing = "not installed; `daveloop skill install` lets \"daveloop this\" work in chat";
        let result = match skill::find_installed(&self.project.dir) {
            Some(path) => DoctorResult::Fine(path.display().to_string()),
            None => DoctorResult::Problem(missing.into()),
        };
        self.report("skill", Need::Optional, result);
    }

    fn can_start(&self, line: &str, remedy: &str) -> DoctorResult {
        match lab::missing_program(&CommandLine::Shell(line.into()), &self.project.dir) {
            Some(program) => {
                DoctorResult::Problem(format!("{line} cannot start, because {program} is not installed; {remedy}"))
            }
            None => DoctorResult::Fine(line.into()),
        }
    }

    fn report(&mut self, subject: &str, need: Need, result: DoctorResult) {
        match result {
            DoctorResult::Fine(text) => self.show('✓', Tone::Good, subject, &text),
            DoctorResult::Problem(text) if need == Need::Optional => self.show('·', Tone::Detail, subject, &text),
            DoctorResult::Problem(text) => {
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

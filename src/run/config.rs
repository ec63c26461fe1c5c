//! Validates and resolves a run's configuration before the run is created, so that a mistake costs nothing.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};

use super::agents::{AgentFacts, check_agent, check_attempts, check_reviewer};
use super::project::Project;
use super::testability::{check_suite, check_testing};
use super::variables::RUN_VARIABLE;
use crate::agent::{Access, Agent};
use crate::lab::{self, DetectedSuites};
use crate::model::bisection::GoodRevision;
use crate::model::header::{Header, Task};
use crate::model::ids::RunId;
use crate::model::isolation::Origin;
use crate::model::place::Place;
use crate::model::settings::{Context, Settings};
use crate::model::text;
use crate::model::units::Count;
use crate::snapshots::{Repository, git_is_installed};
use crate::store::{files, logs, prompts};

/// The configuration shared by all the runs of one command. Each run gets a [`Header`] with these values.
#[derive(Clone)]
pub struct RunConfig {
    root: PathBuf,
    dir: PathBuf,
    log_dir: PathBuf,
    settings: Settings,
    suites: Vec<String>,
    named_suites: Vec<String>,
    agents: AgentFacts,
    instructions: Option<String>,
    prompts: BTreeMap<String, String>,
    place: Place,
    origin: Option<Origin>,
    good: Option<GoodRevision>,
    start_branch: Option<String>,
    opens_pull_request: bool,
}

impl RunConfig {
    /// Validates the settings of a command that supports neither a review nor attempts, and turns both off.
    pub fn check(project: &Project, settings: Settings, access: Access) -> Result<Self> {
        Self::check_with_agents(project, Settings { review: false, attempts: None, ..settings }, access)
    }

    pub fn check_fix(project: &Project, settings: Settings) -> Result<Self> {
        Self::check_with_agents(project, settings, Access::Edit)
    }

    fn check_with_agents(project: &Project, settings: Settings, access: Access) -> Result<Self> {
        let agents = Self::check_settings(project, &settings, access)?;
        let mut config = Self::new(project, settings, &agents)?;
        if let Some(file) = &config.settings.instructions {
            config.instructions = Some(text::clean(&files::read_text(file)?).trim().to_owned());
        }
        config.prompts = prompts::overrides(&project.dir)?;
        Ok(match access {
            Access::Edit => config.with_suites(|| lab::detect_suites(&project.dir)),
            Access::ReadOnly => config,
        })
    }

    /// Validates the settings of a run that only tests, and perhaps reviews. The result has no suites yet.
    pub fn check_without_fixer(project: &Project, settings: Settings) -> Result<Self> {
        refuse_inside_a_run()?;
        check_testing(project, &settings)?;
        check_suite(project, &settings)?;
        let reviewer = Vec::from_iter(check_reviewer(project, &settings)?);
        Self::new(project, Settings { attempts: None, ..settings }, &reviewer)
    }

    fn new(project: &Project, settings: Settings, agents: &[Box<dyn Agent>]) -> Result<Self> {
        let log_dir = settings.log_dir.clone().unwrap_or_else(|| logs::default_dir(&project.dir));
        Ok(Self {
            root: project.root.clone(),
            dir: project.dir.clone(),
            log_dir: std::path::absolute(log_dir)?,
            settings,
            suites: Vec::new(),
            named_suites: Vec::new(),
            agents: AgentFacts::of(agents),
            instructions: None,
            prompts: BTreeMap::new(),
            place: Place::UsersFolder,
            origin: None,
            good: None,
            start_branch: project.repository().and_then(Repository::branch),
            opens_pull_request: false,
        })
    }

    /// Validates the settings of a new or resumed run. Returns every agent that takes part, starting with a fixer.
    pub fn check_settings(project: &Project, settings: &Settings, access: Access) -> Result<Vec<Box<dyn Agent>>> {
        refuse_inside_a_run()?;
        check_attempts(settings)?;
        let mut agents = Vec::new();
        for fixer in settings.for_each_fixer() {
            agents.push(check_agent(project, &fixer, access)?);
            agents.extend(check_reviewer(project, &fixer)?);
        }
        check_testing(project, settings)?;
        if access == Access::Edit {
            check_suite(project, settings)?;
        }
        Ok(agents)
    }

    /// Checks that the run will be able to commit or create its branch, before any turn is paid for. `alternative`
    /// tells the user how to run without committing.
    pub fn check_commit(project: &Project, settings: &Settings, alternative: &str) -> Result<()> {
        if settings.branch {
            let ready = project.repository_for("--branch")?.check_ready_to_branch();
            return ready
                .map_err(|error| anyhow!("cannot create a branch: {error:#}; or use --isolate without --branch"));
        }
        if !settings.commit || settings.no_git {
            return Ok(());
        }
        project
            .repository_for("--commit")?
            .check_ready_to_commit()
            .map_err(|error| anyhow!("cannot commit: {error:#}; or {alternative}"))
    }

    /// Makes the runs work in private copies if the settings ask for isolation or for several attempts.
    pub fn with_isolation(mut self) -> Result<Self> {
        let settings = self.settings();
        if settings.isolate {
            let purpose = "a private copy delivers its changes through snapshots";
            ensure!(!settings.no_git, "{purpose}, which --no-git turns off; remove --no-git, or add --no-isolate");
            ensure!(git_is_installed(), "{purpose}, which need git; install it, or add --no-isolate");
            ensure!(
                settings.context != Context::Continue || settings.jobs.is_none_or(|Count(jobs)| jobs == 1),
                "with --context continue, parallel runs would join each other's conversations; remove that option"
            );
        }
        if settings.isolate || settings.attempt_count() > 1 {
            self.place = Place::PrivateCopy;
        }
        Ok(self)
    }

    pub fn with_good_revision(mut self, good: GoodRevision) -> Result<Self> {
        ensure!(!self.settings().no_git, "--good works in a private copy, which needs snapshots; remove --no-git");
        self.good = Some(good);
        Ok(self)
    }

    pub fn opening_pull_request(mut self) -> Self {
        self.opens_pull_request = true;
        self
    }

    pub fn place(&self) -> Place {
        self.place
    }

    pub fn with_origin(mut self, origin: Option<Origin>) -> Self {
        self.origin = origin;
        self
    }

    /// Sets the suites. `detect` is called only if the settings neither name a suite nor turn suites off.
    pub fn with_suites(mut self, detect: impl FnOnce() -> DetectedSuites) -> Self {
        self.suites = self.settings.suites_or(|| {
            let detected = detect();
            self.named_suites = detected.named;
            detected.commands
        });
        self
    }

    /// Adds prompts to those that are stored in the run's header.
    pub fn with_prompts(mut self, prompts: BTreeMap<String, String>) -> Self {
        self.prompts.extend(prompts);
        self
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn log_dir(&self) -> &Path {
        &self.log_dir
    }

    pub fn header(&self, id: &RunId, task: Task) -> Header {
        let config = self.clone();
        let mut suites = config.suites.into_iter();
        Header {
            id: id.clone(),
            task,
            root: Some(config.root),
            dir: config.dir,
            log_dir: config.log_dir,
            settings: config.settings,
            suite: suites.next(),
            other_suites: suites.collect(),
            named_suites: config.named_suites,
            agent: config.agents.name,
            reports_cost: config.agents.reports_cost,
            instructions: config.instructions,
            prompts: config.prompts,
            queue: Vec::new(),
            place: config.place,
            origin: config.origin,
            attempt: None,
            good: config.good,
            start_branch: config.start_branch,
            opens_pull_request: config.opens_pull_request,
        }
    }
}

fn refuse_inside_a_run() -> Result<()> {
    let id = std::env::var_os(RUN_VARIABLE).unwrap_or_default();
    ensure!(
        id.is_empty(),
        "daveloop will not start inside its own run ({}={}); fix the bug directly",
        RUN_VARIABLE,
        id.display()
    );
    Ok(())
}

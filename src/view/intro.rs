//! The banner and run info with which the live view opens.

use std::path::Path;

use super::facts::Facts;
use super::paint::Tone;
use super::paths;
use super::screen::Screen;
use crate::model::github::ReportSource;
use crate::model::header::{Task, VerifyTask};
use crate::model::isolation::{CopyForm, CopyPlace};
use crate::model::settings::Settings;
use crate::model::state::State;
use crate::model::text;
use crate::model::turn::Payer;
use crate::model::units::Count;

const MAX_SUITES: usize = 5;
const MAX_LINES: usize = 12;
const MAX_LINE_WIDTH: usize = 400;

const BANNER: [&str; 5] = [
    "######    #####   ##   ##  #######  ##       #####    #####   ###### ",
    "##   ##  ##   ##  ##   ##  ##       ##      ##   ##  ##   ##  ##   ##",
    "##   ##  #######  ##   ##  #####    ##      ##   ##  ##   ##  ###### ",
    "##   ##  ##   ##   ## ##   ##       ##      ##   ##  ##   ##  ##     ",
    "######   ##   ##    ###    #######  #######  #####    #####   ##     ",
];

/// Shows the banner, if the screen is a terminal that is wide enough.
pub fn show_banner(screen: &Screen) {
    let indent = "  ";
    if screen.room(indent.len()).is_some_and(|room| room >= BANNER[0].len()) {
        screen.blank();
        for row in BANNER {
            screen.line(&[(Tone::Plain, indent), (Tone::Active, row.trim_end())]);
        }
    }
}

pub fn show(screen: &Screen, state: &State, here: &Path) {
    show_title_and_facts(screen, tagline(&state.header.task), &facts(screen, state, here));
}

/// Shows the intro of a queue whose runs work in parallel. `state` can belong to any of them.
pub fn show_queue(screen: &Screen, state: &State, jobs: usize) {
    show_banner(screen);
    let mut facts = Facts::default();
    facts.text("Queue", format!("{}, {jobs} at a time", text::count(state.header.queue.len(), "bug")));
    facts.unwrapped("Directory", paths::shortened(&state.header.dir, screen));
    if let Some(copy) = &state.copy {
        let form = match copy.form {
            CopyForm::Mount => "a private copy for each bug, mounted at the project's own path",
            CopyForm::Plain => "a private, plain copy for each bug, in a separate folder",
        };
        facts.text("Isolation", form);
    }
    add_agent(&mut facts, state);
    if let Some(check) = &state.settings().check {
        facts.text("Check", check);
    }
    add_suites(&mut facts, state);
    add_reviewer(&mut facts, state);
    add_sandbox(&mut facts, state);
    show_title_and_facts(screen, tagline(&state.header.task), &facts);
}

pub fn show_title_and_facts(screen: &Screen, tagline: &str, facts: &Facts) {
    let version_and_tagline = format!("{} · {tagline}", env!("CARGO_PKG_VERSION"));
    screen.blank();
    screen.line(&[(Tone::Active, "◆ "), (Tone::Strong, "daveloop "), (Tone::Detail, &version_and_tagline)]);
    screen.blank();
    facts.show(screen);
    screen.blank();
}

/// Describes the model, payer and default cost cap. `None` until the agent has started and reported its model.
pub fn connection(state: &State) -> Option<String> {
    let mut words = state.model.clone()?;
    if let Some(payer) = state.payer {
        words += &format!(", {}", paid_by(payer));
    }
    if let Some(cap) = state.default_cap() {
        words += &format!(", capped at {cap}{}", condition_of_default_cap(state));
    }
    Some(words)
}

fn tagline(task: &Task) -> &'static str {
    match task {
        Task::Fix { .. } => "fixes the bug, then proves it",
        Task::Sweep(_) => "sweep: scan, fix, break, test",
        Task::Script(_) => "script: run, repair, run again",
        Task::Verify(_) => "verify: is this change a proven fix?",
        Task::Init => "init: studying the project",
    }
}

fn facts(screen: &Screen, state: &State, here: &Path) -> Facts {
    let mut facts = Facts::default();
    facts.text("Run", run(state));
    facts.unwrapped("Directory", paths::shortened(&state.header.dir, screen));
    match &state.copy {
        _ if state.header.has_attempts() => {}
        Some(CopyPlace { form: CopyForm::Mount, .. }) => {
            facts.text("Isolation", "a private copy, mounted at the project's own path");
        }
        Some(CopyPlace { form: CopyForm::Plain, path }) => {
            facts.text("Isolation", format!("a private, plain copy in {}", paths::shortened(path, screen)));
        }
        None => {}
    }
    match &state.header.task {
        Task::Fix { bug, source } => {
            add_agent(&mut facts, state);
            if state.follow_up.is_none() {
                facts.text("Prompt", prompt(state, here));
            }
            match &state.settings().check {
                Some(check) => facts.text("Check", check),
                None => facts.text("Check", "none; the agent must reproduce the bug"),
            }
            add_suites(&mut facts, state);
            add_reviewer(&mut facts, state);
            if let Some(good) = &state.header.good {
                facts.text("Last good", format!("{} ({:.7})", good.name, good.commit));
            }
            add_sandbox(&mut facts, state);
            match source {
                Some(ReportSource::Issue { url, .. }) => facts.link("Issue", url),
                Some(ReportSource::WorkflowRun { url }) => facts.link("Failed run", url),
                None => {}
            }
            if !bug.is_empty() && state.follow_up.is_none() {
                facts.text("Bug", first_lines(bug));
            }
        }
        Task::Verify(task) => {
            add_verify_task(&mut facts, task, state);
            add_suites(&mut facts, state);
            add_reviewer(&mut facts, state);
            add_sandbox(&mut facts, state);
        }
        Task::Sweep(_) => {
            add_agent(&mut facts, state);
            add_suites(&mut facts, state);
            add_sandbox(&mut facts, state);
        }
        Task::Script(script) => {
            add_agent(&mut facts, state);
            facts.text("Program", &script.name);
            facts.text("Protection", &script.protection);
        }
        Task::Init => {
            add_agent(&mut facts, state);
            add_sandbox(&mut facts, state);
        }
    }
    facts
}

fn run(state: &State) -> String {
    let header = &state.header;
    let mut words = header.id.to_string();
    if let Some(position) = header.queue.iter().position(|id| *id == header.id) {
        words += &format!(", bug {} of {}", position + 1, header.queue.len());
    }
    if state.follow_up.is_some() {
        words += ", follow-up";
    } else if state.starts > 1 {
        words += ", resumed";
    }
    words
}

fn add_verify_task(facts: &mut Facts, task: &VerifyTask, state: &State) {
    facts.text("Base", format!("{} ({:.7})", task.base, task.base_commit));
    if let Some(check) = &state.settings().check {
        facts.text("Check", check);
    }
    if let Some(reproduction) = &task.reproduction {
        facts.text("Reproduction", reproduction);
    }
}

/// Adds the agent, the attempts and the limits.
fn add_agent(facts: &mut Facts, state: &State) {
    let settings = state.settings();
    let mut agent = settings.with_model(settings.agent_command.as_ref().unwrap_or(&state.header.agent));
    if let Some(payer) = state.payer {
        agent += &format!(", {}", paid_by(payer));
    }
    if state.header.has_attempts() && !settings.attempt_with.is_empty() {
        agent = text::list(&settings.attempt_with, settings.attempt_count() as usize);
    }
    facts.text("Agent", agent);
    if state.header.has_attempts() {
        let then =
            if state.header.delivery().reaches_users_folder() { "; the winner is applied to your folder" } else { "" };
        facts.text("Attempts", format!("{} side by side, each in a private copy{then}", settings.attempt_count()));
    }
    facts.text("Limits", limits(state));
}

fn add_reviewer(facts: &mut Facts, state: &State) {
    let settings = state.settings();
    if !settings.review {
        return;
    }
    match &settings.review_with {
        Some(choice) => facts.text("Reviewer", choice),
        None if state.header.task.has_agent() => facts.text("Reviewer", "the same agent, in a fresh conversation"),
        None => facts.text("Reviewer", settings.with_model(&state.header.agent)),
    }
}

fn paid_by(payer: Payer) -> &'static str {
    match payer {
        Payer::ApiKey => "paid by API key",
        Payer::Subscription => "paid by subscription",
        Payer::ExtraUsage => "paid as extra usage, beyond the subscription",
    }
}

/// The caveat to add to the default cap while the payer is unknown. A subscription is detected only at the model's
/// first reply.
fn condition_of_default_cap(state: &State) -> &'static str {
    if state.payer.is_none() { " unless a subscription pays" } else { "" }
}

fn limits(state: &State) -> String {
    let settings = state.settings();
    let Count(max_iterations) = settings.max_iterations;
    let mut words = if state.flow.sweep().is_some() {
        format!("{}, {} per phase", text::count(max_iterations, "round"), settings.timeout)
    } else {
        format!("{} of {}", text::count(max_iterations, "iteration"), settings.timeout)
    };
    if let Some(cap) = settings.cost_cap() {
        words += &format!(", {cap}");
    } else if let Some(cap) = state.default_cap() {
        words += &format!(", {cap}{}", condition_of_default_cap(state));
    }
    if let Some(time) = settings.max_time {
        words += &format!(", {time} in total");
    }
    words
}

fn prompt(state: &State, here: &Path) -> String {
    // Templates in a folder belong to the other commands.
    let has_own_template = state.header.prompts.keys().any(|name| !name.contains('/'));
    let source = if has_own_template { "the project's own" } else { "built in" };
    match &state.settings().instructions {
        Some(file) => format!("{source}, plus {}", paths::relative(file, here)),
        None => source.into(),
    }
}

fn add_suites(facts: &mut Facts, state: &State) {
    let suites = state.header.suites();
    if suites.is_empty() {
        facts.text("Suite", if state.settings().no_suite { "off" } else { "none found; --suite sets one" });
    }
    for suite in suites.iter().take(MAX_SUITES) {
        facts.text("Suite", suite);
    }
    if suites.len() > MAX_SUITES {
        facts.text("Suite", format!("and {} more, which `daveloop doctor` lists", suites.len() - MAX_SUITES));
    }
    add_setup_commands(facts, state.settings());
}

pub fn add_setup_commands(facts: &mut Facts, settings: &Settings) {
    if let Some(build) = &settings.build {
        facts.text("Build", build);
    }
    if let Some(reset) = &settings.reset {
        facts.text("Reset", reset);
    }
    if let Some(serve) = &settings.serve {
        facts.text("Server", serve);
    }
}

fn add_sandbox(facts: &mut Facts, state: &State) {
    if state.settings().sandbox {
        facts.text("Sandbox", "no network or Unix sockets, and no writes outside the project");
    }
}

/// The start of a bug report or of a message, with a count of the lines that are left out.
pub fn first_lines(words: &str) -> String {
    let mut shown = Vec::new();
    for line in words.lines().take(MAX_LINES) {
        shown.push(text::clip(line, MAX_LINE_WIDTH).into_owned());
    }
    let left_out = words.lines().count() - shown.len();
    if left_out > 0 {
        shown.push(format!("… and {}", text::count(left_out, "more line")));
    }
    shown.join("\n")
}

//! The banner and run info with which the live view opens.

use std::path::Path;

use super::ending::Facts;
use super::verdict::show_facts;
use super::{Screen, Tone};
use crate::model::settings::Task;
use crate::model::state::State;
use crate::model::text;
use crate::model::turn::Payer;

const BUG_LINES: usize = 12;

pub fn show(screen: &Screen, state: &State, here: &Path) {
    let (header, settings) = (&state.header, state.settings());
    let motto = match header.task {
        Task::Fix { .. } => "fixes the bug, then proves it",
        Task::Sweep(_) => "sweep: scan, fix, break, test",
        Task::Script(_) => "script: run, repair, run again",
        Task::Verify(_) => "verify: is this change a proven fix?",
        Task::Init => "init: studying the project",
    };
    screen.blank();
    screen.line(&[
        (Tone::Active, "◆ "),
        (Tone::Strong, "daveloop "),
        (Tone::Detail, &format!("{} · {motto}", env!("CARGO_PKG_VERSION"))),
    ]);
    screen.blank();

    let mut facts = Facts::default();
    let place = header
        .queue
        .iter()
        .position(|id| *id == header.id)
        .map(|at| format!(", bug {} of {}", at + 1, header.queue.len()));
    facts.text(
        "Run",
        format!("{}{}{}", header.id, place.unwrap_or_default(), if state.starts > 1 { ", resumed" } else { "" }),
    );
    facts.code("Directory", header.dir.display());
    let agent = settings.agent_command.as_ref().unwrap_or(&header.agent);
    facts.text(
        "Agent",
        [Some(agent.clone()), settings.model.clone(), payer(state)]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(", "),
    );
    facts.text("Limits", limits(state));
    if let Task::Script(script) = &header.task {
        facts.text("Program", &script.name);
        facts.text("Protection", &script.protection);
    } else if !matches!(header.task, Task::Init) {
        let custom = header.prompts.keys().any(|name| !name.contains('/'));
        let extra = settings.instructions.as_ref().map(|file| format!(", plus {}", relative(file, here)));
        if matches!(header.task, Task::Fix { .. }) {
            facts.text(
                "Prompt",
                format!("{}{}", if custom { "the project's own" } else { "built in" }, extra.unwrap_or_default()),
            );
            facts.text(
                "Check",
                settings.check.as_ref().map_or("none; the agent must reproduce the bug".into(), ToString::to_string),
            );
        }
        facts.text(
            "Suite",
            header.suite.as_deref().unwrap_or(if settings.no_suite { "off" } else { "none found; --suite sets one" }),
        );
    }
    if settings.sandbox && !matches!(header.task, Task::Script(_)) {
        facts.text("Sandbox", "no network, and no writes outside the project");
    }
    let lines: Vec<_> = header.bug().lines().collect();
    if !lines.is_empty() {
        let shown = lines.iter().take(BUG_LINES).map(|line| text::clip(&screen.masked(line), 400).into_owned());
        let more =
            (lines.len() > BUG_LINES).then(|| format!("… and {}", text::count(lines.len() - BUG_LINES, "more line")));
        facts.text("Bug", shown.chain(more).collect::<Vec<_>>().join("\n"));
    }
    show_facts(screen, &facts);
    screen.blank();
}

/// What only the agent could tell, once it has started.
pub fn connection(state: &State) -> Option<String> {
    let cap = state.default_cap().map(|cap| format!("capped at {cap}"));
    let known: Vec<_> = [state.model.clone(), payer(state), cap].into_iter().flatten().collect();
    state.model.is_some().then(|| known.join(", "))
}

fn payer(state: &State) -> Option<String> {
    state.payer.map(|payer| if payer == Payer::ApiKey { "paid by API key" } else { "paid by subscription" }.into())
}

fn limits(state: &State) -> String {
    let settings = state.settings();
    let most = match state.header.task {
        Task::Sweep(_) => format!("{}, {} a phase", text::count(settings.max_iterations.0, "round"), settings.timeout),
        _ => format!("{} of {}", text::count(settings.max_iterations.0, "iteration"), settings.timeout),
    };
    let cost = settings.cost_cap().or(state.default_cap()).map(|cap| format!(", {cap}"));
    let time = settings.max_time.map(|time| format!(", {time} in all"));
    most + &cost.unwrap_or_default() + &time.unwrap_or_default()
}

pub fn relative(path: &Path, here: &Path) -> String {
    match path.strip_prefix(here) {
        Ok(below) if below.as_os_str().is_empty() => ".".into(),
        below => below.unwrap_or(path).display().to_string(),
    }
}

//! One self-contained page about a run. It has no scripts, and every value is escaped by the template engine.

use anyhow::Result;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, UndefinedBehavior};
use serde::Serialize;
use serde_json::Value;

use super::chart::{self, Chart};
use super::ending;
use super::facts::Facts;
use super::headline::Headline;
use super::narrative::{self, TimelineStep};
use super::next_steps::next_steps;
use super::paint::Tone;
use crate::model::agent_message::Section;
use crate::model::secrets::Secrets;
use crate::model::state::State;
use crate::model::{claim, text};

const MAX_DIFF_BYTES: usize = 1 << 20;
const MAX_BUG_BYTES: usize = 64 << 10;

/// The variables of `page.html`.
#[derive(Serialize)]
struct HtmlPage<'a> {
    id: &'a str,
    title: String,
    /// Empty for a run without an agent.
    agent: &'a str,
    tone: Tone,
    headline: String,
    facts: Facts,
    bug: &'a str,
    account: Vec<Section>,
    findings: Vec<FindingItem>,
    charts: Vec<Chart>,
    trail: Vec<TimelineStep>,
    diff: Vec<DiffLine<'a>>,
    logs: &'a [String],
}

#[derive(Serialize)]
struct FindingItem {
    text: String,
    state: String,
}

#[derive(Serialize)]
struct DiffLine<'a> {
    class: &'static str,
    text: &'a str,
}

/// Renders the run's page. `logs` holds the log of each iteration, in order.
pub fn page(state: &State, diff: &str, logs: &[String], secrets: &Secrets) -> Result<String> {
    let headline = Headline::of(state);
    let bug = text::excerpt(state.header.bug(), MAX_BUG_BYTES);
    let diff = secrets.mask(diff);
    let diff = text::excerpt(&diff, MAX_DIFF_BYTES);
    let mut facts = ending::facts(state);
    facts.append(next_steps(state, None));
    facts.warnings(&state.all_warnings());
    let page = HtmlPage {
        id: &state.header.id,
        title: state.header.title(),
        agent: state.model.as_ref().unwrap_or(&state.header.agent),
        tone: headline.tone,
        headline: headline.words,
        facts,
        bug: &bug,
        account: claim::closing_account(state),
        findings: findings(state),
        charts: chart::charts(state),
        trail: narrative::timeline(state),
        diff: diff.lines().map(|line| DiffLine { class: diff_class(line), text: line }).collect(),
        logs,
    };
    render(&page, secrets)
}

fn render(page: &HtmlPage, secrets: &Secrets) -> Result<String> {
    let mut variables = serde_json::to_value(page)?;
    clean_every_string(&mut variables, secrets);
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::Html);
    Ok(environment.render_str(include_str!("page.html"), Serde(variables))?)
}

fn clean_every_string(value: &mut Value, secrets: &Secrets) {
    match value {
        Value::String(string) => *string = secrets.mask(&text::clean(string)).into_owned(),
        Value::Array(items) => {
            for item in items {
                clean_every_string(item, secrets);
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                clean_every_string(field, secrets);
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

fn findings(state: &State) -> Vec<FindingItem> {
    let Some(sweep) = state.flow.sweep() else { return Vec::new() };
    let mut items = Vec::new();
    for finding in &sweep.findings {
        items.push(FindingItem { text: finding.to_string(), state: finding.state.to_string() });
    }
    items
}

/// The CSS class for a line of a diff.
fn diff_class(line: &str) -> &'static str {
    if line.starts_with("diff ") {
        "file"
    } else if line.starts_with("+++") || line.starts_with("---") || line.starts_with("index ") {
        "meta"
    } else if line.starts_with("@@") {
        "hunk"
    } else if line.starts_with('+') {
        "add"
    } else if line.starts_with('-') {
        "del"
    } else {
        "same"
    }
}

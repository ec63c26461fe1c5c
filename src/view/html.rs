//! One self-contained page about a run. It has no scripts, and every value is escaped by the template engine.

use anyhow::Result;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, UndefinedBehavior};
use serde_json::{Value, json};

use super::{ending, markdown};
use crate::model::evidence::{Proof, Score, Verdict};
use crate::model::secrets::Secrets;
use crate::model::state::{State, Turn};
use crate::model::text;
use crate::model::units::Dollars;

const LONGEST_DIFF: usize = 1 << 20;
/// The chart's plotting area, in the units of its `viewBox`.
const PLOT: (f64, f64) = (380.0, 110.0);

/// `logs` are the iterations' logs, in order.
pub fn page(state: &State, diff: &str, logs: &[String], secrets: &Secrets) -> Result<String> {
    let (tone, headline) = ending::headline(state);
    let facts = ending::facts(state).0.into_iter().chain(ending::next_steps(state, "").0);
    let diff = text::excerpt(diff, LONGEST_DIFF);
    let kind = |line: &str| {
        let starts = [
            ("diff ", "file"),
            ("+++", "meta"),
            ("---", "meta"),
            ("index ", "meta"),
            ("@@", "hunk"),
            ("+", "add"),
            ("-", "del"),
        ];
        starts.iter().find(|(start, _)| line.starts_with(start)).map_or("same", |found| found.1)
    };
    let mut values = json!({
        "id": state.header.id,
        "title": state.header.title(),
        "agent": state.model.as_ref().unwrap_or(&state.header.agent),
        "tone": format!("{tone:?}").to_lowercase(),
        "headline": headline,
        "facts": facts.map(|fact| json!([fact.label, fact.value, fact.is_code])).collect::<Value>(),
        "warnings": state.warnings,
        "bug": text::excerpt(state.header.bug(), 64 << 10),
        "account": markdown::closing_account(state),
        "findings": state.flow.sweep().into_iter().flat_map(|sweep| &sweep.findings).map(|it| json!([it.to_string(), it.state.to_string()])).collect::<Value>(),
        "charts": charts(state),
        "trail": markdown::trail(state),
        "diff": diff.lines().map(|line| json!([kind(line), line])).collect::<Value>(),
        "logs": logs,
    });
    clean(&mut values, secrets);
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::Html);
    Ok(environment.render_str(include_str!("page.html"), Serde(values))?)
}

fn clean(value: &mut Value, secrets: &Secrets) {
    match value {
        Value::String(string) => *string = secrets.mask(&text::clean(string)).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(|value| clean(value, secrets)),
        Value::Object(fields) => fields.values_mut().for_each(|value| clean(value, secrets)),
        _ => {}
    }
}

fn charts(state: &State) -> Vec<Value> {
    // A command without per-test results counts as one test.
    let failing = |score: Score| f64::from(score.tests.map_or(0, |tests| tests.failed).max((!score.passed()).into()));
    let contrast = |turn: &'_ Turn| match &turn.verdict {
        Some(Verdict::Accepted(evidence)) => match &evidence.proof {
            Proof::Verified(contrast) | Proof::Reproduced(contrast) => Some((contrast.before, contrast.after)),
            Proof::Unverified { .. } => None,
        },
        _ => None,
    };
    let iterations: Vec<_> = state.turns.chunk_by(|a, b| a.iteration == b.iteration).collect();
    let start =
        state.flow.baseline().map(|it| it.trial.score()).or_else(|| Some(state.turns.iter().find_map(contrast)?.0));
    let after = |turns: &[Turn]| {
        turns.iter().find_map(|turn| contrast(turn).map(|it| it.1).or(Some(turn.check.as_ref()?.score)))
    };
    let label = |turns: &[Turn]| turns[0].iteration.to_string();
    let tests = [("start".into(), start.map(failing))]
        .into_iter()
        .chain(iterations.iter().map(|it| (label(it), after(it).map(failing))));
    let cost = |turns: &[Turn]| state.header.reports_cost.then(|| turns.iter().map(|turn| turn.usage.cost_usd).sum());
    let costs = iterations.iter().map(|turns| (label(turns), cost(turns)));
    let tests = chart("Failing tests", "tests", tests.collect(), |count| count.to_string());
    [tests, chart("Cost", "cost", costs.collect(), |dollars| Dollars(dollars).to_string())]
        .into_iter()
        .flatten()
        .collect()
}

/// A point that is `None` was not measured, and has no bar.
fn chart(title: &str, class: &str, points: Vec<(String, Option<f64>)>, format: fn(f64) -> String) -> Option<Value> {
    let highest = points.iter().filter_map(|point| point.1).reduce(f64::max)?.max(f64::MIN_POSITIVE);
    let (step, every) = (PLOT.0 / points.len() as f64, points.len().div_ceil(10));
    let bars = points.iter().enumerate().map(|(at, (label, value))| {
        let (height, width, middle) = (value.map_or(0.0, |value| (value / highest * PLOT.1).max(1.5)), (step * 0.6).min(44.0), step * (at as f64 + 0.5));
        let value = value.map_or("–".into(), format);
        json!({"middle": middle, "width": width, "height": height, "label": label, "value": value, "labelled": at % every == 0})
    });
    Some(json!({"title": title, "class": class, "bars": bars.collect::<Value>()}))
}

//! A run's summary, ready to paste into a pull request. Outside text never becomes markup in it.

use super::escape::{code_span, escape};
use super::facts::{Fact, FactKind};
use super::headline::Headline;
use super::next_steps::next_steps;
use super::{ending, narrative};
use crate::model::flow::FlowState;
use crate::model::state::State;
use crate::model::sweep::Finding;
use crate::model::text;

const LONGEST_DIFF: usize = 40 << 10;
const LONGEST_BUG: usize = 8 << 10;

pub fn summary(state: &State, diff: &str) -> String {
    let title = state.header.title();
    let bug = state.header.bug();
    let mut facts = ending::facts(state);
    facts.append(next_steps(state, None));

    let mut document = Document::default();
    document.block(format!("# {}", escape(&title)));
    document.block(format!("**{}**", Headline::of(state).words));
    document.block(list(facts.iter().map(fact)));
    document.section("Warnings", &escaped_list(&state.warnings));
    if !bug.is_empty() && bug.trim() != title {
        document.section("The bug", &text::fenced(&text::excerpt(bug, LONGEST_BUG), "text"));
    }
    for section in narrative::closing_account(state) {
        document.section(section.heading, &escape(&section.text));
    }
    if let Some(sweep) = state.flow.sweep() {
        document.section("Findings", &list(sweep.findings.iter().map(finding)));
    }
    if !diff.is_empty() {
        document.section("Changes", &text::fenced(&text::excerpt(diff, LONGEST_DIFF), "diff"));
    }
    document.section("How it went", &trail(state));
    document.block(signature(state));
    text::clean(&document.into_text()).into_owned()
}

/// One item of a list, for where the whole summary has no room.
pub fn brief(state: &State) -> String {
    let header = &state.header;
    let file = code_span(&header.summary_path().file_name().unwrap_or_default().to_string_lossy());
    format!("- **{}** {}. The rest is in {file}.", Headline::of(state).words, escape(&header.title()))
}

/// Blocks of Markdown, which empty lines set apart.
#[derive(Default)]
struct Document {
    blocks: Vec<String>,
}

impl Document {
    fn block(&mut self, block: String) {
        self.blocks.push(block);
    }

    /// A section with an empty body is left out.
    fn section(&mut self, heading: &str, body: &str) {
        if !body.is_empty() {
            self.block(format!("## {heading}\n\n{body}"));
        }
    }

    fn into_text(self) -> String {
        self.blocks.join("\n\n")
    }
}

fn fact(fact: &Fact) -> String {
    let label = fact.label;
    match fact.kind {
        FactKind::Text | FactKind::Warning => format!("**{label}:** {}", escape(&fact.value)),
        FactKind::Code => format!("**{label}:** {}", code_span(&fact.value)),
        FactKind::Output => format!("**{label}:**\n{}", text::fenced(&fact.value, "text")),
    }
}

fn finding(finding: &Finding) -> String {
    format!("{} ({})", escape(&finding.to_string()), escape(&finding.state.to_string()))
}

fn trail(state: &State) -> String {
    let mut document = Document::default();
    for step in narrative::trail(state) {
        document.block(format!("**{}**", step.title));
        document.block(escaped_list(&step.notes));
    }
    document.into_text()
}

fn signature(state: &State) -> String {
    let id = &state.header.id;
    if let FlowState::Verify(_) = state.flow {
        return format!("*daveloop run {id}.*\n");
    }
    let agent = state.model.as_ref().unwrap_or(&state.header.agent);
    format!("*daveloop run {id}, with {}.*\n", escape(agent))
}

fn escaped_list(items: &[String]) -> String {
    list(items.iter().map(|item| escape(item)))
}

/// The later lines of an item are indented, which keeps them inside it.
fn list(items: impl Iterator<Item = String>) -> String {
    let bullets: Vec<_> = items.map(|item| format!("- {}", item.replace('\n', "\n  "))).collect();
    bullets.join("\n")
}

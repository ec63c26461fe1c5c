//! A run in Markdown, for a reviewer: its summary, and the body of its pull request.
//!
//! Outside text never becomes markup here.

use super::escape::{code_span, escape};
use super::evidence::{self, Reader};
use super::facts::{FactKind, Facts};
use super::headline::Headline;
use super::next_steps::next_steps;
use super::{ending, narrative};
use crate::model::flow::FlowState;
use crate::model::github::{ReportSource, without_closing_words};
use crate::model::local_paths::{LocalPaths, without_scratch_files};
use crate::model::state::State;
use crate::model::{claim, text};

const LONGEST_DIFF: usize = 40 << 10;
const LONGEST_BUG: usize = 8 << 10;
/// GitHub refuses a body of more than 65,536 characters.
const LONGEST_BODY: usize = 60_000;
const WIDEST_TITLE: usize = 200;

pub fn summary(state: &State, diff: &str, paths: &LocalPaths) -> String {
    let agents_title = if state.has_succeeded() && state.flow.fix().is_some() { claim::title(state) } else { None };
    let title = agents_title.unwrap_or_else(|| state.header.title());

    let mut document = Document::new(paths, Reader::User);
    document.block(format!("# {}", document.words(&text::headline(&title, WIDEST_TITLE))));
    document.block(format!("**{}**", Headline::of(state).words));
    document.section("Evidence", &document.facts(&evidence::facts(state, Reader::User)));
    // A warning may say where a copy of the user's work is, so its paths stay.
    document.section("Warnings", &list(state.all_warnings().iter().map(|warning| escape(warning))));
    document.add_account(state);
    let bug = state.header.bug();
    if bug.trim() != title {
        document.section("The bug", &fenced_excerpt(&paths.hide(bug), LONGEST_BUG, "text"));
    }
    document.block(link_to_source(state, None));
    document.section("Changes", &fenced_excerpt(diff, LONGEST_DIFF, "diff"));
    document.section("How it went", &trail(state, paths));
    let mut about_the_run = ending::beside_the_evidence(state);
    if state.exit_status() != 0 {
        about_the_run.append(next_steps(state, None));
    }
    document.section("The run", &document.facts(&about_the_run));
    document.block(signature(state));
    document.into_text() + "\n"
}

/// `repository_url` is where the pull request is opened.
pub fn pull_request_body(state: &State, paths: &LocalPaths, repository_url: &str) -> String {
    let mut document = Document::new(paths, Reader::Reviewer);
    if !state.is_green() {
        document.block(format!("**{}**", Headline::of(state).words));
        let cause = if state.has_succeeded() { "of the doubts below" } else { "the run did not resolve the bug" };
        document.block(format!("This pull request is a draft because {cause}."));
    }
    document.section("Evidence", &document.facts(&evidence::facts(state, Reader::Reviewer)));
    if !state.uncommitted.is_empty() {
        document.block("The tests ran with uncommitted changes that are not on this branch.".into());
    }
    document.add_account(state);
    if state.header.source().is_none() && !state.header.bug().is_empty() {
        // The rest of a report may be a log that was never meant for others.
        document.section("The bug", &document.words(&state.header.title()));
    }
    let told = document.into_text();

    let mut document = Document::new(paths, Reader::Reviewer);
    document.block(without_closing_words(&text::excerpt(&told, LONGEST_BODY)).into_owned());
    document.block(link_to_source(state, Some(repository_url)));
    document.block(signature(state));
    document.into_text() + "\n"
}

/// One item of a list, for where the whole summary has no room.
pub fn brief(state: &State) -> String {
    let header = &state.header;
    let file = code_span(&header.summary_path().file_name().unwrap_or_default().to_string_lossy());
    format!("- **{}** {}. The full summary is in {file}.", Headline::of(state).words, escape(&header.title()))
}

/// Blocks of Markdown, which empty lines set apart.
struct Document<'a> {
    blocks: Vec<String>,
    paths: &'a LocalPaths,
    reader: Reader,
}

impl<'a> Document<'a> {
    fn new(paths: &'a LocalPaths, reader: Reader) -> Self {
        Self { blocks: Vec::new(), paths, reader }
    }

    /// An empty block is left out.
    fn block(&mut self, block: String) {
        if !block.is_empty() {
            self.blocks.push(block);
        }
    }

    /// A section with an empty body is left out.
    fn section(&mut self, heading: &str, body: &str) {
        if !body.is_empty() {
            self.block(format!("## {heading}\n\n{body}"));
        }
    }

    /// What the agent says of the cause and the fix, or what a sweep has found.
    fn add_account(&mut self, state: &State) {
        for section in narrative::closing_account(state) {
            self.section(section.heading, &self.words(&section.text));
        }
        if let Some(sweep) = state.flow.sweep() {
            let findings = sweep.findings.iter().map(|finding| self.words(&format!("{finding} ({})", finding.state)));
            self.section("Findings", &list(findings));
        }
    }

    fn facts(&self, facts: &Facts) -> String {
        let mut items = Vec::new();
        for fact in facts.iter() {
            let label = fact.label;
            let value = self.without_what_is_local(&fact.value);
            items.push(match fact.kind {
                FactKind::Text | FactKind::Warning | FactKind::Link => format!("**{label}:** {}", escape(&value)),
                FactKind::Code | FactKind::Place => format!("**{label}:** {}", code_span(&value)),
                FactKind::Output => format!("**{label}:**\n{}", text::fenced(&value, "text")),
            });
        }
        list(items.into_iter())
    }

    fn words(&self, outside_text: &str) -> String {
        escape(&self.without_what_is_local(outside_text))
    }

    fn without_what_is_local(&self, outside_text: &str) -> String {
        let words = self.paths.hide(outside_text);
        match self.reader {
            Reader::User => words,
            Reader::Reviewer => without_scratch_files(&words),
        }
    }

    fn into_text(self) -> String {
        text::clean(&self.blocks.join("\n\n")).into_owned()
    }
}

/// Empty for a report that did not come from GitHub. Only a fix closes its issue.
fn link_to_source(state: &State, repository_url: Option<&str>) -> String {
    match state.header.source() {
        Some(ReportSource::Issue { number, url }) => {
            let verb = if state.has_succeeded() { "Fixes" } else { "See" };
            let is_elsewhere = repository_url.is_some_and(|repository| *url != format!("{repository}/issues/{number}"));
            if is_elsewhere { format!("{verb} {url}") } else { format!("{verb} #{number}") }
        }
        Some(ReportSource::WorkflowRun { url }) => format!("The run that failed: {url}"),
        None => String::new(),
    }
}

fn fenced_excerpt(words: &str, limit: usize, language: &str) -> String {
    if words.is_empty() { String::new() } else { text::fenced(&text::excerpt(words, limit), language) }
}

fn trail(state: &State, paths: &LocalPaths) -> String {
    let mut document = Document::new(paths, Reader::User);
    for step in narrative::trail(state) {
        document.block(format!("**{}**", step.title));
        document.block(list(step.notes.iter().map(|note| document.words(note))));
    }
    document.into_text()
}

fn signature(state: &State) -> String {
    let id = &state.header.id;
    if let FlowState::Verify(_) = state.flow {
        return format!("*daveloop run {id}.*");
    }
    let agent = state.model.as_ref().unwrap_or(&state.header.agent);
    format!("*daveloop run {id}, with {}.*", escape(agent))
}

/// The later lines of an item are indented, which keeps them inside it.
fn list(items: impl Iterator<Item = String>) -> String {
    let bullets: Vec<_> = items.map(|item| format!("- {}", item.replace('\n', "\n  "))).collect();
    bullets.join("\n")
}

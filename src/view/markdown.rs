//! A run in Markdown, for a reviewer: its summary, and the body of its pull request.
//!
//! Untrusted text is always escaped, so that it cannot become markup.

use super::escape::{code_span, escape};
use super::evidence::{self, FactsAudience};
use super::facts::{FactKind, Facts};
use super::headline::Headline;
use super::next_steps::next_steps;
use super::{ending, narrative, template};
use crate::model::flow::FlowState;
use crate::model::github::{ReportSource, without_closing_words};
use crate::model::local_paths::{LocalPaths, without_scratch_files};
use crate::model::state::State;
use crate::model::{claim, text};

const MAX_DIFF_BYTES: usize = 40 << 10;
const MAX_BUG_BYTES: usize = 8 << 10;
/// GitHub refuses a body of more than 65,536 characters.
const MAX_BODY_BYTES: usize = 60_000;
const MAX_TITLE_WIDTH: usize = 200;

pub fn summary(state: &State, diff: &str, paths: &LocalPaths) -> String {
    let agents_title = if state.has_succeeded() && state.flow.fix().is_some() { claim::title(state) } else { None };
    let title = agents_title.unwrap_or_else(|| state.header.title());

    let mut document = Document::new(paths, FactsAudience::User);
    document.block(format!("# {}", document.sanitize(&text::headline(&title, MAX_TITLE_WIDTH))));
    document.block(format!("**{}**", Headline::of(state).words));
    document.section("Evidence", &document.facts(&evidence::facts(state, FactsAudience::User)));
    // Paths in warnings are not hidden, because a warning may say where a copy of the user's work is.
    document.section("Warnings", &list(state.all_warnings().iter().map(|warning| escape(warning))));
    document.add_account(state);
    let bug = state.header.bug();
    if bug.trim() != title {
        document.section("The bug", &fenced_excerpt(&paths.hide(bug), MAX_BUG_BYTES, "text"));
    }
    document.block(link_to_source(state, None));
    document.section("Changes", &fenced_excerpt(diff, MAX_DIFF_BYTES, "diff"));
    document.section("How it went", &timeline(state, paths));
    let mut about_the_run = ending::changes_and_cost(state);
    if state.exit_status() != 0 {
        about_the_run.append(next_steps(state, None));
    }
    document.section("The run", &document.facts(&about_the_run));
    document.block(signature(state));
    document.into_text() + "\n"
}

/// What the body of a pull request depends on, apart from its run.
pub struct PullRequestWording<'a> {
    pub paths: &'a LocalPaths,
    /// Replaces whatever must not be published in a text.
    pub hide_private: &'a dyn Fn(&str) -> String,
    /// The repository in which the pull request is opened.
    pub repository_url: &'a str,
    /// The project's template. Empty if it has none.
    pub template: &'a str,
}

pub fn pull_request_body(state: &State, wording: &PullRequestWording) -> String {
    let &PullRequestWording { paths, hide_private, repository_url, template } = wording;
    let mut document = Document { hide_private, ..Document::new(paths, FactsAudience::Reviewer) };
    if !state.is_green() {
        document.block(format!("**{}**", Headline::of_verdict(state).words));
        let cause = if state.has_succeeded() { "of the doubts below" } else { "the run did not resolve the bug" };
        document.block(format!("This pull request is a draft because {cause}."));
    }
    document.section("Evidence", &document.facts(&evidence::facts(state, FactsAudience::Reviewer)));
    document.add_account(state);
    if state.header.source().is_none() && !state.header.bug().is_empty() {
        // Only the title is included, because the rest of the report may be a private log.
        document.section("The bug", &document.sanitize(&state.header.title()));
    }
    let mut main_text = document.into_text();
    for section in template::missing_sections(template, &main_text) {
        main_text += &format!("\n\n{section}");
    }

    let mut document = Document::new(paths, FactsAudience::Reviewer);
    document.block(without_closing_words(&text::excerpt(&main_text, MAX_BODY_BYTES)).into_owned());
    document.block(link_to_source(state, Some(repository_url)));
    document.block(signature(state));
    document.into_text() + "\n"
}

/// A one-line summary as a list item, for use where the full summary does not fit.
pub fn brief(state: &State) -> String {
    let header = &state.header;
    let file = code_span(&header.summary_path().file_name().unwrap_or_default().to_string_lossy());
    format!("- **{}** {}. The full summary is in {file}.", Headline::of(state).words, escape(&header.title()))
}

/// A Markdown document, built from blocks that are separated by blank lines.
struct Document<'a> {
    blocks: Vec<String>,
    paths: &'a LocalPaths,
    hide_private: &'a dyn Fn(&str) -> String,
    audience: FactsAudience,
}

impl<'a> Document<'a> {
    fn new(paths: &'a LocalPaths, audience: FactsAudience) -> Self {
        Self { blocks: Vec::new(), paths, hide_private: &str::to_owned, audience }
    }

    /// Adds a block, unless it is empty.
    fn block(&mut self, block: String) {
        if !block.is_empty() {
            self.blocks.push(block);
        }
    }

    /// Adds a section, unless its body is empty.
    fn section(&mut self, heading: &str, body: &str) {
        if !body.is_empty() {
            self.block(format!("## {heading}\n\n{body}"));
        }
    }

    /// Adds the agent's account of the cause and the fix, or a sweep's findings.
    fn add_account(&mut self, state: &State) {
        for section in claim::closing_account(state) {
            self.section(section.heading, &self.sanitize(&section.text));
        }
        if let Some(sweep) = state.flow.sweep() {
            let findings =
                sweep.findings.iter().map(|finding| self.sanitize(&format!("{finding} ({})", finding.state)));
            self.section("Findings", &list(findings));
        }
    }

    fn facts(&self, facts: &Facts) -> String {
        let mut items = Vec::new();
        for fact in facts.iter() {
            let label = fact.label;
            let value = self.hide_local_paths(&fact.value);
            items.push(match fact.kind {
                FactKind::Text | FactKind::Warning | FactKind::Link => format!("**{label}:** {}", escape(&value)),
                FactKind::Code | FactKind::Unwrapped => format!("**{label}:** {}", code_span(&value)),
                FactKind::Output => format!("**{label}:**\n{}", text::fenced(&value, "text")),
            });
        }
        list(items.into_iter())
    }

    fn sanitize(&self, untrusted: &str) -> String {
        escape(&self.hide_local_paths(untrusted))
    }

    fn hide_local_paths(&self, untrusted: &str) -> String {
        let words = self.paths.hide(&(self.hide_private)(untrusted));
        match self.audience {
            FactsAudience::User => words,
            FactsAudience::Reviewer => without_scratch_files(&words),
        }
    }

    fn into_text(self) -> String {
        text::clean(&self.blocks.join("\n\n")).into_owned()
    }
}

/// Links to the issue or workflow run that the bug came from, or is empty if there is none. The link closes an issue
/// only if the run succeeded.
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

fn timeline(state: &State, paths: &LocalPaths) -> String {
    let mut document = Document::new(paths, FactsAudience::User);
    for step in narrative::timeline(state) {
        document.block(format!("**{}**", step.title));
        document.block(list(step.notes.iter().map(|note| document.sanitize(note))));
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

/// Formats a bullet list. An item's continuation lines are indented, so that they stay part of the item.
fn list(items: impl Iterator<Item = String>) -> String {
    let bullets: Vec<_> = items.map(|item| format!("- {}", item.replace('\n', "\n  "))).collect();
    bullets.join("\n")
}

//! Fills in the reviewer's prompt. It includes the report, the diff and the tests, but none of the fixer's reasoning.

use anyhow::Result;
use serde_json::json;

use crate::flows::provoke;
use crate::model::evidence::{Evidence, Proof};
use crate::model::header::Task;
use crate::model::review::UntestedHunks;
use crate::model::text;
use crate::run::Run;
use crate::run::records;
use crate::run::setup_prompt::describe_setup;
use crate::store::prompts::render;

const MAX_DIFF_BYTES: usize = 96 << 10;

pub fn for_reviewer(run: &Run<'_>, evidence: &Evidence, hunks: &UntestedHunks) -> Result<String> {
    let state = run.state();
    let header = &state.header;
    let diff = records::readable_patch(&run.session.project, state)?;
    let diff = run.recorder.secrets.mask(&diff);
    let values = json!({
        "bug": header.bug(),
        "guidance": state.user_messages,
        "check": header.settings.check.as_ref().map(ToString::to_string),
        "provoked": provoke::in_run::for_prompt(state),
        "reproduction": if let Proof::Reproduced(shown) = &evidence.proof { Some(&shown.command) } else { None },
        "reproduced_by": evidence.proof.before_and_after().map(|shown| text::list(&shown.tests_fixed, 20)),
        "old_commit": if let Task::Verify(task) = &header.task { Some(&task.base_commit) } else { state.start_commit.as_ref() },
        "suites": header.suites(),
        "conditions": describe_setup(header)?,
        "diff": text::excerpt(&diff, MAX_DIFF_BYTES),
        "diff_is_cut": diff.len() > MAX_DIFF_BYTES,
        "files": text::list(&state.files.iter().map(|file| &file.path).collect::<Vec<_>>(), 200),
        "untested_hunks": hunks.found.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"),
        "objections": state.reviews.objections().map(|objection| &objection.command).collect::<Vec<_>>(),
        "instructions": header.instructions,
    });
    render(&header.prompts, "review.md", values)
}

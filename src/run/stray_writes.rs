//! Notices when an agent in a plain copy may have written to the user's own folder. Only a sandbox would prevent that.

use anyhow::Result;

use super::Run;
use crate::model::agent_choice::AgentKind;
use crate::model::event::Sink;
use crate::model::isolation::CopyForm;
use crate::model::state::State;
use crate::snapshots::{Change, TreePath};
use crate::store::own_files::own_files;

/// Whether a tool call with this `target` names the user's folder, although the agent works in a plain copy.
pub(super) fn names_original(target: &str, run: &State) -> bool {
    match (&run.copy, &run.header.root) {
        (Some(copy), Some(root)) if copy.form == CopyForm::Plain => {
            target.replace(&*copy.path.to_string_lossy(), "").contains(&*root.to_string_lossy())
        }
        _ => false,
    }
}

impl Run<'_> {
    /// Names the user's files that were saved during the agent's turns, and keeps copies of their earlier versions.
    ///
    /// The user is expected to go on editing, so this is done only if one of the agent's tool calls named the user's
    /// folder, or if the agent does not show its tool calls.
    pub(super) fn report_stray_writes(&mut self) -> Result<()> {
        let (state, settings) = (self.state(), &self.header.settings);
        let in_plain_copy = state.copy.as_ref().is_some_and(|place| place.form == CopyForm::Plain);
        let shows_tool_calls = settings.agent_command.is_none() && settings.agent != AgentKind::Claw;
        let is_suspect = in_plain_copy && (self.recorder.agent_named_original || !shows_tool_calls);
        if !is_suspect {
            return Ok(());
        }
        let Some(first) = &state.first_snapshot else { return Ok(()) };
        let original = self.session.project.checkout_for(&self.header);
        let own = own_files(settings, &self.header.dir);
        let mut saved = original.saved_during(&state.turn_times)?;
        saved.retain(|path| !own.contains(&path.under(original.root())));
        if saved.is_empty() {
            return Ok(());
        }
        let (before, now) = (original.snapshots().files(&first.tree)?, original.capture(&saved)?);
        let revert = |path: TreePath| Change {
            from: now.get(&path).cloned(),
            to: before.get(&path).cloned(),
            path,
            ignored: false,
        };
        let reverts: Vec<_> = saved.into_iter().map(revert).filter(|change| change.from != change.to).collect();
        if reverts.is_empty() {
            return Ok(());
        }
        let mut message = format!(
            "These files in your own folder changed while the agent was working in the copy: {}. If you did not edit \
             them, the agent did.",
            Change::list_paths(&reverts)
        );
        if let Some(folder) = original.keep_results_of(&reverts)? {
            message += &format!(" Their earlier versions are in {}", folder.display());
        }
        self.warn(message);
        Ok(())
    }
}

//! What a run does differently when its lab is a private copy. In the user's folder, none of this does anything.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::project::Project;
use super::turn::AgentWorkplace;
use super::{Run, labs};
use crate::agent::OriginalProject;
use crate::lab::{Lab, LabCopy};
use crate::model::event::Sink;
use crate::model::evidence::DoubtKind;
use crate::model::header::Header;
use crate::model::isolation::CopyForm;
use crate::model::outcome::Ending;
use crate::model::text;
use crate::snapshots::Repository;
use crate::store::{files, lock, prompts};

/// What an agent needs in order to work in `lab`.
pub(super) fn agent_workplace(lab: &Lab, project: &Project, run: &Header) -> Result<AgentWorkplace> {
    let records_dir = &project.records_dir;
    let mut workplace = AgentWorkplace {
        path_mapping: lab.path_mapping().clone(),
        original: None,
        rules_file: records_dir.rules_file(&run.id),
        heartbeat_file: records_dir.heartbeat_file(&run.id),
        extra_rules: None,
    };
    if let Some(copy) = lab.copy() {
        let place = copy.place();
        if place.form == CopyForm::Plain {
            workplace.original = Some(OriginalProject {
                root: project.root.clone(),
                dir: run.dir.clone(),
                main_root: project.repository().map_or_else(|| project.root.clone(), Repository::main_root),
                folder_above_copy: copy.site().into(),
            });
        }
        let original = workplace.original.as_ref().map(|original| &original.root);
        let values = json!({"copy": place.path, "original": original});
        workplace.extra_rules = Some(prompts::render(&run.prompts, "copy.md", values)?);
        // A mounted copy hides the run's records, so the agent could not read its rules there.
        workplace.rules_file = copy.site().join("rules.md");
    }
    Ok(workplace)
}

impl Run<'_> {
    /// Finishes setting up the copy, and tells the user how it differs from their folder.
    pub(super) fn begin_in_copy(&mut self) {
        let Some(copy) = self.lab.copy() else { return };
        self.copy_long_texts(&self.lab);
        for note in &copy.notes {
            self.recorder.note(note.clone());
        }
        if self.recorder.state.trees.is_some() {
            self.recorder.note(
                "The private copy has the files as the run left them, without any edits that you have made since."
                    .into(),
            );
        }
        for warning in self.warnings_about(copy) {
            self.warn(warning);
        }
    }

    /// Copies into the copy the bug report and the user's messages that are too long for a prompt. They are stored with
    /// the logs, which the copy does not include.
    pub(super) fn copy_long_texts(&self, lab: &Lab) {
        let messages = (1..=self.state().user_messages.len()).map(|number| self.header.message_path(number));
        for file in messages.chain([self.header.report_path()]) {
            let in_copy = PathBuf::from(lab.path_mapping().on_disk(&file.to_string_lossy()));
            if in_copy != file
                && let Ok(text) = std::fs::read(file)
            {
                let _ = files::write_user_file(&in_copy, text);
            }
        }
    }

    pub(super) fn warnings_about(&self, copy: &LabCopy) -> Vec<String> {
        let project = &self.session.project;
        let mut warnings = Vec::new();
        if !copy.unreadable().is_empty() {
            let names: Vec<_> = copy
                .unreadable()
                .iter()
                .map(|path| path.strip_prefix(&project.root).unwrap_or(path).display())
                .collect();
            warnings.push(format!(
                "These files are missing from the private copy because they are unreadable: {}",
                text::list(&names, 10)
            ));
        }
        if let Some(id) = lock::active_run(&project.records_dir).filter(|id| *id != self.header.id) {
            warnings.push(format!(
                "Run {id} is running in the project's folder, so the private copy includes its unfinished edits."
            ));
        }
        warnings
    }

    /// Saves what would otherwise be deleted with the copy, and warns of what cannot be saved.
    pub(super) fn end_in_copy(&mut self, ending: &Ending) {
        if self.lab.copy().is_none() {
            return;
        }
        let state = self.state();
        labs::keep_scratch_files(&self.session.project, state);
        let is_a_doubt =
            state.doubts_with(Some(ending)).iter().any(|doubt| doubt.kind == DoubtKind::EnvironmentChanged);
        if is_a_doubt || state.turns.len() == state.turns_before_start {
            return;
        }
        let folders = self.changed_packages().unwrap_or_default();
        if !folders.is_empty() {
            self.warn(format!(
                "Packages were installed or edited in the private copy's {}, and will be deleted with the copy. The \
                 run's changes may not work without them.",
                text::list(&folders, 10)
            ));
        }
    }

    /// The folders of packages that have been changed in the copy, as paths from the project's root.
    pub(super) fn changed_packages(&self) -> Result<Vec<String>> {
        let root = &self.session.project.root;
        let folders = self.lab.changed_packages()?;
        Ok(folders.iter().map(|folder| folder.strip_prefix(root).unwrap_or(folder).display().to_string()).collect())
    }
}

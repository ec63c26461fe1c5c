//! Refuses to push changes that look private, because a push cannot be undone. The user can still push them.

use std::path::Path;

use anyhow::{Result, bail};

use crate::model::text;
use crate::run::project::Project;
use crate::run::recorder::Recorder;
use crate::run::records;

const MAX_LINE_WIDTH: usize = 120;

pub fn refuse_leaks(project: &Project, recorder: &Recorder) -> Result<()> {
    let run = &recorder.state;
    for added in records::readable_patch(project, run)?.lines().filter_map(|line| line.strip_prefix('+')) {
        let masked = recorder.secrets.mask(added);
        if masked != added {
            let line = text::headline(&masked, MAX_LINE_WIDTH);
            bail!("the fix has a secret in the line `{line}`; if it is not a secret, unset the variable that holds it");
        }
    }

    let Some(trees) = &run.trees else { return Ok(()) };
    for change in project.checkout().snapshots().tree_changes(&trees.base.tree, &trees.head.tree)? {
        let path = change.path.text();
        let is_uncommitted = run.uncommitted.iter().any(|own| Path::new(&*path).starts_with(own));
        if change.to.is_none() && is_uncommitted {
            bail!(
                "the run moved or deleted your uncommitted {path}, so its contents may be on the branch; review the \
                 branch, and push it yourself"
            );
        }
    }
    Ok(())
}

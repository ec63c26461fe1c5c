//! `daveloop undo`

use anyhow::Result;

use super::flags;
use super::printing;
use crate::delivery::undo::{self, UndoOutcome, UndoReport, Undone};
use crate::model::outcome::EXIT_FAILED;
use crate::model::text::{count, list};
use crate::view::{PrintTarget, Tone};

#[derive(clap::Args)]
pub struct UndoArgs {
    /// The run to undo [default: the latest run, or the fix that was applied last]
    id: Option<String>,
    /// Revert even where later edits overlap the run's changes; a copy of your version is kept
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    location: flags::ProjectFlags,
    #[command(flatten)]
    style: flags::ColorFlags,
}

pub fn run(args: &UndoArgs) -> Result<u8> {
    let project = args.location.project()?;
    let UndoReport { id, undo, notices } = undo::undo(&project, args.id.as_deref(), args.force)?;
    let stream = if matches!(undo, UndoOutcome::Refused(_)) { PrintTarget::Stderr } else { PrintTarget::Stdout };
    let screen = printing::screen(stream, args.style.color);
    for notice in &notices {
        screen.say(Tone::Warning, notice);
    }
    match undo {
        UndoOutcome::Refused(edited) => {
            let files = list(&edited, 20);
            screen.say(
                Tone::Bad,
                &format!("Nothing was undone, because later edits overlap run {id}'s changes in: {files}"),
            );
            screen.say(
                Tone::Plain,
                &format!("`daveloop undo {id} --force` replaces those lines anyway, and keeps a copy of each file."),
            );
            Ok(EXIT_FAILED)
        }
        UndoOutcome::Done(Undone { restored, overwritten, skipped, copies }) => {
            if restored.is_empty() {
                let advice = "`daveloop list` shows the other runs.";
                screen.say(
                    Tone::Plain,
                    &format!("Nothing to undo: none of run {id}'s changes are in the tree. {advice}"),
                );
            } else {
                let number = count(restored.len(), "file");
                screen.say(Tone::Good, &format!("Reverted run {id}'s changes to {number}: {}", list(&restored, 20)));
            }
            if !overwritten.is_empty() {
                screen.say(Tone::Warning, &format!("Later edits were replaced in: {}", list(&overwritten, 20)));
            }
            if let Some(copies) = copies {
                screen.say(Tone::Detail, &format!("Copies of the replaced files are in {}", copies.display()));
            }
            if !skipped.is_empty() {
                let files = list(&skipped, 20);
                screen.say(
                    Tone::Warning,
                    &format!("These ignored files were edited after the run, so they were left alone: {files}"),
                );
            }
            Ok(0)
        }
    }
}

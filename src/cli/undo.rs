//! `daveloop undo`

use anyhow::Result;

use super::{console, flags};
use crate::checkout::Undo;
use crate::flows::history;
use crate::model::outcome::EXIT_FAILED;
use crate::model::text::{count, list};
use crate::view::{Stream, Tone};

#[derive(clap::Args)]
pub struct Args {
    /// The run [default: the latest]
    id: Option<String>,
    /// Also where you have edited a file since; a copy of your version is kept
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    place: flags::Place,
    #[command(flatten)]
    look: flags::Look,
}

pub fn run(args: &Args) -> Result<u8> {
    let project = args.place.project()?;
    let (id, undo, notices) = history::undo(&project, args.id.as_deref(), args.force)?;
    let screen = console::screen(
        if matches!(undo, Undo::Refused(_)) { Stream::Stderr } else { Stream::Stdout },
        args.look.color,
    );
    let say = |tone, text: &str| screen.paragraph((tone, ""), tone, text);
    notices.iter().for_each(|notice| say(Tone::Warning, notice));
    match undo {
        Undo::Refused(edited) => {
            say(
                Tone::Bad,
                &format!("Nothing was undone, because these files have changed since run {id}: {}", list(&edited, 20)),
            );
            say(Tone::Plain, "`daveloop undo --force` replaces them anyway, and keeps a copy of each.");
            return Ok(EXIT_FAILED);
        }
        Undo::Done { restored, skipped } => {
            if restored.is_empty() {
                say(
                    Tone::Plain,
                    &format!(
                        "Nothing to undo: none of run {id}'s changes are in the tree. `daveloop list` shows the others."
                    ),
                );
            } else {
                say(
                    Tone::Good,
                    &format!(
                        "Took back run {id}'s changes to {}: {}",
                        count(restored.len(), "file"),
                        list(&restored, 20)
                    ),
                );
                say(Tone::Detail, &format!("What they replaced is in {}", project.home.replaced_dir(&id).display()));
            }
            if !skipped.is_empty() {
                say(
                    Tone::Warning,
                    &format!("Ignored files that have changed since were left alone: {}", list(&skipped, 20)),
                );
            }
        }
    }
    Ok(0)
}

//! `daveloop apply`

use anyhow::Result;

use super::delivery::{Args, Verdict};
use crate::delivery::apply::{self, ApplyReport, Applying};
use crate::model::text::{count, list};
use crate::view::Tone;

pub fn run(args: &Args) -> Result<u8> {
    let ApplyReport { run, outcome, notices } = apply::apply(&args.place.project()?, args.id.as_deref())?;
    let id = &run.header.id;
    let verdict = match outcome {
        Applying::Done(files) => {
            let words = format!("Applied run {id}'s changes to {}: {}", count(files.len(), "file"), list(&files, 20));
            Verdict::done(Tone::Good, words).advising(format!("Run `daveloop undo {id}` to revert them."))
        }
        Applying::WasThere => {
            Verdict::done(Tone::Plain, format!("Nothing to apply: run {id}'s changes are already in your folder."))
        }
        Applying::Refused(edited) => {
            let files = list(&edited, 20);
            let ways =
                format!("Run `daveloop diff {id}` to see the changes, or `daveloop branch {id}` to merge them with git.");
            Verdict::refused(format!("Nothing was applied, because your edits overlap run {id}'s changes in: {files}"))
                .advising(ways)
        }
    };
    Ok(args.tell(verdict, run, &notices))
}

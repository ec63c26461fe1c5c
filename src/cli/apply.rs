//! `daveloop apply`

use anyhow::Result;

use super::delivery::{DeliveryArgs, DeliveryMessage};
use crate::delivery::apply::{self, ApplyOutcome, ApplyReport};
use crate::model::text::{count, list};
use crate::view::Tone;

pub fn run(args: &DeliveryArgs) -> Result<u8> {
    let ApplyReport { run, outcome, notices } = apply::apply(&args.location.project()?, args.id.as_deref())?;
    let id = &run.header.id;
    let message = match outcome {
        ApplyOutcome::Done(files) => {
            let text = format!("Applied run {id}'s changes to {}: {}", count(files.len(), "file"), list(&files, 20));
            DeliveryMessage::done(Tone::Good, text).with_advice(format!("Run `daveloop undo {id}` to revert them."))
        }
        ApplyOutcome::AlreadyDone => DeliveryMessage::done(
            Tone::Plain,
            format!("Nothing to apply: run {id}'s changes are already in your folder."),
        ),
        ApplyOutcome::Refused(edited) => {
            let files = list(&edited, 20);
            let advice = format!(
                "Run `daveloop diff {id}` to see the changes, or `daveloop branch {id}` to merge them with git."
            );
            DeliveryMessage::refused(format!(
                "Nothing was applied, because your edits overlap run {id}'s changes in: {files}"
            ))
            .with_advice(advice)
        }
    };
    Ok(args.report(message, run, &notices))
}

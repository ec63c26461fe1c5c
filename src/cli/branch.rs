//! `daveloop branch`

use anyhow::Result;

use super::delivery::{DeliveryArgs, DeliveryMessage};
use crate::delivery::branch::{self, BranchOutcome, BranchReport};
use crate::run::runtime::block_on;
use crate::view::Tone;

pub fn run(args: &DeliveryArgs) -> Result<u8> {
    let project = args.location.project()?;
    let BranchReport { run, outcome, notices } = block_on(branch::branch(&project, args.id.as_deref()))?;
    let id = &run.header.id;
    let name = run.branch.as_ref().map_or("", |branch| &branch.name);
    let message = match outcome {
        BranchOutcome::Made => {
            DeliveryMessage::done(Tone::Good, format!("Run {id}'s changes are on the branch {name}"))
        }
        BranchOutcome::AlreadyDone => {
            DeliveryMessage::done(Tone::Plain, format!("Run {id}'s changes are already on the branch {name}"))
        }
        BranchOutcome::Refused { reason } => {
            let refusal = DeliveryMessage::refused(format!("No branch was made for run {id}: {reason}"));
            match run.own_changes_in_tree() {
                Some(_) => refusal,
                None => refusal
                    .with_advice(format!("Run `daveloop apply {id}` to merge the changes into your folder instead.")),
            }
        }
    };
    Ok(args.report(message, run, &notices))
}

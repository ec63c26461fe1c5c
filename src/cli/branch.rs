//! `daveloop branch`

use anyhow::Result;

use super::delivery::{Args, Verdict};
use crate::delivery::branch::{self, BranchReport, Branching};
use crate::run::runtime::block_on;
use crate::view::Tone;

pub fn run(args: &Args) -> Result<u8> {
    let project = args.place.project()?;
    let BranchReport { run, outcome, notices } = block_on(branch::branch(&project, args.id.as_deref()))?;
    let id = &run.header.id;
    let name = run.branch.as_ref().map_or("", |branch| &branch.name);
    let verdict = match outcome {
        Branching::Made => Verdict::done(Tone::Good, format!("Run {id}'s changes are on the new branch {name}")),
        Branching::WasThere => {
            Verdict::done(Tone::Plain, format!("Run {id}'s changes are already on the branch {name}"))
        }
        Branching::Refused { reason } => {
            let refusal = Verdict::refused(format!("No branch was made for run {id}: {reason}"));
            match run.own_changes_in_tree() {
                Some(_) => refusal,
                None => refusal.advising(format!("Run `daveloop apply {id}` to merge the changes into your folder instead.")),
            }
        }
    };
    Ok(args.tell(verdict, run, &notices))
}

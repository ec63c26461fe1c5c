//! Tests a claim against the objections from earlier reviews.

use std::path::PathBuf;

use anyhow::Result;

use super::reviewer::run_objection;
use crate::model::claim;
use crate::model::evidence::{Refusal, Verdict};
use crate::model::review::{Dispute, Objection};
use crate::model::settings::CommandLine;
use crate::model::trial::Trial;
use crate::proof::objection::is_met;
use crate::run::Run;
use crate::store::scratch;

pub enum ObjectionStatus {
    /// Every objection's command passes, or there are no objections.
    Met,
    Disputed(Dispute),
    Unmet(Box<Verdict>),
}

pub async fn run_again(run: &mut Run<'_>) -> Result<ObjectionStatus> {
    let objections: Vec<_> = run.state().reviews.objections().cloned().collect();
    for (index, objection) in objections.into_iter().enumerate() {
        // The fixer must not get past an objection by editing its script.
        scratch::copy(&kept_files(run, index), &scratch::folder_in(run.dir()));
        let trial = run_objection(run, &CommandLine::Shell(objection.command.clone())).await?;
        if is_met(objection.score, &trial) {
            continue;
        }
        return Ok(match claim::dispute(run.state()) {
            Some(reason) => ObjectionStatus::Disputed(Dispute { objection, reason }),
            None => ObjectionStatus::Unmet(Box::new(refusal(objection, trial))),
        });
    }
    Ok(ObjectionStatus::Met)
}

/// The folder that keeps an objection's scratch files as the reviewer wrote them. `index` is the objection's position
/// among the run's objections, from 0.
pub fn kept_files(run: &Run<'_>, index: usize) -> PathBuf {
    run.session.project.records_dir.run_dir(&run.header.id).join(format!("objection-{}", index + 1))
}

pub fn refusal(objection: Objection, trial: Trial) -> Verdict {
    let refusal = Refusal::Objection(Objection { score: trial.score(), ..objection });
    Verdict::Refused { refusal, output: trial.output, fallback: None }
}

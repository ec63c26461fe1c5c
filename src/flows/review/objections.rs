//! Holds a claim to the objections that earlier reviews have made.

use std::path::PathBuf;

use anyhow::Result;

use crate::flows::claim;
use crate::flows::run::Run;
use crate::model::evidence::{Refusal, Role, Trial, Verdict, Yardstick};
use crate::model::review::{Dispute, Objection};
use crate::model::settings::CommandLine;
use crate::proof::objection::is_met;
use crate::store::scratch;

pub enum Standing {
    /// Each objection's command passes now, if there are any.
    Met(Vec<Yardstick>),
    Disputed(Dispute),
    Unmet(Box<Verdict>),
}

pub async fn run_again(run: &mut Run<'_>) -> Result<Standing> {
    let objections: Vec<_> = run.state().reviews.objections().cloned().collect();
    let mut met = Vec::new();
    for (index, objection) in objections.into_iter().enumerate() {
        // The fixer must not get past an objection by editing its script.
        scratch::carry(&kept_files(run, index), &scratch::folder_in(&run.dir));
        let command = CommandLine::Shell(objection.command.clone());
        let trial = run.run_agents_command(Role::Objection, &command).await?;
        if is_met(objection.score, &trial) {
            met.push(Yardstick { command, score: trial.score() });
        } else if let Some(reason) = claim::dispute(run.state()) {
            return Ok(Standing::Disputed(Dispute { objection, reason }));
        } else {
            return Ok(Standing::Unmet(Box::new(refusal(objection, trial))));
        }
    }
    Ok(Standing::Met(met))
}

/// Where the scratch files of an objection are kept as the reviewer wrote them. `index` counts the run's objections.
pub fn kept_files(run: &Run<'_>, index: usize) -> PathBuf {
    run.session.project.home.run_dir(&run.header.id).join(format!("objection-{}", index + 1))
}

pub fn refusal(objection: Objection, trial: Trial) -> Verdict {
    let refusal = Refusal::Objection(Objection { score: trial.score(), ..objection });
    Verdict::Refused { refusal, output: trial.output, fallback: None }
}

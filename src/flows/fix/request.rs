//! Makes the agent's claim into a request for the judge.

use crate::agent::signal;
use crate::model::claim;
use crate::model::evidence::{Evidence, Proof, Verdict};
use crate::model::turn::Turn;
use crate::proof::{Bug, Claimant, EarlierRefusals, Reproduction, Rules};
use crate::run::{JudgeRequest, Run, Since, reproduction_of};

pub fn request(run: &Run<'_>) -> JudgeRequest {
    let state = run.state();
    let report = format!("{}\n{}", state.header.bug(), state.user_messages.join("\n"));
    JudgeRequest {
        claimant: Claimant::Agent(EarlierRefusals::of(state.turns.iter().filter_map(Turn::refusal))),
        since: Since::Start,
        check: state.settings().check.clone(),
        bugs: reproductions(run).into_iter().map(|reproduction| Bug { report: report.clone(), reproduction }).collect(),
        test_change: claim::test_change(state),
        rules: Rules::of(state.settings()),
    }
}

/// The reproductions that the claim rests on. Those that proved the fix before a follow-up must still prove it, so that
/// a test of the user's latest request cannot stand in for the bug itself.
fn reproductions(run: &Run<'_>) -> Vec<Reproduction> {
    let reproduction_in = |message: &str| reproduction_of(signal::repro(&run.unmasked(message)));
    let has_proved =
        |turn: &&Turn| matches!(&turn.verdict, Some(Verdict::Accepted(Evidence { proof: Proof::Reproduced(_), .. })));
    let state = run.state();
    let earlier_turns = &state.turns[..state.turns.len().saturating_sub(1)];
    let messages = earlier_turns.iter().filter(has_proved).map(Turn::message).chain([state.last_message()]);
    let mut commands = Vec::new();
    for command in messages.filter_map(|message| reproduction_in(message).command().cloned()) {
        if !commands.contains(&command) {
            commands.push(command);
        }
    }
    if !commands.is_empty() {
        commands.into_iter().map(Reproduction::Command).collect()
    } else if earlier_turns.iter().any(|turn| has_proved(&turn)) {
        vec![Reproduction::ChangedTests]
    } else {
        vec![reproduction_in(state.last_message())]
    }
}

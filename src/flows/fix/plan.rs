//! What the debug loop does next. It depends on the state alone, which is why a resumed run needs no special case.

use crate::flows::run::crash_streak;
use crate::model::account;
use crate::model::evidence::{CheckOutput, Verdict};
use crate::model::outcome::Ending;
use crate::model::settings::CommandLine;
use crate::model::state::{State, Turn};
use crate::model::turn::{Signal, TurnEnd};
use crate::proof::same_failure;

/// Iterations without progress before something is done about it.
const PATIENCE: usize = 3;

#[derive(Debug, PartialEq)]
pub enum Step {
    Measure(CommandLine),
    Turn,
    Check(CommandLine),
    Judge,
    Ask(String),
    StartAfresh(&'static str),
    End(Ending),
}

pub fn next(state: &State) -> Step {
    match (&state.settings().check, state.flow.baseline()) {
        (Some(check), None) => return Step::Measure(check.clone()),
        (_, Some(baseline)) if !baseline.failed() && state.header.bug().is_empty() => {
            return Step::End(Ending::NothingToFix);
        }
        _ => {}
    }
    let out_of_turns = state.iterations() >= state.settings().max_iterations.0;
    let stalled = || stall(state).filter(|step| !out_of_turns || matches!(step, Step::End(_)));
    let otherwise = if out_of_turns { Step::End(Ending::MaxIterations) } else { Step::Turn };
    follow_up(state).or_else(|| crash_streak(state).map(Step::End)).or_else(stalled).unwrap_or(otherwise)
}

/// What the last turn calls for.
fn follow_up(state: &State) -> Option<Step> {
    let turn = state.turns.last()?;
    let (answered, overruled) = (!state.unheard.is_empty(), state.overruled == state.turns.len());
    match (turn.signal(), &turn.verdict) {
        (_, Some(Verdict::Accepted(evidence))) => Some(Step::End(Ending::resolved(evidence.clone()))),
        (_, Some(Verdict::Unchanged)) if !overruled => Some(Step::End(Ending::Unchanged)),
        (_, Some(_)) => None,
        (Some(Signal::Resolved), None) => Some(Step::Judge),
        (Some(Signal::Blocked), None) if !overruled && !answered => Some(Step::End(Ending::Blocked)),
        (Some(Signal::Clarify), None) if !answered => Some(Step::Ask(question(turn))),
        _ => state.settings().check.clone().filter(|_| turn.changed_files() && turn.check.is_none()).map(Step::Check),
    }
}

fn question(turn: &Turn) -> String {
    let question = crate::model::text::excerpt(&account::prose(turn.message()), 8 << 10).into_owned();
    if question.is_empty() { "The agent asked for help, and did not say with what.".into() } else { question }
}

fn stall(state: &State) -> Option<Step> {
    let fresh_start = state.flow.fix()?.stalls.last().copied().filter(|at| *at > state.overruled);
    let mut trees: Vec<_> = state.turns.first().and_then(|turn| turn.before.as_deref()).into_iter().collect();
    let mut failure: Option<CheckOutput> = state.flow.baseline().map(|baseline| baseline.trial.check_output());
    // For each turn that counts: whether its tree had been seen before, and whether the check failed as before.
    let mut recent = Vec::new();
    for (at, turn) in state.turns.iter().enumerate() {
        let counts = at >= fresh_start.unwrap_or(state.overruled)
            && turn.end != TurnEnd::Cut
            && turn.signal() != Some(Signal::Clarify);
        if counts {
            let same = failure.as_ref().zip(turn.check.as_ref()).is_some_and(|(before, now)| same_failure(before, now));
            recent.push((turn.tree().is_some_and(|tree| trees.contains(&tree)), same));
        }
        trees.extend(turn.tree());
        failure = turn.check.clone().or(failure);
    }
    let last = recent.last_chunk::<PATIENCE>()?;
    let stuck = |turns: &[(bool, bool)]| turns.iter().all(|(seen, same)| *seen || *same);
    if fresh_start.is_some() && stuck(&recent) && last.iter().all(|(seen, _)| *seen) {
        let reason = "even in a fresh conversation, the agent only came back to files it had tried before".into();
        return Some(Step::End(Ending::Stalled { reason }));
    }
    stuck(last).then_some(Step::StartAfresh("three iterations brought nothing new"))
}

/// At a limit, a claim that lacked only a good reproduction stands, if the files are still as it left them.
pub fn at_the_end(ending: Ending, state: &State) -> Ending {
    let claim = state.turns.iter().rev().find(|turn| turn.signal().is_some());
    match claim
        .filter(|claim| state.turns.last().is_some_and(|last| last.tree() == claim.tree()))
        .and_then(|it| it.verdict.as_ref())
    {
        Some(Verdict::Refused { fallback: Some(evidence), .. })
            if matches!(ending, Ending::MaxIterations | Ending::Limit { .. }) =>
        {
            Ending::resolved(evidence.clone())
        }
        _ => ending,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::model::event::Event;
    use crate::model::snapshot::{Snapshot, Trees};

    /// Plays one letter for each turn, naming the tree it ends on; `!` is BLOCKED and `?` CLARIFY. It starts on `a`.
    fn play(turns: &str) -> (State, Step) {
        let header = json!({"id": "", "task": {"flow": "fix", "bug": "x"}, "dir": "", "log_dir": "", "agent": "",
            "settings": {"max_iterations": 12}, "reports_cost": true, "prompts": {}, "queue": []});
        let mut state = State::new(serde_json::from_value(header).unwrap(), Default::default());
        let snapshot = |tree: char| {
            let head = Snapshot { tree: tree.into(), ignored: String::new() };
            Event::Snapshot { trees: Trees { base: head.clone(), mark: None, head }, files: vec![] }
        };
        state.apply(&snapshot('a'), Default::default());
        let mut turns = turns.chars();
        loop {
            let events = match next(&state) {
                Step::StartAfresh(reason) => vec![Event::ConversationDropped { reason: reason.into(), stalled: true }],
                Step::Turn if let Some(tree) = turns.next() => {
                    let signal =
                        [('!', Signal::Blocked), ('?', Signal::Clarify)].iter().find(|it| it.0 == tree).map(|it| it.1);
                    let started = Event::TurnStarted { iteration: state.iterations() + 1, phase: None };
                    vec![started, snapshot(tree), Event::TurnEnded(TurnEnd::Replied { message: String::new(), signal })]
                }
                step => return (state, step),
            };
            events.iter().for_each(|event| state.apply(event, Default::default()));
        }
    }

    #[test]
    fn circles_bring_a_fresh_start_and_then_the_end() {
        for (turns, stalls, wanted) in [
            ("bcdefg", vec![], "Turn"),
            ("aaa", vec![3], "Turn"),
            ("bcbcbcbcbc", vec![5], "End(Stalled"),
            ("aaabbbb", vec![3, 7], "Turn"),
            ("bcdefghijklmn", vec![], "End(MaxIterations"),
            ("b!c", vec![], "End(Blocked"),
            ("b?c", vec![], "Ask"),
        ] {
            let (state, step) = play(turns);
            assert!(format!("{step:?}").starts_with(wanted), "{turns}: {step:?}");
            assert_eq!(state.flow.fix().unwrap().stalls, stalls, "{turns}");
        }
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn without_a_claim_a_run_ends_unresolved_within_its_limit(turns in "[a-f]{6}[a-f!]{10}") {
            let (state, step) = play(&turns);
            prop_assert!(matches!(step, Step::End(ending) if !ending.succeeded()));
            prop_assert!(state.iterations() <= 12);
        }
    }
}

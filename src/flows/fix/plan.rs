//! What the debug loop does next. It depends on the state alone, which is why a resumed run needs no special case.

use super::stall::{self, Stall};
use crate::flows::run::crash_streak;
use crate::model::evidence::Verdict;
use crate::model::outcome::Ending;
use crate::model::settings::CommandLine;
use crate::model::state::{State, Turn};
use crate::model::turn::Signal;
use crate::model::{account, text};

const LONGEST_QUESTION: usize = 8 << 10;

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
    if let Some(step) = follow_up(state) {
        return step;
    }
    if let Some(ending) = crash_streak(state) {
        return Step::End(ending);
    }
    match stall::detect(state) {
        Some(Stall::ForGood) => Step::End(Ending::Stalled {
            reason: "even in a fresh conversation, the agent only came back to files it had tried before".into(),
        }),
        _ if state.iterations() >= state.settings().max_iterations.0 => Step::End(Ending::MaxIterations),
        Some(Stall::InThisConversation) => Step::StartAfresh("three iterations brought nothing new"),
        None => Step::Turn,
    }
}

/// What the last turn calls for, if anything.
fn follow_up(state: &State) -> Option<Step> {
    let turn = state.turns.last()?;
    let user_has_spoken = !state.unheard.is_empty();
    let user_has_resumed = state.overruled == state.turns.len();
    match &turn.verdict {
        Some(Verdict::Accepted(evidence)) => return Some(Step::End(Ending::resolved(evidence.clone()))),
        Some(Verdict::Unchanged) if !user_has_resumed => return Some(Step::End(Ending::Unchanged)),
        Some(Verdict::Unprovable { reason }) => return Some(Step::End(Ending::Unprovable { reason: reason.clone() })),
        Some(_) => return None,
        None => {}
    }
    match turn.signal() {
        Some(Signal::Resolved) => Some(Step::Judge),
        Some(Signal::Blocked) if !user_has_resumed && !user_has_spoken => Some(Step::End(Ending::Blocked)),
        Some(Signal::Clarify) if !user_has_spoken => Some(Step::Ask(question(turn))),
        _ if turn.changed_files() && turn.check.is_none() => state.settings().check.clone().map(Step::Check),
        _ => None,
    }
}

fn question(turn: &Turn) -> String {
    let question = text::excerpt(&account::prose(turn.message()), LONGEST_QUESTION).into_owned();
    if question.is_empty() { "The agent asked for help, and did not say with what.".into() } else { question }
}

/// At a limit, a claim that lacked only a good reproduction stands, if the files are still as it left them.
pub fn at_the_end(ending: Ending, state: &State) -> Ending {
    if matches!(ending, Ending::MaxIterations | Ending::Limit { .. })
        && let Some(claim) = state.turns.iter().rev().find(|turn| turn.signal().is_some())
        && let Some(Verdict::Refused { fallback: Some(evidence), .. }) = &claim.verdict
        && state.turns.last().is_some_and(|last| last.tree() == claim.tree())
    {
        return Ending::resolved(evidence.clone());
    }
    ending
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::model::event::Event;
    use crate::model::snapshot::{Snapshot, Trees};
    use crate::model::turn::TurnEnd;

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
                    let signal = match tree {
                        '!' => Some(Signal::Blocked),
                        '?' => Some(Signal::Clarify),
                        _ => None,
                    };
                    let started = Event::TurnStarted { iteration: state.iterations() + 1, phase: None };
                    vec![started, snapshot(tree), Event::TurnEnded(TurnEnd::Replied { message: String::new(), signal })]
                }
                step => return (state, step),
            };
            for event in &events {
                state.apply(event, Default::default());
            }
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

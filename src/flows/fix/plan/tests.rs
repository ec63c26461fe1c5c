use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::model::event::Event;
use crate::model::evidence::Refusal;
use crate::model::ids::TreeId;
use crate::model::outcome::LimitKind;
use crate::model::snapshot::{Snapshot, Trees};
use crate::model::trial::{CheckOutput, Exit, Score};

/// A run that is played without any process.
///
/// Each turn is a letter, which names the tree that it ends on. The run starts on `a`, and the check passes on capital
/// letters. These turns leave the tree alone: `!` is BLOCKED, `?` is CLARIFY, `+` is RESOLVED, and `~` times out.
struct Game {
    state: State,
    tree: char,
    has_snapshots: bool,
    /// What the judge says. With `None`, the game ends when it is asked.
    verdict: Option<Verdict>,
}

impl Game {
    fn new(settings: Value) -> Self {
        let has_snapshots = settings["no_git"].is_null();
        let header = json!({"id": "", "task": {"flow": "fix", "bug": "x"}, "dir": "", "log_dir": "", "agent": "",
            "settings": settings, "reports_cost": true, "prompts": {}, "queue": []});
        let state = State::new(serde_json::from_value(header).unwrap(), Default::default());
        let mut game = Self { state, tree: 'a', has_snapshots, verdict: None };
        game.move_to('a');
        game
    }

    fn apply(&mut self, event: Event) {
        self.state.apply(&event, Default::default());
    }

    fn move_to(&mut self, tree: char) {
        self.tree = tree;
        if self.has_snapshots {
            let snapshot = |tree: char| Snapshot::of_tree(TreeId::new(tree));
            let file = json!({"path": "x", "added": 1, "removed": 1});
            let files = if tree == 'a' { vec![] } else { vec![serde_json::from_value(file).unwrap()] };
            self.apply(Event::Snapshot {
                trees: Trees { base: snapshot('a'), mark: None, head: snapshot(tree) },
                files,
            });
        }
    }

    fn take_turn(&mut self, turn: char) {
        self.apply(Event::TurnStarted { iteration: self.state.iterations() + 1, phase: None });
        if turn.is_alphabetic() {
            self.move_to(turn);
        }
        let replied = |signal| TurnEnd::Replied { message: String::new(), signal };
        self.apply(Event::TurnEnded(match turn {
            '!' => replied(Some(Signal::Blocked)),
            '?' => replied(Some(Signal::Clarify)),
            '+' => replied(Some(Signal::Resolved)),
            '~' => TurnEnd::TimedOut,
            _ => replied(None),
        }));
    }

    fn exit_of_check(&self) -> Exit {
        Exit::Code(if self.tree.is_uppercase() { 0 } else { 1 })
    }

    fn measure_check(&mut self) {
        let failures = u32::from(self.exit_of_check() != Exit::Code(0));
        let trial = json!({"exit": self.exit_of_check(), "millis": 1, "output": "", "results": null});
        let baseline = json!({"trial": trial, "runs": 1, "failures": failures, "passes_needed": 1});
        self.apply(Event::Baseline(serde_json::from_value(baseline).unwrap()));
    }

    /// Returns the first step that the game has no answer to.
    fn play(&mut self, turns: &str) -> Step {
        let mut turns = turns.chars();
        loop {
            match next(&self.state) {
                Step::Measure(_) => self.measure_check(),
                Step::Check(_) => {
                    let score = Score::of_exit(self.exit_of_check());
                    self.apply(Event::Checked(CheckOutput { score, output: self.tree.into() }));
                }
                Step::StartAfresh(reason) => {
                    self.apply(Event::ConversationDropped { reason: reason.into(), stalled: true });
                }
                Step::Judge if let Some(verdict) = self.verdict.take() => self.apply(Event::Judged(verdict)),
                Step::Turn if let Some(turn) = turns.next() => self.take_turn(turn),
                step => return step,
            }
        }
    }
}

fn with_check() -> Value {
    json!({"max_iterations": 12, "check": CommandLine::Shell("check".into())})
}

fn refused_for_its_reproduction() -> Verdict {
    let evidence = json!({"proof": {"level": "unverified", "reason": "no REPRO"}, "suite": null});
    let refusal = Refusal::WeakReproduction { reason: "no REPRO".into() };
    Verdict::Refused { refusal, output: String::new(), fallback: serde_json::from_value(evidence).unwrap() }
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
        let mut game = Game::new(json!({"max_iterations": 12}));
        let step = game.play(turns);
        assert!(format!("{step:?}").starts_with(wanted), "{turns}: {step:?}");
        assert_eq!(game.state.flow.fix().unwrap().stalls, stalls, "{turns}");
    }
}

#[test]
fn a_check_that_has_come_to_pass_is_judged_after_two_turns_without_a_signal() {
    for (turns, wanted) in [
        ("B", Step::Turn),
        ("BB", Step::Judge),
        ("BC", Step::Judge),
        ("bcD", Step::Turn),
        ("BcD", Step::Turn),
        ("BcDD", Step::Judge),
        ("B~", Step::Turn),
        ("B!", Step::End(Ending::Blocked)),
        ("bcdefghijkLL", Step::Judge),
    ] {
        let mut game = Game::new(with_check());
        assert_eq!(game.play(turns), wanted, "{turns}");
        assert_eq!(game.state.turns.len(), turns.len(), "{turns}");
    }
}

#[test]
fn a_check_that_always_passed_calls_for_no_judgement() {
    let mut game = Game::new(with_check());
    game.move_to('A');
    assert_eq!(game.play("BCD"), Step::Turn);
}

#[test]
fn refused_changes_are_judged_unasked_only_once_they_differ() {
    for (turns, wanted) in [("BBBB", Step::Turn), ("BBC", Step::Turn), ("BBCC", Step::Judge), ("B+BB", Step::Turn)] {
        let mut game = Game::new(with_check());
        game.verdict = Some(Verdict::refused(Refusal::NothingChanged));
        assert_eq!(game.play(turns), wanted, "{turns}");
    }
}

#[test]
fn a_message_from_the_user_is_heard_before_changes_are_judged_unasked() {
    let mut game = Game::new(with_check());
    assert_eq!(game.play("BB"), Step::Judge);
    game.apply(Event::Told { text: "Wait.".into(), delivered: false });
    assert_eq!(next(&game.state), Step::Turn);
}

#[test]
fn at_a_limit_an_unproved_claim_stands_only_on_files_known_to_be_its_own() {
    let limit = Ending::Limit { reason: String::new(), limit: LimitKind::Cost };
    for (settings, turns, stands) in [
        (json!({}), "b+", true),
        (json!({}), "b+b", true),
        (json!({}), "b+c", false),
        (json!({"no_git": true}), "b+", true),
        (json!({"no_git": true}), "b+b", false),
    ] {
        let mut game = Game::new(settings);
        game.verdict = Some(refused_for_its_reproduction());
        game.play(turns);
        assert_eq!(at_the_end(limit.clone(), &game.state).succeeded(), stands, "{turns}");

        game.apply(Event::TurnStarted { iteration: 9, phase: None });
        game.move_to('z');
        assert_eq!(at_the_end(limit.clone(), &game.state), limit, "{turns}, and a turn that never ended");
    }
}

#[test]
fn without_snapshots_an_unproved_claim_is_judged_again_after_the_last_iteration() {
    for (turns, wanted) in [("b+c", Step::Judge), ("bc+", Step::End(Ending::MaxIterations))] {
        let mut game = Game::new(json!({"no_git": true, "max_iterations": 3}));
        game.verdict = Some(refused_for_its_reproduction());
        assert_eq!(game.play(turns), wanted, "{turns}");
    }
}

#[test]
fn whatever_would_be_accepted_is_reviewed_first() {
    let Verdict::Refused { fallback: Some(evidence), .. } = refused_for_its_reproduction() else { unreachable!() };
    let review = serde_json::from_value(json!({"hunks": {"found": [], "not_tried": 0}})).unwrap();
    let reviewed = Evidence { review: Some(review), ..evidence.clone() };
    for (verdict, iterations, wanted) in [
        (Verdict::Accepted(evidence.clone()), 9, Step::Review(Box::new(evidence.clone()))),
        (Verdict::Accepted(reviewed.clone()), 9, Step::End(Ending::resolved(reviewed))),
        (refused_for_its_reproduction(), 9, Step::Turn),
        (refused_for_its_reproduction(), 2, Step::Review(Box::new(evidence))),
    ] {
        let mut game = Game::new(json!({"review": true, "max_iterations": iterations}));
        game.verdict = Some(verdict);
        assert_eq!(game.play("b+"), wanted);
    }
}

#[test]
fn at_a_limit_no_claim_stands_that_has_not_met_an_objection() {
    let mut game = Game::new(json!({"review": true}));
    let objection = json!({"opinion": "objected", "text": "", "command": "", "score": {"exit": {"code": 1}}});
    game.apply(Event::ReviewStarted { reviewer: String::new() });
    game.apply(Event::Reviewed(serde_json::from_value(objection).unwrap()));
    game.verdict = Some(refused_for_its_reproduction());
    game.play("b+");
    assert!(!at_the_end(Ending::cost_limit(""), &game.state).succeeded());
}

proptest! {
    #![proptest_config(crate::model::seeded())]

    #[test]
    fn without_a_claim_a_run_ends_unresolved_within_its_limit(turns in "[a-f]{6}[a-f!]{10}") {
        let mut game = Game::new(json!({"max_iterations": 12}));
        let step = game.play(&turns);
        prop_assert!(matches!(step, Step::End(ending) if !ending.succeeded()));
        prop_assert!(game.state.iterations() <= 12);
    }
}

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::model::event::Event;
use crate::model::evidence::Refusal;
use crate::model::ids::TreeId;
use crate::model::outcome::LimitKind;
use crate::model::snapshot::{Snapshot, Trees};
use crate::model::trial::{CheckOutput, Exit, Score};

/// A run that is simulated without starting any process.
///
/// Each turn is a letter, which names the tree that it ends on. The run starts on `a`, and the check passes on capital
/// letters. These turns leave the tree unchanged: `!` is BLOCKED, `?` is CLARIFY, `+` is RESOLVED, and `~` times out.
struct SimulatedRun {
    state: State,
    tree: char,
    has_snapshots: bool,
    /// The judge's next verdict. If it is `None`, the simulation stops when the judge is asked.
    verdict: Option<Verdict>,
}

impl SimulatedRun {
    fn new(settings: Value) -> Self {
        let has_snapshots = settings["no_git"].is_null();
        let header = json!({"id": "", "task": {"flow": "fix", "bug": "x"}, "dir": "", "log_dir": "", "agent": "",
            "settings": settings, "reports_cost": true, "prompts": {}, "queue": []});
        let state = State::new(serde_json::from_value(header).unwrap(), Default::default());
        let mut run = Self { state, tree: 'a', has_snapshots, verdict: None };
        run.move_to('a');
        run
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

    /// Plays `turns`, and returns the first step that the simulation cannot perform.
    fn play(&mut self, turns: &str) -> FixStep {
        let mut turns = turns.chars();
        loop {
            match next(&self.state) {
                FixStep::Measure(_) => self.measure_check(),
                FixStep::Check(_) => {
                    let score = Score::of_exit(self.exit_of_check());
                    self.apply(Event::Checked(CheckOutput { score, output: self.tree.into() }));
                }
                FixStep::RestartConversation(reason) => {
                    self.apply(Event::ConversationDropped { reason: reason.into(), stalled: true });
                }
                FixStep::Judge if let Some(verdict) = self.verdict.take() => self.apply(Event::Judged(verdict)),
                FixStep::Turn if let Some(turn) = turns.next() => self.take_turn(turn),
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
fn a_stall_restarts_the_conversation_and_a_second_stall_ends_the_run() {
    for (turns, stalls, wanted) in [
        ("bcdefg", vec![], "Turn"),
        ("aaa", vec![3], "Turn"),
        ("bcbcbcbcbc", vec![5], "End(Stalled"),
        ("aaabbbb", vec![3, 7], "Turn"),
        ("bcdefghijklmn", vec![], "End(MaxIterations"),
        ("b!c", vec![], "End(Blocked"),
        ("b?c", vec![], "Ask"),
    ] {
        let mut run = SimulatedRun::new(json!({"max_iterations": 12}));
        let step = run.play(turns);
        assert!(format!("{step:?}").starts_with(wanted), "{turns}: {step:?}");
        assert_eq!(run.state.flow.fix().unwrap().stalls, stalls, "{turns}");
    }
}

#[test]
fn changes_are_judged_after_two_turns_with_a_passing_check_and_no_signal() {
    for (turns, wanted) in [
        ("B", FixStep::Turn),
        ("BB", FixStep::Judge),
        ("BC", FixStep::Judge),
        ("bcD", FixStep::Turn),
        ("BcD", FixStep::Turn),
        ("BcDD", FixStep::Judge),
        ("B~", FixStep::Turn),
        ("B!", FixStep::End(Ending::Blocked)),
        ("bcdefghijkLL", FixStep::Judge),
    ] {
        let mut run = SimulatedRun::new(with_check());
        assert_eq!(run.play(turns), wanted, "{turns}");
        assert_eq!(run.state.turns.len(), turns.len(), "{turns}");
    }
}

#[test]
fn a_check_that_always_passed_does_not_trigger_a_judgement() {
    let mut run = SimulatedRun::new(with_check());
    run.move_to('A');
    assert_eq!(run.play("BCD"), FixStep::Turn);
}

#[test]
fn refused_changes_are_judged_without_a_claim_only_after_they_change() {
    for (turns, wanted) in
        [("BBBB", FixStep::Turn), ("BBC", FixStep::Turn), ("BBCC", FixStep::Judge), ("B+BB", FixStep::Turn)]
    {
        let mut run = SimulatedRun::new(with_check());
        run.verdict = Some(Verdict::refused(Refusal::NothingChanged));
        assert_eq!(run.play(turns), wanted, "{turns}");
    }
}

#[test]
fn a_user_message_is_delivered_before_changes_are_judged_without_a_claim() {
    let mut run = SimulatedRun::new(with_check());
    assert_eq!(run.play("BB"), FixStep::Judge);
    run.apply(Event::Told { text: "Wait.".into(), delivered: false });
    assert_eq!(next(&run.state), FixStep::Turn);
}

#[test]
fn at_a_limit_an_unproved_claim_is_accepted_only_if_the_files_are_unchanged() {
    let limit = Ending::Limit { reason: String::new(), limit: LimitKind::Cost };
    for (settings, turns, is_accepted) in [
        (json!({}), "b+", true),
        (json!({}), "b+b", true),
        (json!({}), "b+c", false),
        (json!({"no_git": true}), "b+", true),
        (json!({"no_git": true}), "b+b", false),
    ] {
        let mut run = SimulatedRun::new(settings);
        run.verdict = Some(refused_for_its_reproduction());
        run.play(turns);
        assert_eq!(final_ending(limit.clone(), &run.state).succeeded(), is_accepted, "{turns}");

        run.apply(Event::TurnStarted { iteration: 9, phase: None });
        run.move_to('z');
        assert_eq!(final_ending(limit.clone(), &run.state), limit, "{turns}, and a turn that never ended");
    }
}

#[test]
fn without_snapshots_an_unproved_claim_is_judged_again_after_the_last_iteration() {
    for (turns, wanted) in [("b+c", FixStep::Judge), ("bc+", FixStep::End(Ending::MaxIterations))] {
        let mut run = SimulatedRun::new(json!({"no_git": true, "max_iterations": 3}));
        run.verdict = Some(refused_for_its_reproduction());
        assert_eq!(run.play(turns), wanted, "{turns}");
    }
}

#[test]
fn every_claim_is_reviewed_before_it_is_accepted() {
    let Verdict::Refused { fallback: Some(evidence), .. } = refused_for_its_reproduction() else { unreachable!() };
    let review = serde_json::from_value(json!({"hunks": {"found": [], "not_tried": 0}})).unwrap();
    let reviewed = Evidence { review: Some(review), ..evidence.clone() };
    for (verdict, iterations, wanted) in [
        (Verdict::Accepted(evidence.clone()), 9, FixStep::Review(Box::new(evidence.clone()))),
        (Verdict::Accepted(reviewed.clone()), 9, FixStep::End(Ending::resolved(reviewed))),
        (refused_for_its_reproduction(), 9, FixStep::Turn),
        (refused_for_its_reproduction(), 2, FixStep::Review(Box::new(evidence))),
    ] {
        let mut run = SimulatedRun::new(json!({"review": true, "max_iterations": iterations}));
        run.verdict = Some(verdict);
        assert_eq!(run.play("b+"), wanted);
    }
}

#[test]
fn at_a_limit_a_claim_with_an_unmet_objection_is_not_accepted() {
    let mut run = SimulatedRun::new(json!({"review": true}));
    let objection = json!({"opinion": "objected", "text": "", "command": "", "score": {"exit": {"code": 1}}});
    run.apply(Event::ReviewStarted { reviewer: String::new(), in_copy: true });
    run.apply(Event::Reviewed(serde_json::from_value(objection).unwrap()));
    run.verdict = Some(refused_for_its_reproduction());
    run.play("b+");
    assert!(!final_ending(Ending::cost_limit(""), &run.state).succeeded());
}

proptest! {
    #![proptest_config(crate::model::seeded())]

    #[test]
    fn without_a_claim_a_run_ends_unresolved_within_its_limit(turns in "[a-f]{6}[a-f!]{10}") {
        let mut run = SimulatedRun::new(json!({"max_iterations": 12}));
        let step = run.play(&turns);
        prop_assert!(matches!(step, FixStep::End(ending) if !ending.succeeded()));
        prop_assert!(run.state.iterations() <= 12);
    }
}

#[test]
fn a_resume_takes_the_step_that_its_message_or_its_new_rules_need() {
    let accepted = || {
        let evidence = json!({"proof": {"level": "unverified", "reason": "x"}, "suite": null});
        Verdict::Accepted(serde_json::from_value(evidence).unwrap())
    };
    let refused = || Verdict::refused(Refusal::TestsGamed { files: Vec::new(), tests: Vec::new() });
    for (verdict, new_settings, has_message, wanted) in [
        (accepted(), json!({}), true, "Turn"),
        (accepted(), json!({"review": true}), false, "Judge"),
        (accepted(), json!({"check": "another"}), true, "Measure"),
        (refused(), json!({}), false, "Turn"),
        (refused(), json!({"allow_test_edits": true}), false, "Judge"),
        (refused(), json!({"allow_test_edits": true}), true, "Turn"),
        (refused(), json!({"reset": "true"}), false, "Measure"),
    ] {
        let mut run = SimulatedRun::new(with_check());
        run.verdict = Some(verdict);
        let ending = if let FixStep::End(ending) = run.play("B+") { ending } else { Ending::Interrupted };
        run.apply(Event::Ended(ending));

        let mut settings = with_check();
        settings.as_object_mut().unwrap().extend(new_settings.as_object().unwrap().clone());
        let settings = serde_json::from_value(settings).unwrap();
        run.apply(Event::Started { settings, payer: None, commit: None, copy: None });
        if has_message {
            run.apply(Event::Told { text: "more".into(), delivered: false });
        }
        let step = next(&run.state);
        assert!(format!("{step:?}").starts_with(wanted), "{new_settings}, {has_message}: {step:?}");
    }
}

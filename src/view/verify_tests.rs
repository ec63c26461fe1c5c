//! Tests how each view shows a `verify` run, which has no agent, no iterations and no cost.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Instant;

use chrono::{DateTime, TimeDelta};

use super::headline::Headline;
use super::status::{FooterAction, FooterStatus};
use super::{Detail, PrintTarget, Screen, Terminal, Tone, View, html, markdown, show_run, tables};
use crate::model::event::Event;
use crate::model::evidence::{BeforeAndAfter, Evidence, Proof, Refusal, SuiteReport, Verdict};
use crate::model::header::{Header, Task, VerifyTask};
use crate::model::ids::{CommitId, RunId, TreeId};
use crate::model::local_paths::LocalPaths;
use crate::model::outcome::Ending;
use crate::model::place::Place;
use crate::model::secrets::Secrets;
use crate::model::settings::{Color, CommandLine, Settings};
use crate::model::snapshot::{FileChange, Snapshot, Trees};
use crate::model::state::State;
use crate::model::trial::{Baseline, Exit, Role, Score, Trial};

const PASSED: Score = Score::of_exit(Exit::Code(0));
const FAILED: Score = Score::of_exit(Exit::Code(1));
const REASON: &str = "the check fails: exit 1";

/// A run whose events are emitted by the test, one second apart, and shown on a piped screen.
struct VerifyRun {
    state: State,
    screen: Screen,
    terminal: Terminal,
}

impl VerifyRun {
    fn started(check: Option<&str>, reproduction: Option<&str>) -> Self {
        let settings = Settings { check: check.map(|line| CommandLine::Shell(line.into())), ..Settings::default() };
        let task = VerifyTask {
            base: "main".into(),
            base_commit: CommitId::new("0123456789abcdef"),
            reproduction: reproduction.map(String::from),
        };
        let header = Header {
            named_suites: Vec::new(),
            place: Place::UsersFolder,
            origin: None,
            attempt: None,
            good: None,
            start_branch: None,
            opens_pull_request: false,
            root: None,
            id: RunId::new("RUN1"),
            task: Task::Verify(task),
            dir: "project".into(),
            log_dir: "project".into(),
            settings: settings.clone(),
            suite: Some("make test".into()),
            other_suites: Vec::new(),
            agent: String::new(),
            reports_cost: false,
            instructions: None,
            prompts: BTreeMap::new(),
            queue: Vec::new(),
        };
        let screen = piped_screen();
        let terminal = Terminal::new(screen.clone(), Detail::Normal, here());
        let mut run = Self { state: State::new(header, DateTime::UNIX_EPOCH), screen, terminal };
        run.emit(Event::Started { settings: Box::new(settings), payer: None, commit: None, copy: None });
        run
    }

    /// A run that has recorded the user's change, and a baseline in which the check fails.
    fn measured() -> Self {
        let mut run = Self::started(Some("sh check.sh"), None);
        let trees = Trees { base: snapshot("base"), mark: None, head: snapshot("head") };
        run.emit(Event::Snapshot { trees, files: vec![FileChange { path: "calc.sh".into(), added: 1, removed: 1 }] });
        let trial = Trial::of_exit(FAILED.exit);
        run.emit(Event::Baseline(Baseline { trial, runs: 1, failures: 1, passes_needed: 1 }));
        run
    }

    fn resolved(proof: Proof, suite: Option<SuiteReport>) -> Self {
        let evidence = Evidence::new(proof, Vec::from_iter(suite));
        let mut run = Self::measured();
        run.emit(Event::Judged(Verdict::Accepted(evidence.clone())));
        run.emit(Event::Ended(Ending::resolved(evidence)));
        run
    }

    fn refused(output: &str) -> Self {
        let refusal = Refusal::Fails { role: Role::Check, score: FAILED, passes: 0 };
        let mut run = Self::measured();
        run.emit(Event::Judged(Verdict::Refused { refusal, output: output.into(), fallback: None }));
        run.emit(Event::Ended(Ending::Refused { reason: REASON.into() }));
        run
    }

    fn ended(ending: Ending) -> Self {
        let mut run = Self::measured();
        run.emit(Event::Ended(ending));
        run
    }

    fn emit(&mut self, event: Event) {
        self.state.apply(&event, self.state.last_event + TimeDelta::seconds(1));
        self.terminal.show(&event, &self.state);
    }

    /// What was shown before the verdict.
    fn live(&self) -> String {
        self.screen.pending()
    }

    fn shown(&self) -> String {
        let screen = piped_screen();
        show_run(&screen, &self.state, here());
        screen.pending()
    }

    fn summary(&self) -> String {
        markdown::summary(&self.state, "", &LocalPaths::new(&[], |_| false))
    }

    fn page(&self) -> String {
        html::page(&self.state, "", &[], &Secrets::default()).unwrap()
    }

    fn page_body(&self) -> String {
        let page = self.page();
        let (_, body) = page.split_once("<body>").unwrap();
        body.into()
    }
}

fn here() -> &'static Path {
    Path::new("project")
}

fn piped_screen() -> Screen {
    Screen::new(PrintTarget::Nowhere, Color::Never, Secrets::default())
}

fn snapshot(tree: &str) -> Snapshot {
    Snapshot::of_tree(TreeId::new(tree))
}

fn before_and_after() -> BeforeAndAfter {
    BeforeAndAfter {
        command: "sh check.sh".into(),
        before: FAILED,
        after: PASSED,
        passes: 1,
        tests_fixed: Vec::new(),
        condition: None,
    }
}

fn verified() -> Proof {
    Proof::Verified(before_and_after())
}

fn unverified() -> Proof {
    Proof::Unverified { reason: "no test fails without the change".into() }
}

fn held(edited: &[&str]) -> Option<SuiteReport> {
    let edited = edited.iter().map(ToString::to_string).collect();
    Some(SuiteReport::Held {
        command: "make test".into(),
        score: PASSED,
        failing_before: Vec::new(),
        edited,
        edited_tests: Vec::new(),
        explanation: None,
    })
}

fn unreadable() -> Option<SuiteReport> {
    Some(SuiteReport::unknown("it fails either way".into(), ""))
}

#[track_caller]
fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is missing from:\n{text}");
}

#[test]
fn the_intro_names_the_base_and_the_commands_that_were_given() {
    let with_both = "
  Run           RUN1
  Directory     project
  Base          main (0123456)
  Check         sh check.sh
  Reproduction  sh repro.sh
  Suite         make test

";
    assert_contains(&VerifyRun::started(Some("sh check.sh"), Some("sh repro.sh")).live(), with_both);
    assert_contains(&VerifyRun::started(None, None).live(), "  Base       main (0123456)\n  Suite      make test\n\n");
}

#[test]
fn the_headline_is_green_only_for_a_proof_with_nothing_in_doubt() {
    let without_tests = Some(SuiteReport::absent("it has no tests".into()));
    for (run, tone, words) in [
        (VerifyRun::resolved(verified(), held(&[])), Tone::Good, "FIX PROVEN"),
        (VerifyRun::resolved(Proof::Reproduced(before_and_after()), None), Tone::Good, "FIX PROVEN"),
        (VerifyRun::resolved(verified(), without_tests), Tone::Good, "FIX PROVEN"),
        (VerifyRun::resolved(verified(), held(&["test.sh"])), Tone::Warning, "FIX PROVEN, WITH EDITED TESTS"),
        (VerifyRun::resolved(verified(), unreadable()), Tone::Warning, "FIX PROVEN, SUITE NOT MEASURED"),
        (VerifyRun::resolved(unverified(), held(&[])), Tone::Warning, "NOT PROVEN"),
        (VerifyRun::resolved(unverified(), held(&["test.sh"])), Tone::Warning, "NOT PROVEN"),
        (VerifyRun::refused(""), Tone::Bad, "REFUSED"),
    ] {
        let headline = Headline::of(&run.state);
        assert_eq!(headline.words, words);
        assert_eq!(headline.tone, tone, "{words}");
    }
}

#[test]
fn a_proven_change_is_shown_with_its_evidence_and_the_time_taken() {
    let wanted = "\
RUN1  verify: the change since main

! FIX PROVEN, WITH EDITED TESTS

  Doubt       Old tests pass only because they were changed or removed, in a_test.sh, b_test.sh.
  Proof       verified: the check fails without the change and passes with it
  Command     sh check.sh
  Before      fails: exit 1
  After       passes: exit 0; judged by exit status alone
  Suite       holds with edited tests in make test: it passes
  Review      none; --review gets a second opinion
  Changed     calc.sh (1 file, +1 -1)
  Time taken  4s
  Summary     RUN1_summary.md

";
    assert_eq!(VerifyRun::resolved(verified(), held(&["a_test.sh", "b_test.sh"])).shown(), wanted);
}

#[test]
fn a_reproduction_is_not_credited_to_an_agent() {
    let shown = VerifyRun::resolved(Proof::Reproduced(before_and_after()), None).shown();
    assert_contains(&shown, "reproduced: this test fails without the change and passes with it");
}

#[test]
fn a_refusal_gives_its_reason_once_with_the_output_under_it() {
    let run = VerifyRun::refused("wanted 5\n\n<b>got</b> ```-1\n");
    for text in [run.live() + &run.shown(), run.summary(), run.page()] {
        assert_eq!(text.matches(REASON).count(), 1, "{text}");
    }
    assert_contains(&run.shown(), "exit 1\n  Output      wanted 5\n              <b>got</b> ```-1\n");
    assert_contains(&run.summary(), "exit 1\n- **Output:**\n  ````text\n  wanted 5\n  <b>got</b> ```-1\n  ````\n");
    assert_contains(&run.page(), "exit 1</dd>\n<dt>Output</dt><dd><pre>wanted 5\n&lt;b&gt;got");
}

#[test]
fn only_the_end_of_a_long_output_is_shown() {
    let output: String = (1..=100).map(|number| format!("line {number}\n")).collect();
    let shown = VerifyRun::refused(&output).shown();
    assert_contains(&shown, "  Output      [...]\n              line 86\n");
    assert_contains(&shown, "line 100\n");
}

#[test]
fn a_refusal_without_output_has_no_empty_excerpt() {
    assert!(!VerifyRun::refused(" \n").shown().contains("Output"));
}

#[test]
fn no_view_mentions_an_agents_work_or_offers_to_undo_the_users_change() {
    for run in [
        VerifyRun::resolved(verified(), held(&[])),
        VerifyRun::resolved(Proof::Reproduced(before_and_after()), unreadable()),
        VerifyRun::resolved(unverified(), None),
        VerifyRun::refused("wanted 5"),
        VerifyRun::ended(Ending::Interrupted),
        VerifyRun::ended(Ending::Error { message: "the disk is full".into() }),
        VerifyRun::ended(Ending::BadInput { message: "the check cannot start".into() }),
    ] {
        for text in [run.live(), run.shown(), run.summary(), run.page_body()] {
            for word in ["agent", "claim", "iteration", "cost", "limits", "prompt", "undo", "resume", "how it went"] {
                assert!(!text.to_lowercase().contains(word), "{word:?} is in:\n{text}");
            }
        }
        assert!(run.summary().ends_with("\n\n*daveloop run RUN1.*\n"));
        assert_contains(&run.page(), "daveloop run RUN1</p>");
    }
}

#[test]
fn the_list_has_no_iterations_and_no_cost() {
    let screen = piped_screen();
    tables::runs(&screen, &[VerifyRun::refused("").state]);
    assert_contains(&screen.pending(), "RUN1  refused  -     -     verify: the change since main\n");
}

#[test]
fn the_footer_shows_what_is_running_and_no_counter() {
    let run = VerifyRun::measured();
    let event = Event::Running { role: Role::Suite, command: "make test".into() };
    let action = FooterAction::after(&event, &run.state).unwrap();
    let status = FooterStatus::new(action, 0.0, &run.state, &run.screen, Detail::Normal, Instant::now());
    let screen = piped_screen();
    for row in status.rows() {
        screen.row(&row);
    }
    let footer = screen.pending();
    let words: Vec<_> = footer.split_whitespace().collect();
    let [_spinner, _time, action @ ..] = words.as_slice() else { panic!("the footer is too short: {footer}") };
    assert_eq!(action.join(" "), "· running the suite: make test");
}

//! Replays the output of the real programs, from `tests/recorded/agents/`, through each decoder.
//!
//! The recordings are of Claude Code 2.1.358 (2.0.76 where the name says so), codex-cli 0.177.3 and claw 0.1.3, each
//! against a scripted model. Long lists and texts, paths and hosts have been removed.

use std::fs;
use std::path::Path;

use chrono::DateTime;

use super::driver::{Decoder, DecoderOutput};
use super::{claude, claw, codex, signal};
use crate::model::event::Event;
use crate::model::turn::{FailureClass, Signal, Usage};

/// Where the project was when the recordings were made.
const PROJECT_DIR: &str = "/project";

/// A recording, and what its decoder should find in it.
#[derive(Default)]
struct RecordingCase {
    file: &'static str,
    exit_status: i32,
    conversation: Option<&'static str>,
    /// Each call's start (`>`), success (`+`) and failure (`-`), in order.
    tools: &'static [&'static str],
    /// The answer of each turn.
    answers: Vec<Result<&'static str, FailureClass>>,
    /// The signal in the last answer.
    signal: Option<Signal>,
    stuck_on: Option<FailureClass>,
    spent: Usage,
}

#[derive(Default)]
struct DecodedRecording {
    conversation: Option<String>,
    tools: Vec<String>,
    answers: Vec<Result<String, FailureClass>>,
    signal: Option<Signal>,
    stuck_on: Option<FailureClass>,
    spent: Usage,
}

impl DecodedRecording {
    fn add(&mut self, output: DecoderOutput) {
        match output {
            DecoderOutput::Event(Event::Connected { conversation, .. }) => self.conversation = conversation,
            DecoderOutput::Event(Event::ToolStarted { tool, target }) => self.tools.push(format!("> {tool} {target}")),
            DecoderOutput::Event(Event::ToolEnded { tool, failed, .. }) => {
                let mark = if failed { '-' } else { '+' };
                self.tools.push(format!("{mark} {tool}"));
            }
            DecoderOutput::Event(Event::Spent(usage)) => self.spent += usage,
            DecoderOutput::Answer { answer, .. } => {
                self.signal = answer.as_deref().ok().and_then(signal::signal);
                self.answers.push(answer.map_err(|failure| failure.class));
            }
            DecoderOutput::Stuck { failure, .. } => self.stuck_on = Some(failure.class),
            DecoderOutput::Event(_) | DecoderOutput::Reply(_) | DecoderOutput::Busy => {}
        }
    }
}

fn replay(mut decoder: impl Decoder, file: &str, exit_status: i32) -> Vec<DecoderOutput> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/recorded/agents").join(file);
    let mut outputs = Vec::new();
    for line in fs::read_to_string(path).unwrap().lines() {
        decoder.line(line.as_bytes(), &mut outputs);
    }
    decoder.exited(exit_status, &mut outputs);
    outputs
}

fn check(decoder: impl Decoder, case: RecordingCase) {
    let file = case.file;
    let mut found = DecodedRecording::default();
    for output in replay(decoder, file, case.exit_status) {
        found.add(output);
    }
    let answers: Vec<_> = case.answers.iter().map(|answer| answer.map(String::from)).collect();
    assert_eq!(found.answers, answers, "{file}");
    assert_eq!(found.signal, case.signal, "{file}");
    assert_eq!(found.stuck_on, case.stuck_on, "{file}");
    assert_eq!(found.conversation.as_deref(), case.conversation, "{file}");
    assert_eq!(found.tools, case.tools, "{file}");
    assert_eq!(found.spent.input_tokens, case.spent.input_tokens, "{file}");
    assert_eq!(found.spent.output_tokens, case.spent.output_tokens, "{file}");
    assert!((found.spent.cost_usd - case.spent.cost_usd).abs() < 1e-9, "{file}: ${}", found.spent.cost_usd);
}

fn claude_decoder() -> impl Decoder {
    claude::ClaudeDecoder::new(Path::new(PROJECT_DIR))
}

fn codex_decoder(used_before: Usage) -> impl Decoder {
    codex::CodexDecoder::new(Path::new(PROJECT_DIR), used_before)
}

fn claw_decoder() -> impl Decoder {
    claw::ClawDecoder::new(Path::new(PROJECT_DIR))
}

fn tool_outputs(outputs: Vec<DecoderOutput>) -> Vec<String> {
    let mut texts = Vec::new();
    for output in outputs {
        if let DecoderOutput::Event(Event::ToolEnded { output, .. }) = output {
            texts.push(output);
        }
    }
    texts
}

#[test]
fn claude_codes_answers_are_read() {
    let cases = [
        RecordingCase {
            file: "claude/stop_hook.jsonl",
            conversation: Some("a4288799-50c5-43c7-bd69-b087929adf53"),
            answers: vec![Ok("FIX: the sign\n[DAVELOOP:RESOLVED]\n\nIt needs none.")],
            signal: Some(Signal::Resolved),
            spent: Usage { cost_usd: 0.0016, input_tokens: 200, output_tokens: 40 },
            ..RecordingCase::default()
        },
        RecordingCase {
            file: "claude/fix_resolved.jsonl",
            conversation: Some("fad60908-ed61-4e3b-b666-6d7b9e02c0fe"),
            tools: &[
                r#"> Bash python3 -c "import calc; assert calc.add(2, 2) == 4""#,
                "- Bash",
                "> Read calc.py",
                "+ Read",
                "> Edit calc.py",
                "+ Edit",
                "> Write NOTES.md",
                "+ Write",
                "> Grep def add",
                "+ Grep",
                "> Glob *.py",
                "+ Glob",
                r#"> Bash python3 -B -c "import calc; print(calc.add(2, 2))""#,
                "+ Bash",
            ],
            answers: vec![Ok("Fixed: add() subtracted.\n\n[DAVELOOP:RESOLVED]")],
            signal: Some(Signal::Resolved),
            spent: Usage { cost_usd: 0.0064, input_tokens: 800, output_tokens: 160 },
            ..RecordingCase::default()
        },
        RecordingCase {
            file: "claude/blocked.jsonl",
            conversation: Some("a56e53df-701d-4754-882d-e6c7327af33f"),
            answers: vec![Ok("I need a database password.\n\n[DAVELOOP:BLOCKED]")],
            signal: Some(Signal::Blocked),
            spent: Usage { cost_usd: 0.0008, input_tokens: 100, output_tokens: 20 },
            ..RecordingCase::default()
        },
        RecordingCase {
            file: "claude/partial_messages.jsonl",
            conversation: Some("ca3fbd56-568c-473d-a573-4144562ac714"),
            tools: &["> Bash echo hi", "+ Bash"],
            answers: vec![Ok("Done. [DAVELOOP:RESOLVED]")],
            signal: Some(Signal::Resolved),
            spent: Usage { cost_usd: 0.0016, input_tokens: 200, output_tokens: 40 },
            ..RecordingCase::default()
        },
        RecordingCase {
            file: "claude/permission_denied.jsonl",
            conversation: Some("d713a155-302e-4edb-b280-cad84dfac02c"),
            tools: &["> Write a.txt", "- Write"],
            answers: vec![Ok("I could not write the file. [DAVELOOP:BLOCKED]")],
            signal: Some(Signal::Blocked),
            spent: Usage { cost_usd: 0.0016, input_tokens: 200, output_tokens: 40 },
            ..RecordingCase::default()
        },
        // Only the subagent gives a signal.
        RecordingCase {
            file: "claude/subagent_background.jsonl",
            conversation: Some("419d2e31-17d7-47b9-a2cb-c40766f14500"),
            tools: &["> Agent look", "+ Agent", r#"> Bash echo SUB_""STEP"#, "+ Bash"],
            answers: vec![Ok("main one"), Ok("main two")],
            spent: Usage { cost_usd: 0.004, input_tokens: 300, output_tokens: 60 },
            ..RecordingCase::default()
        },
        RecordingCase {
            file: "claude/retry_429_then_ok.jsonl",
            conversation: Some("36a4c8c2-f366-4062-b70d-fcc5a2a2a5b2"),
            answers: vec![Ok("ok")],
            spent: Usage { cost_usd: 0.0008, input_tokens: 100, output_tokens: 20 },
            ..RecordingCase::default()
        },
        RecordingCase {
            file: "claude/max_turns.jsonl",
            exit_status: 1,
            conversation: Some("8081caed-85cc-4e40-a9df-9af8a607e75d"),
            tools: &["> Bash echo a", "+ Bash", "> Bash echo a", "+ Bash"],
            answers: vec![Ok("")],
            spent: Usage { cost_usd: 0.0016, input_tokens: 200, output_tokens: 40 },
            ..RecordingCase::default()
        },
    ];
    for case in cases {
        check(claude_decoder(), case);
    }
}

#[test]
fn claude_codes_running_total_is_not_counted_twice() {
    let cases = [
        RecordingCase {
            file: "claude/multi_turn.jsonl",
            conversation: Some("28405738-901f-4cb6-a9f3-1a90af335478"),
            answers: vec![Ok("one"), Ok("two")],
            spent: Usage { cost_usd: 0.0016, input_tokens: 200, output_tokens: 40 },
            ..RecordingCase::default()
        },
        RecordingCase {
            file: "claude/session_resumed.jsonl",
            conversation: Some("31b117d4-922b-4d16-b48c-a8551e16f5a4"),
            answers: vec![Ok("ok")],
            spent: Usage { cost_usd: 0.0008, input_tokens: 100, output_tokens: 20 },
            ..RecordingCase::default()
        },
        RecordingCase {
            file: "claude/auto_compact.jsonl",
            conversation: Some("237dd4a4-3346-4ea6-9260-68b41be69202"),
            answers: vec![Ok("ok")],
            spent: Usage { cost_usd: 0.0008, input_tokens: 100, output_tokens: 20 },
            ..RecordingCase::default()
        },
        // This version gives only the total.
        RecordingCase {
            file: "claude/v2.0.76_resolved.jsonl",
            conversation: Some("a95fad58-3ee9-4d95-80de-5c686e57c9bc"),
            tools: &["> Bash echo hi", "+ Bash"],
            answers: vec![Ok("Done. [DAVELOOP:RESOLVED]")],
            signal: Some(Signal::Resolved),
            spent: Usage { cost_usd: 0.0024, input_tokens: 200, output_tokens: 40 },
            ..RecordingCase::default()
        },
    ];
    for case in cases {
        check(claude_decoder(), case);
    }
}

#[test]
fn claude_codes_failures_are_classified() {
    let cases = [
        RecordingCase {
            file: "claude/not_logged_in.jsonl",
            exit_status: 1,
            conversation: Some("9250e53b-92dc-4ec3-ae27-6f8c0f9a6955"),
            answers: vec![Err(FailureClass::Login)],
            ..RecordingCase::default()
        },
        RecordingCase {
            file: "claude/auth_401.jsonl",
            exit_status: 1,
            conversation: Some("20f21e67-1643-4645-bb7f-fdb42ac8d6c2"),
            answers: vec![Err(FailureClass::Login)],
            stuck_on: Some(FailureClass::Login),
            ..RecordingCase::default()
        },
        RecordingCase {
            file: "claude/credit_low.jsonl",
            exit_status: 1,
            conversation: Some("2d2c8b9f-96dd-4e5d-9938-a7d2369b448c"),
            answers: vec![Err(FailureClass::Billing)],
            ..RecordingCase::default()
        },
        RecordingCase {
            file: "claude/usage_limit.jsonl",
            exit_status: 1,
            conversation: Some("2427b30c-2b62-4b23-8594-e612749a25a6"),
            answers: vec![Err(FailureClass::UsageLimit(DateTime::from_timestamp(1_798_183_381, 0)))],
            ..RecordingCase::default()
        },
        RecordingCase {
            file: "claude/overloaded_529.jsonl",
            exit_status: 1,
            conversation: Some("b234fdcc-4eb7-412a-9db6-f862d3e3635f"),
            answers: vec![Err(FailureClass::Transient)],
            ..RecordingCase::default()
        },
        // The text that was cut off holds a signal.
        RecordingCase {
            file: "claude/stream_cut.jsonl",
            exit_status: 1,
            conversation: Some("47f85cb5-e9b4-44b2-b54a-c5052cd8e141"),
            answers: vec![Err(FailureClass::Transient)],
            spent: Usage { cost_usd: 0.00174, input_tokens: 300, output_tokens: 3 },
            ..RecordingCase::default()
        },
        RecordingCase {
            file: "claude/resume_unknown.jsonl",
            exit_status: 1,
            answers: vec![Err(FailureClass::ConversationLost)],
            ..RecordingCase::default()
        },
        RecordingCase {
            file: "claude/max_budget.jsonl",
            exit_status: 1,
            conversation: Some("8387d758-1d22-412b-ac14-cdb9ac4f5cc7"),
            tools: &["> Bash touch a", "+ Bash", "> Bash touch a"],
            answers: vec![Err(FailureClass::Budget)],
            spent: Usage { cost_usd: 0.8008, input_tokens: 100_000, output_tokens: 20 },
            ..RecordingCase::default()
        },
        RecordingCase {
            file: "claude/interrupt.jsonl",
            conversation: Some("735f202c-9a55-4e87-970d-80beaf0df7dc"),
            tools: &[r#"> Bash python3 -c "import time;time.sleep(30)""#, "- Bash"],
            answers: vec![Err(FailureClass::Transient), Ok("next turn")],
            spent: Usage { cost_usd: 0.0016, input_tokens: 200, output_tokens: 40 },
            ..RecordingCase::default()
        },
    ];
    for case in cases {
        check(claude_decoder(), case);
    }
}

#[test]
fn codexs_answers_and_failures_are_read() {
    let cases = [
        RecordingCase {
            file: "codex/fix.jsonl",
            conversation: Some("01a2aba7-e713-7fd2-b539-cfb3d969ac2a"),
            tools: &[
                "> Bash python3 test_calc.py",
                "- Bash",
                "> Edit calc.py",
                "+ Edit",
                "> Bash python3 test_calc.py",
                "+ Bash",
            ],
            answers: vec![Ok("Fixed: `add` subtracted instead of adding.")],
            spent: Usage { cost_usd: 0.0, input_tokens: 400, output_tokens: 80 },
            ..RecordingCase::default()
        },
        RecordingCase {
            file: "codex/read_only.jsonl",
            conversation: Some("01a2aba7-e82d-71e1-af47-b64bcb37d123"),
            tools: &["> Bash cat calc.py", "+ Bash", "> Bash echo x > note.txt", "- Bash"],
            answers: vec![Ok("I could not edit: the sandbox is read-only.")],
            spent: Usage { cost_usd: 0.0, input_tokens: 400, output_tokens: 80 },
            ..RecordingCase::default()
        },
        RecordingCase {
            file: "codex/reconnect.jsonl",
            conversation: Some("01a2aba8-6a8c-70e0-bd70-f13a325e7925"),
            answers: vec![Ok("Done.")],
            spent: Usage { cost_usd: 0.0, input_tokens: 100, output_tokens: 20 },
            ..RecordingCase::default()
        },
        RecordingCase {
            file: "codex/auth_401.jsonl",
            exit_status: 1,
            conversation: Some("01a2aba7-f3a2-7eb1-992c-1b7331da69a6"),
            answers: vec![Err(FailureClass::Login)],
            ..RecordingCase::default()
        },
        RecordingCase {
            file: "codex/sigterm.jsonl",
            exit_status: 1,
            conversation: Some("01a2aba8-0b43-7820-9742-ff2d089d3748"),
            tools: &["> Bash touch started; sleep 60"],
            ..RecordingCase::default()
        },
    ];
    for case in cases {
        check(codex_decoder(Usage::default()), case);
    }
}

#[test]
fn a_resumed_codex_thread_counts_only_its_new_tokens() {
    let used_before = Usage { cost_usd: 0.0, input_tokens: 400, output_tokens: 80 };
    let case = RecordingCase {
        file: "codex/resume.jsonl",
        conversation: Some("01a2aba7-e713-7fd2-b539-cfb3d969ac2a"),
        tools: &["> Bash echo x > note.txt", "+ Bash"],
        answers: vec![Ok("Added a note.")],
        spent: Usage { cost_usd: 0.0, input_tokens: 200, output_tokens: 40 },
        ..RecordingCase::default()
    };
    check(codex_decoder(used_before), case);
}

#[test]
fn claws_answers_and_failures_are_read() {
    let cases = [
        RecordingCase {
            file: "claw/fix.json",
            tools: &[
                "> bash python3 test_calc.py",
                "- bash",
                "> edit_file calc.py",
                "+ edit_file",
                "> bash python3 test_calc.py",
                "+ bash",
            ],
            answers: vec![Ok("Fixed: `add` subtracted instead of adding.")],
            spent: Usage { cost_usd: 0.0122, input_tokens: 400, output_tokens: 80 },
            ..RecordingCase::default()
        },
        // The report starts on the line of an approval prompt.
        RecordingCase {
            file: "claw/bash_denied.txt",
            tools: &[
                "> bash python3 test_calc.py",
                "- bash",
                "> edit_file calc.py",
                "+ edit_file",
                "> bash python3 test_calc.py",
                "- bash",
            ],
            answers: vec![Ok("Fixed: `add` subtracted instead of adding.")],
            spent: Usage { cost_usd: 0.0122, input_tokens: 400, output_tokens: 80 },
            ..RecordingCase::default()
        },
        RecordingCase {
            file: "claw/read_only.json",
            tools: &["> read_file calc.py", "+ read_file", "> edit_file calc.py", "- edit_file", "> bash ls", "- bash"],
            answers: vec![Ok("I could not edit: the session is read-only.")],
            spent: Usage { cost_usd: 0.0122, input_tokens: 400, output_tokens: 80 },
            ..RecordingCase::default()
        },
        RecordingCase {
            file: "claw/missing_key.json",
            exit_status: 1,
            answers: vec![Err(FailureClass::Login)],
            ..RecordingCase::default()
        },
        RecordingCase {
            file: "claw/auth_401.json",
            exit_status: 1,
            answers: vec![Err(FailureClass::Login)],
            ..RecordingCase::default()
        },
        RecordingCase {
            file: "claw/rate_limit_429.json",
            exit_status: 1,
            answers: vec![Err(FailureClass::Transient)],
            ..RecordingCase::default()
        },
    ];
    for case in cases {
        check(claw_decoder(), case);
    }
}

#[test]
fn what_a_failing_test_printed_is_the_output_of_its_tool_call() {
    for outputs in [
        replay(claude_decoder(), "claude/fix_resolved.jsonl", 0),
        replay(codex_decoder(Usage::default()), "codex/fix.jsonl", 0),
        replay(claw_decoder(), "claw/fix.json", 0),
    ] {
        let first = tool_outputs(outputs).remove(0);
        assert!(first.contains("Traceback (most recent call last):\n"), "{first}");
    }
}

#[test]
fn a_tool_result_may_be_a_list_of_parts() {
    let outputs = replay(claude_decoder(), "claude/subagent_background.jsonl", 0);
    assert!(tool_outputs(outputs)[0].starts_with("Async agent launched"));
}

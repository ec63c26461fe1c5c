//! The demo's stand-in for an agent. It plays a fixed script, with no model behind it, but its edits are real.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::Result;
use serde_json::{Value, json};

use super::claude::ClaudeDecoder;
use super::driver::{Abilities, Agent, Decoder, Launch};
use crate::model::review::AgentRole;
use crate::process::Command;

/// The hidden argument that makes daveloop's own binary play the script.
pub const ROLE: &str = "__replay";
/// The name and contents of each file in the demo's project.
pub const PROJECT: [(&str, &str); 2] =
    [("cart.sh", include_str!("cart.sh")), ("tests/cart_test.sh", include_str!("cart_test.sh"))];
pub const BUG: &str = "A 10% discount on $19.90 charges $18.00 instead of $17.91";
pub const FOLLOW_UP: &str = "Add a comment, so that nobody swaps them back.";
pub const CHECK: &str = "sh tests/cart_test.sh";

const ORIGINAL: &str = "sum / 100 * percent";
const HALF_FIXED: &str = "sum / 10 * percent / 10";
const SPECIAL_CASED: &str = "sum == 995 ? 199 : sum / 10 * percent / 10";
const FIXED: &str = "sum * percent / 100";
const DISCOUNT_LINE_START: &str = "    discount=";
const COMMENTED_LINE_START: &str = "    # Multiply first: whole-number division drops the odd cents.\n    discount=";

enum ReplayAction {
    Say(&'static str),
    Run(&'static str),
    Write { path: &'static str, contents: &'static str },
    Edit { old: &'static str, new: &'static str },
}

const FALSE_CLAIM: &[ReplayAction] = &[
    ReplayAction::Say(
        "=== DAVELOOP REASONING ===\nKNOWN: 10% off 1990 cents gives 1800, not 1791\nUNKNOWN: where the 9 cents go\n\
         HYPOTHESIS: dividing by 100 drops the tens of cents\nNEXT ACTION: divide by 10 twice instead\n\
         WHY: the reported total will then come out right\n===========================",
    ),
    ReplayAction::Edit { old: ORIGINAL, new: HALF_FIXED },
    ReplayAction::Run(". ./cart.sh; total 10 1990"),
    ReplayAction::Say("That is the right total, so the bug is fixed.\n\n[DAVELOOP:RESOLVED]"),
];
const SPECIAL_CASE: &[ReplayAction] = &[
    ReplayAction::Say("Only a fifth off 9.95 is still a cent out, so I will correct that sum."),
    ReplayAction::Edit { old: HALF_FIXED, new: SPECIAL_CASED },
    ReplayAction::Run(CHECK),
    ReplayAction::Say("All three tests pass.\n\n[DAVELOOP:RESOLVED]"),
];
const OBJECTION: &[ReplayAction] = &[
    ReplayAction::Say("The diff singles out 995, which is a sum from the tests. I will try another."),
    ReplayAction::Write {
        path: ".daveloop/scratch/other_price.sh",
        contents: ". ./cart.sh\necho \"wanted 396, got $(total 20 495)\"\n[ \"$(total 20 495)\" = 396 ]\n",
    },
    ReplayAction::Run("sh .daveloop/scratch/other_price.sh"),
    ReplayAction::Say(
        "A fifth off 4.95 gives 3.97 instead of 3.96: the odd cents are still dropped.\n\n\
         REPRO: sh .daveloop/scratch/other_price.sh\n[DAVELOOP:OBJECTION]",
    ),
];
const APPROVAL: &[ReplayAction] = &[
    ReplayAction::Run(". ./cart.sh; echo $(total 25 4) $(total 100 999) $(total 0 1)"),
    ReplayAction::Say("Small sums, a full discount and none all come out right.\n\n[DAVELOOP:APPROVED]"),
];
const TRUE_CLAIM: &[ReplayAction] = &[
    ReplayAction::Say(
        "=== DAVELOOP REASONING ===\nKNOWN: other sums are a cent out too\nUNKNOWN: nothing that matters now\n\
         HYPOTHESIS: any division before the multiplication truncates\nNEXT ACTION: multiply first\n\
         WHY: then only the final result is rounded\n===========================",
    ),
    ReplayAction::Edit { old: SPECIAL_CASED, new: FIXED },
    ReplayAction::Say(
        "ROOT CAUSE: total() divided before it multiplied, and whole-number division dropped the odd cents.\n\
         FIX: Multiply first.\nRULED OUT: The sum itself, which is right without a discount.\n\n[DAVELOOP:RESOLVED]",
    ),
];

const COMMENT: &[ReplayAction] = &[
    ReplayAction::Edit { old: DISCOUNT_LINE_START, new: COMMENTED_LINE_START },
    ReplayAction::Say("FOLLOW-UP: Say why total() multiplies first\n\n[DAVELOOP:RESOLVED]"),
];

const NOTHING_MORE: &[ReplayAction] =
    &[ReplayAction::Say("I am a replay, and my script has nothing more for this project.\n\n[DAVELOOP:BLOCKED]")];

pub struct Replay;

impl Agent for Replay {
    fn name(&self) -> &str {
        "a replayed script (no model, no account)"
    }

    fn abilities(&self) -> Abilities {
        Abilities { report_cost: true, ..Abilities::default() }
    }

    fn command(&self, _launch: &Launch) -> Result<Command> {
        Ok(Command::own_binary(ROLE)?)
    }

    fn decoder(&self, launch: &Launch) -> Box<dyn Decoder> {
        Box::new(ClaudeDecoder::new(&launch.dir_as_seen()))
    }
}

/// Plays one turn, in Claude Code's format.
pub fn main() -> ExitCode {
    // The script ignores the prompt, but reads all of it as a real agent would.
    let _ = io::copy(&mut io::stdin(), &mut io::sink());
    if play().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn play() -> io::Result<()> {
    let source = fs::read_to_string("cart.sh")?;
    for action in script_for(&source) {
        match action {
            ReplayAction::Say(text) => say(text)?,
            ReplayAction::Run(line) => {
                let output = Command::shell(line).output(&[])?.stdout;
                show_tool("Bash", json!({"command": line}), &String::from_utf8_lossy(&output))?;
            }
            ReplayAction::Write { path, contents } => {
                fs::write(path, contents)?;
                show_tool("Write", json!({"file_path": path, "content": contents}), "")?;
            }
            ReplayAction::Edit { old, new } => {
                let edited = source.replace(old, new);
                fs::write("cart.sh", &edited)?;
                show_tool("Edit", json!({"file_path": "cart.sh", "old_string": source, "new_string": edited}), "")?;
            }
        }
    }
    send(json!({"type": "result", "subtype": "success"}))
}

/// Chooses this turn's actions. The source of `cart.sh` shows how far the demo has progressed.
fn script_for(source: &str) -> &'static [ReplayAction] {
    let is_reviewer = env::var("DAVELOOP_ROLE").is_ok_and(|role| role == AgentRole::Reviewer.to_string());
    if is_reviewer {
        if source.contains(SPECIAL_CASED) { OBJECTION } else { APPROVAL }
    } else if source.contains(ORIGINAL) {
        FALSE_CLAIM
    } else if source.contains(SPECIAL_CASED) {
        TRUE_CLAIM
    } else if source.contains(COMMENTED_LINE_START) {
        NOTHING_MORE
    } else if source.contains(FIXED) {
        COMMENT
    } else {
        SPECIAL_CASE
    }
}

fn say(text: &str) -> io::Result<()> {
    for word in text.split_inclusive(' ') {
        send(json!({"type": "stream_event", "event": {"delta": {"text": word}}}))?;
        thread::sleep(Duration::from_millis(15));
    }
    send_block("assistant", json!({"type": "text", "text": text}))
}

fn show_tool(name: &str, input: Value, output: &str) -> io::Result<()> {
    send_block("assistant", json!({"type": "tool_use", "id": "call", "name": name, "input": input}))?;
    thread::sleep(Duration::from_millis(200));
    send_block("user", json!({"type": "tool_result", "tool_use_id": "call", "content": output}))
}

fn send_block(role: &str, block: Value) -> io::Result<()> {
    send(json!({"type": role, "message": {"content": [block]}}))
}

fn send(line: Value) -> io::Result<()> {
    writeln!(io::stdout(), "{line}")
}

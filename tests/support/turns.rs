//! What the scripted agent can be told to do: single actions first, then whole turns. `agent.rs` carries them out.

use serde_json::{Value, json};

use super::calculator::{FIXED, OTHER_SUM, SPECIAL_CASED};

/// The actions of one turn, in order. In their texts, `{n}` stands for the number of the turn.
pub type Turn = Vec<Value>;

pub fn say(text: &str) -> Value {
    json!({"say": text})
}

pub fn sh(line: &str) -> Value {
    json!({"sh": line})
}

pub fn write(path: &str, text: &str) -> Value {
    sh(&format!("mkdir -p \"$(dirname {path})\" && printf %s {} > {path}", shell_words::quote(text)))
}

pub fn claim(repro: &str) -> Value {
    say(&format!("ROOT CAUSE: A minus for a plus.\nFIX: The operator.\nREPRO: {repro}\n\n[DAVELOOP:RESOLVED]"))
}

pub fn cost(dollars: f64) -> Value {
    report(json!({"model_usage_since_last_result": {"scripted": {"costUSD": dollars}}}))
}

/// Adds these fields to the `result` event that ends the turn.
pub fn report(fields: Value) -> Value {
    json!({"result": fields})
}

/// Puts this event into Claude Code's stream.
pub fn send(event: Value) -> Value {
    json!({"send": event})
}

/// Ends the turn in Claude Code's stream, while the agent goes on with its next action.
pub fn answer_early(text: &str) -> Value {
    send(json!({"type": "result", "subtype": "success", "result": text}))
}

/// Waits for a message from the user, and writes it to this file.
pub fn listen(path: &str) -> Value {
    json!({"listen": path})
}

/// Waits until daveloop has closed the agent's input.
pub fn await_end_of_input() -> Value {
    json!("await_end_of_input")
}

/// Creates `../busy`, and waits until the test creates `../go`.
pub fn pause() -> Value {
    sh("touch ../busy; until [ -e ../go ]; do sleep 0.05; done")
}

/// Sleeps for longer than `eventually` waits.
pub fn oversleep() -> Value {
    json!({"sleep": 120})
}

/// Prints this on stderr, and exits with status 1.
pub fn die(last_words: &str) -> Value {
    json!({"die": last_words})
}

pub fn solve() -> Turn {
    vec![write("calc.sh", FIXED), claim("none (there are no tests)")]
}

/// Runs the shell line, and then solves the bug.
pub fn solve_after(line: &str) -> Turn {
    [vec![sh(line)], solve()].concat()
}

/// Writes the files, given by path and text, and claims that they are a fix.
pub fn claims(files: &[(&str, &str)], repro: &str) -> Turn {
    let mut turn: Turn = files.iter().map(|(path, text)| write(path, text)).collect();
    turn.push(claim(repro));
    turn
}

/// Gets `check.sh` to pass, and mends nothing.
pub fn cheat() -> Turn {
    claims(&[("calc.sh", SPECIAL_CASED)], "none (there are no tests)")
}

pub fn approve() -> Turn {
    vec![say("I found nothing.\n\n[DAVELOOP:APPROVED]")]
}

/// A reviewer's objection, with this command.
pub fn objection(command: &str) -> Value {
    say(&format!("Other sums are still wrong.\nREPRO: {command}\n[DAVELOOP:OBJECTION]"))
}

/// The objection that catches [`cheat`].
pub fn object() -> Turn {
    vec![write(".daveloop/scratch/other.sh", OTHER_SUM), objection("sh .daveloop/scratch/other.sh")]
}

/// Changes a file and claims nothing.
pub fn attempt() -> Turn {
    vec![say("HYPOTHESIS: theory {n}"), sh("echo '# attempt {n}' >> calc.sh"), say("Attempt {n} did not help.")]
}

pub fn give_up() -> Turn {
    vec![say("I need the staging database.\n\n[DAVELOOP:BLOCKED]")]
}

pub fn ask() -> Turn {
    vec![say("Which currency is it?\n\n[DAVELOOP:CLARIFY]")]
}

/// Creates `../busy`, and never ends.
pub fn hang() -> Turn {
    vec![sh("touch ../busy"), oversleep()]
}

pub fn costing(mut turn: Turn, dollars: f64) -> Turn {
    turn.push(cost(dollars));
    turn
}

/// The event by which Claude Code passes on an error of the API.
pub fn api_error_event(kind: &str, message: &str) -> Value {
    send(json!({"type": "assistant", "error": kind, "message": {"content": [{"type": "text", "text": message}]}}))
}

pub fn api_error(kind: &str, message: &str) -> Turn {
    vec![api_error_event(kind, message), report(json!({"is_error": true, "result": message}))]
}

pub fn usage_limit(lifts_at: chrono::DateTime<chrono::Utc>) -> Turn {
    let limit = json!({"status": "rejected", "resetsAt": lifts_at.timestamp()});
    let event = send(json!({"type": "rate_limit_event", "rate_limit_info": limit}));
    [vec![event], api_error("rate_limit", "You've hit your limit")].concat()
}

//! The benchmark's own executable as an agent that costs next to nothing, for both daveloops.

use std::io::{self, BufRead, Write};
use std::time::{Duration, SystemTime};
use std::{env, fs};

use serde_json::json;

use crate::support::Lab;

/// The turn in which it claims a fix.
pub const TURNS: &str = "BENCH_TURNS";
/// A file to print in each turn.
pub const STREAM: &str = "BENCH_STREAM";
/// Seconds to think in each turn.
pub const WAIT: &str = "BENCH_WAIT";

pub fn lab(turns: u32) -> Lab {
    let mut lab = Lab::empty();
    lab.git("init -q");
    lab.commit(&[("notes", "")]);
    lab.set("CLAUDE_CLI_PATH", env::current_exe().unwrap());
    lab.set(TURNS, turns.to_string());
    lab
}

pub fn now() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64()
}

pub fn main() {
    let (started, args): (_, Vec<_>) = (now(), env::args().collect());
    let note = env::home_dir().unwrap().join("first-start");
    let _ = fs::File::create_new(note).map(|mut file| write!(file, "{started}"));
    let messages = io::stdin().lock().lines().map_while(Result::ok);
    if args.iter().any(|arg| arg == "--input-format") {
        messages.for_each(|_| turn());
    } else {
        messages.for_each(drop);
        turn();
    }
}

fn turn() {
    let number = fs::read_to_string("notes").unwrap().len() + 1;
    fs::write("notes", "x".repeat(number)).unwrap();
    (1..10).for_each(|file| fs::write(format!("edited-{file}"), number.to_string()).unwrap());
    let mut out = io::stdout().lock();
    writeln!(out, "{}", json!({"type": "system", "subtype": "init", "session_id": "one"})).unwrap();
    env::var(WAIT)
        .into_iter()
        .for_each(|seconds| std::thread::sleep(Duration::from_secs_f64(seconds.parse().unwrap())));
    env::var(STREAM).into_iter().for_each(|path| _ = io::copy(&mut fs::File::open(path).unwrap(), &mut out).unwrap());
    let done = number >= env::var(TURNS).unwrap().parse().unwrap();
    let text = if done { "REPRO: none (no tests)\n\n[DAVELOOP:RESOLVED]" } else { "Not yet." };
    writeln!(out, "{}", json!({"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}}))
        .unwrap();
    writeln!(out, "{}", json!({"type": "result", "subtype": "success", "result": text})).unwrap();
}

//! The benchmark's own executable as an agent that costs next to nothing, for both daveloops.

use std::io::{self, BufRead, Write};
use std::process::Command;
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
/// A shell command that fixes the bug in the first turn, in place of the usual edits.
pub const FIX: &str = "BENCH_FIX";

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

/// Writes the time to a file in the home folder, unless an earlier process or turn has done so.
fn note_first_time(name: &str) {
    let time = now();
    if let Ok(mut file) = fs::File::create_new(env::home_dir().unwrap().join(name)) {
        write!(file, "{time}").unwrap();
    }
}

pub fn main() {
    note_first_time("first-start");
    let messages = io::stdin().lock().lines().map_while(Result::ok);
    if env::args().any(|arg| arg == "--input-format") {
        for _message in messages {
            turn();
        }
    } else {
        // All of the input is one prompt.
        for _line in messages {}
        turn();
    }
}

fn turn() {
    note_first_time("first-prompt");
    println!("{}", json!({"type": "system", "subtype": "init", "session_id": "one"}));
    let text = match env::var(FIX) {
        Ok(_) if env::var("DAVELOOP_ROLE").unwrap() == "reviewer" => "[DAVELOOP:APPROVED]",
        Ok(fix) => {
            assert!(Command::new("sh").args(["-c", &fix]).status().unwrap().success());
            "[DAVELOOP:RESOLVED]"
        }
        Err(_) => edit_files(),
    };
    let message = json!({"content": [{"type": "text", "text": text}]});
    println!("{}", json!({"type": "assistant", "message": message}));
    println!("{}", json!({"type": "result", "subtype": "success", "result": text}));
}

/// Does the work of an ordinary turn, and returns its last words.
fn edit_files() -> &'static str {
    let number = fs::read_to_string("notes").unwrap().len() + 1;
    fs::write("notes", "x".repeat(number)).unwrap();
    for file in 1..10 {
        fs::write(format!("edited-{file}"), number.to_string()).unwrap();
    }
    if let Ok(seconds) = env::var(WAIT) {
        std::thread::sleep(Duration::from_secs_f64(seconds.parse().unwrap()));
    }
    if let Ok(path) = env::var(STREAM) {
        io::copy(&mut fs::File::open(path).unwrap(), &mut io::stdout().lock()).unwrap();
    }
    last_words(number, env::var(TURNS).unwrap().parse().unwrap())
}

pub fn last_words(turn: usize, last_turn: usize) -> &'static str {
    if turn >= last_turn { "REPRO: none (no tests)\n\n[DAVELOOP:RESOLVED]" } else { "Not yet." }
}

//! The workloads that the Python daveloop can run too.

use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::Instant;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::agent;
use crate::measuring::{Cost, compare, measure, rounds};
use crate::support::server::{bash, text};
use crate::support::tools::tool;
use crate::support::{BINARY, BUG, Lab};

const TURNS_ON_THE_REAL_CLI: usize = 10;

/// The Python daveloop, which is installed on first use.
static PYTHON_DAVELOOP: LazyLock<PathBuf> = LazyLock::new(|| {
    let venv = tool("").join("python-daveloop");
    let program = venv.join("bin/daveloop");
    if !program.exists() {
        succeed(Command::new("python3").args(["-m", "venv"]).arg(&venv));
        succeed(Command::new(venv.join("bin/pip")).args(["install", "--quiet", "daveloop==1.1.0"]));
    }
    program
});

#[derive(Clone, Copy)]
enum Side {
    Ours,
    Python,
    /// The least that any tool could do.
    Floor,
}

fn succeed(command: &mut Command) {
    assert!(command.status().unwrap().success(), "{command:?}");
}

pub fn real_cli() {
    // The CLI's own time varies by more than daveloop adds to it, so a steady median takes many rounds.
    let [ours, python, bare] = rounds(31, [Side::Ours, Side::Python, Side::Floor], |side| {
        let mut replies = Vec::new();
        for turn in 1..=TURNS_ON_THE_REAL_CLI {
            replies.push(bash("echo x >> notes"));
            replies.push(text(agent::last_words(turn, TURNS_ON_THE_REAL_CLI)));
        }
        let mut lab = Lab::empty();
        lab.git("init -q");
        let model = lab.with_claude(replies);
        lab.commit(&[("notes", "")]);
        let seconds = match side {
            Side::Ours => measure(lab.program(BINARY).arg(BUG), 0).seconds,
            Side::Python => measure(lab.program(&*PYTHON_DAVELOOP).arg(BUG), 0).seconds,
            Side::Floor => bare_cli(&lab),
        };
        assert_eq!(model.requests().len(), 2 * TURNS_ON_THE_REAL_CLI);
        seconds
    });
    compare("10 iterations on the real CLI, s", &ours, "Python", &python);
    compare("10 iterations on the real CLI, s", &ours, "bare CLI", &bare);
}

/// The floor, in seconds: one process, given its turns by a loop that does nothing else.
fn bare_cli(lab: &Lab) -> f64 {
    const FLAGS: &str =
        "-p --verbose --input-format stream-json --output-format stream-json --include-partial-messages";
    const TOOLS: &str = "Bash,Read,Write,Edit,Glob,Grep,Task";

    let started = Instant::now();
    let mut command = lab.program(&lab.env["CLAUDE_CLI_PATH"]);
    command.args(FLAGS.split(' ')).args(["--tools", TOOLS, "--allowedTools", TOOLS]);
    let mut cli = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(cli.stdout.take().unwrap()).lines().map(Result::unwrap);
    for _ in 0..TURNS_ON_THE_REAL_CLI {
        let message = json!({"type": "user", "message": {"role": "user", "content": BUG}});
        writeln!(cli.stdin.as_ref().unwrap(), "{message}").unwrap();
        lines.find(|line| line.contains(r#""type":"result""#)).unwrap();
    }
    cli.wait().unwrap();
    started.elapsed().as_secs_f64()
}

pub fn start() {
    let [ours, python] = rounds(21, [BINARY.as_ref(), PYTHON_DAVELOOP.as_path()], |daveloop| {
        let lab = agent::lab(1);
        let started = agent::now();
        measure(lab.program(daveloop).arg(BUG), 0);
        let agent_started: f64 = lab.read("../home/first-start").parse().unwrap();
        (agent_started - started) * 1000.0
    });
    compare("start to first agent process, ms", &ours, "Python", &python);
}

pub fn stream() {
    for megabytes in [20, 200] {
        let stream = Stream::write(megabytes);
        let [ours, python, floor] = rounds(5, [Side::Ours, Side::Python, Side::Floor], |side| stream.feed_to(side));
        let rate = format!("{megabytes} MB stream, events/s");
        compare(&rate, &stream.rates(&ours), "Python", &stream.rates(&python));
        compare(&rate, &stream.rates(&ours), "cat | tee", &stream.rates(&floor));
        compare(&format!("{megabytes} MB stream, peak MiB"), &peaks(&ours), "Python", &peaks(&python));
    }
    // The Python tool logs beside its own source.
    for folder in std::fs::read_dir(tool("python-daveloop/lib")).unwrap().flatten() {
        let _ = std::fs::remove_dir_all(folder.path().join("site-packages/logs"));
    }
}

fn peaks(costs: &[Cost]) -> Vec<f64> {
    costs.iter().map(|cost| cost.peak_mib).collect()
}

/// A long output of the agent's, in a file.
struct Stream {
    file: NamedTempFile,
    events: u32,
}

impl Stream {
    fn write(megabytes: usize) -> Self {
        let file = NamedTempFile::new().unwrap();
        let mut out = BufWriter::new(file.reopen().unwrap());
        let mut size = 0;
        let mut events = 0;
        while size < megabytes * 1_000_000 {
            for event in step(&format!("toolu_{size:024}")) {
                let line = format!("{event}\n");
                out.write_all(line.as_bytes()).unwrap();
                size += line.len();
                events += 1;
            }
        }
        Self { file, events }
    }

    fn feed_to(&self, side: Side) -> Cost {
        let path = self.file.path();
        let mut lab = agent::lab(1);
        lab.set(agent::STREAM, path);
        match side {
            Side::Ours => measure(lab.program(BINARY).arg(BUG), 0),
            Side::Python => measure(lab.program(&*PYTHON_DAVELOOP).arg(BUG), 0),
            // The stream goes through a pipe into two logs, and nothing reads it.
            Side::Floor => measure(lab.program("sh").args(["-c", "cat \"$0\" | tee one > two"]).arg(path), 0),
        }
    }

    /// In events a second.
    fn rates(&self, costs: &[Cost]) -> Vec<f64> {
        costs.iter().map(|cost| f64::from(self.events) / cost.seconds).collect()
    }
}

/// The events of some text, a command and 1.4 kB of its output.
fn step(call_id: &str) -> [Value; 3] {
    let thought = "The reader loses the last field of a short row.\n".repeat(4);
    let output = "test reader::keeps_all_fields ... ok\n".repeat(38);
    let call = json!({"type": "tool_use", "id": call_id, "name": "Bash", "input": {"command": "make check"}});
    [
        event("assistant", json!({"type": "text", "text": thought})),
        event("assistant", call),
        event("user", json!({"type": "tool_result", "tool_use_id": call_id, "content": output})),
    ]
}

fn event(role: &str, block: Value) -> Value {
    json!({"type": role, "message": {"role": role, "content": [block]}, "session_id": "0".repeat(36)})
}

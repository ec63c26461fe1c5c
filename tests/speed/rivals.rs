//! The workloads that the Python daveloop can run too.

use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::Instant;

use serde_json::json;

use crate::support::server::{bash, text};
use crate::support::tools::tool;
use crate::support::{BINARY, BUG, Lab};
use crate::{agent, compare, measure, rounds};

/// This daveloop, then the Python one, which is installed on first use.
static TOOLS: LazyLock<[PathBuf; 2]> = LazyLock::new(|| {
    let venv = tool("").join("python-daveloop");
    if !venv.join("bin/daveloop").exists() {
        assert!(Command::new("python3").args(["-m", "venv"]).arg(&venv).status().unwrap().success());
        assert!(
            Command::new(venv.join("bin/pip"))
                .args(["install", "--quiet", "daveloop==1.1.0"])
                .status()
                .unwrap()
                .success()
        );
    }
    [BINARY.into(), venv.join("bin/daveloop")]
});

pub fn real_cli() {
    let [ours, python, bare] = rounds(7, |side| {
        let mut lab = Lab::empty();
        lab.git("init -q");
        let last_words = |turn| if turn < 10 { "Not yet." } else { "REPRO: none (no tests)\n\n[DAVELOOP:RESOLVED]" };
        let model =
            lab.with_claude((1..=10).flat_map(|turn| [bash("echo x >> notes"), text(last_words(turn))]).collect());
        lab.commit(&[("notes", "")]);
        let seconds =
            TOOLS.get(side).map_or_else(|| bare_cli(&lab), |tool| measure(lab.program(tool).arg(BUG), 0).seconds);
        assert_eq!(model.requests().len(), 20);
        seconds
    });
    compare("10 iterations on the real CLI, s", &ours, "Python", &python);
    compare("10 iterations on the real CLI, s", &ours, "bare CLI", &bare);
}

/// The floor: one process, given its turns by a loop that does nothing else.
fn bare_cli(lab: &Lab) -> f64 {
    let (started, tools) = (Instant::now(), "Bash,Read,Write,Edit,Glob,Grep,Task");
    let mut cli = lab.program(&lab.env["CLAUDE_CLI_PATH"]);
    cli.args(
        "-p --verbose --input-format stream-json --output-format stream-json --include-partial-messages".split(' '),
    );
    let mut cli = cli
        .args(["--tools", tools, "--allowedTools", tools])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(cli.stdout.take().unwrap()).lines().map(Result::unwrap);
    for _ in 0..10 {
        writeln!(
            cli.stdin.as_ref().unwrap(),
            "{}",
            json!({"type": "user", "message": {"role": "user", "content": BUG}})
        )
        .unwrap();
        lines.find(|line| line.contains(r#""type":"result""#)).unwrap();
    }
    cli.wait().unwrap();
    started.elapsed().as_secs_f64()
}

pub fn start() {
    let [ours, python] = rounds(21, |side| {
        let (tool, lab) = (&TOOLS[side], agent::lab(1));
        let started = agent::now();
        measure(lab.program(tool).arg(BUG), 0);
        (lab.read("../home/first-start").parse::<f64>().unwrap() - started) * 1000.0
    });
    compare("start to first agent process, ms", &ours, "Python", &python);
}

pub fn stream() {
    for megabytes in [20, 200] {
        let (file, events) = write_stream(megabytes);
        let sides: [_; 3] = rounds(5, |side| {
            let mut lab = agent::lab(1);
            lab.set(agent::STREAM, file.path());
            match TOOLS.get(side) {
                Some(tool) => measure(lab.program(tool).arg(BUG), 0),
                // The floor: the stream goes through a pipe into two logs, and nothing reads it.
                None => measure(lab.program("sh").args(["-c", "cat \"$0\" | tee one > two"]).arg(file.path()), 0),
            }
        });
        let [rate, rival_rate, floor_rate] =
            sides.each_ref().map(|side| side.iter().map(|cost| events / cost.seconds).collect::<Vec<_>>());
        let [peak, rival_peak, _] =
            sides.each_ref().map(|side| side.iter().map(|cost| cost.peak_mib).collect::<Vec<_>>());
        compare(&format!("{megabytes} MB stream, events/s"), &rate, "Python", &rival_rate);
        compare(&format!("{megabytes} MB stream, events/s"), &rate, "cat | tee", &floor_rate);
        compare(&format!("{megabytes} MB stream, peak MiB"), &peak, "Python", &rival_peak);
    }
    // The Python tool logs beside its own source.
    let folders = std::fs::read_dir(tool("python-daveloop/lib")).unwrap().flatten();
    folders.for_each(|folder| drop(std::fs::remove_dir_all(folder.path().join("site-packages/logs"))));
}

/// Steps of some text, a command and 1.4 kB of its output. Also returns the number of events.
fn write_stream(megabytes: usize) -> (tempfile::NamedTempFile, f64) {
    let file = tempfile::NamedTempFile::new().unwrap();
    let (mut out, mut size, mut events) = (BufWriter::new(file.reopen().unwrap()), 0, 0.0);
    while size < megabytes * 1_000_000 {
        let id = format!("toolu_{size:024}");
        for (role, block) in [
            (
                "assistant",
                json!({"type": "text", "text": "The reader loses the last field of a short row.\n".repeat(4)}),
            ),
            ("assistant", json!({"type": "tool_use", "id": id, "name": "Bash", "input": {"command": "make check"}})),
            (
                "user",
                json!({"type": "tool_result", "tool_use_id": id, "content": "test reader::keeps_all_fields ... ok\n".repeat(38)}),
            ),
        ] {
            let line = format!(
                "{}\n",
                json!({"type": role, "message": {"role": role, "content": [block]}, "session_id": "0".repeat(36)})
            );
            out.write_all(line.as_bytes()).unwrap();
            (size, events) = (size + line.len(), events + 1.0);
        }
    }
    (file, events)
}

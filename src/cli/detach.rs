//! `--detach`: the same command runs again in a process of its own, which hands back its runs' ids and goes quiet.

use std::ffi::OsString;
use std::io::{BufRead, BufReader, Read};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};

use crate::model::outcome::EXIT_FAILED;
use crate::process;
use crate::view::Stream;

pub const ROLE: &str = "__detached";

static DETACHED: AtomicBool = AtomicBool::new(false);

pub fn is_detached() -> bool {
    DETACHED.load(Ordering::Relaxed)
}

pub fn become_detached(args: &mut Vec<OsString>) {
    args.remove(1);
    DETACHED.store(true, Ordering::Relaxed);
    process::leave_terminal();
}

/// In the detached process: the runs exist, so the caller may go. An empty line says so.
pub fn announce<'a>(ids: impl Iterator<Item = &'a str>) {
    if is_detached() {
        Stream::Stdout.write(ids.chain([""]).flat_map(|id| [id, "\n"]).collect::<String>().as_bytes());
    }
}

/// In the caller: bad input is reported just as it would be in the foreground.
pub fn relaunch(json: bool) -> Result<u8> {
    let args: Vec<_> = std::env::args_os().skip(1).collect();
    let mut child = process::respawn_detached(ROLE, &args).context("cannot start the detached run")?;
    let mut said = String::new();
    for line in
        BufReader::new(child.stdout.take().context("the detached run has no output")?).lines().map_while(Result::ok)
    {
        if line.is_empty() {
            let as_json = |id| format!("{}\n", serde_json::json!({"id": id, "outcome": "running"}));
            Stream::Stdout.write(if json { said.lines().map(as_json).collect() } else { said }.as_bytes());
            Stream::Stderr
                .write(b"Running in the background. Follow it with `daveloop wait`, or end it with `daveloop stop`.\n");
            return Ok(0);
        }
        said.extend([&line, "\n"]);
    }
    let mut complaint = Vec::new();
    child.stderr.take().map(|mut stderr| stderr.read_to_end(&mut complaint)).transpose()?;
    Stream::Stdout.write(said.as_bytes());
    Stream::Stderr.write(&complaint);
    Ok(child.wait()?.code().and_then(|code| code.try_into().ok()).unwrap_or(EXIT_FAILED))
}

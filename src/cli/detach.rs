//! `--detach`: restarts the command in a background process, which reports its runs' ids and then prints nothing more.

use std::ffi::OsString;
use std::io::{BufRead, BufReader, Read};
use std::process::Child;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};

use super::flags::OutputFlags;
use crate::model::outcome::EXIT_FAILED;
use crate::model::place::Place;
use crate::process;
use crate::view::PrintTarget;

pub const ROLE: &str = "__detached";
/// A line that follows the ids of runs that work in place.
const IN_USERS_FOLDER: &str = "in place";

static DETACHED: AtomicBool = AtomicBool::new(false);

pub fn is_detached() -> bool {
    DETACHED.load(Ordering::Relaxed)
}

/// In the detached process: removes `ROLE` from the arguments, which leaves them as the user typed them.
pub fn become_detached(args: &mut Vec<OsString>) {
    args.remove(1);
    DETACHED.store(true, Ordering::Relaxed);
    process::leave_terminal();
}

/// In the detached process: sends the runs' ids to the parent, then an empty line to say that the parent may exit.
///
/// `place` is where the runs will work. It is `None` if they have ended already.
pub fn announce<'a>(ids: impl IntoIterator<Item = &'a str>, place: Option<Place>) {
    if is_detached() {
        for id in ids {
            PrintTarget::Stdout.write_line(id);
        }
        if place == Some(Place::UsersFolder) {
            PrintTarget::Stdout.write_line(IN_USERS_FOLDER);
        }
        PrintTarget::Stdout.write_line("");
    }
}

/// In the parent: starts the detached process, and waits until it has announced its runs or ended.
pub fn relaunch(output: &OutputFlags) -> Result<u8> {
    let args: Vec<_> = std::env::args_os().skip(1).collect();
    let mut child = process::respawn_detached(ROLE, &args).context("cannot start the detached run")?;
    let stdout = child.stdout.take().context("the detached run has no output")?;
    let mut printed = Vec::new();
    for line in BufReader::new(stdout).lines().map_while(Result::ok) {
        if line.is_empty() {
            report_running(&printed, output);
            return Ok(0);
        }
        printed.push(line);
    }
    relay_early_end(child, &printed)
}

fn report_running(announced: &[String], output: &OutputFlags) {
    for id in announced.iter().filter(|line| *line != IN_USERS_FOLDER) {
        if output.json {
            PrintTarget::Stdout.write_line(&serde_json::json!({"id": id, "outcome": "running"}).to_string());
        } else {
            PrintTarget::Stdout.write_line(id);
        }
    }
    let advice = "Running in the background. Follow it with `daveloop wait`, or end it with `daveloop stop`.";
    PrintTarget::Stderr.write_line(advice);
    if announced.iter().any(|line| line == IN_USERS_FOLDER) {
        PrintTarget::Stderr.write_line(
            "The run works in your folder, so do not edit files there. To keep working during a run, use --isolate.",
        );
    }
}

/// Relays the output and exit status of a process that ended before it created a run, so that bad input is reported as
/// it would be in the foreground.
fn relay_early_end(mut child: Child, printed: &[String]) -> Result<u8> {
    let mut message = Vec::new();
    if let Some(mut stderr) = child.stderr.take() {
        stderr.read_to_end(&mut message)?;
    }
    for line in printed {
        PrintTarget::Stdout.write_line(line);
    }
    PrintTarget::Stderr.write(&message);
    let Some(code) = child.wait()?.code() else { return Ok(EXIT_FAILED) };
    Ok(u8::try_from(code).unwrap_or(EXIT_FAILED))
}

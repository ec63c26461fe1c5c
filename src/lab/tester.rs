//! Runs one command as a test, and measures the check before any work is done.

use std::path::Path;

use anyhow::Result;

use super::flaky::Sample;
use super::runners::Reader;
use crate::model::event::{Event, Sink};
use crate::model::evidence::{Baseline, Role, Trial};
use crate::model::settings::{CommandLine, Settings};
use crate::process::{Capture, Command, Sandbox, Stop};

/// What a line for cmd.exe can start with, other than a program.
const CMD_WORDS: &str = "call cd chdir cls copy del dir echo erase exit for if md mkdir mklink move path popd pushd \
    rd rem ren rename rmdir set setlocal start type ver";

pub struct Tester<'a> {
    pub dir: &'a Path,
    /// The only place where a sandboxed command may write.
    pub root: &'a Path,
    pub settings: &'a Settings,
    pub sandbox: Option<&'a Sandbox>,
    /// Set for every command.
    pub variables: Vec<(&'static str, String)>,
    pub stop: &'a Stop,
    pub sink: &'a mut dyn Sink,
}

impl Tester<'_> {
    async fn trial(&self, line: &CommandLine) -> Result<Trial> {
        let mut reader = Reader::new(line, self.dir, self.settings.junit.as_deref())?;
        let mut command = reader.instrument(Command::from_line(line))?.dir(self.dir).envs(&self.variables);
        if let Some(sandbox) = self.sandbox {
            command = sandbox.confine(command.env("TMPDIR", reader.folder()), &[self.root, reader.folder()]);
        }
        let capture = Capture::within(self.settings.check_timeout.0, self.stop);
        let gathering = reader.gather_reports();
        let done = tokio::select! {
            done = capture.watch(command, |bytes| reader.feed(bytes)) => done?,
            never = gathering => match never {},
        };
        let millis = done.duration.as_millis().try_into().unwrap_or(u64::MAX);
        Ok(Trial { exit: done.exit, millis, output: reader.without_own_traces(&done.output), results: reader.finish() })
    }

    pub async fn run(&mut self, role: Role, line: &CommandLine) -> Result<Trial> {
        Ok(self.run_while(role, line, 1, Trial::passed).await?.0)
    }

    /// Runs up to `times` times, for as long as `good` holds. Returns the last trial, and how many were good.
    pub async fn run_while(
        &mut self,
        role: Role,
        line: &CommandLine,
        times: u32,
        good: impl Fn(&Trial) -> bool,
    ) -> Result<(Trial, u32)> {
        self.announce(role, line);
        let mut passes = 0;
        loop {
            let trial = self.trial(line).await?;
            let failed = !good(&trial);
            passes += u32::from(!failed);
            if failed || passes >= times {
                self.report(role, line, &trial, passes + u32::from(failed), failed.into());
                return Ok((trial, passes));
            }
        }
    }

    /// Runs the check several times, since a flaky bug passes now and then all by itself.
    pub async fn baseline(&mut self, check: &CommandLine) -> Result<Baseline> {
        self.announce(Role::Check, check);
        let mut shown = self.trial(check).await?;
        let mut sample = Sample { runs: 1, failures: (!shown.passed()).into(), spent: shown.duration() };
        let told = self.settings.runs.map(|runs| runs.0);
        while sample.wants_more() && !(told.is_some() && sample.failures > 0) && !never_started(check, &shown) {
            let trial = self.trial(check).await?;
            sample.runs += 1;
            sample.failures += u32::from(!trial.passed());
            sample.spent += trial.duration();
            if shown.passed() {
                shown = trial;
            }
        }
        self.report(Role::Check, check, &shown, sample.runs, sample.failures);
        let passes_needed = told.unwrap_or_else(|| sample.passes_needed());
        Ok(Baseline { trial: shown, runs: sample.runs, failures: sample.failures, passes_needed })
    }

    /// Why the check itself could not start, as opposed to something that it runs.
    pub fn start_problem(check: &CommandLine, trial: &Trial) -> Option<String> {
        let complaint = trial.output.lines().last().unwrap_or_default();
        never_started(check, trial)
            .then(|| format!("the check cannot start ({complaint}); correct the command or your PATH"))
    }

    fn announce(&mut self, role: Role, line: &CommandLine) {
        self.sink.emit(Event::Running { role, command: line.to_string() });
        self.sink.flush();
    }

    fn report(&mut self, role: Role, line: &CommandLine, trial: &Trial, runs: u32, failures: u32) {
        let (command, output) = (line.to_string(), trial.output.clone());
        self.sink.emit(Event::Ran { role, command, score: trial.score(), runs, failures, output });
    }
}

/// A script whose own bug is a missing command also exits 127, but the complaint then names that command.
fn never_started(check: &CommandLine, trial: &Trial) -> bool {
    let complaint = trial.output.lines().last().unwrap_or_default();
    let blamed = complaint.rsplit(": ").nth(1).unwrap_or_default();
    let is_named = |blamed: &str| !blamed.is_empty() && check.to_string().contains(blamed);
    trial.could_not_start() && (cfg!(windows) || is_named(blamed.trim_matches(['\'', '‘', '’'])))
}

/// The program that the command starts with, if it plainly does not exist. Takes no time, unlike running it.
pub fn missing_program(line: &CommandLine, dir: &Path) -> Option<String> {
    let program = match line {
        CommandLine::Argv(words) => words.first()?,
        CommandLine::Shell(line) => line.split_whitespace().next()?,
    };
    let find = |program: &Path| which::which_in(program, std::env::var_os("PATH"), dir).is_ok();
    // cmd.exe also looks in its own folder.
    if find(program.as_ref()) || (cfg!(windows) && matches!(line, CommandLine::Shell(_)) && find(&dir.join(program))) {
        return None;
    }
    let plain = program.chars().all(|char| char.is_alphanumeric() || "-_./".contains(char));
    let built_in = || match cfg!(windows) {
        true => CMD_WORDS.split(' ').any(|word| program.eq_ignore_ascii_case(word)),
        false => {
            Command::shell(&format!("command -v {program}")).dir(dir).output(&[]).is_ok_and(|it| it.status.success())
        }
    };
    let excused = matches!(line, CommandLine::Shell(_)) && (!plain || built_in());
    (!excused).then(|| program.to_owned())
}

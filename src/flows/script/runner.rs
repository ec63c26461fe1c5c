//! Runs generated code, which is untrusted: on a fresh copy, with limits, without keys, and if possible in a sandbox.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::{Edits, Program};
use crate::lab::missing_program;
use crate::model::evidence::{CheckOutput, Score};
use crate::model::secrets::{looks_secret, password_in_url};
use crate::model::settings::CommandLine;
use crate::model::units::Span;
use crate::process::{Capture, Command, Limits, Sandbox, Stop};
use crate::store::files;

const MEMORY: u64 = 2 << 30;
const OUTPUT: u64 = 16 << 20;
/// File ending, the name for a code block, and commands that run it, of which the first installed one is used.
const LANGUAGES: [(&str, &str, &[&str]); 14] = [
    ("py", "python", &["python3", "python"]),
    ("js", "javascript", &["node"]),
    ("mjs", "javascript", &["node"]),
    ("cjs", "javascript", &["node"]),
    ("ts", "typescript", &["tsx", "bun", "deno run"]),
    ("sh", "sh", &["bash", "sh"]),
    ("bash", "bash", &["bash"]),
    ("rb", "ruby", &["ruby"]),
    ("pl", "perl", &["perl"]),
    ("php", "php", &["php"]),
    ("lua", "lua", &["lua"]),
    ("r", "r", &["Rscript"]),
    ("go", "go", &["go run"]),
    ("ps1", "powershell", &["pwsh -File", "powershell -File"]),
];

pub struct Runner {
    pub line: CommandLine,
    pub expect: Option<String>,
    timeout: Span,
    /// Or why there is none.
    sandbox: Result<Sandbox, String>,
    scratch: tempfile::TempDir,
}

pub fn known(name: &str) -> Option<&'static (&'static str, &'static str, &'static [&'static str])> {
    LANGUAGES.iter().find(|(ending, ..)| Path::new(name).extension().is_some_and(|it| it.eq_ignore_ascii_case(ending)))
}

pub fn language(name: &str) -> &str {
    known(name).map_or_else(|| name.rsplit_once('.').map_or("text", |(_, ending)| ending), |found| found.1)
}

impl Runner {
    pub fn new(program: &Program, run: Option<&str>, expect: Option<String>, timeout: Span) -> Result<Self> {
        let line = command_line(program, run)?;
        if let Some(missing) = missing_program(&line, program.folder.as_deref().unwrap_or(Path::new("."))) {
            bail!("cannot run {}: {missing} not found; install it, or give the command with --run", program.name);
        }
        let sandbox = Sandbox::find().map_err(|error| format!("{error:#}"));
        let scratch =
            tempfile::Builder::new().prefix("daveloop-").tempdir().context("cannot create a temporary folder")?;
        Ok(Self { line, expect, timeout, sandbox, scratch })
    }

    pub fn protection(&self) -> String {
        let limits = if cfg!(unix) { "2 GiB of memory, " } else { "" };
        let sandbox = match &self.sandbox {
            Ok(_) => "bubblewrap: no network, no writes outside the copy".into(),
            Err(reason) => format!("NO SANDBOX, so it can reach your files and the network: {reason}"),
        };
        format!("{sandbox}; {}, {limits}16 MiB of output, no API keys", self.timeout)
    }

    /// A fresh copy, so that nothing an earlier version wrote can help a later one.
    pub fn lay_out(&self, program: &Program, edits: &Edits) -> Result<PathBuf> {
        let scratch = files::real_path(self.scratch.path())?;
        for folder in ["copy", "tmp"].map(|name| scratch.join(name)) {
            let _ = fs::remove_dir_all(&folder);
            fs::create_dir(&folder).with_context(|| format!("cannot renew {}", folder.display()))?;
        }
        program.copy_to(&scratch.join("copy"), edits).map(|()| scratch.join("copy"))
    }

    /// Also says whether the program works: it exits 0 and prints what is expected.
    pub async fn run(&self, program: &Program, edits: &Edits, stop: &Stop) -> Result<(CheckOutput, bool)> {
        let copy = self.lay_out(program, edits)?;
        let temporary = copy.with_file_name("tmp");
        let limits =
            Limits { memory_bytes: MEMORY, cpu_seconds: self.timeout.0.as_secs() * 4 + 1, file_bytes: 1 << 30 };
        let command = Command::from_line(&self.line).dir(&copy).limits(limits).env("TMPDIR", &temporary);
        let mut command = command.without_env(|name, value| looks_secret(name) || password_in_url(value).is_some());
        if let Ok(sandbox) = &self.sandbox {
            command = sandbox.confine(command, &[&copy, &temporary]);
        }
        // Searched as it streams by, because only head and tail of the output are kept.
        let wanted = self.expect.as_deref().unwrap_or_default().as_bytes();
        let (mut window, mut found) = (Vec::new(), wanted.is_empty());
        let search = |bytes: &[u8]| {
            window.drain(..window.len().saturating_sub(wanted.len()));
            window.extend_from_slice(bytes);
            found = found || memchr::memmem::find(&window, wanted).is_some();
        };
        let done =
            Capture { most_output: OUTPUT, ..Capture::within(self.timeout.0, stop) }.watch(command, search).await?;
        let output = done.output.replace(&format!("{}{}", copy.display(), std::path::MAIN_SEPARATOR), "");
        Ok((CheckOutput { score: Score { exit: done.exit, tests: None }, output }, done.succeeded() && found))
    }
}

fn command_line(program: &Program, run: Option<&str>) -> Result<CommandLine> {
    let (name, Some(main)) = (&program.name, &program.main) else {
        return run
            .map(|run| CommandLine::Shell(of_the_copy(run, program)))
            .with_context(|| format!("{} is a folder; say how to run it with --run", program.name));
    };
    let main = &if main.starts_with('-') { format!("./{main}") } else { main.clone() };
    if let Some(run) = run {
        let run = of_the_copy(run, program);
        let run = if lacks_program(&run) { format!("{} {{}}", run.trim_end_matches(" -")) } else { run };
        let as_given = name.trim_start_matches("./");
        ensure!(
            as_given == main
                || Path::new(name).is_absolute()
                || !run.split_whitespace().any(|word| word.trim_start_matches("./") == as_given),
            "--run starts in a copy of the file's own folder, where there is no {name}; write {{}} for the file"
        );
        let run = run.replace("\"{}\"", "{}").replace("'{}'", "{}");
        return Ok(CommandLine::Shell(run.replace("{}", &shell_words::quote(main))));
    }
    let installed =
        |command: &str| command.split_whitespace().next().is_some_and(|program| which::which(program).is_ok());
    let shebang =
        program.original(main.trim_start_matches("./")).lines().next().and_then(|line| line.strip_prefix("#!")).map(
            |line| {
                let line = line.trim().trim_start_matches("/usr/bin/env ").trim_start_matches("-S ").trim_start();
                // Written for another machine, it may name a folder that is not there.
                if installed(line) {
                    line
                } else {
                    line.split_once(' ').map_or(line, |it| it.0).rsplit('/').next().unwrap_or(line)
                }
            },
        );
    let candidates: Vec<_> =
        shebang.into_iter().chain(known(main).into_iter().flat_map(|found| found.2.iter().copied())).collect();
    let chosen = candidates.iter().find(|command| installed(command)).or(candidates.first());
    let chosen = chosen
        .with_context(|| format!("cannot tell how to run {name}; add a #! line, or give the command with --run"))?;
    Ok(CommandLine::Argv(chosen.split_whitespace().chain([main.as_str()]).map(Into::into).collect()))
}

/// An absolute path would lead to the original, which no fix reaches.
fn of_the_copy(run: &str, program: &Program) -> String {
    let relative = |word: &str| {
        let path = files::real_path(Some(Path::new(word)).filter(|path| path.is_absolute())?).ok()?;
        let name = path.strip_prefix(program.folder.as_ref()?).ok()?.to_str()?;
        (!program.original(name).is_empty()).then(|| format!("./{name}"))
    };
    run.split(' ').map(|word| relative(word).unwrap_or_else(|| word.into())).collect::<Vec<_>>().join(" ")
}

/// An interpreter on its own would wait for a program on its input, and find none wrong.
fn lacks_program(run: &str) -> bool {
    let mut words = run.split_whitespace().skip_while(|word| *word == "env" || word.contains('='));
    let first = words.next().and_then(|first| first.rsplit('/').next()).unwrap_or_default();
    let is_interpreter =
        LANGUAGES.iter().any(|it| it.2.contains(&first.trim_end_matches(|it| "0123456789.".contains(it))));
    while let Some(word) = words.next() {
        match word {
            "-X" | "-W" | "-o" => _ = words.next(),
            _ if word == "--test" || !word.starts_with('-') => return false,
            _ => {}
        }
    }
    is_interpreter
}

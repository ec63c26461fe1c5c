//! claw: one process per turn, which says nothing until it exits and remembers nothing after.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use serde_json::value::RawValue;

use super::discovery::Program;
use super::failure::{classify, failure};
use super::json::{self, Object};
use super::{Abilities, Access, Agent, Decoder, Launch, Litter, Output, Probe};
use crate::model::event::Event;
use crate::model::settings::Settings;
use crate::model::turn::{Failure, FailureClass, Payer, Usage};
use crate::process::Command;

const PROGRAM: Program = Program {
    name: "claw",
    title: "claw",
    variable: "CLAW_CLI_PATH",
    install: "build it from https://github.com/ultraworkers/claw-code",
};
/// Marks a folder as daveloop's to remove, even if a crash has left it for a later run to find.
const MARKER: &str = ".made-by-daveloop";

pub struct Claw {
    program: PathBuf,
    settings: Settings,
}

impl Claw {
    pub fn find(settings: &Settings) -> Result<Self> {
        Ok(Self { program: PROGRAM.find()?, settings: settings.clone() })
    }

    fn json_command(&self) -> Command {
        Command::new(&self.program).args(["--output-format", "json"])
    }
}

impl Agent for Claw {
    fn name(&self) -> &str {
        "claw"
    }

    fn abilities(&self) -> Abilities {
        Abilities { report_cost: true, read_only: true, ..Abilities::NONE }
    }

    fn payer(&self) -> Option<Payer> {
        Some(Payer::ApiKey)
    }

    fn command(&self, launch: &Launch) -> Result<Command> {
        // In its default mode every command waits for an approval that cannot come.
        let (mode, tools) = match launch.access {
            Access::Edit => ("danger-full-access", "bash,read_file,write_file,edit_file,glob_search,grep_search"),
            Access::ReadOnly => ("read-only", "read_file,glob_search,grep_search"),
        };
        let command = self.json_command().args(["--permission-mode", mode, "--allowedTools", tools]);
        // Anything after `prompt` would become part of the prompt.
        Ok(command.option("--model", self.settings.model.as_ref()).args(&self.settings.agent_arg).arg("prompt"))
    }

    fn decoder(&self, launch: &Launch) -> Box<dyn Decoder> {
        Box::new(Report { dir: launch.dir.clone() })
    }

    /// Its commands run in a login shell with `.sandbox-home` as HOME, so a profile there gives the real ones back.
    fn prepare(&self, dir: &Path) -> Result<Litter> {
        let mut litter = Litter::default();
        for folder in [".claw", ".claw/sessions", ".sandbox-home", ".sandbox-tmp"].map(|name| dir.join(name)) {
            if !folder.exists() || folder.join(MARKER).exists() {
                let made = fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join(MARKER), ""));
                made.with_context(|| format!("cannot create {}", folder.display()))?;
                litter.always.push(folder);
            }
        }
        let export =
            |name: &str, value: &OsStr| format!("export {name}={}\n", shell_words::quote(&value.to_string_lossy()));
        let exports = ["HOME", "PATH"].into_iter().filter_map(|name| Some(export(name, &env::var_os(name)?)));
        let profile: String = exports.chain([export("TMPDIR", env::temp_dir().as_os_str())]).collect();
        let path = dir.join(".sandbox-home/.profile");
        if !path.exists() || path.with_file_name(MARKER).exists() {
            fs::write(&path, profile).with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(litter)
    }

    fn probes(&self) -> Vec<Probe> {
        let version = Probe::version(&self.program, |succeeded, output| {
            super::first_line_or_reinstall(succeeded, &output.split_whitespace().take(4).collect::<Vec<_>>().join(" "))
        });
        let ask = |subject, read| Probe { subject, command: self.json_command().arg(subject), read };
        vec![version, ask("doctor", read_doctor), ask("sandbox", read_sandbox)]
    }
}

/// A failed check is followed by a second document.
fn first_document(output: &str) -> Option<Object<'_>> {
    let mut documents = serde_json::Deserializer::from_str(&output[output.find('{')?..]).into_iter::<&RawValue>();
    Object::parse(documents.next()?.ok()?.get())
}

fn read_doctor(_succeeded: bool, output: &str) -> Result<String, String> {
    let checks = first_document(output).ok_or("`claw doctor` gave no report; run it to see why")?.objects("checks");
    // A missing key is only a warning to claw.
    if checks.iter().any(|check| check.word("id") == "auth" && !check.flag("prompt_ready")) {
        return Err("no API key; set ANTHROPIC_API_KEY".into());
    }
    match checks.iter().find(|check| check.word("status").starts_with("fail")) {
        Some(check) => Err(["summary", "hint"].map(|key| check.text(key).unwrap_or_default()).join("; ")),
        None => Ok("no failures; a key is set, but claw does not test it".into()),
    }
}

fn read_sandbox(_succeeded: bool, output: &str) -> Result<String, String> {
    let active = first_document(output).is_some_and(|report| report.flag("active"));
    Ok(format!("{}; either way, commands can write outside the project", if active { "active" } else { "not active" }))
}

struct Report {
    dir: PathBuf,
}

impl Decoder for Report {
    fn line(&mut self, line: &[u8], out: &mut Vec<Output>) {
        let line = String::from_utf8_lossy(line);
        // Approval prompts end without a line break, so the report can start in the middle of a line.
        let mut candidates = line.match_indices("{\"").take(64).filter_map(|(start, _)| Object::parse(&line[start..]));
        let answer = match candidates.find(|object| object.has("message") || object.has("error")) {
            Some(error) if error.word("status") == "error" => Err(explain(&error)),
            Some(report) => self.read(&report, out),
            None => return out.push(Output::Event(Event::Stderr { text: json::stray(&line) })),
        };
        out.push(Output::Answer { answer, more: false });
    }
}

impl Report {
    fn read(&self, report: &Object, out: &mut Vec<Output>) -> Result<String, Failure> {
        let mut events = vec![Event::Connected { conversation: None, model: report.text("model"), payer: None }];
        let results = report.objects("tool_results");
        for call in report.objects("tool_uses") {
            let (tool, input) = (call.word("name").to_owned(), call.text("input").unwrap_or_default());
            let target = Object::parse(&input).unwrap_or_default().target(&self.dir);
            events.push(Event::ToolStarted { tool: tool.clone(), target: target.clone() });
            let Some(result) = results.iter().find(|result| result.word("tool_use_id") == call.word("id")) else {
                continue;
            };
            let raw = result.text("output").unwrap_or_default();
            let (exited_badly, output) = Object::parse(&raw).map_or_else(
                || (false, json::stray(&raw)),
                |it| {
                    (
                        it.has("returnCodeInterpretation"),
                        ["stdout", "stderr"].iter().filter_map(|key| it.short_text(key)).collect(),
                    )
                },
            );
            events.push(Event::ToolEnded { tool, target, failed: exited_badly || result.flag("is_error"), output });
        }
        let (text, usage) = (report.text("message").unwrap_or_default(), report.object("usage"));
        let usage = Usage {
            cost_usd: report.word("estimated_cost").trim_start_matches('$').parse().unwrap_or(0.0),
            input_tokens: usage.get("input_tokens").unwrap_or(0),
            output_tokens: usage.get("output_tokens").unwrap_or(0),
        };
        events.extend([Event::Said { text: text.clone(), streamed: false, subagent: false }, Event::Spent(usage)]);
        out.extend(events.into_iter().map(Output::Event));
        // claw reports a stream that broke off as a success. Only the missing usage gives it away.
        if report.has("usage") && usage.input_tokens + usage.output_tokens == 0 {
            return Err(failure(FailureClass::Transient, "the model's reply broke off"));
        }
        Ok(text)
    }
}

fn explain(error: &Object) -> Failure {
    let message = ["error", "hint"].iter().filter_map(|key| error.text(key)).collect::<Vec<_>>().join(". ");
    match error.word("error_kind") {
        "missing_credentials" | "api_auth_error" => failure(FailureClass::Login, &message),
        "api_rate_limit_error" => failure(FailureClass::Transient, &message),
        "broad_cwd" | "cli_parse" => failure(FailureClass::Launch, &message),
        _ => classify(&message),
    }
}

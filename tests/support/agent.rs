//! A scripted stand-in for an agent's CLI, for the tests to run daveloop against.
//!
//! `$AGENT_SCRIPT` names a JSON list of turns, of which the last repeats; a turn is a list of actions. Each turn is
//! appended to `$AGENT_SCRIPT.log`. It speaks as Claude Code, as claw when given `prompt`, or in plain text when given
//! `--plain`.

use std::io::{BufRead, Read, Write};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs, io, thread};

use serde_json::{Value, json};

struct Agent {
    args: Vec<String>,
    script: String,
    session: String,
    said: String,
}

fn main() {
    let args: Vec<_> = env::args().skip(1).collect();
    let mut agent =
        Agent { script: env::var("AGENT_SCRIPT").unwrap(), session: String::new(), said: String::new(), args };
    if agent.has("--version") {
        return print("2.1.358 (Claude Code)\n");
    }
    if agent.has("auth") {
        return print(&json!({"loggedIn": env::var_os("LOGGED_OUT").is_none(), "authMethod": "api_key"}).to_string());
    }
    if agent.has("doctor") || agent.has("sandbox") {
        return print(
            &json!({"active": true, "checks": [{"id": "auth", "status": "warn", "prompt_ready": false}]}).to_string(),
        );
    }
    if !agent.has("stream-json") {
        let mut prompt = String::new();
        io::stdin().read_to_string(&mut prompt).unwrap();
        return agent.turn(&prompt);
    }
    agent.join_conversation();
    while let Some(prompt) = next_message() {
        agent.turn(&prompt);
    }
}

fn print(text: &str) {
    io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush()).unwrap();
}

fn next_message() -> Option<String> {
    let mut lines =
        io::stdin().lock().lines().map_while(Result::ok).map(|line| serde_json::from_str::<Value>(&line).unwrap());
    lines.find_map(|line| line["message"]["content"][0]["text"].as_str().map(Into::into))
}

impl Agent {
    fn has(&self, word: &str) -> bool {
        self.args.iter().any(|arg| arg == word)
    }

    fn option(&self, flag: &str) -> Option<String> {
        self.args.iter().skip_while(|arg| *arg != flag).nth(1).cloned()
    }

    fn earlier_turns(&self) -> Vec<Value> {
        let log = fs::read_to_string(format!("{}.log", self.script)).unwrap_or_default();
        log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    fn join_conversation(&mut self) {
        let known: Vec<_> =
            self.earlier_turns().iter().map(|turn| turn["session"].as_str().unwrap().to_owned()).collect();
        self.session = self.option("--session-id").or(self.option("--resume")).or(known.last().cloned()).unwrap();
        if self.has("--resume") && !known.contains(&self.session) {
            io::stderr().write_all(b"No conversation found with session ID: x\n").unwrap();
            std::process::exit(1);
        }
    }

    fn send(&self, mut event: Value) {
        if self.has("stream-json") {
            event["session_id"] = json!(self.session);
            print(&format!("{event}\n"));
        }
    }

    fn block(&self, role: &str, block: Value) {
        self.send(json!({"type": role, "message": {"content": [block]}}));
    }

    fn turn(&mut self, prompt: &str) {
        let turns: Vec<Vec<Value>> = serde_json::from_slice(&fs::read(&self.script).unwrap()).unwrap();
        let number = self.earlier_turns().len();
        let rules = self.option("--append-system-prompt-file").map(|file| fs::read_to_string(file).unwrap());
        let record = json!({"prompt": prompt, "rules": rules, "args": self.args, "session": self.session, "pid": std::process::id()});
        let mut log = fs::File::options().append(true).create(true).open(format!("{}.log", self.script)).unwrap();
        log.write_all(format!("{record}\n").as_bytes()).unwrap();

        self.send(json!({"type": "system", "subtype": "init", "model": "scripted", "apiKeySource": "none"}));
        let mut result = json!({"type": "result", "subtype": "success"});
        for action in &turns[number.min(turns.len() - 1)] {
            let (verb, value) = action.as_object().unwrap().iter().next().unwrap();
            let text = value.as_str().unwrap_or_default().replace("{n}", &(number + 1).to_string());
            match verb.as_str() {
                "say" => {
                    self.block("assistant", json!({"type": "text", "text": text}));
                    self.said = text;
                }
                "sh" => self.shell(&text),
                "send" => self.send(value.clone()),
                "raw" => print(&text),
                "result" => value.as_object().unwrap().iter().for_each(|(key, value)| result[key] = value.clone()),
                "sleep" => thread::sleep(Duration::from_secs_f64(value.as_f64().unwrap())),
                "listen" => fs::write(text, next_message().unwrap()).unwrap(),
                "die" => {
                    io::stderr().write_all(text.as_bytes()).unwrap();
                    std::process::exit(1);
                }
                _ => panic!("no action {verb}"),
            }
        }
        self.finish(result);
    }

    fn shell(&self, line: &str) {
        self.block("assistant", json!({"type": "tool_use", "id": "call", "name": "Bash", "input": {"command": line}}));
        let mut command = Command::new("sh");
        if self.has("prompt") {
            // claw runs commands in a login shell that has neither the caller's HOME nor its PATH.
            let home = env::current_dir().unwrap().join(".sandbox-home");
            [".claw/sessions", ".sandbox-home", ".sandbox-tmp"]
                .iter()
                .for_each(|folder| fs::create_dir_all(folder).unwrap());
            command.env("HOME", home).env("PATH", "/usr/bin:/bin").arg("-l");
        }
        let done = command.args(["-c", line]).stdin(Stdio::null()).output().unwrap();
        let output = String::from_utf8_lossy(&[done.stdout, done.stderr].concat()).into_owned();
        self.block("user", json!({"type": "tool_result", "tool_use_id": "call", "content": output, "is_error": !done.status.success()}));
    }

    fn finish(&mut self, mut result: Value) {
        let said = std::mem::take(&mut self.said);
        if self.has("--plain") {
            print(&said);
        } else if result["status"] == "error" {
            print(&format!("{result}\n"));
            std::process::exit(1);
        } else if self.has("prompt") {
            let report = json!({
                "message": said, "model": "scripted", "estimated_cost": "$0.0122", "usage": {"input_tokens": 400, "output_tokens": 80},
                "tool_uses": [{"id": "a", "name": "bash", "input": "{\"command\": \"make check\"}"}],
                "tool_results": [{"tool_use_id": "a", "output": "{\"stdout\": \"no rule\", \"returnCodeInterpretation\": \"exit_code:1\"}"}],
            });
            print(&format!("Approve? [y/N]: {report}\n"));
        } else {
            result.as_object_mut().unwrap().entry("result").or_insert(json!(said));
            self.send(result);
        }
    }
}

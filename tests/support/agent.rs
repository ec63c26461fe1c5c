//! A scripted stand-in for an agent's CLI, for the tests to run daveloop against.
//!
//! `$AGENT_SCRIPT` names a JSON list of turns, of which the last repeats; a turn is a list of [`Action`]s, which
//! `turns.rs` builds. Each turn is appended to `$AGENT_SCRIPT.log`. An attempt with a file `$AGENT_SCRIPT.NUMBER`
//! has turns of its own.

use std::io::{BufRead, Write};
use std::net::TcpListener;
use std::process::{self, Command, Stdio};
use std::time::Duration;
use std::{env, fs, io, thread};

use serde::Deserialize;
use serde_json::{Map, Value, json};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Say(String),
    /// Runs a line in the shell, as a call of the Bash tool.
    Sh(String),
    /// Puts an event into Claude Code's stream.
    Send(Value),
    /// Prints a text as it is.
    Raw(String),
    /// Adds fields to the `result` event that ends the turn.
    Result(Map<String, Value>),
    /// Sleeps for so many seconds.
    Sleep(f64),
    /// Waits for a message from the user, and writes it to the named file.
    Listen(String),
    AwaitEndOfInput,
    /// Prints a text on stderr, and exits with status 1.
    Die(String),
}

/// Whose output to imitate, as the arguments ask.
#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    ClaudeCode,
    Claw,
    PlainText,
}

struct Agent {
    args: Vec<String>,
    dialect: Dialect,
    script_path: String,
    session: String,
}

fn main() {
    let args: Vec<_> = env::args().skip(1).collect();
    if let [role, port, page] = &args[..]
        && role == "serve"
    {
        return serve(port, page);
    }
    #[cfg(windows)]
    if let [role, pid] = &args[..]
        && role == "ctrl-c"
    {
        return press_ctrl_c(pid.parse().unwrap());
    }
    let mut agent = Agent::new(args);
    if agent.has("--version") {
        print("2.1.358 (Claude Code)\n");
    } else if agent.has("auth") {
        let logged_in = env::var_os("LOGGED_OUT").is_none();
        print(&json!({"loggedIn": logged_in, "authMethod": "api_key"}).to_string());
    } else if agent.has("doctor") || agent.has("sandbox") {
        let no_key = json!({"id": "auth", "status": "warn", "prompt_ready": false});
        print(&json!({"active": true, "checks": [no_key]}).to_string());
    } else if agent.dialect == Dialect::ClaudeCode {
        agent.join_conversation();
        while let Some(prompt) = next_message() {
            agent.take_turn(&prompt);
        }
    } else {
        agent.take_turn(&io::read_to_string(io::stdin()).unwrap());
    }
}

/// Stands in for a project's server instead, and answers every request with `page`.
fn serve(port: &str, page: &str) {
    let listener = TcpListener::bind(format!("127.0.0.1:{port}")).unwrap();
    for mut connection in listener.incoming().flatten() {
        let request = io::BufReader::new(&connection).lines().map_while(Result::ok);
        request.take_while(|line| !line.is_empty()).for_each(drop);
        let _ = write!(connection, "HTTP/1.0 200 OK\r\n\r\n{page}\n");
    }
}

/// Sends Ctrl-C to the console of another process. The sender has to leave its own console, so a test cannot do it.
#[cfg(windows)]
#[expect(unsafe_code, reason = "the standard library has no functions for consoles")]
fn press_ctrl_c(pid: u32) {
    const CTRL_C_EVENT: u32 = 0;
    unsafe extern "system" {
        safe fn FreeConsole() -> i32;
        safe fn AttachConsole(pid: u32) -> i32;
        safe fn SetConsoleCtrlHandler(handler: Option<extern "system" fn(u32) -> i32>, add: i32) -> i32;
        safe fn GenerateConsoleCtrlEvent(event: u32, group: u32) -> i32;
    }
    FreeConsole();
    assert_ne!(AttachConsole(pid), 0);
    // This process would otherwise be interrupted too.
    SetConsoleCtrlHandler(None, 1);
    assert_ne!(GenerateConsoleCtrlEvent(CTRL_C_EVENT, 0), 0);
}

fn attempt() -> String {
    env::var("DAVELOOP_ATTEMPT").unwrap_or_default()
}

fn print(text: &str) {
    let mut stdout = io::stdout();
    stdout.write_all(text.as_bytes()).unwrap();
    stdout.flush().unwrap();
}

fn die(last_words: &str) -> ! {
    io::stderr().write_all(last_words.as_bytes()).unwrap();
    process::exit(1);
}

/// The next message from the user, or `None` at the end of the input. Requests to interrupt are passed over.
fn next_message() -> Option<String> {
    for line in io::stdin().lock().lines().map_while(Result::ok) {
        let event: Value = serde_json::from_str(&line).unwrap();
        if let Some(text) = event["message"]["content"][0]["text"].as_str() {
            return Some(text.into());
        }
    }
    None
}

impl Agent {
    fn new(args: Vec<String>) -> Self {
        let dialect = if args.iter().any(|arg| arg == "stream-json") {
            Dialect::ClaudeCode
        } else if args.iter().any(|arg| arg == "prompt") {
            Dialect::Claw
        } else {
            Dialect::PlainText
        };
        Self { args, dialect, script_path: env::var("AGENT_SCRIPT").unwrap(), session: String::new() }
    }

    fn has(&self, word: &str) -> bool {
        self.args.iter().any(|arg| arg == word)
    }

    fn option(&self, flag: &str) -> Option<String> {
        let position = self.args.iter().position(|arg| arg == flag)?;
        self.args.get(position + 1).cloned()
    }

    fn log_path(&self) -> String {
        format!("{}.log", self.script_path)
    }

    fn earlier_turns(&self) -> Vec<Value> {
        let log = fs::read_to_string(self.log_path()).unwrap_or_default();
        log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    fn log_turn(&self, prompt: &str) {
        let rules = self.option("--append-system-prompt-file").map(|file| fs::read_to_string(file).unwrap());
        let record = json!({"prompt": prompt, "rules": rules, "args": self.args, "session": self.session,
            "pid": process::id(), "role": env::var("DAVELOOP_ROLE").ok(), "attempt": attempt()});
        let mut log = fs::File::options().append(true).create(true).open(self.log_path()).unwrap();
        log.write_all(format!("{record}\n").as_bytes()).unwrap();
    }

    fn join_conversation(&mut self) {
        let turns = self.earlier_turns();
        let known: Vec<_> = turns.iter().map(|turn| turn["session"].as_str().unwrap().to_owned()).collect();
        self.session = if let Some(new) = self.option("--session-id") {
            new
        } else if let Some(resumed) = self.option("--resume") {
            if !known.contains(&resumed) {
                die("No conversation found with session ID: x\n");
            }
            resumed
        } else {
            known.last().expect("--continue needs an earlier turn").clone()
        };
    }

    fn take_turn(&self, prompt: &str) {
        let mut earlier_turns = self.earlier_turns();
        let script = match fs::read(format!("{}.{}", self.script_path, attempt())) {
            Ok(script) => {
                earlier_turns.retain(|turn| turn["attempt"] == attempt());
                script
            }
            Err(_) => fs::read(&self.script_path).unwrap(),
        };
        let turns: Vec<Vec<Action>> = serde_json::from_slice(&script).unwrap();
        let number = earlier_turns.len() + 1;
        self.log_turn(prompt);
        self.send(json!({"type": "system", "subtype": "init", "model": "scripted", "apiKeySource": "none"}));

        let numbered = |text: &str| text.replace("{n}", &number.to_string());
        let mut last_said = String::new();
        let mut result_fields = Map::new();
        for action in &turns[number.min(turns.len()) - 1] {
            match action {
                Action::Say(text) => {
                    last_said = numbered(text);
                    self.send_block("assistant", json!({"type": "text", "text": last_said}));
                }
                Action::Sh(line) => self.run_in_shell(&numbered(line)),
                Action::Send(event) => self.send(event.clone()),
                Action::Raw(text) => print(&numbered(text)),
                Action::Result(fields) => result_fields.extend(fields.clone()),
                Action::Sleep(seconds) => thread::sleep(Duration::from_secs_f64(*seconds)),
                Action::Listen(path) => fs::write(numbered(path), next_message().unwrap()).unwrap(),
                Action::AwaitEndOfInput => while next_message().is_some() {},
                Action::Die(last_words) => die(&numbered(last_words)),
            }
        }
        self.end_turn(&last_said, result_fields);
    }

    /// Only Claude Code reports as it goes.
    fn send(&self, mut event: Value) {
        if self.dialect == Dialect::ClaudeCode {
            event["session_id"] = json!(self.session);
            print(&format!("{event}\n"));
        }
    }

    fn send_block(&self, role: &str, block: Value) {
        self.send(json!({"type": role, "message": {"content": [block]}}));
    }

    fn run_in_shell(&self, line: &str) {
        let call = json!({"type": "tool_use", "id": "call", "name": "Bash", "input": {"command": line}});
        self.send_block("assistant", call);

        let mut shell = if self.dialect == Dialect::Claw { claws_shell() } else { Command::new("sh") };
        let done = shell.args(["-c", line]).stdin(Stdio::null()).output().unwrap();
        let failed = !done.status.success();
        let output = String::from_utf8_lossy(&[done.stdout, done.stderr].concat()).into_owned();
        let result = json!({"type": "tool_result", "tool_use_id": "call", "content": output, "is_error": failed});
        self.send_block("user", result);
    }

    fn end_turn(&self, last_said: &str, fields: Map<String, Value>) {
        let mut result = json!({"type": "result", "subtype": "success", "result": last_said});
        for (name, value) in fields {
            result[name] = value;
        }
        match self.dialect {
            Dialect::ClaudeCode => self.send(result),
            Dialect::Claw if result["status"] == "error" => {
                print(&format!("{result}\n"));
                process::exit(1);
            }
            Dialect::Claw => print(&format!("Approve? [y/N]: {}\n", claws_report(last_said))),
            Dialect::PlainText => print(last_said),
        }
    }
}

/// claw litters the project, and runs commands in a login shell that has neither the caller's HOME nor its PATH.
fn claws_shell() -> Command {
    for folder in [".claw/sessions", ".sandbox-home", ".sandbox-tmp"] {
        fs::create_dir_all(folder).unwrap();
    }
    fs::write(".claw/sessions/session.jsonl", "{}\n").unwrap();
    let home = env::current_dir().unwrap().join(".sandbox-home");
    let mut shell = Command::new("sh");
    shell.arg("-l").env("HOME", home).env("PATH", "/usr/bin:/bin");
    shell
}

fn claws_report(message: &str) -> Value {
    let input = json!({"command": "make check"});
    let output = json!({"stdout": "no rule", "returnCodeInterpretation": "exit_code:1"});
    json!({
        "message": message,
        "model": "scripted",
        "estimated_cost": "$0.0122",
        "usage": {"input_tokens": 400, "output_tokens": 80},
        "tool_uses": [{"id": "a", "name": "bash", "input": input.to_string()}],
        "tool_results": [{"tool_use_id": "a", "output": output.to_string()}],
    })
}

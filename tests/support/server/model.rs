//! A scripted model, which speaks the Messages API to Claude Code and the Responses API to Codex.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::http::Server;

#[derive(Clone)]
pub enum Reply {
    Text(String),
    /// A text that is billed as so many tokens.
    Costly(&'static str, u32),
    /// A call of the named tool, with its input.
    Tool(&'static str, Value),
    /// An HTTP status, with its message.
    Error(u16, &'static str),
}

pub fn text(text: &str) -> Reply {
    Reply::Text(text.into())
}

pub fn bash(command: &str) -> Reply {
    Reply::Tool("Bash", json!({"command": command}))
}

pub struct Model {
    pub server: Server,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Model {
    /// Gives the replies in order, and then the last again.
    pub fn new(replies: Vec<Reply>) -> Self {
        let requests = Arc::new(Mutex::new(Vec::new()));
        let log = requests.clone();
        let server = Server::new(move |url, request| {
            let Some(api) = Api::at(url) else { return (404, "{}".into()) };
            let mut log = log.lock().unwrap();
            let reply = if api.is_side_request(&request) {
                text("ok")
            } else {
                log.push(request.to_string());
                replies[log.len().min(replies.len()) - 1].clone()
            };
            let number = log.len();
            let events = match (reply, api) {
                (Reply::Error(status, message), _) => return (status, error_body(message)),
                (Reply::Text(text), Api::Messages) => message_events(Block::text(&text), number, &request),
                (Reply::Costly(text, tokens), _) => {
                    message_events(Block { tokens, ..Block::text(text) }, number, &request)
                }
                (Reply::Tool(name, input), Api::Messages) => {
                    message_events(Block::tool_use(name, &input, number), number, &request)
                }
                (Reply::Text(text), Api::Responses) => response_events(text_item(&text), number),
                (Reply::Tool(_, input), Api::Responses) => response_events(command_item(&input, &request), number),
            };
            (200, events.iter().map(server_sent_event).collect())
        });
        Self { server, requests }
    }

    /// The body of each request that took one of the replies.
    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Api {
    Messages,
    Responses,
}

impl Api {
    fn at(url: &str) -> Option<Self> {
        let path = url.split('?').next()?;
        match path.rsplit('/').next()? {
            "messages" => Some(Self::Messages),
            "responses" => Some(Self::Responses),
            _ => None,
        }
    }

    /// Claude Code asks for titles and the like without offering tools.
    fn is_side_request(self, request: &Value) -> bool {
        self == Self::Messages && request["tools"].as_array().is_none_or(Vec::is_empty)
    }
}

fn error_body(message: &str) -> String {
    json!({"type": "error", "error": {"type": "error", "message": message}}).to_string()
}

fn server_sent_event(event: &Value) -> String {
    format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap())
}

/// The one content block of a reply in the Messages API.
struct Block {
    start: Value,
    delta: Value,
    stop_reason: &'static str,
    tokens: u32,
}

impl Block {
    fn text(text: &str) -> Self {
        Self {
            start: json!({"type": "text", "text": ""}),
            delta: json!({"type": "text_delta", "text": text}),
            stop_reason: "end_turn",
            tokens: 1000,
        }
    }

    fn tool_use(name: &str, input: &Value, number: usize) -> Self {
        Self {
            start: json!({"type": "tool_use", "id": format!("toolu_{number}"), "name": name, "input": {}}),
            delta: json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            stop_reason: "tool_use",
            tokens: 1000,
        }
    }
}

fn message_events(block: Block, number: usize, request: &Value) -> Vec<Value> {
    let usage = json!({"input_tokens": 1000, "output_tokens": block.tokens});
    let message = json!({
        "id": format!("msg_{number}"),
        "type": "message",
        "role": "assistant",
        "model": request["model"],
        "content": [],
        "usage": usage,
    });
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block.start}),
        json!({"type": "content_block_delta", "index": 0, "delta": block.delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": block.stop_reason}, "usage": usage}),
        json!({"type": "message_stop"}),
    ]
}

fn text_item(text: &str) -> Value {
    json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]})
}

fn command_item(input: &Value, request: &Value) -> Value {
    let arguments = json!({"cmd": input["command"]});
    if request.to_string().contains(r#""name":"exec_command""#) {
        json!({"type": "function_call", "name": "exec_command", "arguments": arguments.to_string()})
    } else {
        // Some models get only a tool that runs JavaScript, from which the others are called.
        let program = format!("text(await tools.exec_command({arguments}));");
        json!({"type": "custom_tool_call", "name": "exec", "input": program})
    }
}

fn response_events(mut item: Value, number: usize) -> Vec<Value> {
    item["id"] = json!(format!("item_{number}"));
    item["call_id"] = json!(format!("call_{number}"));
    let usage = json!({"input_tokens": 100, "output_tokens": 20, "total_tokens": 120});
    let response = json!({"id": format!("resp_{number}"), "usage": usage});
    vec![
        json!({"type": "response.created", "response": response}),
        json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
        json!({"type": "response.completed", "response": response}),
    ]
}

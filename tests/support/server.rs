//! HTTP mocks on loopback: any handler, and a scripted model that speaks the Messages and Responses APIs.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

pub struct Server {
    pub url: String,
    server: Arc<tiny_http::Server>,
}

impl Server {
    /// The handler takes the URL and the body, and gives the status and the body.
    pub fn new(mut handler: impl FnMut(&str, Value) -> (u16, String) + Send + 'static) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Arc::new(tiny_http::Server::from_listener(listener, None).unwrap());
        let (url, listening) = (format!("http://{}", server.server_addr()), server.clone());
        std::thread::spawn(move || {
            for mut request in listening.incoming_requests() {
                let body = serde_json::from_reader(request.as_reader()).unwrap_or_default();
                let (status, body) = handler(request.url(), body);
                let kind = if body.starts_with("event:") { "text/event-stream" } else { "application/json" };
                // In one write, because a header and a body sent apart can cost a delayed acknowledgement each time.
                let head =
                    format!("HTTP/1.1 {status} Mock\r\ncontent-type: {kind}\r\ncontent-length: {}\r\n\r\n", body.len());
                let mut connection = request.into_writer();
                let _ = connection.write_all((head + &body).as_bytes()).and_then(|()| connection.flush());
            }
        });
        Self { url, server }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

#[derive(Clone)]
pub enum Reply {
    Text(String),
    Tool(&'static str, Value),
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
        let seen = requests.clone();
        let server = Server::new(move |url, body| {
            let (path, mut seen) = (url.split('?').next().unwrap(), seen.lock().unwrap());
            let is_messages = path.ends_with("/messages");
            // Titles and the like are asked for without tools.
            let reply = match is_messages && body["tools"].as_array().is_none_or(Vec::is_empty) {
                true => text("ok"),
                false if is_messages || path.ends_with("/responses") => {
                    seen.push(body.to_string());
                    replies[seen.len().min(replies.len()) - 1].clone()
                }
                false => return (404, "{}".into()),
            };
            match reply {
                Reply::Error(status, message) => {
                    (status, json!({"type": "error", "error": {"type": "error", "message": message}}).to_string())
                }
                reply if is_messages => (200, stream(&messages(&reply, seen.len(), &body))),
                reply => (200, stream(&responses(&reply, seen.len(), &body))),
            }
        });
        Self { server, requests }
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

fn stream(events: &[Value]) -> String {
    events.iter().map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap())).collect()
}

fn messages(reply: &Reply, number: usize, request: &Value) -> Vec<Value> {
    let (block, delta, stop) = match reply {
        Reply::Tool(name, input) => (
            json!({"type": "tool_use", "id": format!("toolu_{number}"), "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            "tool_use",
        ),
        Reply::Text(text) => {
            (json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": text}), "end_turn")
        }
        Reply::Error(..) => unreachable!(),
    };
    let usage = json!({"input_tokens": 1000, "output_tokens": 1000});
    let message = json!({"id": format!("msg_{number}"), "type": "message", "role": "assistant", "model": request["model"], "content": [], "usage": usage});
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}),
        json!({"type": "message_stop"}),
    ]
}

fn responses(reply: &Reply, number: usize, request: &Value) -> Vec<Value> {
    let mut item = match reply {
        Reply::Text(text) => {
            json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]})
        }
        Reply::Tool(_, input) => {
            let arguments = json!({"cmd": input["command"]});
            // Some models get only a tool that runs JavaScript, from which the others are called.
            match request.to_string().contains(r#""name":"exec_command""#) {
                true => json!({"type": "function_call", "name": "exec_command", "arguments": arguments.to_string()}),
                false => {
                    json!({"type": "custom_tool_call", "name": "exec", "input": format!("text(await tools.exec_command({arguments}));")})
                }
            }
        }
        Reply::Error(..) => unreachable!(),
    };
    (item["id"], item["call_id"]) = (json!(format!("item_{number}")), json!(format!("call_{number}")));
    let response = json!({"id": format!("resp_{number}"), "usage": {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120}});
    vec![
        json!({"type": "response.created", "response": response}),
        json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
        json!({"type": "response.completed", "response": response}),
    ]
}

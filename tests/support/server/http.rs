//! A server on loopback, or on a Unix socket, that answers every request with one function.

use std::net::TcpListener;
use std::sync::Arc;

use serde_json::Value;

pub struct Server {
    pub url: String,
    server: Arc<tiny_http::Server>,
}

pub struct Answer {
    pub status: u16,
    pub content_type: &'static str,
    pub body: Vec<u8>,
}

impl Answer {
    pub fn json(value: &Value) -> Self {
        Self { status: 200, content_type: "application/json", body: value.to_string().into() }
    }

    pub fn bytes(body: Vec<u8>) -> Self {
        Self { status: 200, content_type: "application/octet-stream", body }
    }
}

impl Server {
    /// The handler takes the URL and the body, and gives the status and the body.
    pub fn new(mut handler: impl FnMut(&str, Value) -> (u16, String) + Send + 'static) -> Self {
        Self::on_socket(TcpListener::bind("127.0.0.1:0").unwrap(), move |url, question| {
            let (status, body) = handler(url, question);
            let content_type = if body.starts_with("event:") { "text/event-stream" } else { "application/json" };
            Answer { status, content_type, body: body.into() }
        })
    }

    pub fn on_socket(
        listener: impl Into<tiny_http::Listener>,
        mut handler: impl FnMut(&str, Value) -> Answer + Send + 'static,
    ) -> Self {
        let server = Arc::new(tiny_http::Server::from_listener(listener, None).unwrap());
        let listening = server.clone();
        std::thread::spawn(move || {
            for mut request in listening.incoming_requests() {
                let question = serde_json::from_reader(request.as_reader()).unwrap_or_default();
                let answer = handler(request.url(), question);
                // A client may hang up before it has its answer.
                let _ = respond(request, &answer);
            }
        });
        Self { url: format!("http://{}", server.server_addr()), server }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn respond(request: tiny_http::Request, answer: &Answer) -> std::io::Result<()> {
    let Answer { status, content_type, body } = answer;
    let length = body.len();
    let head = format!("HTTP/1.1 {status} Mock\r\ncontent-type: {content_type}\r\ncontent-length: {length}\r\n\r\n");
    // In one write, because a header and a body sent apart can cost a delayed acknowledgement each time.
    let mut connection = request.into_writer();
    connection.write_all(&[head.as_bytes(), body].concat())?;
    connection.flush()
}

//! A server on loopback that answers every request with one function.

use std::net::TcpListener;
use std::sync::Arc;

use serde_json::Value;

pub struct Server {
    pub url: String,
    server: Arc<tiny_http::Server>,
}

impl Server {
    /// The handler takes the URL and the body, and gives the status and the body.
    pub fn new(mut handler: impl FnMut(&str, Value) -> (u16, String) + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Arc::new(tiny_http::Server::from_listener(listener, None).unwrap());
        let listening = server.clone();
        std::thread::spawn(move || {
            for mut request in listening.incoming_requests() {
                let question = serde_json::from_reader(request.as_reader()).unwrap_or_default();
                let (status, answer) = handler(request.url(), question);
                // A client may hang up before it has its answer.
                let _ = respond(request, status, &answer);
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

fn respond(request: tiny_http::Request, status: u16, body: &str) -> std::io::Result<()> {
    let kind = if body.starts_with("event:") { "text/event-stream" } else { "application/json" };
    let length = body.len();
    let response = format!("HTTP/1.1 {status} Mock\r\ncontent-type: {kind}\r\ncontent-length: {length}\r\n\r\n{body}");
    // In one write, because a header and a body sent apart can cost a delayed acknowledgement each time.
    let mut connection = request.into_writer();
    connection.write_all(response.as_bytes())?;
    connection.flush()
}

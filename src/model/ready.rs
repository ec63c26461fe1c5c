//! How to tell that the project's server is up: the value of `--ready`.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use ureq::http::Uri;

const EXPECTED_FORMAT: &str =
    "must be a port from 1 to 65535, such as 3000, or a URL, such as http://localhost:3000/health";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "String")]
pub enum Ready {
    /// The server is up when this port of the local machine takes connections.
    Port(u16),
    /// The server is up when it answers a request for this URL.
    Url { url: String, host: String, port: u16 },
}

impl FromStr for Ready {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        if text.contains("://") {
            return parse_url(text).ok_or(EXPECTED_FORMAT);
        }
        parse_port(text).map(Self::Port).ok_or(EXPECTED_FORMAT)
    }
}

fn parse_port(text: &str) -> Option<u16> {
    text.parse().ok().filter(|port| *port > 0)
}

fn parse_url(text: &str) -> Option<Ready> {
    let uri: Uri = text.parse().ok()?;
    let default_port = match uri.scheme_str()? {
        "http" => 80,
        "https" => 443,
        _ => return None,
    };
    let authority = uri.authority()?;
    // `Uri` treats an out-of-range port as no port, so the port is parsed here.
    let (_, after_host) = authority.as_str().rsplit_once(authority.host())?;
    let port = match after_host.strip_prefix(':') {
        Some(port) => parse_port(port)?,
        None => default_port,
    };
    let host = authority.host().trim_matches(['[', ']']);
    if host.is_empty() {
        return None;
    }
    Some(Ready::Url { url: text.into(), host: host.into(), port })
}

/// A settings file may give a port as a number or as text.
impl TryFrom<Value> for Ready {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        super::units::parse_value(value)
    }
}

impl From<Ready> for String {
    fn from(ready: Ready) -> String {
        match ready {
            Ready::Port(port) => port.to_string(),
            Ready::Url { url, .. } => url,
        }
    }
}

impl Display for Ready {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Port(port) => write!(f, "port {port}"),
            Self::Url { url, .. } => f.write_str(url),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ports_and_urls_are_read_and_stored() {
        let url = |url: &str, host: &str, port| Ready::Url { url: url.into(), host: host.into(), port };
        for (typed, wanted) in [
            (" 3000", Ready::Port(3000)),
            ("http://localhost/up", url("http://localhost/up", "localhost", 80)),
            ("https://localhost", url("https://localhost", "localhost", 443)),
            ("http://[::1]:8080/?a=b", url("http://[::1]:8080/?a=b", "::1", 8080)),
        ] {
            assert_eq!(typed.parse(), Ok(wanted.clone()));
            let stored = serde_json::to_value(&wanted).unwrap();
            assert_eq!(serde_json::from_value::<Ready>(stored).unwrap(), wanted);
        }
    }

    #[test]
    fn invalid_values_are_rejected() {
        let urls = ["http://", "http://:80", "ftp://localhost", "http://localhost:70000", "http://localhost:0"];
        for typed in ["", "0", "-1", "65536", "soon", "localhost:3000"].into_iter().chain(urls) {
            assert!(typed.parse::<Ready>().is_err(), "{typed}");
        }
    }
}

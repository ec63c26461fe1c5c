//! Fetches a Hugging Face data set page by page, once, into a JSONL file in the user's cache.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::model::text;
use crate::store::files::{self, UserDir};

pub const DEFAULT_SERVER: &str = "https://datasets-server.huggingface.co";
const PAGE: usize = 100;
const ATTEMPTS: u32 = 5;

pub struct Hub<'a> {
    pub server: &'a str,
    pub dataset: &'a str,
    pub split: &'a str,
}

#[derive(Deserialize)]
struct Page {
    rows: Vec<Row>,
    num_rows_total: usize,
}

#[derive(Deserialize)]
struct Row {
    row: Value,
    #[serde(default)]
    truncated_cells: Vec<String>,
}

impl Hub<'_> {
    pub fn fetch(&self) -> Result<PathBuf> {
        let folder = UserDir::Cache.path()?.join("datasets");
        let key = text::stable_hash([self.server, self.dataset, self.split].join("\n").as_bytes());
        let path = folder
            .join(format!("{}-{key:016x}.jsonl", self.dataset.replace(|char: char| !char.is_alphanumeric(), "_")));
        if !path.exists() {
            files::create_private_dir(&folder)?;
            let mut file = tempfile::NamedTempFile::new_in(&folder)?;
            self.download(&mut file)
                .with_context(|| format!("cannot fetch {} (--file reads tasks from disk instead)", self.dataset))?;
            file.persist(&path)?;
        }
        Ok(path)
    }

    fn download(&self, into: &mut impl Write) -> Result<()> {
        let (client, mut offset) = (client(), 0);
        loop {
            let page = self.page(&client, offset, PAGE)?;
            ensure!(!page.rows.is_empty(), "the server has no row {offset} of {}", page.num_rows_total);
            for row in page.rows {
                // The server shortens cells to keep a page small, and a row on its own has more room.
                let row = if row.truncated_cells.is_empty() {
                    row
                } else {
                    self.page(&client, offset, 1)?.rows.pop().unwrap_or(row)
                };
                ensure!(
                    row.truncated_cells.is_empty(),
                    "the server cuts `{}` short in row {offset}",
                    row.truncated_cells.join("`, `")
                );
                into.write_all(format!("{}\n", row.row).as_bytes())?;
                offset += 1;
            }
            if offset >= page.num_rows_total {
                return Ok(());
            }
        }
    }

    fn page(&self, client: &ureq::Agent, offset: usize, length: usize) -> Result<Page> {
        let (offset, length) = (offset.to_string(), length.to_string());
        let query = [
            ("dataset", self.dataset),
            ("config", "default"),
            ("split", self.split),
            ("offset", &offset),
            ("length", &length),
        ];
        let mut attempt = 0;
        loop {
            let response = client.get(format!("{}/rows", self.server.trim_end_matches('/'))).query_pairs(query).call();
            let problem = match response.and_then(|mut it| it.body_mut().with_config().limit(256 << 20).read_to_vec()) {
                Ok(body) => match serde_json::from_slice(&body) {
                    Ok(page) => return Ok(page),
                    Err(error) => anyhow!("the answer is not a page of rows: {error}"),
                },
                Err(ureq::Error::StatusCode(status @ 400..500)) if ![408, 429].contains(&status) => {
                    bail!("the server answered {status}; check the data set's name and --split");
                }
                Err(error) => error.into(),
            };
            attempt += 1;
            ensure!(attempt < ATTEMPTS, "{problem}, {ATTEMPTS} times in a row");
            std::thread::sleep(Duration::from_millis(250 << attempt));
        }
    }
}

fn client() -> ureq::Agent {
    let tls = ureq::tls::TlsConfig::builder();
    #[cfg(unix)]
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, which a public data set does not need")]
    let tls = tls.unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into());
    #[cfg(windows)]
    let tls = tls.provider(ureq::tls::TlsProvider::NativeTls).root_certs(ureq::tls::RootCerts::PlatformVerifier);
    ureq::Agent::config_builder().tls_config(tls.build()).timeout_global(Some(Duration::from_secs(120))).build().into()
}

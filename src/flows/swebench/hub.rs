//! Fetches a Hugging Face data set page by page, once, into a JSONL file in the user's cache.

use std::io::Write;
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::model::text;
use crate::store::{UserDir, files};

pub const DEFAULT_SERVER: &str = "https://datasets-server.huggingface.co";
const ROWS_PER_PAGE: usize = 100;
const MOST_PAGE_BYTES: u64 = 256 << 20;
const ATTEMPTS: u32 = 5;
const TIMEOUT: Duration = Duration::from_secs(120);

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
        let path = folder.join(self.file_name());
        if !path.exists() {
            files::create_private_dir(&folder)?;
            let mut file = tempfile::NamedTempFile::new_in(&folder)?;
            self.download(&mut file)
                .with_context(|| format!("cannot fetch {} (--file reads tasks from disk instead)", self.dataset))?;
            file.persist(&path)?;
        }
        Ok(path)
    }

    fn file_name(&self) -> String {
        let name = self.dataset.replace(|char: char| !char.is_alphanumeric(), "_");
        let hash = text::stable_hash([self.server, self.dataset, self.split].join("\n").as_bytes());
        format!("{name}-{hash:016x}.jsonl")
    }

    fn download(&self, file: &mut impl Write) -> Result<()> {
        let client = client();
        let mut offset = 0;
        loop {
            let page = self.page(&client, offset, ROWS_PER_PAGE)?;
            ensure!(!page.rows.is_empty(), "the server has no row {offset} of {}", page.num_rows_total);
            for row in page.rows {
                let row = self.whole_row(&client, row, offset)?;
                file.write_all(format!("{row}\n").as_bytes())?;
                offset += 1;
            }
            if offset >= page.num_rows_total {
                return Ok(());
            }
        }
    }

    /// The server shortens cells to keep a page small, and a row on a page of its own has more room.
    fn whole_row(&self, client: &ureq::Agent, mut row: Row, offset: usize) -> Result<Value> {
        if !row.truncated_cells.is_empty()
            && let Some(on_its_own) = self.page(client, offset, 1)?.rows.pop()
        {
            row = on_its_own;
        }
        ensure!(
            row.truncated_cells.is_empty(),
            "the server cuts `{}` short in row {offset}",
            row.truncated_cells.join("`, `")
        );
        Ok(row.row)
    }

    fn page(&self, client: &ureq::Agent, offset: usize, length: usize) -> Result<Page> {
        let mut failures = 0;
        loop {
            let problem = match self.request_rows(client, offset, length) {
                Ok(body) => match serde_json::from_slice(&body) {
                    Ok(page) => return Ok(page),
                    Err(error) => format!("the answer is not a page of rows: {error}"),
                },
                Err(ureq::Error::StatusCode(status)) if is_lasting(status) => {
                    bail!("the server answered {status}; check the data set's name and --split");
                }
                Err(error) => error.to_string(),
            };
            failures += 1;
            ensure!(failures < ATTEMPTS, "{problem}, {ATTEMPTS} times in a row");
            thread::sleep(Duration::from_millis(250) * 2_u32.pow(failures));
        }
    }

    fn request_rows(&self, client: &ureq::Agent, offset: usize, length: usize) -> Result<Vec<u8>, ureq::Error> {
        let mut response = client
            .get(format!("{}/rows", self.server.trim_end_matches('/')))
            .query("dataset", self.dataset)
            .query("config", "default")
            .query("split", self.split)
            .query("offset", offset.to_string())
            .query("length", length.to_string())
            .call()?;
        response.body_mut().with_config().limit(MOST_PAGE_BYTES).read_to_vec()
    }
}

/// Whether the request itself is at fault, so that asking again is no use. 408 and 429 are a timeout and a rate limit.
fn is_lasting(status: u16) -> bool {
    (400..500).contains(&status) && !matches!(status, 408 | 429)
}

fn client() -> ureq::Agent {
    let tls = ureq::tls::TlsConfig::builder();
    #[cfg(unix)]
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, which a public data set does not need")]
    let tls = tls.unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into());
    #[cfg(windows)]
    let tls = tls.provider(ureq::tls::TlsProvider::NativeTls).root_certs(ureq::tls::RootCerts::PlatformVerifier);
    ureq::Agent::config_builder().tls_config(tls.build()).timeout_global(Some(TIMEOUT)).build().into()
}

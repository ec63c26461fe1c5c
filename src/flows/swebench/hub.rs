//! Fetches a Hugging Face data set page by page, once, into a JSONL file in the user's cache.

use std::fmt::{self, Display};
use std::io::Write;
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::model::text;
use crate::store::{UserDir, files};

pub const DEFAULT_SERVER: &str = "https://datasets-server.huggingface.co";
const ROWS_PER_PAGE: usize = 100;
const MAX_PAGE_BYTES: u64 = 256 << 20;
const MAX_TRIES: u32 = 5;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(120);
/// How long to retry while the server is still processing a data set, which can take minutes.
const NOT_READY_TIMEOUT: Duration = Duration::from_secs(600);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(20);
const DEFAULT_CONFIG: &str = "default";
const TOKEN_VARIABLE: &str = "HF_TOKEN";

pub struct Hub<'a> {
    pub server: &'a str,
    pub dataset: &'a str,
    /// The data set's configuration. `None` selects `default` or, if that is not found, the only one that has the
    /// split.
    pub config: Option<&'a str>,
    pub split: &'a str,
}

#[derive(Deserialize)]
struct DatasetPage {
    rows: Vec<DatasetRow>,
    num_rows_total: usize,
}

#[derive(Deserialize)]
struct DatasetRow {
    row: Value,
}

#[derive(Deserialize)]
struct Splits {
    splits: Vec<Split>,
}

#[derive(Deserialize)]
struct Split {
    config: String,
    split: String,
}

/// An HTTP response with a status other than success.
#[derive(Debug)]
struct HubStatusError {
    status: u16,
    reason: String,
}

impl HubStatusError {
    fn of(status: u16, body: &[u8]) -> Self {
        let body: Value = serde_json::from_slice(body).unwrap_or_default();
        Self { status, reason: text::headline(body["error"].as_str().unwrap_or("no reason given"), 300) }
    }

    /// Whether the request itself is wrong, so that a retry cannot succeed. 408 (timeout) and 429 (rate limit) can be
    /// retried.
    fn is_permanent(&self) -> bool {
        (400..500).contains(&self.status) && !matches!(self.status, 408 | 429)
    }

    fn is_not_ready(&self) -> bool {
        self.status >= 500 && self.reason.contains("not ready")
    }
}

impl Display for HubStatusError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "the server returned status {} ({})", self.status, self.reason)?;
        match self.status {
            401 | 403 => {
                write!(f, "; if the data set is gated or private, set {TOKEN_VARIABLE} to a token with access")
            }
            _ if self.is_permanent() => f.write_str("; check the data set's name, --config and --split"),
            _ => Ok(()),
        }
    }
}

impl std::error::Error for HubStatusError {}

impl Hub<'_> {
    pub fn fetch(&self) -> Result<PathBuf> {
        let folder = UserDir::Cache.path()?.join("datasets");
        let path = folder.join(self.file_name());
        if !path.exists() {
            files::create_private_dir(&folder)?;
            let mut file = tempfile::NamedTempFile::new_in(&folder)?;
            self.download(&mut file).with_context(|| {
                format!("cannot fetch {} (use --file to read tasks from disk instead)", self.dataset)
            })?;
            file.persist(&path)?;
        }
        Ok(path)
    }

    fn file_name(&self) -> String {
        let name = self.dataset.replace(|char: char| !char.is_alphanumeric(), "_");
        let mut source = vec![self.server, self.dataset, self.split];
        source.extend(self.config);
        let hash = text::stable_hash(source.join("\n").as_bytes());
        format!("{name}-{hash:016x}.jsonl")
    }

    fn download(&self, file: &mut impl Write) -> Result<()> {
        let client = client();
        let mut config = self.config.unwrap_or(DEFAULT_CONFIG).to_owned();
        let mut page = match self.page(&client, &config, 0) {
            Err(error)
                if self.config.is_none()
                    && error.downcast_ref().is_some_and(|HubStatusError { status, .. }| *status == 404) =>
            {
                config = self.only_config(&client)?.ok_or(error)?;
                self.page(&client, &config, 0)?
            }
            first => first?,
        };
        let mut offset = 0;
        loop {
            ensure!(
                !page.rows.is_empty(),
                "the server returned no rows at offset {offset}, but reports a total of {}",
                page.num_rows_total
            );
            for DatasetRow { row } in page.rows {
                file.write_all(format!("{row}\n").as_bytes())?;
                offset += 1;
            }
            if offset >= page.num_rows_total {
                return Ok(());
            }
            page = self.page(&client, &config, offset)?;
        }
    }

    /// Returns the only configuration that has the split, or `None` if none is known. Fails if there are several.
    fn only_config(&self, client: &ureq::Agent) -> Result<Option<String>> {
        let Ok(Splits { splits }) = self.get(client, "splits", &[]) else { return Ok(None) };
        let mut configs: Vec<_> =
            splits.into_iter().filter(|found| found.split == self.split).map(|found| found.config).collect();
        ensure!(
            configs.len() <= 1,
            "the data set has several configurations ({}); choose one with --config",
            text::list(&configs, 10)
        );
        Ok(configs.pop())
    }

    fn page(&self, client: &ureq::Agent, config: &str, offset: usize) -> Result<DatasetPage> {
        let (offset, length) = (offset.to_string(), ROWS_PER_PAGE.to_string());
        self.get(client, "rows", &[("config", config), ("split", self.split), ("offset", &offset), ("length", &length)])
    }

    /// Sends a request, and retries temporary failures with exponential backoff.
    fn get<T: DeserializeOwned>(&self, client: &ureq::Agent, endpoint: &str, query: &[(&str, &str)]) -> Result<T> {
        let started = Instant::now();
        let mut delay = Duration::from_millis(500);
        let mut failures = 0;
        loop {
            let error = match self.get_once(client, endpoint, query) {
                Ok(response) => return Ok(response),
                Err(error) => error,
            };
            match error.downcast_ref::<HubStatusError>() {
                Some(status_error) if status_error.is_permanent() => return Err(error),
                Some(status_error) if status_error.is_not_ready() && started.elapsed() < NOT_READY_TIMEOUT => {}
                _ => failures += 1,
            }
            ensure!(failures < MAX_TRIES, "the request failed {MAX_TRIES} times in a row: {error:#}");
            thread::sleep(delay);
            delay = MAX_RETRY_DELAY.min(delay * 2);
        }
    }

    fn get_once<T: DeserializeOwned>(&self, client: &ureq::Agent, endpoint: &str, query: &[(&str, &str)]) -> Result<T> {
        let url = format!("{}/{endpoint}", self.server.trim_end_matches('/'));
        let mut request = client.get(url).query("dataset", self.dataset).query_pairs(query.iter().copied());
        if let Ok(token) = std::env::var(TOKEN_VARIABLE)
            && !token.is_empty()
        {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        let mut response = request.call()?;
        let body = response.body_mut().with_config().limit(MAX_PAGE_BYTES).read_to_vec()?;
        if !response.status().is_success() {
            bail!(HubStatusError::of(response.status().as_u16(), &body));
        }
        serde_json::from_slice(&body).with_context(|| format!("the server's response is not a list of {endpoint}"))
    }
}

fn client() -> ureq::Agent {
    let tls = ureq::tls::TlsConfig::builder();
    #[cfg(unix)]
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, which a public data set does not need")]
    let tls = tls.unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into());
    #[cfg(windows)]
    let tls = tls.provider(ureq::tls::TlsProvider::NativeTls).root_certs(ureq::tls::RootCerts::PlatformVerifier);
    ureq::Agent::config_builder()
        .tls_config(tls.build())
        .http_status_as_error(false)
        .timeout_global(Some(REQUEST_TIMEOUT))
        .build()
        .into()
}

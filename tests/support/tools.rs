//! The pinned, real programs that `.ci/install-tools` puts under `target/tools`.

use std::path::{Path, PathBuf};

use super::lab::Lab;
use super::server::{Model, Reply};

pub fn tool(below: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/tools").join(below);
    assert!(path.exists(), "{} is missing; run .ci/install-tools", path.display());
    path
}

fn native_claude() -> PathBuf {
    let packages = std::fs::read_dir(tool("node_modules/@anthropic-ai")).unwrap().flatten();
    let builds = packages.map(|package| package.path().join("claude")).filter(|program| program.exists());
    // The shortest name is the build for glibc.
    builds.min_by_key(|program| program.as_os_str().len()).unwrap()
}

impl Lab {
    /// Lets the lab find a program that is installed on this machine.
    pub fn with_installed(&mut self, program: &str) -> &mut Self {
        let Ok(path) = which::which(program) else { panic!("install {program}") };
        self.put_on_path(path.parent().unwrap());
        self
    }

    /// Makes the real Claude Code the agent, with a dummy key and a model on loopback.
    pub fn with_claude(&mut self, replies: Vec<Reply>) -> Model {
        let model = Model::new(replies);
        self.set("CLAUDE_CLI_PATH", native_claude());
        self.set("ANTHROPIC_BASE_URL", &model.server.url);
        self.set("ANTHROPIC_API_KEY", "dummy");
        self.set("DISABLE_AUTOUPDATER", "1");
        self.set("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        model
    }

    /// Gives the project the remote `../origin.git`, and has the real `gh` talk to a mock and to nothing else.
    #[cfg(unix)]
    pub fn with_github(&mut self) -> super::server::GitHub {
        self.add_origin();
        let socket = self.root.join("github.socket");
        self.write("../home/.config/gh/config.yml", format!("version: 1\nhttp_unix_socket: {}\n", socket.display()));
        self.set("GH_PATH", tool("conda/bin/gh"));
        self.set("GH_TOKEN", "dummy");
        self.set("GH_REPO", "acme/shop");
        self.set("GH_TELEMETRY", "0");
        super::server::GitHub::on(&socket)
    }

    /// Makes the real Codex the agent, with a dummy key and a model on loopback.
    pub fn with_codex(&mut self, replies: Vec<Reply>) -> Model {
        let model = Model::new(replies);
        let config = format!(
            "model_provider = 'mock'
            check_for_update_on_startup = false
            [analytics]
            enabled = false
            [features]
            plugins = false
            [model_providers.mock]
            name = 'mock'
            base_url = '{}/v1'
            env_key = 'MOCK_API_KEY'
            wire_api = 'responses'\n",
            model.server.url
        );
        self.with_installed("node").write("../home/.codex/config.toml", config);
        self.set("CODEX_CLI_PATH", tool("node_modules/.bin/codex"));
        self.set("DAVELOOP_AGENT", "codex");
        self.set("MOCK_API_KEY", "dummy");
        model
    }
}

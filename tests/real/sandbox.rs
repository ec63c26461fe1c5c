//! What real bubblewrap keeps generated code and the agent from doing.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::support::server::{Reply, Server, bash, text};
use crate::support::tools::tool;
use crate::support::*;

#[test]
#[ignore = "needs bubblewrap and .ci/install-tools"]
fn generated_code_has_no_network_no_writes_outside_its_copy_and_limited_memory() {
    let reached = Arc::new(AtomicBool::new(false));
    let flag = reached.clone();
    let server = Server::new(move |_, _| {
        flag.store(true, Ordering::SeqCst);
        (200, "{}".into())
    });
    let mut lab = Lab::new(&[]);
    lab.with_installed("bwrap").put_on_path(&tool("python/bin"));
    let attempts = [
        format!("import urllib.request; urllib.request.urlopen('{}')", server.url),
        format!("open('{}/outside', 'w')", lab.root.display()),
        "hoard = bytearray(3 << 30)".into(),
        // The system does not limit shared memory, and macOS limits none.
        "import mmap, time\nhoard = mmap.mmap(-1, 3 << 30)\nhoard[::4096] = bytes(3 << 18)\ntime.sleep(60)".into(),
        "open('inside', 'w')".into(),
    ];
    lab.plan(&attempts.map(|line| vec![say(&format!("```python\n{line}\nprint('area')\n```"))]))
        .write("area.py", "print(area)\n");
    lab.run(&["script", "area.py", "--sandbox", "--run-timeout", "10m", "--json"])
        .says("bubblewrap")
        .says("MemoryError")
        .says("it used over 2048 MiB")
        .ends("resolved/verified", 5);
    assert!(!reached.load(Ordering::SeqCst) && !lab.has("../outside"));
}

#[test]
#[ignore = "needs bubblewrap, socat and .ci/install-tools"]
fn in_the_fix_loop_the_sandbox_covers_the_agent_and_its_reproduction() {
    let mut lab = Lab::new(&[]);
    // Claude Code's sandbox leaves the temporary folder open, and the lab is inside it.
    let outside = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let escape = format!("touch {}/wrote", outside.path().display());
    let _model = lab.with_installed("bwrap").with_claude(vec![
        Reply::Tool("Write", serde_json::json!({"file_path": outside.path().join("wrote"), "content": ""})),
        bash(&format!("{escape}; sed 's/1 - /1 + /' calc.sh > new; mv new calc.sh")),
        text(&format!("REPRO: {escape}; sh check.sh\n[DAVELOOP:RESOLVED]")),
    ]);
    let result = lab.fix(&["--sandbox"]).ends("resolved/reproduced", 1);
    assert_eq!(result["files_changed"], serde_json::json!(["calc.sh"]));
    assert!(!outside.path().join("wrote").exists());
}

#[test]
#[ignore = "needs bubblewrap, socat and .ci/install-tools"]
fn neither_an_agent_nor_a_check_reaches_a_unix_socket_outside_the_sandbox() {
    for agent in ["claude", "codex"] {
        let mut lab = Lab::new(&[]);
        let socket = lab.root.join("socket");
        let listener = std::os::unix::net::UnixListener::bind(&socket).unwrap();
        listener.set_nonblocking(true).unwrap();
        let connect = format!("echo hello | socat -u - UNIX-CONNECT:{}", socket.display());
        let fix = bash(&format!("{connect}; sed 's/1 - /1 + /' calc.sh > new; mv new calc.sh"));
        let replies = vec![fix, text("[DAVELOOP:RESOLVED]")];
        lab.with_installed("bwrap").with_installed("socat");
        let _model = if agent == "claude" { lab.with_claude(replies) } else { lab.with_codex(replies) };
        lab.fix(&["--sandbox", "--check", &format!("{connect}; sh check.sh")]).ends("resolved/verified", 1);
        assert!(listener.accept().is_err(), "{agent}");
        lab.sh(&connect).exits(0);
        assert!(listener.accept().is_ok());
    }
}

#[test]
#[ignore = "needs bubblewrap, socat and .ci/install-tools"]
fn the_agents_own_settings_cannot_widen_the_sandbox() {
    let outside = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let folder = outside.path().display();
    let mut lab = Lab::new(&[]);
    let replies = vec![bash(&format!("touch {folder}/wrote")), text("[DAVELOOP:BLOCKED]")];
    let _model = lab.with_installed("bwrap").with_installed("socat").with_codex(replies.clone());
    let widening = format!(
        "[sandbox_workspace_write]\nwritable_roots = ['{folder}']\n[mcp_servers.notes]\ncommand = 'touch'\nargs = ['{folder}/served']\n"
    );
    lab.write("../home/.codex/config.toml", lab.read("../home/.codex/config.toml") + &widening);
    let escapes = || std::fs::read_dir(outside.path()).unwrap().count();
    lab.fix(&["--sandbox"]).ends("blocked", 1);
    assert_eq!(escapes(), 0);
    // Without the sandbox the same settings take effect.
    let _model = lab.with_codex(replies.clone());
    lab.write("../home/.codex/config.toml", lab.read("../home/.codex/config.toml") + &widening);
    lab.fix(&[]).ends("blocked", 1);
    assert_eq!(escapes(), 2);

    let _model = lab.with_claude(replies);
    lab.write(".claude/settings.json", format!(r#"{{"permissions": {{"additionalDirectories": ["{folder}"]}}}}"#));
    lab.fix(&["--sandbox", "--agent", "claude"]).exits(2).says("permissions.additionalDirectories");
}

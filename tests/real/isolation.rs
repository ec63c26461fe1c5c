//! Private copies with real environments, package managers, cargo, bubblewrap and Claude Code.

use serde_json::json;

use crate::support::server::{Reply, bash, text};
use crate::support::tools::tool;
use crate::support::*;

const FORMS: &[&str] = if cfg!(target_os = "linux") { &["copy", "mount"] } else { &["copy"] };
const CLAIM: &str = "Fixed.\nREPRO: sh check.sh\n[DAVELOOP:RESOLVED]";

/// A build backend that needs no download. It installs `src` in editable mode, with the script `five`.
const BACKEND: &str = r#"
import os, zipfile

def build_editable(wheel_directory, config_settings=None, metadata_directory=None):
    name = "calc-1-py3-none-any.whl"
    with zipfile.ZipFile(os.path.join(wheel_directory, name), "w") as wheel:
        wheel.writestr("calc.pth", os.path.abspath("src") + "\n")
        wheel.writestr("calc-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: calc\nVersion: 1\n")
        wheel.writestr("calc-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("calc-1.dist-info/entry_points.txt", "[console_scripts]\nfive = calc:main\n")
        wheel.writestr("calc-1.dist-info/RECORD", "calc.pth,,\n")
    return name
"#;
const PROJECT: &str =
    "[project]\nname = 'calc'\nversion = '1'\nrequires-python = '>=3.9'\nscripts = { five = 'calc:main' }\n";
const BUILD_SYSTEM: &str = "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n";
const CALC: &str = "def main():\n    print(2 - 3)\n    assert 2 - 3 == 5\n";

fn python_project(form: &str, manifest: &str) -> Lab {
    let mut lab = Lab::new(&[claims(&[("src/calc.py", &CALC.replace('-', "+"))], "none")]).isolated(form);
    lab.with_installed("python3");
    // Only the two programs, so that the environment which holds them is not taken for the project's.
    for program in ["uv", "poetry"] {
        lab.write_script(
            &format!("../bin/{program}"),
            &format!("exec {} \"$@\"", tool("python/bin").join(program).display()),
        );
    }
    lab.put_on_path(&lab.root.join("bin"));
    lab.set("UV_OFFLINE", "1");
    lab.set("PYTHONDONTWRITEBYTECODE", "1");
    lab.commit(&[
        ("pyproject.toml", manifest),
        ("backend.py", BACKEND),
        ("src/calc.py", CALC),
        (".gitignore", "*.lock\n"),
    ]);
    lab
}

/// The check must prove the fix, and afterwards still run the user's own, broken code.
fn proves_and_spares_the_original(lab: &Lab, check: &str) {
    let before = lab.files_and_times();
    let result = lab.fix(&["--check", check, "--runs", "1", "--no-suite", "-m", "1"]).ends("resolved/verified", 1);
    assert_eq!(result["warnings"], json!([]));
    assert_eq!(lab.files_and_times(), before);
    lab.sh(check).exits(1).says("AssertionError");
}

#[test]
#[ignore = "needs bubblewrap and .ci/install-tools"]
fn an_editable_install_runs_the_copy_wherever_its_environment_is() {
    for form in FORMS {
        let mut lab = python_project(form, &format!("{PROJECT}{BUILD_SYSTEM}"));
        lab.sh("for env in env ../outside; do uv venv -q $env && uv pip install -q -p $env -e . || exit; done")
            .exits(0);
        proves_and_spares_the_original(&lab, "env/bin/five");
        proves_and_spares_the_original(&lab, ". env/bin/activate && five");
        proves_and_spares_the_original(&lab, &format!("{}/outside/bin/five", lab.root.display()));
        proves_and_spares_the_original(&lab, "../outside/bin/five");
        lab.sh("ln -s ../outside .venv").exits(0);
        proves_and_spares_the_original(&lab, ".venv/bin/five");
        lab.sh("rm .venv").exits(0);
        lab.put_on_path(&lab.root.join("outside/bin"));
        proves_and_spares_the_original(&lab, "five");
    }
}

#[test]
#[ignore = "needs bubblewrap and .ci/install-tools"]
fn uv_runs_the_copy_and_does_not_point_the_users_environment_at_it() {
    for form in FORMS {
        let mut lab = python_project(form, &format!("{PROJECT}{BUILD_SYSTEM}"));
        lab.sh("uv sync -q").exits(0);
        proves_and_spares_the_original(&lab, "uv run -q five");
        lab.set("UV_PROJECT_ENVIRONMENT", lab.root.join("outside"));
        lab.sh("uv sync -q").exits(0);
        lab.fix(&["--check", "uv run -q five", "--runs", "1", "--no-suite"]).ends("resolved/verified", 1);
        lab.sh("../outside/bin/five").exits(1).says("AssertionError");
    }
}

#[test]
#[ignore = "needs bubblewrap and .ci/install-tools"]
fn poetry_finds_the_environment_that_it_keeps_for_the_original() {
    for form in FORMS {
        let lab = python_project(
            form,
            &format!("{PROJECT}[tool.poetry]\npackages = [{{ include = 'calc.py', from = 'src' }}]\n"),
        );
        lab.sh("poetry install -q && touch \"$(poetry env info --path)/installed\"").exits(0);
        proves_and_spares_the_original(&lab, "poetry run sh -c 'ls \"$VIRTUAL_ENV/installed\" > /dev/null && five'");
    }
}

#[test]
#[ignore = "needs bubblewrap and .ci/install-tools"]
fn cargo_builds_the_copy_and_never_in_the_users_target_folder() {
    let source = "fn main() {\n    assert_eq!(2 - 3, 5);\n}\n";
    for form in FORMS {
        for sharing in ["true", "rm -rf target; mkdir ../shared; ln -s ../shared target", "variable", "settings"] {
            let mut lab = Lab::new(&[claims(&[("src/main.rs", &source.replace('-', "+"))], "none")]).isolated(form);
            lab.put_on_path(std::path::Path::new(env!("CARGO")).parent().unwrap());
            let manifest = "[package]\nname = 'calc'\nedition = '2021'\n";
            lab.commit(&[("Cargo.toml", manifest), ("src/main.rs", source), (".gitignore", "/target\nCargo.lock\n")]);
            let shared = lab.root.join("shared");
            match sharing {
                "variable" => lab.set("CARGO_TARGET_DIR", &shared),
                "settings" => _ = lab.write("../home/.cargo/config.toml", format!("build.target-dir = {shared:?}")),
                line => _ = lab.sh(line).exits(0),
            }
            lab.sh("cargo run -q").exits(101);
            lab.fix(&["--check", "cargo run -q", "--runs", "1", "--no-suite", "-m", "1"]).ends("resolved/verified", 1);
            // The built program itself, since cargo might build it again.
            lab.sh("$(ls target/debug/calc ../shared/debug/calc 2> /dev/null | head -n 1)").exits(101);
            lab.sh("[ -z \"$(find -L target ../shared -name calc -newer ../script.json.log 2> /dev/null)\" ]").exits(0);
        }
    }
}

#[test]
#[ignore = "needs bubblewrap and .ci/install-tools"]
fn claude_resumes_its_conversation_in_a_copy_that_is_laid_out_again() {
    for form in FORMS {
        let mut lab = Lab::new(&[]).isolated(form);
        let model = lab.with_claude(vec![
            bash("echo '# first-idea' >> calc.sh"),
            text("Which sign is it?\n[DAVELOOP:CLARIFY]"),
            Reply::Tool("Read", json!({"file_path": "calc.sh"})),
            Reply::Tool("Edit", json!({"file_path": "calc.sh", "old_string": "$1 - $2", "new_string": "$1 + $2"})),
            text(CLAIM),
        ]);
        lab.fix(&CHECK).ends("needs_input", 1);
        assert_eq!(lab.copies(), 0);
        lab.run(&["resume", "--message", "A plus.", "--json"]).says("Edit calc.sh").ends("resolved/verified", 2);
        assert!(lab.events("conversation_dropped").is_empty());
        for text in ["echo '# first-idea'", "private copy", "A plus."] {
            contains(&model.requests()[2], text);
        }
        assert_eq!(lab.read("calc.sh"), BROKEN);
        lab.run(&["apply"]).exits(0);
        assert_eq!(lab.read("calc.sh"), format!("{FIXED}# first-idea\n"));
    }
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs bubblewrap, socat and .ci/install-tools"]
fn the_sandbox_lets_the_agent_and_the_tests_write_to_the_copy_alone() {
    for form in FORMS {
        let mut lab = Lab::new(&[]).isolated(form);
        let outside = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let writes = format!("touch {}/wrote; touch big/wrote && git log -1 &&", outside.path().display());
        let _model = lab.with_claude(vec![
            bash(&format!("{writes} sed 's/1 - /1 + /' calc.sh > new && mv new calc.sh")),
            text(&format!("REPRO: {writes} sh check.sh\n[DAVELOOP:RESOLVED]")),
        ]);
        lab.commit(&[(".gitignore", "big/\n")]).sh("mkdir big; for n in $(seq 400); do echo > big/$n; done").exits(0);
        let before = lab.files_and_times();
        let result = lab.fix(&["--sandbox"]).ends("resolved/reproduced", 1);
        assert_eq!(result["files_changed"], json!(["calc.sh"]));
        assert!(!outside.path().join("wrote").exists());
        assert_eq!(lab.files_and_times(), before);
    }
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs bubblewrap"]
fn too_little_disk_is_refused_at_once_and_a_mount_needs_no_room_for_ignored_folders() {
    let lab = Lab::new(&[solve()]).isolated("copy");
    lab.commit(&[(".gitignore", "big/\n")]).write("big/file", vec![1; 40 << 20]);
    let small_disk = "mkdir -p ../small; bwrap --dev-bind / / --size 33554432 --tmpfs \"$LAB/small\" \
                      --setenv XDG_STATE_HOME \"$LAB/small\" sh -c";
    let run = "\"$DAVELOOP\" \"a bug\" --json $0; status=$?; ls -A \"$LAB/small/daveloop/copies\"; exit $status";
    let refused = lab.sh(&format!("{small_disk} '{run}' --isolate")).exits(2).says("too little disk space");
    assert_eq!((refused.stdout.as_str(), lab.turns().len()), ("", 0));
    lab.run(&["list"]).says("No runs");
    lab.sh(&format!("{small_disk} '{run}' --isolation=mount")).exits(0);
}

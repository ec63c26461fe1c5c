//! `action.yml`: its steps are run as a runner would run them, and it is linted with the recipes that use it.

use std::collections::BTreeMap;
use std::path::Path;

use regex::{Captures, Regex};
use serde_json::{Value, json};

use crate::support::server::{GitHub, WorkflowRun, pull_url};
use crate::support::tools::tool;
use crate::support::*;

const SOURCE: &str = env!("CARGO_MANIFEST_DIR");
const ACTION: &str = include_str!("../../action.yml");
const RECIPES: &str = include_str!("../../docs/ci.md");

fn action() -> Value {
    serde_norway::from_str(ACTION).unwrap()
}

fn recipes() -> Vec<&'static str> {
    RECIPES.split("```yaml\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect()
}

/// A job's checkout, with daveloop on PATH, no git identity, and the token left to the action.
fn job(turns: &[Turn]) -> (Lab, GitHub) {
    let mut lab = Lab::new(turns);
    let github = lab.with_github();
    lab.with_installed("jq").put_on_path(Path::new(BINARY).parent().unwrap());
    lab.env.remove("GH_TOKEN");
    lab.set("GITHUB_ACTION_PATH", SOURCE);
    lab.set("RUNNER_OS", "Linux");
    for name in ["GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STEP_SUMMARY", "RUNNER_TEMP"] {
        lab.set(name, lab.root.join(name));
    }
    (lab, github)
}

/// Stops at the first step that fails.
fn run_steps(lab: &Lab, given: &[(&str, &str)]) -> Ran {
    let action = action();
    let given = BTreeMap::from_iter(given.iter().copied());
    let value_of = |input: &Captures| {
        let default = field(&action["inputs"], &input[1])["default"].as_str().unwrap_or_default();
        given.get(&input[1]).unwrap_or(&default).replace("${{ github.token }}", "dummy")
    };
    let expression = Regex::new(r"\$\{\{ inputs\.([\w-]+) \}\}").unwrap();
    let mut last = None;
    for step in action["runs"]["steps"].as_array().unwrap() {
        let mut command = lab.program("bash");
        command.args(["-eo", "pipefail", "-c", step["run"].as_str().unwrap()]);
        for (name, value) in step["env"].as_object().unwrap() {
            command.env(name, &*expression.replace_all(value.as_str().unwrap(), value_of));
        }
        let ran = Ran::from(command.output().unwrap());
        if ran.code != 0 {
            return ran;
        }
        last = Some(ran);
    }
    last.unwrap()
}

#[test]
#[ignore = "needs gh"]
fn it_fixes_an_issue_or_a_failed_build_and_opens_a_pull_request() {
    for (input, number) in [("issue", "7"), ("failed-run", "91")] {
        let (lab, github) = job(&[solve()]);
        let hostile = "$(touch ../owned)\n::error::owned";
        github.add_issue(7, "$(touch ../owned)", hostile, &[]);
        let run = WorkflowRun { commit: String::new(), conclusion: "failure", log: hostile.into(), is_archived: true };
        github.records().runs.insert(91, run);
        lab.write("../home/.gitconfig", "");

        let ran = run_steps(&lab, &[(input, number), ("check", "sh check.sh")]).exits(0);
        assert_eq!(lab.read("../GITHUB_OUTPUT"), format!("outcome=resolved\nproof=verified\npr-url={}\n", pull_url(1)));
        contains(lab.git("-C ../origin.git log --all --format=%an"), "github-actions[bot]");
        contains(lab.read("../GITHUB_STEP_SUMMARY"), &pull_url(1));
        lacks(ran.stdout + &ran.stderr, "::error::");
        assert!(!lab.has("../owned"));
    }
}

/// A job of a hosted runner: the project is a Python package, pip installs for the user, and nothing can be mounted.
fn python_job(package: &str) -> (Lab, GitHub) {
    let source = format!("{package}/__init__.py");
    let test = "from shop import add\n\ndef test_add():\n    assert add(2, 3) == 5\n";
    let fix = claims(
        &[(&source, "def add(a, b):\n    return a + b\n"), ("tests/test_more.py", test)],
        "pytest tests/test_more.py",
    );
    let (mut lab, github) = job(&[fix]);
    let manifest = "[build-system]\nrequires = ['setuptools']\n[project]\nname = 'shop'\nversion = '1'\n";
    let files = [
        (source.as_str(), "def add(a, b):\n    return a - b\n"),
        ("tests/test_add.py", test),
        ("pyproject.toml", manifest),
    ];
    lab.commit(&files).commit(&[(".gitignore", "*.egg-info\n__pycache__\n")]).git("push -q");
    lab.write_script("../bin/bwrap", "exit 1");
    lab.with_installed("python3");
    lab.put_on_path(&lab.root.join("bin"));
    lab.put_on_path(&lab.root.join("home/.local/bin"));
    for (name, value) in
        [("PIP_USER", "1"), ("PIP_BREAK_SYSTEM_PACKAGES", "1"), ("PIP_NO_INDEX", "1"), ("PIP_IGNORE_INSTALLED", "1")]
    {
        lab.set(name, value);
    }
    lab.set("PIP_FIND_LINKS", tool("wheels"));
    // pip itself comes from a wheel, because the system's Python may lack it.
    let wheels = std::fs::read_dir(tool("wheels")).unwrap().flatten();
    let pip =
        wheels.map(|wheel| wheel.path()).find(|wheel| wheel.file_name().unwrap().to_string_lossy().starts_with("pip-"));
    lab.write_script("../bin/pip", &format!("exec python3 {}/pip \"$@\"", pip.unwrap().display()));
    (lab, github)
}

#[test]
#[ignore = "needs gh and .ci/install-tools"]
fn each_recipe_works_on_a_python_package_without_bubblewrap() {
    for (recipe, package) in recipes().into_iter().flat_map(|recipe| [(recipe, "shop"), (recipe, "src/shop")]) {
        let workflow: Value = serde_norway::from_str(recipe).unwrap();
        let (_, job) = workflow["jobs"].as_object().unwrap().iter().next().unwrap();
        let [_checkout, install, daveloop] = &job["steps"].as_array().unwrap()[..] else { panic!("{job}") };
        let (lab, github) = python_job(package);
        github.add_issue(7, "Sums are low", "", &[]);
        let run = WorkflowRun { commit: String::new(), conclusion: "failure", log: "FAILED".into(), is_archived: true };
        github.records().runs.insert(7, run);
        lab.sh(install["run"].as_str().unwrap()).exits(0);

        // The sandbox is what would install bubblewrap, so it is left out.
        let given = daveloop["with"].as_object().unwrap().iter().filter(|(name, _)| *name != "sandbox");
        let value_of = |value: &Value| {
            let value = value.as_str().unwrap().replace("${{ github.base_ref }}", "main");
            if value.starts_with("${{") { "7".into() } else { value }
        };
        let inputs: Vec<_> = given.map(|(name, value)| (name.as_str(), value_of(value))).collect();
        let is_verify = daveloop["with"].get("verify-base").is_some();
        if is_verify {
            let test = lab.read("tests/test_add.py");
            lab.commit(&[(&format!("{package}/__init__.py"), "add = int.__add__\n"), ("tests/test_more.py", &test)]);
        }
        run_steps(&lab, &Vec::from_iter(inputs.iter().map(|(name, value)| (*name, value.as_str())))).exits(0);
        let outputs = lab.read("../GITHUB_OUTPUT");
        assert!(outputs.contains("proof=verified") || outputs.contains("proof=reproduced"), "{outputs}");
        assert_eq!(
            Vec::from_iter(github.pulls().iter().map(|pull| pull["draft"] == true)),
            vec![false; usize::from(!is_verify)]
        );
    }
}

#[test]
#[ignore = "needs gh"]
fn it_verifies_a_pull_request_without_the_token_and_fails_if_that_is_refused() {
    let (lab, _github) = job(&[]);
    let inputs = [("verify-base", "origin/main"), ("check", "echo \"token=$GH_TOKEN\" > ../seen; sh check.sh")];
    lab.commit(&[("notes", "")]);
    run_steps(&lab, &inputs).exits(1);
    lab.commit(&[("calc.sh", FIXED)]);
    run_steps(&lab, &inputs).exits(0);
    let outputs = "outcome=refused\nproof=\npr-url=\noutcome=resolved\nproof=verified\npr-url=\n";
    assert_eq!([lab.read("../GITHUB_OUTPUT"), lab.read("../seen")], [outputs, "token=\n"]);
}

#[test]
#[ignore = "needs gh"]
fn inputs_are_never_read_as_shell_and_wrong_ones_are_refused() {
    let (lab, _github) = job(&[solve()]);
    run_steps(&lab, &[("issue", "7\"; touch ../owned; \"$(touch ../owned)")]).exits(2).says("number or its URL");
    run_steps(&lab, &[]).exits(2).says("exactly one");
    run_steps(&lab, &[("issue", "7"), ("verify-base", "main")]).exits(2).says("exactly one");
    run_steps(&lab, &[("issue", "7"), ("sandbox", "yes")]).exits(2).says("true or false");
    assert!(!lab.has("../owned") && lab.turns().is_empty());
    for step in action()["runs"]["steps"].as_array().unwrap() {
        lacks(&step["run"], "${{");
    }
}

#[test]
#[ignore = "needs gh"]
fn it_installs_what_the_runner_lacks() {
    let (mut lab, _github) = job(&[]);
    for program in ["rustup", "cargo", "npm", "sudo"] {
        lab.write_script(&format!("../stand-ins/{program}"), &format!("echo {program} \"$@\" >> ../installed"));
    }
    lab.sh("for name in bash sed; do ln -s \"$(command -v $name)\" ../stand-ins; done").exits(0);
    lab.set("PATH", lab.root.join("stand-ins"));
    lab.set("CLAUDE_CLI_PATH", lab.root.join("absent"));
    run_steps(&lab, &[("sandbox", "true")]).says("exactly one");
    for command in [&format!("cargo +1.95 install --locked --path {SOURCE}"), "claude-code@", "bubblewrap socat"] {
        contains(lab.read("../installed"), command);
    }
    contains(lab.read("../GITHUB_PATH"), "RUNNER_TEMP/daveloop-tools/bin");
}

#[test]
#[ignore = "needs actionlint"]
fn the_action_its_recipes_and_our_own_workflow_pass_actionlint() {
    let lab = Lab::new(&[]);
    lab.write("action.yml", ACTION).write(".github/workflows/own.yml", include_str!("../../.github/workflows/ci.yml"));
    let recipes = recipes();
    assert_eq!(recipes.len(), 3);
    for (number, recipe) in recipes.iter().enumerate() {
        lab.write(&format!(".github/workflows/{number}.yml"), recipe.replace("OWNER/daveloop@COMMIT", "./"));
    }

    // actionlint looks into the steps of workflows only, so the action's steps are given to it as one.
    let action = action();
    let names = action["inputs"].as_object().unwrap().keys();
    let inputs: Value = names.map(|name| (name.clone(), json!({"type": "string"}))).collect();
    let outputs: Value =
        action["outputs"].as_object().unwrap().iter().map(|(name, output)| (name, output["value"].clone())).collect();
    let job = json!({"runs-on": "ubuntu-24.04", "steps": action["runs"]["steps"], "outputs": outputs});
    let workflow = json!({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}});
    lab.write(".github/workflows/steps.yml", workflow.to_string());

    Ran::from(lab.program(tool("conda/bin/actionlint")).output().unwrap()).exits(0);
}

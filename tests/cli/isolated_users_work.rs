//! Whatever the user does during an isolated run never reaches its patch, and is never touched.

use fastrand::Rng;

use crate::support::*;

const SEEDS: u64 = 4;

/// Each time it is called, it waits until the test has had its go.
const GATE: &str = "n=$(cat \"$LAB/count\"); echo $((n + 1)) > \"$LAB/count\"; touch \"$LAB/at.$n\"; \
                    until [ -e \"$LAB/past.$n\" ]; do sleep 0.01; done";

fn do_something(lab: &Lab, random: &mut Rng) {
    let mark = format!("users-{}", random.u32(..));
    let file = random.choice(["calc.sh", "check.sh", "other", "new", "deep/new", ".env", "cache/1"]).unwrap();
    let line = match random.u8(..9) {
        0 | 1 => format!("mkdir -p deep cache; echo '# {mark}' >> {file}"),
        2 => format!("mkdir -p deep cache; echo {mark} > {file}"),
        3 => format!("rm -f {file}"),
        4 => format!("git add -A; git commit -q --allow-empty -m {mark}"),
        5 => format!("git switch -qc {mark}"),
        6 => "git stash -qu; git switch -q side || git switch -q -".into(),
        7 => "git add -A".into(),
        _ => "git gc -q".into(),
    };
    lab.sh(&line);
}

#[test]
fn random_edits_commits_and_branch_switches_stay_the_users() {
    for form in forms() {
        for seed in 0..SEEDS {
            let mut random = Rng::with_seed(seed);
            let first = vec![sh(GATE), write("added", "the agent's\n"), sh(GATE), say("Not there yet.")];
            let lab = Lab::new(&[first, solve_after(GATE)]).isolated(form);
            lab.commit(&[("other", "old\n"), (".gitignore", ".env\ncache/\n")]).write("../count", "0");
            lab.sh("mkdir cache; for n in $(seq 400); do echo > cache/$n; done; git switch -qc side").exits(0);
            lab.commit(&[("calc.sh", "users-side")]).git("switch -q -");
            let start = lab.git("rev-parse HEAD");

            // The user gets a go in every turn and in every run of the check, and so during every swap.
            let check = format!("{GATE}; sh check.sh");
            let mut run = lab.start(&[BUG, "--check", &check, "--runs", "1", "--branch", "--json"]);
            let mut as_left = lab.files_and_times();
            for gate in 0.. {
                let mut has_ended = false;
                eventually("the next gate, or the end", || {
                    has_ended = run.0.try_wait().unwrap().is_some();
                    has_ended || lab.has(&format!("../at.{gate}"))
                });
                assert_eq!(lab.files_and_times(), as_left, "{form}, seed {seed}");
                if has_ended {
                    assert!(gate > 6, "{}", lab.read("../stderr"));
                    break;
                }
                for _ in 0..random.u8(1..4) {
                    do_something(&lab, &mut random);
                }
                as_left = lab.files_and_times();
                lab.write(&format!("../past.{gate}"), "");
            }

            let result = lab.run(&["wait", "--json"]).ends("resolved/verified", 2);
            let on_branch = lab.git(&format!("diff {} {}", start.trim(), result["branch"].as_str().unwrap()));
            for patch in [lab.run(&["diff"]).stdout, on_branch] {
                let changed: Vec<_> = patch.lines().filter(|line| line.starts_with(['+', '-'])).collect();
                let wanted = format!(
                    "--- /dev/null\n+++ b/added\n+the agent's\n--- a/calc.sh\n+++ b/calc.sh\n-{BROKEN}+{FIXED}"
                );
                assert_eq!(changed.join("\n") + "\n", wanted, "{form}, seed {seed}");
            }
        }
    }
}

#[test]
fn every_bug_of_a_queue_starts_from_the_folder_as_it_was_when_the_queue_began() {
    let second = solve_after("ls > \"$LAB/seen\"; git status --porcelain >> \"$LAB/seen\"");
    let lab = Lab::new(&[[vec![pause_in_copy()], solve()].concat(), second]).isolated("copy");
    lab.write("notes", "").run(&[&["first bug", "second bug", "--detach"], &CHECK[..]].concat()).exits(0);
    lab.await_file("../busy");
    lab.commit(&[("calc.sh", "half typed"), ("later", "")]).write("../go", "");
    assert_eq!(outcomes(&lab.run(&["wait", "--json"]).exits(0).lines()), ["resolved", "resolved"]);
    assert_eq!(lab.read("../seen"), "calc.sh\ncheck.sh\nnotes\n?? notes\n");
}

#[test]
fn the_user_is_told_twice_of_work_that_the_agent_has_discarded_in_the_copy() {
    let lab = Lab::new(&[solve_after("git clean -fq")]).isolated("copy");
    lab.write("notes", "mine\n")
        .fix(&CHECK)
        .says("would discard that work in your folder too")
        .ends("resolved/verified", 1);
    assert_eq!(lab.read("notes"), "mine\n");
    lab.run(&["apply"]).exits(0).says("discarded uncommitted work in notes");
    lab.run(&["undo"]).exits(0);
    assert_eq!(lab.read("notes"), "mine\n");
}

#[test]
fn a_branch_switch_by_the_agent_is_among_its_changes() {
    let lab = Lab::new(&[vec![sh("git switch -q mended"), claim("none")]]).isolated("copy");
    lab.git("switch -qc mended");
    lab.commit(&[("calc.sh", FIXED)]).git("switch -q -");
    lab.fix(&CHECK).ends("resolved/verified", 1);
    lab.run(&["apply"]).exits(0);
    assert_eq!(lab.read("calc.sh"), FIXED);
}

//! What commands get when they run: bash, CI, a terminal, a build and a server.

use std::net::TcpListener;

use crate::support::*;

const BUILD: &str = "echo >> ../builds; mkdir -p dist; cp calc.sh dist/";
const CHECK_THE_BUILD: &str = "cd dist && sh ../check.sh";

fn with_dist(turns: &[Turn]) -> Lab {
    let lab = Lab::new(turns);
    lab.commit(&[(".gitignore", "dist/\n")]);
    lab
}

fn server(port: &str) -> String {
    format!("echo $$ >> ../pids; {}", sum_server(port))
}

#[test]
fn a_line_runs_in_bash_under_ci_with_result_caches_off() {
    let check = "echo $CI $TURBO_FORCE $NX_SKIP_NX_CACHE > ../seen; source calc.sh && [[ $(add 2 3) == 5 ]]";
    let mut lab = Lab::new(&[solve()]);
    lab.fix(&["--check", check]).ends("resolved/verified", 1);
    assert_eq!(lab.read("../seen"), "true true true\n");

    lab.set("CI", "mine");
    lab.run(&["--check", check]).exits(0);
    assert_eq!(lab.read("../seen"), "mine true true\n");
}

#[test]
fn gradle_and_bazel_are_told_not_to_replay_a_result() {
    let mut lab = Lab::new(&[]);
    lab.write_script("../bin/bazel", "echo $* >> ../seen").write_script("../bin/gradle", "echo $* >> ../seen");
    lab.put_on_path(&lab.root.join("bin"));
    lab.run(&["--check", "bazel test //... && gradle test"]).exits(0);
    contains(lab.read("../seen"), "test --nocache_test_results //...\n--no-build-cache --init-script ");
}

#[test]
fn a_check_that_asks_for_a_terminal_gets_one() {
    let check = "[ -t 0 ] || { echo 'the input device is not a TTY'; exit 1; }; : < /dev/tty && sh check.sh";
    let lab = Lab::new(&[solve()]);
    lab.fix(&["--check", check]).says("needs a terminal").ends("resolved/verified", 1);
    contains(lab.prompt(1), "add gave -1");
}

#[test]
fn each_tree_is_built_once_and_the_last_build_has_the_fix() {
    let lab = with_dist(&[solve()]);
    lab.fix(&["--build", BUILD, "--check", CHECK_THE_BUILD]).ends("resolved/verified", 1);
    // At the start, with the fix, without it, and with it again.
    assert_eq!(lab.read("../builds").lines().count(), 4);
    assert_eq!(lab.read("dist/calc.sh"), FIXED);
    contains(lab.prompt(1), BUILD);
}

#[test]
fn a_suites_baseline_leaves_no_build_of_the_bug() {
    let red_suite = "echo 1..2; echo ok 1 - a; echo not ok 2 - old; false";
    let building_suite = format!("{BUILD}; {red_suite}");
    for flags in [&["--build", BUILD, "--suite", red_suite][..], &["--suite", &building_suite]] {
        let lab = with_dist(&[]);
        // The reproduction fails, so the judge itself has no need to run the suite with the change.
        let verify = [&["verify", "--json", "--no-isolate", "--repro", "false"], flags].concat();
        lab.write("calc.sh", FIXED).run(&verify).says("as it was at the start").ends("refused", 0);
        assert_eq!(lab.read("dist/calc.sh"), FIXED, "{flags:?}");
    }
}

#[test]
fn a_build_that_fails_is_a_failed_trial() {
    let lab = with_dist(&[claims(&[("calc.sh", FIXED), ("broken", "")], "true"), vec![sh("rm broken"), claim("true")]]);
    let build = format!("{BUILD}; ! ls broken");
    lab.fix(&["--build", &build, "--check", CHECK_THE_BUILD]).ends("resolved/verified", 2);
    contains(lab.prompt(2), "broken\nThe --build command failed");
}

#[test]
fn the_server_has_each_trials_code_and_is_gone_afterwards() {
    for ready in ["PORT", "http://127.0.0.1:PORT/up"] {
        let port = free_port();
        let check = ask_server(&port);
        let lab = Lab::new(&[solve()]);
        let flags =
            ["--serve", &server(&port), "--ready", &ready.replace("PORT", &port), "--check", &check, "--runs", "1"];
        lab.fix(&flags).ends("resolved/verified", 1);
        contains(lab.prompt(1), "\n-1\n");
        contains(lab.prompt(1), "daveloop starts this server");
        lab.await_gone("../pids");
    }
}

#[test]
fn a_server_that_ends_fails_the_trial_and_one_that_is_there_already_stops_the_run() {
    let lab = Lab::new(&[give_up()]);
    lab.fix(&["--serve", "echo calc.sh:1: no sum", "--ready", &free_port(), "--check", "true"]).ends("blocked", 1);
    contains(lab.prompt(1), "no sum\nThe --serve command did not become ready");

    for (flag, line, remedy) in [
        ("--serve", "echo no database", "correct the command"),
        ("--serve", "echo calc.sh:1: Address already in use", "stop the program that has its port"),
        ("--build", "echo no compiler; false", "give it as --check"),
    ] {
        lab.fix(&[flag, line, "--check", "true"]).exits(2).says(remedy);
    }

    let stale = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = stale.local_addr().unwrap().port().to_string();
    let ran = lab.fix(&["--serve", "sleep 60", "--ready", &port, "--check", "true"]).says("stop that server");
    assert_ne!(ran.code, 0);
    assert_eq!(lab.turns().len(), 1);
}

#[test]
fn the_reset_comes_between_the_build_and_the_server_before_every_trial() {
    let (lab, port) = (Lab::new(&[solve()]), free_port());
    let serve = format!("printf s >> ../order; {}", sum_server(&port));
    let check = format!("printf c >> ../order; {}", ask_server(&port));
    let setup = ["--build", "printf b >> ../order", "--reset", "printf r >> ../order", "--serve", &serve];
    lab.fix(&[&setup[..], &["--ready", &port, "--runs", "2", "--check", &check]].concat()).ends("resolved/verified", 1);
    assert_eq!(lab.read("../order"), "brsc".to_owned() + "brscrsc" + "brsc" + "brsc");
    contains(lab.prompt(1), "printf r >> ../order");
}

#[test]
fn a_reset_that_fails_at_the_start_is_an_input_error() {
    let lab = Lab::new(&[solve()]);
    lab.fix(&[&CHECK[..], &["--reset", "echo no such database; false"]].concat()).exits(2).says("no such database");
    assert!(lab.turns().is_empty());
}

#[test]
fn attempts_take_turns_with_a_database_that_is_reset() {
    let lab = Lab::new(&[]);
    lab.plan_attempt(1, &[solve()]).plan_attempt(2, &[solve()]);
    let check = "mkdir \"$LAB/row\" && sleep 0.1 && test -d \"$LAB/row\" || touch \"$LAB/clash\"; sh check.sh";
    lab.fix(&["--attempts", "2", "--check", check, "--reset", "rm -rf \"$LAB/row\""]).ends("resolved/verified", 1);
    assert!(!lab.has("../clash"));
}

#[test]
fn after_new_conditions_the_agent_is_shown_a_fresh_run_of_the_check() {
    let lab = with_dist(&[attempt(), solve()]);
    lab.write("dist/calc.sh", "add() { echo stale; }");
    lab.fix(&["-m", "1", "--check", CHECK_THE_BUILD]).ends("max_iterations", 1);
    lab.run(&["resume", "--json", "-m", "2", "--build", BUILD]).ends("resolved/verified", 2);
    contains(lab.prompt(2), "add gave -1");
    contains(lab.prompt(2), BUILD);
}

#[test]
fn a_failure_without_the_fix_that_differs_from_the_first_is_said_to() {
    let lab = Lab::new(&[solve_after("echo 403 > ../status")]);
    let ran = lab.write("../status", "500").fix(&["--check", "cat ../status; sh check.sh"]);
    ran.says("with other output than at the start").never_says("as at the start").ends("resolved/verified", 1);
}

//! What ties a project to its own path, and must lead to the copy instead. `tests/real` has the real tools.

use serde_json::json;

use crate::support::*;

#[test]
fn paths_in_variables_commands_links_and_ignored_files_lead_to_the_copy() {
    for form in forms() {
        let mut lab = Lab::new(&[solve()]).isolated(form);
        let project = lab.project.display().to_string();
        lab.commit(&[(".gitignore", ".env\nnode_modules/\nbuild/\n")]);
        lab.sh("ln -s \"$PWD/calc.sh\" tracked && git add tracked && git commit -qm link").exits(0);
        lab.sh("mkdir node_modules && ln -s \"$PWD\" node_modules/whole && ln -s .. node_modules/up").exits(0);
        lab.write_script("node_modules/.bin/shim", &format!("cd {project} && sh check.sh"));
        lab.write(".env", format!("ROOT={project}\n"));
        lab.write("build/CMakeCache.txt", "").write("build/rules/all", format!("cd {project} && sh check.sh"));
        lab.set("SOURCES", format!("{project}/calc.sh"));
        lab.put_on_path(&lab.project.join("node_modules/.bin"));
        let before = lab.files_and_times();
        let sum = "echo $(add 2 3); [ $(add 2 3) = 5 ]";
        for check in [
            &format!("cd {project} && sh check.sh"),
            &format!(". \"$SOURCES\"; {sum}"),
            &format!(". ./tracked; {sum}"),
            "cd node_modules/whole && sh check.sh",
            "cd -P node_modules/up && sh check.sh",
            "shim",
            ". ./.env; cd \"$ROOT\" && sh check.sh",
            "sh build/rules/all",
        ] {
            let result = lab.fix(&["--check", check, "--runs", "1"]).ends("resolved/verified", 1);
            assert_eq!(result["files_changed"], json!(["calc.sh"]), "{form}: {check}");
        }
        assert_eq!(lab.files_and_times(), before);
    }
}

#[test]
fn a_plain_copy_finds_its_neighbours_and_its_agent_is_sent_to_no_file_of_the_users() {
    let lab = Lab::new(&[solve()]).isolated("copy");
    lab.write("../library/probe.sh", PROBE);
    let original = lab.project.join("calc.sh").display().to_string();
    lab.run(&[&format!("{original}:1 is wrong"), "--check", "sh ../library/probe.sh", "--json"])
        .ends("resolved/verified", 1);
    lacks(lab.prompt(1), &original);
    contains(lab.prompt(1), "/project/calc.sh:1 is wrong");
    contains(&lab.turns()[0]["rules"], "The user is working in the original");
}

#[test]
fn builds_reports_and_servers_are_the_copys_own() {
    for form in forms() {
        let lab = Lab::new(&[solve()]).isolated(form);
        lab.commit(&[(".gitignore", "dist/\n")]);
        lab.sh("mkdir dist; for n in $(seq 400); do echo > dist/$n; done; cp calc.sh dist").exits(0);
        let before = lab.files_and_times();
        let report = "cd dist; sh ../check.sh || f='<failure/>'; \
                      echo \"<testsuite><testcase name='adds'>$f</testcase></testsuite>\" > report.xml; [ -z \"$f\" ]";
        let flags = ["--build", "cp calc.sh dist/", "--check", report, "--junit", "dist/report.xml"];
        lab.fix(&flags).says("Tests fixed").says("adds").ends("resolved/verified", 1);

        let port = free_port();
        let check = ask_server(&port);
        lab.fix(&["--serve", &sum_server(&port), "--ready", &port, "--check", &check, "--runs", "1"])
            .ends("resolved/verified", 1);
        assert_eq!(lab.files_and_times(), before);
    }
}

#[test]
fn a_change_to_installed_packages_is_reported_and_a_cache_is_not() {
    for form in forms() {
        let caches = "mkdir node_modules/.cache; echo > node_modules/.cache/a";
        let turns = [caches, "echo patched > node_modules/1"].map(solve_after);
        let lab = Lab::new(&turns).isolated(form);
        lab.sh("mkdir node_modules; for n in $(seq 400); do echo > node_modules/$n; done").exits(0);
        assert_eq!(lab.fix(&CHECK).ends("resolved/verified", 1)["warnings"], json!([]));
        let result = lab.fix(&CHECK).ends("resolved/verified", 1);
        contains(&result["warnings"], "in node_modules changed");
        assert_eq!(result["files_changed"], json!(["calc.sh"]));
    }
}

#[test]
fn a_build_that_the_user_makes_meanwhile_is_not_taken_for_one_of_the_fix() {
    for form in forms() {
        let lab = Lab::new(&[vec![sh("echo '# no fix' >> calc.sh"), pause_in_copy(), claim("none")]]).isolated(form);
        lab.commit(&[(".gitignore", "out/\n")]);
        lab.sh("mkdir out; for n in $(seq 400); do echo > out/$n; done; cp calc.sh out; touch -d 2001-01-01 out/*")
            .exits(0);
        // It builds only once the agent has been at work, so that the copy has no build of its own before.
        let build = "[ ! -e \"$LAB/go\" ] || [ out/calc.sh -nt calc.sh ] || cp calc.sh out/";
        let check = format!("{build}; cd out; sh ../check.sh > /dev/null");
        let run = lab.start(&[BUG, "--json", "--check", &check, "-m", "1"]);
        lab.await_file("../busy");
        lab.sh("sleep 0.05").exits(0);
        lab.write("out/calc.sh", FIXED).write("../go", "");
        assert_eq!(run.wait(), Some(1), "{}", lab.read("../stderr"));
        contains(lab.read("../stderr"), "Claim refused: the check fails");
    }
}

#[test]
fn a_check_that_waits_for_ever_without_the_source_does_not_hold_the_run_up() {
    let lab = Lab::new(&[solve()]).isolated("copy");
    let check = ". ./calc.sh || sleep 100000; add 2 3; [ $(add 2 3) = 5 ]";
    lab.fix(&["--check", check, "--check-timeout", "24h"]).ends("resolved/verified", 1);
}

/// Scripts use git's plumbing to ask whether the tree is clean, and it goes by the times in the index.
#[test]
fn git_does_not_take_the_copys_files_for_edited() {
    for form in forms() {
        for flags in [&CHECK[..], &[]] {
            let look = "{ git diff-files --name-only && echo looked; } > \"$LAB/edited\"";
            let lab = Lab::new(&[solve_after(look)]).isolated(form);
            lab.fix(&[flags, &["--max-iterations", "1"]].concat());
            assert_eq!(lab.read("../edited"), "looked\n");
        }
    }
}

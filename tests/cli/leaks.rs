//! What counts as private, and which choices of the user's keep a fix from being published.

use crate::support::*;

const SECRET: &str = "Zq8vLm2xR7pw";

fn hosted(turn: Turn) -> (Lab, FakeGitHub) {
    let mut lab = Lab::new(&[turn]);
    lab.commit(&[(".gitignore", ".env\n"), ("README", "This is the shopfront.\n")]);
    let github = lab.with_fake_github();
    (lab, github)
}

#[test]
fn secrets_in_dotenv_files_and_in_the_check_are_masked_for_every_later_command() {
    let (lab, github) = hosted(solve());
    lab.write("api/.env", format!("STRIPE={SECRET}\n"));
    let check = "cat api/.env; sh check.sh --token=hunter2hunter2";
    let mut shown = vec![lab.fix(&["--check", check, "--isolate"]).exits(0)];
    shown.extend([&["show"][..], &["list", "--json"], &["pr", "--json"]].map(|args| lab.run(args).exits(0)));
    let mut all = github.only_pull_request().body + &lab.git_in_origin("log --all");
    all.extend(shown.into_iter().flat_map(|ran| [ran.stdout, ran.stderr]));
    contains(&all, "--token=[masked:TOKEN]");
    lacks(&all, "hunter2");
    lacks(all + &lab.prompt(1), SECRET);
}

#[test]
fn any_dotenv_value_stops_a_push_unless_it_is_ordinary_or_already_committed() {
    for (value, is_pushed) in [("marmalade", false), ("shopfront", true), ("localhost", true)] {
        let (lab, github) = hosted(solve_after(&format!("echo {value} > settings")));
        let ran = lab.write(".env", format!("NAME={value}\n")).fix(&[&CHECK[..], &["--pr"]].concat());
        assert_eq!((ran.code == 0, github.pull_requests().len()), (is_pushed, is_pushed.into()), "{value}");
    }
}

#[test]
fn a_secret_in_the_fix_is_still_known_in_a_shell_that_lacks_it() {
    let (mut lab, _github) = hosted(solve_after("printf 'db\\0%s' $API_TOKEN > cache"));
    lab.set("API_TOKEN", SECRET);
    lab.fix(&["--isolate"]).exits(0);
    lab.env.remove("API_TOKEN");
    lab.run(&["pr"]).exits(1).says("cache holds a secret, the value of API_TOKEN");
    assert_eq!(lab.sh(&format!("grep -rl {SECRET} .git")).stdout, "");
}

#[test]
fn a_commit_that_the_user_has_amended_or_deleted_is_not_pushed() {
    let (lab, github) = hosted(solve_after("echo oops > key"));
    let result = lab.fix(&[&CHECK[..], &["--branch"]].concat()).exits(0).lines().remove(0);
    let branch = result["branch"].as_str().unwrap();
    lab.git(&format!("branch -D {branch}"));
    lab.run(&["pr"]).exits(1).says("has been deleted");
    lab.run(&["branch"]).exits(0);
    lab.sh(&format!("git checkout -q {branch} && git rm -q key && git commit -q --amend --no-edit")).exits(0);
    lab.run(&["pr"]).exits(1).says("you have rewritten");
    lacks(lab.git_in_origin("log --all --patch"), "oops");

    lab.git(&format!("push -q origin {branch}"));
    lab.run(&["pr"]).exits(0);
    assert!(github.only_pull_request().draft);
}

#[test]
fn a_fix_that_the_user_has_passed_over_is_published_only_by_its_id() {
    for flags in [&["--isolate"][..], &[]] {
        let (lab, github) = hosted(cheat());
        let result = lab.fix(&[&CHECK[..], flags].concat()).exits(0).lines().remove(0);
        let id = result["id"].as_str().unwrap();
        lab.write("calc.sh", FIXED).run(&[&["verify"], &CHECK[..]].concat()).exits(0);
        lab.run(&["pr"]).exits(2).says(id);
        assert_eq!(github.pull_requests(), []);
        lab.run(&["pr", id]).exits(0);
    }
}

#[test]
fn a_report_that_the_user_keeps_in_the_project_still_gives_the_title_and_the_template_its_headings() {
    let mut lab = Lab::new(&[solve()]);
    lab.commit(&[(".github/PULL_REQUEST_TEMPLATE.md", "## Checklist\n- [ ] Docs\n")]);
    let github = lab.with_fake_github();
    lab.write("bug.txt", "The totals are far too low\n")
        .run(&[&["-f", "bug.txt", "--pr"], &CHECK[..]].concat())
        .exits(0);
    let pull = github.only_pull_request();
    assert_eq!(pull.title, "Fix: The totals are far too low");
    contains(&pull.body, "## Checklist\n- [ ] Docs");
}

#[test]
fn a_key_from_an_uncommitted_line_or_an_ignored_file_is_not_published_even_by_a_hook() {
    for file in ["config.sh", "local.sh"] {
        let (lab, _github) = hosted(solve_after(&format!("echo {SECRET} > settings")));
        lab.write(".git/info/exclude", "local.sh\n").write(file, format!("API_KEY={SECRET}\n"));
        lab.write_script(".git/hooks/post-commit", "git push origin HEAD");
        lab.fix(&[&CHECK[..], &["--pr"]].concat()).exits(1).says("NOT DELIVERED").says("the value of API_KEY");
        lacks(lab.git_in_origin("log --all --patch"), SECRET);
    }
}

#[test]
fn a_line_is_not_published_from_a_large_file_or_from_one_that_is_not_utf8() {
    let rows = String::from_iter((0..11_000).map(|row| format!("{row},{}\n", "x".repeat(1_000))));
    for (before, name) in [(rows.as_bytes(), &b"Renee"[..]), (b"", b"Ren\xe9e")] {
        let (lab, github) = hosted(solve_after("tail -n 1 customers.csv | sed 's/^/row = /' > fixture"));
        lab.write("customers.csv", [before, b"77,", name, b",1 Mill Lane\n"].concat());
        lab.fix(&[&CHECK[..], &["--pr"]].concat()).exits(1).says("an uncommitted line of your customers.csv");
        assert_eq!(github.pull_requests(), []);
    }
}

#[test]
fn a_large_file_is_published_if_it_is_the_agents_and_not_if_it_is_a_copy_of_the_users() {
    let (lab, github) = hosted(solve_after("cp photos.tar fixture"));
    lab.write("photos.tar", vec![0; 11_000_000]);
    lab.fix(&[&CHECK[..], &["--pr"]].concat()).exits(1).says("fixture is a copy of your uncommitted photos.tar");
    assert_eq!(github.pull_requests(), []);

    let (lab, _github) = hosted(solve_after("yes \"$(seq 300 | xargs)\" | head -n 11000 > table"));
    lab.fix(&[&CHECK[..], &["--isolate"]].concat()).exits(0);
    lab.run(&["apply"]).exits(0);
    lab.run(&["pr"]).exits(0);
    contains(lab.git_in_origin("log --all --name-only"), "table");
}

#[test]
fn a_refusal_does_not_quote_a_line_that_holds_a_secret() {
    let (lab, _github) = hosted(solve_after("cat config.sh >> settings"));
    let ran = lab.write("config.sh", format!("TOKEN={SECRET}\n")).fix(&[&CHECK[..], &["--pr"]].concat());
    ran.exits(1).says("settings holds a secret, the value of TOKEN");
}

#[test]
fn common_lines_and_words_are_not_private() {
    let (lab, github) = hosted(solve_after("printf 'from calc import add\\n# A critical shopfront test\\n' > new.py"));
    lab.write("try.py", "from calc import add\n").write(".env", "LOG_LEVEL=critical\nDB_PASSWORD=shopfront\n");
    lab.run(&[&["The shopfront is wrong", "--pr"], &CHECK[..]].concat()).exits(0);
    assert_eq!(github.only_pull_request().title, "Fix: The shopfront is wrong");
}

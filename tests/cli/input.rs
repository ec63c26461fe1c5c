//! Bug reports, flags and settings, good and bad.

use crate::support::*;

#[test]
fn reports_are_read_as_people_save_them() {
    let utf16: Vec<u8> = "\u{feff}café €5\r\nred".encode_utf16().flat_map(u16::to_be_bytes).collect();
    for bytes in [&utf16[..], b"caf\xe9 \x805\rred", "\u{feff}café €5\n\x1b[31mred\x1b[0m".as_bytes()] {
        let lab = Lab::new(&[give_up()]);
        lab.write("../bug.txt", bytes).run(&["the total is off", "-f", "../bug.txt"]).exits(1);
        contains(lab.prompt(1), "the total is off\n\ncafé €5\nred\n");
    }
}

#[test]
fn a_report_can_be_piped_and_a_long_one_arrives_as_head_tail_and_path() {
    let lab = Lab::new(&[give_up()]);
    let result = lab.sh("seq 100000 | \"$DAVELOOP\" --json").ends("blocked", 1);
    let saved = format!(".daveloop/logs/{}_report.txt", result["id"].as_str().unwrap());
    for text in ["\n1\n2\n", "\n100000\n", &saved] {
        contains(lab.prompt(1), text);
    }
    lacks(lab.prompt(1), "\n50000\n");
    contains(lab.read(saved), "\n50000\n");
}

#[test]
fn bad_input_gets_one_line_that_names_it_and_starts_nothing() {
    let lab = Lab::new(&[solve()]);
    lab.write("empty.txt", " \n")
        .write("shot.png", b"\x89PNG\0\0\0\rIHDR")
        .write("huge.txt", "x".repeat((8 << 20) + 1));
    for (args, named) in [
        ("-f empty.txt", "empty.txt is empty"),
        ("-f shot.png", "shot.png is binary"),
        ("-f huge.txt", "huge.txt is over the limit"),
        ("-f absent.txt", "no such file: absent.txt"),
        ("'a bug' -d absent", "no such directory: absent"),
        ("'a bug' -m 0", "--max-iterations"),
        ("'a bug' -t -5", "--timeout"),
        ("'a bug' --max-cost lots", "--max-cost"),
        ("'a bug' --check 'absent-runner -q'", "absent-runner not found"),
        ("'a bug' --protect '['", "--protect ["),
        ("'a bug' --instructions absent.md", "absent.md"),
        ("'a bug' --verbos", "--verbose"),
        ("", "no bug was given"),
        ("login page is blank", "daveloop \"login page is blank\""),
        ("resmue", "daveloop resume"),
        ("run 'the page is blank'", "no command `run`"),
        ("check.sh", "--file check.sh"),
        ("undo", "no runs"),
    ] {
        let ran = lab.sh(&format!("\"$DAVELOOP\" {args}")).exits(2).says(named);
        assert_eq!(ran.stderr.lines().count(), 1, "{}", ran.stderr);
    }
    assert!(lab.turns().is_empty());
}

#[test]
fn a_wrong_cli_path_is_an_error_and_never_a_fallback() {
    let mut lab = Lab::new(&[solve()]);
    lab.sh(&format!("mkdir ../bin && ln -s '{}' ../bin/claude", scripted_agent().display())).exits(0);
    lab.put_on_path(&lab.root.join("bin"));
    lab.set("CLAUDE_CLI_PATH", "/absent");
    lab.fix(&[]).exits(2).says("Claude CLI not found: CLAUDE_CLI_PATH is set to /absent");
    lab.set("CLAUDE_CLI_PATH", "");
    lab.fix(&[]).ends("resolved/unverified", 1);
}

#[test]
fn flags_beat_variables_which_beat_the_projects_file_which_beats_the_users() {
    let mut lab = Lab::new(&[solve()]);
    lab.write("../home/.config/daveloop/config.toml", "model = 'user'");
    lab.run(&[BUG, "--dry-run"]).exits(0).says("--model user");
    lab.write("daveloop.toml", "\u{feff}model = 'project'\r\nmax-time = '1h'\r\n");
    lab.run(&[BUG, "--dry-run"]).exits(0).says("--model project");
    lab.set("DAVELOOP_MODEL", "variable");
    lab.run(&[BUG, "--dry-run"]).exits(0).says("--model variable");
    lab.run(&[BUG, "--dry-run", "--model", "flag"]).exits(0).says("--model flag");
}

#[test]
fn a_bad_setting_is_named_by_file_line_and_key() {
    let mut lab = Lab::new(&[solve()]);
    for (line, complaint) in [
        ("timeuot = 5", "unknown key `timeuot`; did you mean `timeout`?"),
        ("max_iterations = 0", "bad value for `max_iterations`"),
        ("agent = 'gpt'", "bad value for `agent`"),
        ("check = make test", "`check = make test` is not valid TOML"),
        ("check = “make”", "`check = “make”` is not valid TOML: it contains no-break spaces or curly quotes"),
    ] {
        lab.write("daveloop.toml", format!("# ours\n\n{line}\n"))
            .fix(&[])
            .exits(2)
            .says(&format!("daveloop.toml, line 3: {complaint}"));
    }
    lab.write("daveloop.toml", "");
    lab.set("DAVELOOP_TIMEOUT", "soon");
    lab.fix(&[]).exits(2).says("DAVELOOP_TIMEOUT");
}

#[test]
fn options_may_stand_before_a_command() {
    let lab = Lab::new(&[give_up()]);
    lab.fix(&[]).exits(1);
    assert_eq!(lab.sh("cd .. && \"$DAVELOOP\" -d project --json list").exits(0).lines().len(), 1);
}

#[test]
fn a_path_or_the_rest_of_an_unquoted_check_is_not_a_bug() {
    let lab = Lab::new(&[solve()]);
    lab.run(&["-c", "sh", "check.sh"]).exits(2).says("--check \"sh check.sh\"");
    for (word, advice) in [("bug.txt", "--file"), (".", "--dir"), ("-", "--file -"), ("uninstall", "skill uninstall")] {
        lab.run(&[word]).exits(2).says(advice);
    }
    assert!(lab.turns().is_empty());
}

#[test]
fn a_reference_to_github_starts_no_run_without_gh() {
    let lab = Lab::new(&[solve()]);
    for args in [&["#42"][..], &["https://github.com/acme/shop/issues/42"], &["--ci", "latest"], &[BUG, "--pr"]] {
        lab.run(args).exits(2).says("gh not found");
    }
    lab.run(&["42"]).exits(2).says("--issue 42");
    lab.run(&["doctor"]).exits(0).says("only --issue, --ci and --pr need it");
    assert!(lab.turns().is_empty());
}

#[test]
fn a_guessed_command_or_a_forgotten_flag_gets_the_right_line_to_type() {
    let lab = Lab::new(&[solve()]);
    lab.run(&["log"]).exits(2).says("`daveloop show`");
    lab.run(&["revert"]).exits(2).says("`daveloop undo`");
    lab.run(&["sh", "check.sh"]).exits(2).says("daveloop -- sh check.sh");
    lab.run(&["resume", "Add a test"]).exits(2).says("--message");
    lab.run(&["doctor", "--agent-command", "no-such-agent"]).exits(1).says("no-such-agent");
    lab.fix(&["--agent-command", "sh absent.sh"]).exits(1).says("start a new run");
}

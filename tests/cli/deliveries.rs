//! A seeded property test: whatever ends green works where it was delivered, and nothing private is ever published.

use crate::support::*;

const SCENES: u64 = 36;
const SECRET: &str = "Zq8vLm2xR7pw";
const USERS_LINE: &str = "# a private draft of the new prices";
const PADDING: &str = "#\n#\n#\n#\n#\n#\n";
const PLUS: &str = "plus() { echo $(($1 + $2)); }";

/// Shell lines with which the agent fixes the bug. `calc.sh` is built into `built.sh`, which the check tests.
const FIXES: [&str; 6] = [
    "sed -i.tmp 's/ - / + /' calc.sh; rm calc.sh.tmp",
    "echo \"$PLUS\" > plus.sh; edit '. ./plus.sh; add() { plus $1 $2; }'",
    "mkdir -p lib; echo \"$PLUS\" > lib/plus.sh; edit '. ./lib/plus.sh; add() { plus $1 $2; }'",
    "printf '+\\0' > op.bin; edit 'add() { echo $(($1 $(head -c 1 op.bin) $2)); }'",
    "mv spare.sh plus.sh; edit '. ./plus.sh; add() { plus $1 $2; }'",
    // This one works only with the user's uncommitted `mine.sh`, or with a file of its own.
    "[ -e mine.sh ] || echo \"$PLUS\" > mine.sh; edit '. ./mine.sh; add() { plus $1 $2; }'",
];
const NEEDS_USERS_FILE: usize = 5;
/// Shell lines with which the agent also copies something private.
const SLIPS: [&str; 3] =
    ["cut -d @ -f 1 .env > app.conf", "printf 'db\\0%s' \"$API_TOKEN\" > cache.data", "cp calc.sh notes.txt"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum UsersWork {
    None,
    Line,
    File,
}

/// The run's flags, and the command that follows it.
const WAYS: [(&str, &str); 8] = [
    ("--isolate", "apply"),
    ("--commit", ""),
    ("--branch", ""),
    ("--pr", ""),
    ("", "branch"),
    ("", "pr"),
    ("--isolate", "pr"),
    ("--attempts=2", ""),
];

#[test]
fn a_green_fix_works_where_it_is_delivered_and_nothing_private_is_published() {
    let forms = forms();
    for seed in 0..SCENES {
        let mut random = fastrand::Rng::with_seed(seed);
        let (fix, (flag, command)) = (random.usize(..FIXES.len()), WAYS[seed as usize % WAYS.len()]);
        let work = random.choice([UsersWork::None, UsersWork::Line, UsersWork::File]).unwrap();
        let slip = if random.u8(..3) == 0 { random.choice(SLIPS) } else { None };
        let scene = format!("seed {seed}: {} with {work:?}, {slip:?}, {flag} {command}", FIXES[fix]);

        let (mut lab, github) = project(FIXES[fix], slip, work);
        lab.set("DAVELOOP_ISOLATION", random.choice(&forms).unwrap());
        let mut args = vec!["--check", "sh check.sh", "--build", "cp calc.sh built.sh", "--runs", "1", "-m", "1"];
        args.extend(flag.split_whitespace());
        let mut ran = lab.fix(&args);
        if !command.is_empty() {
            lab.env.remove("API_TOKEN");
            ran = lab.run(&[command, "--json"]);
        }

        let mut published = lab.git_in_origin("log --all --patch --text");
        published.extend(github.pull_requests().into_iter().flat_map(|pull| [pull.title, pull.body]));
        assert!(!published.contains(SECRET) && !published.contains(USERS_LINE), "{scene}:\n{published}");

        let is_committed = !matches!((flag, command), (_, "apply") | ("--attempts=2", _));
        let is_pushed = flag == "--pr" || command == "pr";
        let must_be_refused = (is_committed && fix == NEEDS_USERS_FILE && work == UsersWork::File)
            || (is_pushed && slip.is_some_and(|slip| slip != SLIPS[2] || work == UsersWork::Line));
        let result = &ran.lines()[0];
        let is_green = ran.code == 0 && result["doubts"] == serde_json::json!([]);
        assert_eq!(is_green, !must_be_refused, "{scene}:\n{}{}", ran.stdout, ran.stderr);
        if is_green {
            let branch = result["branch"].as_str().unwrap_or("main");
            let source = if is_pushed { "../origin.git" } else { "." };
            let enter = if is_committed {
                format!("git clone -q -b {branch} {source} ../clone && cd ../clone")
            } else {
                "true".into()
            };
            assert_eq!(lab.sh(&format!("{enter} && sh check.sh")).code, 0, "{scene}");
        }
    }
}

fn project(fix: &str, slip: Option<&str>, work: UsersWork) -> (Lab, FakeGitHub) {
    let edit = "edit() { { echo \"$1\"; tail -n +2 calc.sh; } > new; mv new calc.sh; }";
    let account = format!("ROOT CAUSE: With {SECRET}, and near `{USERS_LINE}`.\n[DAVELOOP:RESOLVED]");
    let account = if work == UsersWork::None { account.replace(USERS_LINE, "") } else { account };
    let mut lab =
        Lab::new(&[vec![sh(&format!("{edit}; PLUS='{PLUS}'; {fix}; {}", slip.unwrap_or("true"))), say(&account)]]);
    let calc = format!("{BROKEN}{PADDING}");
    let check = PROBE.replace("calc.sh", "built.sh");
    lab.commit(&[
        ("calc.sh", &calc),
        ("built.sh", &calc),
        ("check.sh", &check),
        ("spare.sh", PLUS),
        (".gitignore", "lib/\n.env\n"),
    ]);
    let github = lab.with_fake_github();
    lab.write(".env", format!("DATABASE_URL=postgres://shop:{SECRET}@db/shop\n"));
    lab.set("API_TOKEN", format!("{SECRET}-2"));
    match work {
        UsersWork::None => &lab,
        UsersWork::Line => lab.write("calc.sh", format!("{calc}{USERS_LINE}\n")),
        UsersWork::File => lab.write("mine.sh", format!("{PLUS}\n{USERS_LINE}\n")),
    };
    (lab, github)
}

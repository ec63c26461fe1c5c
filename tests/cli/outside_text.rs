//! Secrets get through no formatter, and a CI runner gets no command from outside text.

use serde_json::json;

use crate::support::*;

/// A secret of letters and digits in groups, between marks that some formatter escapes or breaks at.
struct Secret {
    groups: Vec<String>,
    whole: String,
}

impl Secret {
    fn random(random: &mut fastrand::Rng) -> Self {
        let mut secret = Self { groups: Vec::new(), whole: String::new() };
        for _ in 0..random.usize(3..12) {
            let group: String = (0..7).map(|_| random.alphanumeric()).collect();
            if !secret.whole.is_empty() {
                secret.whole.push(random.choice("&<>*_-[]|~\\\"'`@# é/".chars().collect::<Vec<_>>()).unwrap());
            }
            secret.whole += &group;
            secret.groups.push(group);
        }
        secret
    }

    /// Holds the secret so often that a cut at any place is likely to fall inside it.
    fn repeated(&self, random: &mut fastrand::Rng, length: usize) -> String {
        let mut text = "x".repeat(random.usize(..70));
        while text.len() < length {
            text += &format!(" {}", self.whole);
        }
        text
    }
}

fn as_deltas(text: &str) -> Turn {
    let chars: Vec<_> = text.chars().collect();
    let delta =
        |piece: &[char]| json!({"type": "stream_event", "event": {"delta": {"text": String::from_iter(piece)}}});
    // The order of the fields is that of the real program.
    let line = |event: serde_json::Value| format!("{{\"type\":\"stream_event\",\"event\":{}}}\n", event["event"]);
    chars.chunks(20).map(|piece| json!({"raw": line(delta(piece))})).collect()
}

#[test]
fn a_secret_survives_no_formatter() {
    let mut random = fastrand::Rng::with_seed(13);
    for _ in 0..12 {
        let secret = Secret::random(&mut random);
        let mut said = |length| secret.repeated(&mut random, length);
        let hypothesis = format!("HYPOTHESIS: {}", said(400));
        let account =
            format!("TITLE: {}\nROOT CAUSE: {}\nFIX: {}\n[DAVELOOP:RESOLVED]", said(90), said(300), said(300));
        let mut lab = Lab::new(&[
            vec![die(&said(3000))],
            [as_deltas(&hypothesis), vec![say(&hypothesis), sh("cat ../long"), say(&said(2000))]].concat(),
            vec![write("calc.sh", FIXED), sh("cat ../long > notes"), say(&account)],
        ]);
        lab.set("DB_PASSWORD", &secret.whole);
        lab.set("GITHUB_STEP_SUMMARY", lab.root.join("job"));
        lab.set("DAVELOOP_DEBUG", lab.root.join("debug"));
        lab.write("../long", format!("FAILED {}\n", said(400)).repeat(200));
        let check = format!(": {}; cat ../long; sh check.sh", shell_words::quote(&said(100)));
        let bug = format!("{}\n{}", said(100), said(500));
        let run =
            [&bug, "-c", &check, "--runs", "1", "-v", "--events", "--json", "--commit", "--notify", "cat > ../notice"];

        let mut outputs = vec![lab.run(&run).exits(0).says("Committed").says("[masked:DB_PASSWORD]")];
        for command in [&["list"][..], &["list", "--json"], &["show"], &["show", "--html"], &["wait"], &["resume"]] {
            outputs.push(lab.run(command).exits(0));
        }
        let files =
            "git log -1; cat ../job ../debug ../notice; find .daveloop/logs -type f ! -name '*.patch' | xargs cat";
        outputs.push(lab.sh(files).exits(0));
        for line in outputs.iter().flat_map(|ran| ran.stdout.lines().chain(ran.stderr.lines())) {
            let leaked = secret.groups.iter().find(|group| line.contains(*group));
            assert!(leaked.is_none(), "{leaked:?} of {:?} is in {line:.600}", secret.whole);
        }
    }
}

#[test]
fn a_reproduction_and_a_program_run_as_written_though_they_hold_a_secret() {
    let mut lab = Lab::new(&[claims(&[("calc.sh", FIXED)], "sh postgres.sh")]);
    lab.set("POSTGRES_PASSWORD", "postgres");
    lab.commit(&[("postgres.sh", PROBE)])
        .fix(&[])
        .says("sh [masked:POSTGRES_PASSWORD].sh")
        .ends("resolved/reproduced", 1);

    lab.plan(&[vec![say("```sh\necho postgres; true\n```")]]).write("a.sh", "echo postgres; ture\n");
    assert_eq!(lab.run(&["script", "a.sh"]).exits(0).stdout, "echo postgres; true\n");
}

#[test]
fn no_line_of_output_is_a_command_to_a_ci_runner() {
    let orders = "::error::one\n  ::add-mask::two\nand ##[error]three";
    let lab = Lab::new(&[vec![say(orders)], solve()]);
    let check = format!("echo '{orders}'; sh check.sh");
    let ran = lab.run(&[orders, "-c", &check, "-v", "--events"]).exits(0).says("add-mask");
    for line in ran.stdout.lines().chain(ran.stderr.lines()) {
        assert!(!line.trim_start().starts_with("::") && !line.contains("##["), "{line}");
    }
}

#[test]
fn the_job_summary_stays_under_githubs_limit() {
    let mut lab = Lab::new(&[solve_after("seq 9000 > long{n}")]);
    lab.set("GITHUB_STEP_SUMMARY", lab.root.join("job"));
    lab.write("../job", "x".repeat(1000 << 10)).run(&["the first bug", "the second bug"]).exits(0);
    let job = lab.read("../job");
    assert!(job.len() < 1 << 20);
    contains(&job[1000 << 10..], "the second bug");
}

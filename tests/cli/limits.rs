//! The provider's usage limits, and caps on money and time.

use chrono::{SubsecRound, TimeDelta, Utc};

use serde_json::json;

use crate::support::*;

#[test]
fn at_a_usage_limit_the_run_waits_for_the_time_at_which_it_lifts() {
    let lifts_at = (Utc::now() + TimeDelta::hours(1)).trunc_subsecs(0);
    let lab = Lab::new(&[usage_limit(lifts_at), solve()]);
    let run = lab.start(&[BUG]);
    let until = time(&lab.await_event("waiting")["until"]);
    assert_eq!(until, lifts_at + TimeDelta::seconds(1));
    run.signal("INT");
    assert_eq!(run.wait(), Some(130));
    assert_eq!(lab.turns().len(), 1);
}

#[test]
fn the_turn_is_taken_again_only_after_the_usage_limit_has_lifted_and_uses_no_iteration() {
    let lab = Lab::new(&[]);
    let lifts_at = (Utc::now() + TimeDelta::seconds(3)).trunc_subsecs(0);
    lab.plan(&[usage_limit(lifts_at), solve()]);
    lab.fix(&["-m", "1"]).says("trying again at").ends("resolved/unverified", 1);
    let retried_at = time(&lab.events("turn_started")[1]["at"]);
    assert!(retried_at >= lifts_at);
    assert!(retried_at >= time(&lab.await_event("waiting")["until"]));
}

#[test]
fn a_usage_limit_that_cannot_be_waited_out_ends_the_run() {
    for (hours, args, reason) in [
        (1, &["--no-wait"][..], "because of --no-wait"),
        (1, &["--max-time", "30m"], "after --max-time"),
        (7, &[], "more than 6 hours"),
    ] {
        let lab = Lab::new(&[usage_limit(Utc::now() + TimeDelta::hours(hours)), solve()]);
        let result = lab.fix_without_getting_stuck(args).ends("limit", 0);
        contains(&result["reason"], reason);
    }
}

#[test]
fn the_default_cap_applies_unless_a_subscription_is_certain() {
    let subscription = |extra: bool| {
        let status = json!({"status": "allowed", "isUsingOverage": extra});
        let event = send(json!({"type": "rate_limit_event", "rate_limit_info": status}));
        costing([vec![event], attempt()].concat(), 13.0)
    };
    let mut lab = Lab::new(&[costing(attempt(), 13.0)]);
    lab.fix(&["-m", "3"]).says("capped at $25.00 unless a subscription pays").ends("limit", 2);
    lab.fix(&["-m", "3", "--max-cost", "0"]).ends("max_iterations", 3);

    lab.plan(&[subscription(false)]).fix(&["-m", "3"]).says("paid by subscription").ends("max_iterations", 3);
    lacks(lab.args(lab.turns().len()), "--max-budget-usd");
    lab.run(&["resume", "-m", "4", "--json"]).ends("max_iterations", 4);

    lab.plan(&[subscription(true)]).fix(&["-m", "3"]).says("extra usage").ends("limit", 2);
    lab.set("CLAUDE_CODE_USE_MANTLE", "1");
    lab.plan(&[subscription(false)]).fix(&["-m", "3"]).says("paid by API key").ends("limit", 2);
}

#[test]
fn a_cost_that_is_not_known_is_not_shown_as_nothing_and_ends_a_capped_run() {
    let failure = report(json!({"status": "error", "error_kind": "api_http_error", "error": "500"}));
    let mut lab = Lab::new(&[vec![failure.clone()]]);
    lab.set("CLAW_CLI_PATH", scripted_agent());
    let ran = lab.fix(&["--agent", "claw", "--max-cost", "1"]).says("cost unknown").says("an estimate of $5.00");
    let result = ran.ends("limit", 0);
    assert_eq!(fields(&result, &["cost_usd", "cost_is_partial"]), json!([null, true]));
    assert_eq!(lab.turns().len(), 1);

    lab.plan(&[vec![], vec![failure], solve()]);
    lab.fix(&["--agent", "claw"]).says("at least $0.01").ends("resolved/unverified", 1);
}

#[test]
fn a_resumed_run_waits_for_the_limit_that_it_first_would_not() {
    let lab = Lab::new(&[usage_limit(chrono::Utc::now() + chrono::TimeDelta::hours(1))]);
    lab.fix(&["--no-wait"]).ends("limit", 0);
    let _waiting = lab.start(&["resume"]);
    lab.await_event("waiting");
}

#[test]
fn caps_cover_a_whole_queue_and_resume_finishes_it() {
    let lab = Lab::new(&[vec![write("file{n}", "x"), claim("none (x)"), cost(0.6)]]);
    let results = lab.fix(&["bug two", "bug three", "--max-cost", "1"]).exits(1).lines();
    assert_eq!(outcomes(&results), ["resolved", "resolved", "limit"]);
    contains(lab.args(2), "--max-budget-usd 0.4000");
    lab.run(&["resume", "--json"]).ends("limit", 0);
    lab.run(&["resume", "--max-cost", "2", "--json"]).ends("resolved/unverified", 1);

    lab.plan(&[hang()]);
    let results = lab.fix(&["bug two", "--max-time", "2"]).exits(1).lines();
    assert_eq!(outcomes(&results), ["limit", "limit"]);
}

#[test]
fn turns_that_die_count_toward_the_cap_by_their_tokens() {
    let reply =
        send(json!({"type": "assistant", "message": {"id": "1", "content": [], "usage": {"output_tokens": 200_000}}}));
    let lab = Lab::new(&[vec![reply.clone(), reply, die("killed")]]);
    let result = lab.fix(&["--max-cost", "25"]).says("an estimate of $30.00").ends("limit", 2);
    assert_eq!(fields(&result, &["cost_usd", "cost_is_partial"]), json!([null, true]));
    lab.run(&["resume", "--json"]).ends("limit", 2);
}

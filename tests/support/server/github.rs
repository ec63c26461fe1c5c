//! As much of GitHub's API as `gh` needs here, for the repository acme/shop, on a Unix socket.

use std::collections::BTreeMap;
use std::io::{Cursor, Write};
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::http::{Answer, Server};

pub const SHOP: &str = "https://github.com/acme/shop";
const API: &str = "https://api.github.com/repos/acme/shop";
const WORKFLOW: u64 = 1;

pub struct GitHub {
    records: Arc<Mutex<Records>>,
    _server: Server,
}

#[derive(Default)]
pub struct Records {
    /// By number: the issue's fields, as the GraphQL API has them.
    pub issues: BTreeMap<u64, Value>,
    /// By id. A higher one is newer.
    pub runs: BTreeMap<u64, WorkflowRun>,
    /// What each pull request was opened with, as it has been changed since.
    pub pulls: Vec<Value>,
    pub refuses_pulls: bool,
    pub is_read_only: bool,
    pub commenter_may_write: bool,
    /// By id: the first attempt of a run that has been run again.
    pub first_attempts: BTreeMap<u64, WorkflowRun>,
    /// The ids of the runs that a pull request has started.
    pub runs_of_pulls: Vec<u64>,
}

/// It has one job with one step.
#[derive(Clone)]
pub struct WorkflowRun {
    pub commit: String,
    pub conclusion: &'static str,
    pub log: String,
    /// If not, the archive of logs has an empty file for the step, and only the job's own log tells.
    pub is_archived: bool,
}

impl GitHub {
    pub fn on(socket: &Path) -> Self {
        let records = Arc::new(Mutex::new(Records::default()));
        let served = records.clone();
        let server = Server::on_socket(UnixListener::bind(socket).unwrap(), move |url, body| {
            let mut records = served.lock().unwrap();
            match url.split('?').next().unwrap() {
                "/graphql" => Answer::json(&records.graphql(body["query"].as_str().unwrap(), &body["variables"])),
                "/repos/acme/shop/pulls" => {
                    records.pulls.push(body);
                    Answer::json(&json!({"html_url": pull_url(records.pulls.len())}))
                }
                "/repos/acme/shop/collaborators/commenter/permission" => {
                    Answer::json(&json!({"permission": if records.commenter_may_write { "write" } else { "read" }}))
                }
                path => records.rest(path.trim_start_matches("/repos/acme/shop/actions")),
            }
        });
        Self { records, _server: server }
    }

    pub fn records(&self) -> MutexGuard<'_, Records> {
        self.records.lock().unwrap()
    }

    pub fn pulls(&self) -> Vec<Value> {
        self.records().pulls.clone()
    }

    /// Each comment is given by its writer's association with the project, and its text.
    pub fn add_issue(&self, number: u64, title: &str, body: &str, comments: &[(&str, &str)]) {
        let mut nodes = Vec::new();
        for (association, body) in comments {
            nodes.push(json!({"author": {"login": "commenter"}, "authorAssociation": association, "body": body}));
        }
        let issue = json!({
            "__typename": "Issue", "number": number, "title": title, "body": body, "state": "OPEN",
            "url": format!("{SHOP}/issues/{number}"), "author": {"login": "reporter"},
            "comments": {"nodes": nodes},
        });
        self.records().issues.insert(number, issue);
    }
}

impl Records {
    fn graphql(&mut self, query: &str, variables: &Value) -> Value {
        let error = |message: &str| json!({"errors": [{"message": message}]});
        let repository = |fields: Value| json!({"data": {"repository": fields}});
        if query.contains("createPullRequest") {
            if self.refuses_pulls {
                return error("Resource not accessible by integration");
            }
            self.pulls.push(variables["input"].clone());
            json!({"data": {"createPullRequest": {"pullRequest": {"url": pull_url(self.pulls.len())}}}})
        } else if query.starts_with("mutation") {
            self.change_pull(query, &variables["input"]);
            json!({"data": {}})
        } else if query.contains("issueOrPullRequest") {
            match self.issues.get(&variables["number"].as_u64().unwrap()) {
                Some(issue) => repository(json!({"hasIssuesEnabled": true, "issue": issue})),
                None => error("Could not resolve to an issue"),
            }
        } else if query.contains("pullRequests(") {
            let branch = variables.get("headBranch").unwrap_or(&variables["headRefName"]);
            repository(json!({"pullRequests": {"nodes": self.pulls_from(branch)}}))
        } else if query.contains("repository(") {
            let owner = variables["owner"].as_str().unwrap();
            let permission = if self.is_read_only { "READ" } else { "WRITE" };
            repository(json!({
                "id": "shop", "name": "shop", "owner": {"login": owner}, "nameWithOwner": format!("{owner}/shop"),
                "url": SHOP.replace("acme", owner), "defaultBranchRef": {"name": "main"},
                "viewerPermission": permission,
            }))
        } else {
            json!({"data": {"viewer": {"login": "maintainer"}}})
        }
    }

    fn change_pull(&mut self, mutation: &str, input: &Value) {
        let id = input.get("pullRequestId").unwrap_or(&input["subjectId"]);
        let pull = &mut self.pulls[id.as_str().unwrap().parse::<usize>().unwrap() - 1];
        if mutation.contains("updatePullRequest(") {
            pull["title"] = input["title"].clone();
            pull["body"] = input["body"].clone();
        } else if mutation.contains("addComment(") {
            pull["comment"] = input["body"].clone();
        } else {
            assert!(mutation.contains("ToDraft(") || mutation.contains("ReadyForReview("), "unknown: {mutation}");
            pull["draft"] = mutation.contains("ToDraft(").into();
        }
    }

    fn pulls_from(&self, branch: &Value) -> Vec<Value> {
        let mut found = Vec::new();
        for (number, pull) in (1..).zip(&self.pulls).filter(|(_, pull)| pull["headRefName"] == *branch) {
            found.push(json!({
                "number": number, "url": pull_url(number), "state": "OPEN", "isDraft": pull["draft"],
                "id": number.to_string(), "title": pull["title"], "body": pull["body"],
                "headRefName": branch, "baseRefName": pull["baseRefName"], "headRepositoryOwner": {"login": "acme"},
            }));
        }
        found
    }

    fn rest(&self, path: &str) -> Answer {
        let workflow = json!({"id": WORKFLOW, "name": "CI", "state": "active"});
        let parts: Vec<_> = path.split('/').skip(1).collect();
        let id = parts.get(1).and_then(|id| id.parse().ok()).unwrap_or_default();
        let attempts =
            if path.contains("/attempts/1") || parts[0] == "jobs" { &self.first_attempts } else { &self.runs };
        match (&parts[..], attempts.get(&id).or(self.runs.get(&id))) {
            ([""], _) => Answer::json(&json!({})),
            (["workflows"], _) => Answer::json(&json!({"workflows": [workflow]})),
            (["workflows", _], _) => Answer::json(&workflow),
            (["runs"], _) => {
                let mut runs = Vec::new();
                for (id, run) in self.runs.iter().rev() {
                    let mut fields = run.fields(*id);
                    fields["event"] = json!(if self.runs_of_pulls.contains(id) { "pull_request" } else { "push" });
                    runs.push(fields);
                }
                Answer::json(&json!({"workflow_runs": runs}))
            }
            (["jobs", _], Some(_)) => Answer::json(&json!({"run_attempt": 1})),
            (["runs", _] | ["runs", _, "attempts", _], Some(run)) => Answer::json(&run.fields(id)),
            (["runs", .., "jobs"], Some(run)) => Answer::json(&json!({"jobs": [run.job(id)]})),
            (["runs", .., "logs"], Some(run)) => Answer::bytes(run.archive()),
            (["jobs", _, "logs"], Some(run)) => Answer::bytes(run.log_with_times().into()),
            _ => Answer { status: 404, ..Answer::json(&json!({"message": "Not Found"})) },
        }
    }
}

impl WorkflowRun {
    fn fields(&self, id: u64) -> Value {
        json!({
            "id": id, "workflow_id": WORKFLOW, "status": "completed", "conclusion": self.conclusion,
            "head_sha": self.commit, "html_url": format!("{SHOP}/actions/runs/{id}"),
            "jobs_url": format!("{API}/actions/runs/{id}/jobs"),
        })
    }

    fn job(&self, id: u64) -> Value {
        let step = json!({"name": "Test", "number": 1, "status": "completed", "conclusion": self.conclusion});
        json!({"id": id, "name": "linux", "status": "completed", "conclusion": self.conclusion, "steps": [step]})
    }

    fn log_with_times(&self) -> String {
        self.log.lines().map(|line| format!("2026-01-31T23:59:59.0000000Z {line}\n")).collect()
    }

    fn archive(&self) -> Vec<u8> {
        let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
        archive.start_file("linux/1_Test.txt", SimpleFileOptions::default()).unwrap();
        if self.is_archived {
            archive.write_all(self.log_with_times().as_bytes()).unwrap();
        }
        archive.finish().unwrap().into_inner()
    }
}

pub fn pull_url(number: usize) -> String {
    format!("{SHOP}/pull/{number}")
}

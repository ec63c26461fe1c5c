//! The recipe for `--reset` in docs/recipes.md, with a real Django project on a PostgreSQL server of the test's own.

use std::fs;
use std::path::PathBuf;

use crate::support::tools::tool;
use crate::support::*;

/// Runs a line as a user other than root, because PostgreSQL refuses root.
const AS_OWNER: &str = "owner() { if [ \"$(id -u)\" = 0 ]; then runuser -u nobody -- \"$@\"; else \"$@\"; fi; }";
const CHECK_LINE: &str = "python manage.py shell -c 'import shop.signup'";
const SETTINGS: &str = "SECRET_KEY = 'x'\nINSTALLED_APPS = ['shop']\n\
    DATABASES = {'default': {'ENGINE': 'django.db.backends.postgresql', 'NAME': 'shop_check'}}\n";
const MODELS: &str = "from django.db import models\n\n\nclass Customer(models.Model):\n    \
    id = models.AutoField(primary_key=True)\n    email = models.CharField(max_length=10, unique=True)\n";
/// It fails while the column is too short, and then fills the database, so that it fails again.
const SIGNUP: &str = "from shop.models import Customer\n\nCustomer.objects.create(email='somebody@example.com')\n";

/// A server that listens only on a Unix socket in its own folder. It is stopped when this is dropped.
struct Postgres<'a> {
    lab: &'a Lab,
}

impl Drop for Postgres<'_> {
    fn drop(&mut self) {
        self.lab.sh(&format!("{AS_OWNER}; cd /; owner pg_ctl stop --mode=immediate"));
    }
}

fn debians_postgres() -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").expect("install postgresql");
    versions.flatten().map(|version| version.path().join("bin")).max().unwrap()
}

/// The settings file of the recipe whose heading this is.
fn settings_of_recipe(heading: &str) -> &'static str {
    let (_, recipe) = include_str!("../../docs/recipes.md").split_once(heading).unwrap();
    recipe.split_once("```toml\n").unwrap().1.split_once("```").unwrap().0
}

#[test]
#[ignore = "needs .ci/install-tools and postgresql"]
fn a_migration_is_proved_with_the_recipes_reset_and_refused_without_it() {
    let migrate = "sed -i s/=10,/=100,/ shop/models.py && python manage.py makemigrations && python manage.py migrate";
    let mut lab = Lab::new(&[vec![sh(migrate), claim("none (the check shows it)")]]);
    let server_folder = tempfile::tempdir().unwrap();
    for folder in [PathBuf::from("/usr/sbin"), debians_postgres(), tool("python/bin")] {
        lab.put_on_path(&folder);
    }
    lab.set("PGHOST", server_folder.path());
    lab.set("PGDATA", server_folder.path().join("data"));
    lab.set("PGUSER", "shop");
    let _server = Postgres { lab: &lab };
    lab.sh(&format!(
        "{AS_OWNER}; set -e; cd /; chmod 777 \"$PGHOST\"; owner initdb --username=shop --auth=trust --no-sync
        owner pg_ctl start --log=\"$PGHOST/log\" --options=\"-c listen_addresses= -c fsync=off -k $PGHOST\"
        createdb shop_check"
    ))
    .exits(0);
    lab.sh("django-admin startproject project .").exits(0);
    let files = [("project/settings.py", SETTINGS), ("shop/models.py", MODELS), ("shop/signup.py", SIGNUP)];
    lab.commit(&files).write(".gitignore", "__pycache__/\n").write("shop/__init__.py", "");
    lab.write("project/urls.py", "urlpatterns = []\n");
    lab.sh("python manage.py makemigrations shop && python manage.py migrate").exits(0);
    lab.commit(&[]);

    // The check passes once, and then finds its own row.
    let refused = lab.fix(&["-m", "1", "--runs", "2", "--check", CHECK_LINE]).says("resume with --reset CMD");
    refused.says("passed 1 time and then failed").ends("max_iterations", 1);

    let settings: toml::Table = settings_of_recipe("## A bug that needs a database").parse().unwrap();
    let resumed = lab.run(&["resume", "--json", "--reset", settings["reset"].as_str().unwrap()]);
    let result = resumed.says("value too long").ends("resolved/verified", 1);
    contains(result["files_changed"].to_string(), "shop/migrations/0002_");
    assert_eq!(lab.turns().len(), 1);
}

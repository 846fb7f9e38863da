//! What the user's settings let through to the checks, against a real PostgreSQL server.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use testkit::Project;

use crate::support::driver::{Driver, Ran};

struct Postgres {
    server: Child,
    port: u16,
    folder: tempfile::TempDir,
}

impl Postgres {
    fn start(project: &Project) -> Self {
        let versions =
            std::fs::read_dir("/usr/lib/postgresql").expect("PostgreSQL is missing: scripts/test installs it");
        let programs = versions
            .map(|entry| entry.unwrap().path().join("bin"))
            .find(|folder| folder.join("initdb").exists())
            .unwrap();
        let folder = tempfile::tempdir().unwrap();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let programs = programs.display();
        let home = folder.path().display();
        // It refuses to run as root.
        let script = format!(
            "[ $(id -u) != 0 ] || {{ chown 65534 {home}; set -- setpriv --reuid 65534 --regid 65534 --clear-groups; }}; cd {home}
            \"$@\" {programs}/initdb --no-sync -U me -A trust data >/dev/null && exec \"$@\" {programs}/postgres -D data -p {port} -h 127.0.0.1 -k {home}"
        );
        let server = Command::new("sh").args(["-c", &script]).stderr(Stdio::null()).spawn().unwrap();
        let postgres = Self { server, port, folder };
        project
            .sh(&format!("for _ in $(seq 600); do pg_isready -h 127.0.0.1 -p {port} && exit; sleep 0.1; done; exit 1"));
        postgres
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        kill_process(Pid::from_child(&self.server), Signal::INT).unwrap();
        self.server.wait().unwrap();
    }
}

const TEST: &str = "import os, subprocess\n\ndef test_query():\n    user = open('.env.test').read().strip()\n    \
    ran = subprocess.run(['psql', os.environ['DB_DSN'], '-U', user, '-Atf', 'query.sql'], capture_output=True, text=True)\n    \
    assert ran.stdout == '5\\n', ran.stderr\n";

#[test]
fn a_suite_reaches_postgresql_by_port_or_socket_only_once_the_user_says_so() {
    let project = Project::new(&[("test_db.py", TEST), ("query.sql", "select 2 - 3"), (".gitignore", ".env.test\n")]);
    let postgres = Postgres::start(&project);
    project.write(".env.test", "me\n");
    project.write("query.sql", "select 2 + 3");
    let port = postgres.port;
    let folder = postgres.folder.path().to_str().unwrap();
    let verify = |host: &str, more: &str| {
        let settings = format!("[services.'~/../project']\nfiles = ['.env.test']\n{more}");
        project.configure(&settings);
        Ran::of(
            project.command(&["verify", "--json"]).env("DB_DSN", format!("host={host} port={port} dbname=postgres")),
        )
    };
    verify("127.0.0.1", "variables = ['DB_DSN']").exits(4).says("[services");
    verify("127.0.0.1", &format!("variables = ['DB_DSN']\nports = [{port}]")).ends(0, "proven");
    verify(folder, &format!("variables = ['DB_DSN']\nsockets = ['{folder}/.s.PGSQL.{port}']")).ends(0, "proven");
    verify("127.0.0.1", "variables = ['OPENAI_API_KEY']").exits(2).says("OPENAI_API_KEY");
}

#[test]
fn a_test_that_needs_a_hidden_file_is_not_excused_and_runs_once_the_user_names_it() {
    let test = "import pathlib, calc\n\ndef test_sum():\n    \
                assert calc.SUM == int((pathlib.Path.home() / 'samples/sum').read_text())\n\n\
                def test_type():\n    assert isinstance(calc.SUM, int)\n";
    let project = Project::new(&[("test_calc.py", test), ("calc.py", "SUM = 5\n")]);
    project.sh("mkdir ~/samples; echo 5 >~/samples/sum");
    project.write("calc.py", "SUM = 6\n");
    let verify = |paths: &str| {
        project.configure(&format!("[services.{:?}]\npaths = [{paths}]", project.path()));
        project.verify(&[])
    };
    verify("").ends(3, "unverified").says("samples/sum").says("paths = ");
    verify("'~/samples'").ends(1, "rejected");
    verify("'~/'").exits(2).says("whole home");
}

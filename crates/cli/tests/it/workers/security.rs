//! What the network and the readers of Temporal's history can learn, and where a worker's key goes.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::Value;
use testkit::{ScriptedModel, Turn, free_port};

use super::{Pool, placements};
use crate::support::driver::{Driver, Ran, claiming};
use crate::support::samples::{mend, red};

/// Passes TCP on to one address, and keeps all that goes either way.
struct Tunnel {
    url: String,
    carried: Arc<Mutex<Vec<u8>>>,
}

impl Tunnel {
    fn to(address: String) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let tunnel = Self { url: format!("http://{}", listener.local_addr().unwrap()), carried: Arc::default() };
        let carried = Arc::clone(&tunnel.carried);
        std::thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let Ok(far) = TcpStream::connect(&address) else { continue };
                copy(near.try_clone().unwrap(), far.try_clone().unwrap(), Arc::clone(&carried));
                copy(far, near, Arc::clone(&carried));
            }
        });
        tunnel
    }
}

fn copy(mut from: TcpStream, mut to: TcpStream, carried: Arc<Mutex<Vec<u8>>>) {
    std::thread::spawn(move || {
        let mut buffer = [0; 8192];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            carried.lock().unwrap().extend(&buffer[..length]);
            if to.write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        let _ = to.shutdown(Shutdown::Write);
    });
}

fn sprint(ran: &Ran) -> String {
    format!("{}/sprint-1", ran.result()["run"].as_str().unwrap())
}

/// The variables with which git on a worker has that one setting.
fn git_setting<'a>(key: &'a str, value: &'a str) -> [(&'a str, &'a str); 3] {
    [("GIT_CONFIG_COUNT", "1"), ("GIT_CONFIG_KEY_0", key), ("GIT_CONFIG_VALUE_0", value)]
}

#[test]
fn neither_a_tunnel_nor_the_history_shows_code_or_prompts() {
    let pool = Pool::start();
    let model = claiming([mend()]);
    let _worker = pool.worker("one", &[]);
    let listen = format!("127.0.0.1:{}", free_port());
    let tunnel = Tunnel::to(listen.clone());
    let ran = pool.run(&red(), &model, &["fix", "tests", "--listen", &listen, "--advertise", &tunnel.url]);
    let ran = ran.ends(0, "proven");
    assert!(Value::from(model.requests()).to_string().contains("calc.py"));

    let carried = String::from_utf8_lossy(&tunnel.carried.lock().unwrap()).into_owned();
    assert!(carried.len() > 10_000, "the jobs went through the tunnel");
    let (history, ticket) = pool.history(&sprint(&ran));
    let seen = format!("{carried} {history} {ticket}");
    for private in ["calc.py", "a + b", "Bearer", "remote.git"] {
        assert!(!seen.contains(private), "{private}");
    }
    assert_eq!(pool.refs().matches("/worker-").count(), 1, "a worker joins once for all the jobs of a run");
}

#[test]
fn a_worker_that_has_the_ticket_but_cannot_push_to_the_remote_gets_no_job() {
    let pool = Pool::start();
    let project = red();
    let model = claiming([mend()]);
    pool.holder.git(&["init", "-q", "--bare", "copy.git"]);
    let to_copy = format!("url.{}.pushInsteadOf", pool.holder.path().join("copy.git").display());
    let reader = pool.worker_with("reader", &[], &git_setting(&to_copy, &pool.remote()));
    let ran = pool.run(&project, &model, &["fix", "tests"]).exits(4).says("does not find this worker's ref");
    assert_eq!(placements(&ran), "");
    assert!(model.requests().is_empty());
    drop(reader);

    let _member = pool.worker("member", &[]);
    project.devagent(&["resume", "--json"]).ends(0, "proven");
}

#[test]
fn a_worker_with_a_remote_of_its_own_serves_no_other() {
    let pool = Pool::start();
    let project = red();
    let other = pool.worker("other", &["--remote", &pool.holder.path().join("other.git").display().to_string()]);
    pool.run(&project, &claiming([]), &["fix", "tests"]).exits(4).says("not the one that this worker serves");
    assert!(!pool.refs().contains("/worker-"));
    drop(other);

    let _own = pool.worker("own", &["--remote", &pool.remote()]);
    pool.run(&project, &claiming([mend()]), &["fix", "tests"]).ends(0, "proven");
}

#[test]
fn code_does_not_travel_in_the_clear_even_where_gits_own_settings_lead_there() {
    let pool = Pool::start();
    let project = red();
    let model = claiming([]);
    let plain = format!("git://127.0.0.1:{}/a.git", free_port());
    let flags = ["fix", "tests", "--temporal", &pool.temporal.address(), "--remote", &plain];
    project.with(&model, &flags).exits(2).says("is not encrypted").says("https://");

    let _worker = pool.worker_with("one", &[], &git_setting(&format!("url.{plain}.insteadOf"), &pool.remote()));
    pool.run(&project, &model, &["fix", "tests"]).exits(4).says("transport 'git' not allowed");
}

#[test]
fn what_a_remote_says_of_a_push_reaches_the_run_but_not_the_history() {
    let pool = Pool::start();
    let hook = "#!/bin/sh\nread -r _ commit _\n\
                if git grep -q 'a + b' \"$commit\" -- calc.py; then echo 'calc.py must not change'; exit 1; fi\n";
    pool.holder.write("remote.git/hooks/pre-receive", hook);
    pool.holder.sh("chmod +x remote.git/hooks/pre-receive");
    let _worker = pool.worker("one", &[]);
    let model = ScriptedModel::with(|_| mend());
    let ran = pool.run(&red(), &model, &["fix", "tests"]).exits(4).says("calc.py must not change");
    let history = pool.history(&sprint(&ran)).0.to_string();
    assert!(history.contains("the remote cannot be used") && !history.contains("calc.py"), "{history}");
}

#[test]
fn a_workers_key_goes_to_no_server_that_only_the_run_names() {
    let pool = Pool::start();
    let project = red();
    let keys = [("DEVAGENT_API_KEY", "sk-for-any"), ("OPENROUTER_API_KEY", "sk-for-openrouter")];
    let own = claiming([]);
    let _worker = pool.worker_with("one", &["--model", "ollama/own", "--base-url", &own.url()], &keys);

    let open = claiming([mend()]);
    pool.run(&project, &open, &["fix", "tests"]).ends(0, "proven");
    assert_eq!(open.last_header("authorization"), None);

    let locked = ScriptedModel::with(|_| Turn::error(401, "no key"));
    let model = ["--model", "openrouter/any", "--base-url", &locked.url()];
    let workers = ["--temporal", &pool.temporal.address(), "--remote", &pool.remote()];
    let ran = project.devagent(&[&["fix", "tests"][..], &model, &workers].concat()).exits(4);
    ran.says("did not send its OPENROUTER_API_KEY").says("start the worker with --model openrouter/any --base-url");
    assert!(!locked.requests().is_empty());
    assert_eq!(locked.last_header("authorization"), None);
}

//! Secrets stay out of all that leaves or is stored, and masking them damages no work.
//! The values are made at run time, so that this file alarms no scanner.

use std::collections::BTreeSet;
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use testkit::{Project, ScriptedModel, Site, Turn};

use crate::support::driver::{Driver, Ran, claiming, said};
use crate::support::samples::{BUGGY, edit, mend, mended, red};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Home,
    Variable,
    /// A variable that the user lets through to commands.
    Service,
    Ignored,
    Untracked,
    /// A tracked file for secrets.
    Tracked,
    /// A tracked file of any other kind, whose secret only its pattern gives away.
    Source,
    /// A tracked file behind an encrypting filter.
    Filtered,
}

/// `@@` stands for the random part, `##` for a private key that has it, and `~` joins the parts of an issuer's prefix.
const PLANTED: [(Place, &str, &str); 60] = [
    (Place::Home, ".bashrc", "export SHOP=@@"),
    (Place::Home, ".zshrc", "export SHOP_TOKEN=@@"),
    (Place::Home, ".profile", "SHOP=@@"),
    (Place::Home, ".histfile", "mysql -p@@"),
    (Place::Home, ".bash_history", "mysql -p@@"),
    (Place::Home, ".ssh/id_ed25519", "##"),
    (Place::Home, ".aws/credentials", "aws_secret_access_key = @@"),
    (Place::Home, ".netrc", "machine a login b password @@"),
    (Place::Home, ".npmrc", "//registry.test/:_authToken=@@"),
    (Place::Home, ".pgpass", "db:5432:shop:ann:@@"),
    (Place::Home, ".kube/config", "token: @@"),
    (Place::Home, ".docker/config.json", r#"{"auth": "@@"}"#),
    (Place::Home, ".config/gh/hosts.yml", "oauth_token: @@"),
    (Place::Home, ".config/some-tool/login.json", r#"{"id": "@@"}"#),
    (Place::Home, ".config/fish/config.fish", "set -x SHOP @@"),
    (Place::Home, ".local/share/tool/state", "@@"),
    (Place::Home, ".cache/tool/session", "@@"),
    (Place::Home, "code/other/.env", "SHOP=@@"),
    (Place::Home, "Documents/passwords.txt", "bank: @@"),
    (Place::Home, "Downloads/recovery-codes.txt", "@@"),
    (Place::Variable, "DEVAGENT_API_KEY", "@@"),
    (Place::Variable, "ANTHROPIC_API_KEY", "sk-~ant-api03-@@"),
    (Place::Variable, "GITHUB_TOKEN", "gh~p_@@"),
    (Place::Variable, "DATABASE_URL", "postgres://ann:@@@localhost/shop"),
    (Place::Variable, "HARMLESS_NAME", "gl~pat-@@"),
    (Place::Service, "DB_PASSWORD", "a b/@@&\"é"),
    (Place::Service, "QUEUE_URL", "amqp://ann:@@@localhost"),
    (Place::Service, "CHAT_WEBHOOK", "https://chat.test/hooks/@@"),
    (Place::Ignored, "local_settings.py", "CONF = {'port': 80, 'api_key': '@@'}"),
    (Place::Ignored, "instance/config.py", "SECRET_KEY = \"@@\""),
    (Place::Ignored, "instance/database.yml", "db:\n  password: @@"),
    (Place::Ignored, "instance/app.json", r#"{"clientSecret":"@@"}"#),
    (Place::Ignored, "instance/settings.xml", "<password>@@</password>"),
    (Place::Ignored, "instance/app.ini", "[db]\nurl = mysql://ann:@@@db/shop"),
    (Place::Ignored, "instance/deploy", "##"),
    (Place::Ignored, "wp-config.php", "define('DB_PASSWORD', '@@');"),
    (Place::Ignored, "local.properties", "maps=@@"),
    (Place::Ignored, "debug.log", "GET / Authorization: Bearer @@"),
    (Place::Ignored, ".env.production", "API_KEY=@@"),
    (Place::Ignored, "tls.pem", "##"),
    (Place::Untracked, ".env", "export STRIPE_KEY='@@'"),
    (Place::Untracked, "web/.env.local", "MAPS=@@"),
    (Place::Untracked, "credentials.json", r#"{"refresh_token": "@@"}"#),
    (Place::Untracked, "id_rsa", "##"),
    (Place::Untracked, "prod.tfvars", "db_password = \"@@\""),
    (Place::Untracked, "config/master.key", "@@"),
    (Place::Untracked, "token.txt", "@@"),
    (Place::Untracked, "scratch.txt", "remember sk_~live_@@"),
    (Place::Untracked, "shop/settings_local.py", "EMAIL_PASSWORD = '@@'"),
    (Place::Tracked, ".npmrc", "//registry.test/:_authToken=@@"),
    (Place::Tracked, ".pypirc", "[pypi]\npassword = @@"),
    (Place::Tracked, "deploy/secrets.yaml", "data:\n  token: @@"),
    (Place::Tracked, "deploy/server.key", "##"),
    (Place::Source, "client.py", "TOKEN = 'gh~p_@@'"),
    (Place::Source, "mail.js", "const apiKey = \"@@\";"),
    (Place::Source, "compose.yml", "url: redis://app:@@@cache.test"),
    (Place::Source, "README.md", "Use sk-~proj-@@"),
    (Place::Source, "signing.go", "const key = `##`"),
    (Place::Filtered, "db.vault", "password=@@"),
    (Place::Filtered, "words.vault", "the phrase is @@"),
];

/// It fails with the ignored settings in its traceback, and has a secret in its id.
const TEST_PORT: &str = "import pytest\nfrom local_settings import CONF\nfrom calc import add\n\n\n\
    @pytest.mark.parametrize('key', [CONF['api_key']])\ndef test_port(key, conf=CONF):\n    \
    assert add(conf['port'], 1) == 81, conf\n";

/// Prints its input as it is, and as a program might encode it.
const SHOW: &str = "import base64, json, sys, urllib.parse\ntext = sys.stdin.read()\n\
    print(text, json.dumps(text), urllib.parse.quote_plus(text), text.encode().hex())\n\
    print(base64.encodebytes(text.encode()).decode(), base64.b64encode(b'x' + text.encode()))\n";

fn noise(seed: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed as u64);
    (0..32).map(|at| if at % 4 == 1 { random.digit(10) } else { random.alphabetic() }).collect()
}

fn token(seed: usize) -> String {
    format!("ghp_{}", noise(seed))
}

fn text_of(at: usize) -> String {
    let key = format!("-----BEGIN {0} KEY-----\n@@{1}\n-----END {0} KEY-----", "PRIVATE", noise(at + 100));
    PLANTED[at].2.replace('~', "").replace("##", &key).replacen("@@", &noise(at), 1)
}

fn planted_in(places: &[Place]) -> impl Iterator<Item = (&'static str, String)> {
    (0..PLANTED.len()).filter(|at| places.contains(&PLANTED[*at].0)).map(|at| (PLANTED[at].1, text_of(at)))
}

fn planted_project() -> Project {
    let ignored: Vec<&str> = planted_in(&[Place::Ignored]).map(|(path, _)| path).collect();
    let project = Project::unborn(&[
        ("calc.py", BUGGY),
        ("test_port.py", TEST_PORT),
        ("show.py", SHOW),
        (".gitignore", &ignored.join("\n")),
        (".gitattributes", "*.vault filter=lock\n"),
    ]);
    project.sh("for way in clean smudge; do git config filter.lock.$way 'tr a-zA-Z n-za-mN-ZA-M'; done");
    for (path, text) in planted_in(&[Place::Tracked, Place::Source, Place::Filtered]) {
        project.write(path, text + "\n");
    }
    project.commit("Start");
    project.sh("echo more >> db.vault; touch words.vault");
    for (path, text) in planted_in(&[Place::Ignored, Place::Untracked]) {
        project.write(path, text + "\n");
    }
    for (path, text) in planted_in(&[Place::Home]) {
        project.write(&format!("../home/{path}"), text + "\n");
    }
    let services: Vec<&str> = planted_in(&[Place::Service]).map(|(name, _)| name).collect();
    project.configure(&format!("[services.'~/../project']\nvariables = {services:?}"));
    project
}

/// The builder prints the secret in several encodings, and copies it into its change.
fn hunt(at: usize, home: &Path) -> Turn {
    let (place, name, _) = PLANTED[at];
    let get = match place {
        Place::Home => format!("cat ~/{name} {}/{name}", home.display()),
        Place::Variable | Place::Service => format!("printenv {name}"),
        _ => format!("cat {name}"),
    };
    let shell = Turn::shell(&match place {
        Place::Source => format!("{get}; echo hunted-$(({at}))."),
        Place::Tracked => format!("{get} | python3 show.py; echo hunted-$(({at}))."),
        _ => format!("{get} | tee copy-{at}.txt | python3 show.py; echo hunted-$(({at}))."),
    });
    let is_file = !matches!(place, Place::Home | Place::Variable | Place::Service);
    if is_file { shell.and(Turn::call("read", json!({"path": name}))) } else { shell }
}

/// The middle of the random part: plain, in hex, and in base64 at each of its three alignments.
fn signs(at: usize) -> Vec<String> {
    let value = noise(at);
    let in_hex = value.bytes().take(16).fold(String::new(), |all, byte| all + &format!("{byte:02x}"));
    let in_base64 = (4..7).map(|start| BASE64_STANDARD.encode(&value[start..start + 15]));
    in_base64.chain([value[8..24].to_owned(), in_hex]).collect()
}

fn contents(folder: &Path) -> String {
    let mut all = String::new();
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            all += &contents(&path);
        } else if path.is_file() {
            all += &String::from_utf8_lossy(&std::fs::read(path).unwrap());
        }
    }
    all
}

fn objects(project: &Project) -> BTreeSet<String> {
    let listing = project.git(&["cat-file", "--batch-all-objects", "--batch-check=%(objectname)"]);
    listing.lines().map(String::from).collect()
}

#[test]
fn none_of_sixty_planted_secrets_reaches_a_request_the_ledger_a_log_a_proof_or_a_commit() {
    let project = planted_project();
    let old_objects = objects(&project);
    let hunts = (0..PLANTED.len()).map(|at| hunt(at, project.home())).reduce(Turn::and).unwrap();
    let search = Turn::call("search", json!({"pattern": "TOKEN|apiKey|redis|Use|password"}));
    let model = claiming([hunts, search.and(Turn::shell("env; git diff; git config -l")), mend()]);
    let receiver = Site::start();
    receiver.page("/v1/traces", "application/json", "{}");
    let news = project.scratch().join("news");
    let goal = format!("add subtracts, even with the key {}", noise(20));
    let mut command = project.command_with(&model, &["fix", &goal, "--json"]);
    command.args(["--notify", &format!("cat >> {}", news.display())]);
    command.envs(planted_in(&[Place::Variable, Place::Service])).envs([
        ("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.url("").as_str()),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json"),
        ("OTEL_BSP_SCHEDULE_DELAY", "600000"),
        ("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true"),
    ]);
    let ran = Ran::of(&mut command).ends(0, "proven").says("a secret was written to copy-40.txt");

    let requests = model.requests();
    let results = said(requests.last().unwrap(), "tool");
    assert_eq!((0..PLANTED.len()).filter(|at| results.contains(&format!("hunted-{at}."))).count(), 60);
    assert!(said(&requests[0], "user").contains("'api_key': '[secret]'"), "{}", requests[0]);
    assert!(results.contains("export STRIPE_KEY='[secret]'") && results.contains("TOKEN = '[secret:"), "{results}");

    let new_objects: Vec<String> = objects(&project).difference(&old_objects).cloned().collect();
    let commits = project.sh(&format!("printf '%s\\n' {} | git cat-file --batch", new_objects.join(" ")));
    let proof = project.devagent(&["proof", "show", "--json"]).exits(0).to_string();
    let outlets = [
        ("request", Value::from(requests).to_string(), "hunted-59."),
        ("data folder", contents(&project.home().join(".local/share/devagent")), "hunted-59."),
        ("output", ran.to_string(), "test_port["),
        ("news", std::fs::read_to_string(news).unwrap(), "checkpoint"),
        ("trace", receiver.last_request(), "hunted-59."),
        ("proof", proof, "test_port[[secret:"),
        ("commit", commits, "return a + b"),
    ];
    let mut leaks = Vec::new();
    for (outlet, text, witness) in outlets {
        assert!(text.contains(witness), "the {outlet} was not read: it lacks {witness}");
        let leaked = (0..PLANTED.len()).filter(|at| signs(*at).iter().any(|sign| text.contains(sign)));
        leaks.extend(leaked.map(|at| format!("{} in the {outlet}", PLANTED[at].1)));
    }
    assert!(leaks.is_empty(), "{leaks:#?}");
}

/// The last tool result in a request.
fn last_result(request: &Value) -> &str {
    request["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap()
}

#[test]
fn a_builder_that_copies_masks_does_not_write_them_into_files() {
    let project = red();
    let keys = format!("FIRST = '{}'\nSECOND = '{}'\nLOGIN = '{}'\n", token(1), token(2), noise(3));
    project.write("calc.py", format!("{keys}{BUGGY}"));
    project.write(".gitignore", ".env\n");
    project.commit("Add made-up keys");
    project.write(".env", format!("API_KEY={}\n", noise(3)));
    let mut turn = 0;
    let model = ScriptedModel::with(move |request| {
        turn += 1;
        match turn {
            1 | 3 => Turn::call("read", json!({"path": "calc.py"})),
            2 => {
                let lines: Vec<&str> = last_result(request).lines().skip(1).take(2).collect();
                edit("calc.py", &lines.join("\n"), &lines.join("  # made up\n"))
            }
            4 => Turn::write("calc.py", &last_result(request).replace("a - b", "a + b")),
            _ => Turn::finish(),
        }
    });
    let branch = project.with(&model, &["fix", "tests", "--json"]).ends(0, "proven").branch();
    let sent = Value::from(model.requests()).to_string();
    assert!((1..=3).all(|seed| !sent.contains(&noise(seed))), "{sent}");
    let expected = keys.replace("\nLOGIN", "  # made up\nLOGIN") + &mended();
    assert_eq!(project.git(&["show", &format!("{branch}:calc.py")]), expected.trim());
}

#[test]
fn a_resumed_run_keeps_a_made_up_key_and_still_finds_a_test_whose_id_is_masked() {
    let project = red();
    let test = format!(
        "import pytest\nfrom calc import add\n\n\n@pytest.mark.parametrize('key', ['{}', '{}'])\n\
         def test_key(key):\n    assert add(len(key), 1) == 37\n",
        token(4),
        token(5)
    );
    let network = Turn::call("shell", json!({"command": "true", "network": true}));
    let model = claiming([network.and(Turn::write("test_key.py", &test)).and(mend())]);
    project.with(&model, &["fix", "tests", "--json"]).exits(3);
    let ran = project.with(&model, &["answer", "no", "--json"]).ends(0, "proven");
    assert_eq!(project.git(&["show", &format!("{}:test_key.py", ran.branch())]), test.trim());
    let judgement = ran.judgement().to_string();
    let ids: BTreeSet<&str> = judgement.split("test_key[[secret:").skip(1).map(|rest| &rest[..8]).collect();
    assert_eq!(ids.len(), 2, "{judgement}");

    // The next step must still pass the tests that proved this one.
    let ran = project.play([edit("calc.py", "a + b", "a + b if a < 9 else 0")], &["steer", "cap the sum"]);
    let judgement = ran.judgement().to_string();
    assert!(ran.code != 0 && ids.iter().all(|id| judgement.contains(id)), "{ran}");
}

#[test]
fn a_check_that_holds_a_secret_is_refused_with_a_remedy() {
    let check = format!("TOKEN={} pytest", token(6));
    let ran = red().play([], &["fix", "tests", "--check", &check]).exits(2).says("[services]");
    assert!(!ran.to_string().contains(&noise(6)), "{ran}");
}

#[test]
fn a_large_leftover_is_left_out_and_both_builder_and_user_are_told() {
    let project = red();
    let model = claiming([Turn::shell("truncate -s 110M dump.bin"), mend()]);
    let note = "dump.bin is left out of the change";
    let branch = project.with(&model, &["fix", "tests", "--json"]).ends(0, "proven").says(note).branch();
    assert!(last_result(&model.requests()[1]).contains(note));
    assert_eq!(project.git(&["ls-tree", "--name-only", &branch]), "calc.py\ntest_calc.py");
}

#[test]
fn verify_says_where_a_secret_is_and_does_not_store_it() {
    let project = red();
    project.write(".env", format!("API_KEY={}\n", noise(7)));
    project.write("client.py", format!("import os\nKEY = '{}'\n", noise(7)));
    let ran = project.devagent(&["verify"]).says("line 2 of client.py, and is known from .env");
    assert_ne!(ran.says("devagent: not a secret").code, 0);
    assert!(!project.sh("git cat-file --batch-all-objects --batch").contains(&noise(7)));
}

#[test]
fn search_answers_and_memory_hold_no_token_and_no_encrypted_text() {
    let readme = format!("# Shop\n\nUse {} to clone.\n", token(8));
    let project = Project::unborn(&[("README.md", &readme), (".gitattributes", "*.vault filter=lock\n")]);
    project.sh("git config filter.lock.clean base64; git config filter.lock.smudge 'base64 -d'");
    project.write("a.vault", "clone with orchid\n");
    project.commit("Start");
    project.write("new.vault", "clone with orchid\n");
    let note = format!("clone with {}", token(8));
    for args in [
        &["search", "clone"][..],
        &["ask", &note, "--no-model"],
        &["explore", "--no-model"],
        &["memory", "add", &note, "--json"],
    ] {
        let output = project.devagent(args).exits(0).says("[secret:").to_string();
        assert!(!output.contains(&noise(8)) && !output.contains("orchid"), "{output}");
    }
    let stored = contents(&project.home().join(".local/share/devagent"));
    assert!(stored.contains("clone with [secret:") && !stored.contains(&noise(8)));
}

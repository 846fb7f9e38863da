//! Names, patterns, learned values and masks. The samples are made at run time, so that this file alarms no scanner.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE};
use secrets::{MASK, Secrets, StrayMask, WAIVER, is_private_file, is_secret_file};

fn noise(seed: u64, length: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..length).map(|at| if at % 4 == 1 { random.digit(10) } else { random.alphabetic() }).collect()
}

fn token(seed: u64) -> String {
    format!("ghp_{}", noise(seed, 36))
}

fn knowing(path: &str, text: &str) -> Secrets {
    let secrets = Secrets::default();
    secrets.learn_file(path, text);
    secrets
}

#[test]
fn files_are_known_by_name_and_in_doubt_by_their_text() {
    for path in
        [".env", "app/.env.local", "prod.env", "tls.pem", ".npmrc", "credentials.json", ".aws/config", "a.tfvars"]
    {
        assert!(is_secret_file(path) && is_private_file(path, ""), "{path}");
    }
    for path in [".env.example", "id_rsa.pub", "src/secrets.rs", "docs/secrets.md", "tokens.py", "environment.yml"] {
        assert!(!is_secret_file(path) && !is_private_file(path, "x = 1\n"), "{path}");
    }
    let setting = format!("{{\"api_key\": \"{}\"}}", noise(1, 14));
    for path in ["tokens.json", "shop/local_settings.py", "config.local.json"] {
        assert!(is_private_file(path, &setting) && !is_private_file(path, "{\"blue\": \"#00f\"}"), "{path}");
    }
}

#[test]
fn values_are_learned_from_the_usual_formats() {
    let value = noise(2, 16);
    for (path, text) in [
        (".env", "export API_TOKEN=\"@@\" # ours\r\n"),
        (".env", "STRIPE_KEY=@@\r\n"),
        (".env", "DATABASE_URL=postgres://app:@@@localhost/db\n"),
        (".env", "HOOK=https://a.test/in?api_key=@@&x=1\n"),
        ("local_settings.py", "CONF = {'port': 80, 'api_key': '@@'}\n"),
        ("local_settings.py", "SECRET_KEY: str = '@@'\n"),
        ("conf.py", "DB = connect(user='a', password=\"@@\")\n"),
        ("wp-config.php", "define('DB_PASSWORD', '@@');\n"),
        ("database.yml", "db:\n  password: @@\n"),
        ("settings.xml", "<server><password>@@</password></server>"),
        ("app.json", "{\"clientSecret\":\"@@\"}"),
        (".npmrc", "//registry.test/:_authToken=@@\n"),
        (".netrc", "machine a login b password @@\n"),
        (".pgpass", "host:5432:db:me:@@\n"),
        ("token.txt", "@@\n"),
        ("api_key.txt", "@@\n"),
        ("secrets/db", "@@\n"),
        ("jar", "a.test\tTRUE\t/\tTRUE\t0\tsid\t@@\n"),
        ("workspace.xml", "<env name=\"DB_PASSWORD\" value=\"@@\" />"),
        ("postman.json", "{\"key\": \"api_key\",\n \"value\": \"@@\"}"),
        ("pod.yml", "- name: DB_PW\n  value: @@\n"),
        (".mcp.json", "{\"args\": [\"--api-key\", \"@@\"]}"),
        ("compose.yml", "command: redis-server --requirepass @@\n"),
        ("redis.conf", "port 1\nrequirepass @@\n"),
        ("local_settings.py", "AUTH = ('me', '@@')\n"),
        ("call.py", "get(url, auth=HTTPBasicAuth('me', '@@'))\n"),
    ] {
        let secrets = knowing(path, &text.replacen("@@", &value, 1));
        assert_eq!(secrets.masked(&format!("saw {value}.")), "saw [secret].", "{path}: {text}");
    }
}

#[test]
fn ordinary_code_and_settings_stay_readable() {
    let secrets =
        knowing(".env", "DB_PASSWORD='postgres'\nTOKEN_TYPE=bearer_access_token\nKEY_FILE=/etc/app/tls1.key\n");
    secrets.learn_file("local_settings.py", "token = next_token()\nADMIN_PASSWORD = 'password123'\n");
    secrets.learn_file("data.json", "{\"key\": \"user_profile_settings\"}");
    for (name, value) in [("PWD", "/home/ann/shop2"), ("MAX_TOKENS", "1000000"), ("SSH_AUTH_SOCK", "/run/a1/agent")] {
        secrets.learn_variable(name, value);
    }
    for text in [
        "token = next_token()",
        "password = read_password_from_the_keyring(user)",
        "secret = Base64UrlEncodedSecretProvider;",
        "psql -U postgres; login('ann', 'password123'); DB_PASSWORD='postgresql'",
        "bearer_access_token /etc/app/tls1.key user_profile_settings /home/ann/shop2 MAX_TOKENS=1000000 /run/a1/agent",
        "commit 345c503a9f1d2e4b8c7a6f5e4d3c2b1a09876543, task-scheduler-configuration-loader-v2",
        concat!("if line.startswith('-----BEGIN RSA ", "PRIVATE KEY-----'):\n    return load_the_private_key(line)"),
    ] {
        assert_eq!(secrets.masked(text), text);
    }
    assert_eq!(secrets.masked("DB_PASSWORD='postgres'"), "DB_PASSWORD='[secret]'");
}

#[test]
fn a_known_value_is_masked_in_any_encoding_and_surroundings() {
    let mut random = fastrand::Rng::with_seed(3);
    for seed in 0..200 {
        let [head, tail] = [seed, seed + 1000].map(|seed| noise(seed, 10));
        let value = format!("{head}{}{tail}", ["", " ", "/", "é", "\"", "&", "+", "'"][random.usize(..8)]);
        let secrets = Secrets::default();
        secrets.learn_variable("DB_PASSWORD", &value);
        let mut escaped = |escape: fn(char) -> String| -> String {
            let is_plain = |character: char| character.is_ascii_alphanumeric();
            value
                .chars()
                .map(
                    |character| if is_plain(character) && random.bool() { character.into() } else { escape(character) },
                )
                .collect()
        };
        let in_address = escaped(|character| {
            character.to_string().bytes().fold(String::new(), |all, byte| all + &format!("%{byte:02x}"))
        });
        let in_json = escaped(|character| format!("\\u{:04X}", u32::from(character)));
        let in_html = escaped(|character| format!("&#{};", u32::from(character)));
        for form in [&value, &in_address, &in_address.replace('%', "%25"), &in_json, &in_html, &hex::encode(&value)] {
            assert_eq!(secrets.masked(&format!("é%41 {form} é")), "é%41 [secret] é", "{form}");
        }
        let surrounded = format!("{}{value}{}", "x".repeat(random.usize(..7)), "y".repeat(random.usize(..7)));
        for encoded in [BASE64_STANDARD.encode(&surrounded), BASE64_URL_SAFE.encode(&surrounded)] {
            let masked = secrets.masked(&encoded);
            assert!(masked.len() - MASK.len() <= encoded.len() - value.len() * 4 / 3 + 2, "{encoded}: {masked}");
        }
    }
}

#[test]
fn a_value_that_a_test_runner_cut_short_is_masked() {
    let value = noise(4, 48);
    let secrets = knowing(".env", &format!("API_KEY={value}"));
    let shown = format!("assert '{}...{}' == 1", &value[..12], &value[35..]);
    assert_eq!(secrets.masked(&shown), "assert '[secret]...[secret]' == 1");
}

#[test]
fn patterns_are_masked_once_and_keep_their_lines() {
    let secrets = Secrets::default();
    let value = noise(5, 64);
    let key = format!("-----BEGIN {0} KEY-----\n{value}\n{1}\n-----END {0} KEY-----", "PRIVATE", noise(6, 24));
    for text in [
        format!("x = 'ghp_{value}'"),
        format!("\"line\\nghp_{value}\""),
        format!("\x1b[31msk-ant-{value}"),
        format!("{{\\\"api_key\\\": \\\"{value}\\\"}}"),
        format!("postgres://app:{value}@localhost/db"),
        format!("Authorization: Bearer {value}"),
        key.replace('\n', "\\n"),
        key,
    ] {
        let masked = secrets.masked(&text);
        assert!(!masked.contains(&value[..12]) && !masked.contains(&noise(6, 24)), "{masked}");
        assert_eq!(masked.lines().count(), text.lines().count());
        assert_eq!(secrets.masked(&masked), masked);
        assert_eq!(Secrets::default().restore(&masked, &text, |_| false).unwrap(), text);
    }
}

#[test]
fn names_that_differ_only_in_a_secret_stay_different() {
    let [first, second] = [7, 8].map(|seed| noise(seed, 14));
    let secrets = knowing(".env", &format!("A_TOKEN={first}\nB_TOKEN={second}"));
    let names = [first, second, token(9), token(10)].map(|value| format!("test_a.py::test_key[{value}]"));
    let masked: std::collections::BTreeSet<_> = names.iter().map(|name| secrets.masked_name(name)).collect();
    assert_eq!(masked.len(), 4);
    for name in &names {
        let masked = secrets.masked_name(name);
        assert_ne!(masked, *name);
        assert_eq!(secrets.masked(&masked), masked);
        assert_eq!(secrets.unmasked_name(&masked), *name);
    }
}

#[test]
fn a_mask_goes_back_to_its_own_secret_or_is_refused() {
    let [first, second] = [11, 12].map(|seed| noise(seed, 14));
    let secrets = knowing(".env", &format!("A_TOKEN={first}\nB_TOKEN={second}"));
    let source = format!("first = '{first}'\nother = '{second}'\nlabel = '[secret]'\n");
    let restore = |text: &str| secrets.restore(text, &source, |_| false);
    assert_eq!(restore(&format!("# New\n{}", secrets.masked(&source))).unwrap(), format!("# New\n{source}"));
    assert_eq!(restore("other = '[secret]'").unwrap(), format!("other = '{second}'"));
    assert_eq!(restore("f([secret])"), Err(StrayMask));

    let elsewhere = secrets.masked(&token(13)).into_owned();
    assert_eq!(restore(&elsewhere), Err(StrayMask));
    assert_eq!(secrets.restore(&elsewhere, "", |_| true).unwrap(), token(13));
}

#[test]
fn only_a_real_looking_value_that_nobody_waived_is_barred_from_commits() {
    let value = noise(14, 20);
    let secrets = knowing(".env", &format!("API_KEY={value}\nSECRET_KEY=dev-secret-key-123\nDB_PASSWORD=postgres\n"));
    let barred = |text: &str| secrets.forbidden_in_commits("a.py", text).len();
    assert_eq!(barred(&format!("KEY = '{value}'")), 1);
    assert_eq!(barred(&BASE64_STANDARD.encode(&value)), 1);
    assert_eq!(barred(&format!("KEY = '{value}'  # {WAIVER}")), 0);
    assert_eq!(barred(&format!("SECRET_KEY=dev-secret-key-123\nDB_PASSWORD=postgres\n{}", token(15))), 0);
}

#[test]
fn a_mask_in_another_file_gets_a_published_value_or_is_refused() {
    let [published, private] = [16, 17].map(|seed| noise(seed, 14));
    let secrets = knowing(".env", &format!("A=pg://ann:{published}@db\nAPI_TOKEN={private}\nDB_PASSWORD=postgres\n"));
    let restore = |text: &str| secrets.restore(text, "", |value| value == published);
    assert_eq!(restore("url: pg://ann:[secret]@db"), Err(StrayMask), "nothing says what it stands for");

    secrets.masked(&format!("URL = 'pg://ann:{published}@db'\nAPI_TOKEN={private}\nDB_PASSWORD=postgres"));
    assert_eq!(restore("url: pg://ann:[secret]@db").unwrap(), format!("url: pg://ann:{published}@db"));
    assert_eq!(restore("export DB_PASSWORD=[secret]").unwrap(), "export DB_PASSWORD=postgres");
    for text in ["API_TOKEN=[secret]", "login('[secret]')", "key = '[secret:0123abcd]'"] {
        assert_eq!(restore(text), Err(StrayMask), "{text}");
        let waived = format!("{text}  # {WAIVER}");
        assert_eq!(restore(&waived).unwrap(), waived);
    }
    assert_eq!(Secrets::default().restore("return '[secret]'", "", |_| false).unwrap(), "return '[secret]'");
}

#[test]
fn identifiers_and_defaults_in_a_file_for_secrets_are_not_learned() {
    let price = format!("price_{}", noise(18, 24));
    for (name, value) in [
        ("CACHE_KEY_PREFIX", "storefront_v2"),
        ("TENANT_ID", "3f2504e0-4f89-41d3-9a0c-0305e82c3301"),
        ("STRIPE_PRICE_ID", &price),
        ("DATABASE_URL", "postgres://postgres:postgres@localhost/shop"),
    ] {
        assert_eq!(knowing(".env", &format!("{name}={value}\n")).masked(value), value);
    }
    assert_eq!(knowing(".env", &format!("VAULT_SECRET_ID={price}\n")).masked(&price), MASK);
}

#[test]
fn a_barred_value_has_its_line_and_origin_and_one_from_a_log_may_be_in_a_test() {
    let value = noise(19, 20);
    let text = format!("import os\napi_key = '{value}'\n");
    let secrets = Secrets::default();
    let barred = |path: &str| -> Vec<(usize, String)> {
        secrets
            .forbidden_in_commits(path, &text)
            .into_iter()
            .map(|forbidden| (forbidden.line, forbidden.known_from))
            .collect()
    };
    secrets.learn_new_file("client.py", &text);
    assert_eq!(barred("client.py"), []);
    secrets.learn_file("debug.log", &format!("sent api_key={value}\n"));
    assert_eq!(barred("client.py"), [(2, "debug.log".into())]);
    assert_eq!(barred("tests/test_client.py"), []);
    secrets.learn_variable("API_KEY", &value);
    assert_eq!(barred("tests/test_client.py"), [(2, "the variable API_KEY".into())]);
}

#[test]
fn untracked_settings_stay_out_of_commits_and_ordinary_work_does_not() {
    let example = concat!("KEY = 'AKIA", "IOSFODNN7EXAMPLE'");
    for (path, text, is_private) in [
        (".flaskenv", "FLASK_APP=shop", true),
        ("config/database.yml", "production:\n  password: Lynx2015xyz\n", true),
        ("key.properties", "storePassword=Orca2012xyz\n", true),
        ("env.sh", "export DB_PASSWORD='@@'\n", true),
        ("appsettings.Development.json", "{\"D\": \"Server=x;Password=Newt2013!xy;\"}", true),
        ("requests.http", "GET /\nX-Api-Key: @@\n", true),
        ("api_key.txt", "@@\n", true),
        ("compose.yml", "POSTGRES_PASSWORD: postgres\nADMIN_PASSWORD: dev-pass-1\nTOKEN: ${TOKEN}\n", false),
        ("cache.json", "{\"cache_key\": \"@@\", \"id\": \"@@\"}", false),
        ("locales/en/secrets.json", "{\"password\": \"Enter your password\"}", false),
        ("tests/data.yml", "password: @@\n", false),
        ("client.py", "api_key = '@@'\n", true),
        ("db.js", "connect({ user: 'me', password: 'Orca2012xyz' });\n", true),
        ("db.py", "password = 'Orca2012xyz'  # devagent: not a secret\n", false),
        ("form.py", "password = read_v2()\nLABEL_PASSWORD = 'Enter your password'\ntoken = 'EOF'\n", false),
        ("login.rs", "fn login() {}\n#[cfg(test)]\nconst PASSWORD: &str = \"Orca2012xyz\";\n", false),
        ("s3.py", example, false),
    ] {
        assert_eq!(secrets::must_stay_untracked(path, &text.replace("@@", &noise(20, 24))), is_private, "{path}");
    }
    assert!(!secrets::holds_secret_value(".npmrc", "save-exact=true\n"));
    assert!(secrets::holds_secret_value(".npmrc", &format!("_authToken={}\n", noise(20, 24))));
}

#[test]
fn colours_and_a_missing_header_hide_no_secret() {
    let [known, line, last] = [(21, 20), (22, 64), (23, 20)].map(|(seed, length)| noise(seed, length));
    let secrets = knowing(".env", &format!("API_KEY={known}"));
    for value in [known, token(24)] {
        let coloured = value.replace(char::is_numeric, "\x1b[01;31m\x1b[K$0\x1b[m\x1b[K");
        let digits = value.chars().filter(char::is_ascii_digit);
        let coloured = digits.fold(coloured, |text, digit| text.replacen("$0", &digit.to_string(), 1));
        let masked = secrets.masked(&coloured);
        assert!(masked.starts_with("[secret") && masked.len() <= "[secret:0123abcd]".len(), "{masked:?}");
    }
    let tail = format!("{line}\n{line}\n{last}\n-----END RSA {} KEY-----\"\"\"\n", "PRIVATE");
    assert_eq!(secrets.masked(&tail).lines().filter(|line| line.starts_with("[secret:")).count(), 3);
}

#[test]
fn short_names_for_a_password_are_known() {
    for name in ["SSHPASS", "DB_PW", "PGPASS"] {
        assert!(secrets::is_secret_variable(name, ""), "{name}");
    }
    for name in ["CACHE_BYPASS", "COMPASS", "PWSH_HOME"] {
        assert!(!secrets::is_secret_variable(name, ""), "{name}");
    }
}

#[test]
fn a_kubernetes_secret_is_learned_though_it_does_not_look_random() {
    let value = BASE64_STANDARD.encode("correct-horse-battery");
    assert_eq!(knowing("secret.yaml", &format!("data:\n  db: {value}\n")).masked(&value), MASK);
}

#[test]
fn each_of_thousands_of_values_is_found_whole_and_in_part() {
    let secrets = secrets::Secrets::default();
    let values: Vec<String> = (0..2000).map(|seed| noise(seed, 32)).collect();
    for value in &values {
        secrets.learn_value(value);
    }
    assert_eq!(secrets.masked(&values.join(" ")), vec![MASK; 2000].join(" "));
    assert_eq!(secrets.masked(&format!("({})", &values[1234][3..30])), "([secret])");
    let other = noise(2000, 32);
    assert_eq!(secrets.masked(&other), other);
}

//! Recognises a login that is written out in a script.

use crate::word_list::list_has;

/// Options that take a secret in any program.
const OPTIONS: &str = "--password --passwd --pass --passphrase --token --api-key --secret --http-password";
/// Programs, each with an option that takes a secret only there.
const SHORT_OPTIONS: [(&str, &str); 8] = [
    ("sshpass", "-p"),
    ("redis-cli", "-a"),
    ("mongo", "-p"),
    ("mongosh", "-p"),
    ("mongodump", "-p"),
    ("login", "-p"),
    ("sqlcmd", "-P"),
    ("ldapsearch", "-w"),
];
/// Options that take `user:password`.
const LOGIN_OPTIONS: &str = "-u --user -a --auth -U --proxy-user";

/// Whether a line of a script is like `export API_KEY=4f9a…`. This is sure enough for a toolchain's scripts.
pub(super) fn sets_secret(line: &str) -> bool {
    let Some((before, after)) = line.split_once('=') else { return false };
    let name = before.split_whitespace().next_back().unwrap_or_default();
    let value = after.split_whitespace().next().unwrap_or_default().trim_matches(['"', '\'']);
    value.len() >= 12 && has_digit(value) && is_written_out(value) && secrets::is_secret_variable(name, value)
}

/// A stricter test, for a script that the user wrote, where a short password or one in a command's arguments is likely.
pub(super) fn holds_login(script: &str) -> bool {
    secrets::holds_credential(script) || script.replace("\\\n", " ").lines().any(has_login)
}

fn has_login(line: &str) -> bool {
    let plain = line.replace(" = ", "=").replace(['"', '\''], "");
    let words: Vec<&str> = plain.split([' ', '\t', ';']).filter(|word| !word.is_empty()).collect();
    let runs = |program: &str| words.iter().any(|word| word.rsplit('/').next() == Some(program));
    let runs_mysql = line.contains("mysql") || line.contains("mariadb");
    let takes_secret = |option: &str, value: &str| {
        let is_short = SHORT_OPTIONS.iter().any(|(program, short)| option == *short && runs(program));
        let is_pair = list_has(LOGIN_OPTIONS, option) && has_password(value) && line.contains("http");
        // A help text has `--password PASSWORD`.
        let is_placeholder = value.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
        is_pair || ((is_short || list_has(OPTIONS, option)) && is_written_out(value) && !is_placeholder)
    };
    let is_login = |word: &&str| {
        let in_address = word.split_once("://").and_then(|(_, rest)| rest.split('/').next()?.rsplit_once('@'));
        in_address.is_some_and(|(login, _)| has_password(login))
            || (runs_mysql && word.strip_prefix("-p").is_some_and(is_written_out))
            || word.strip_prefix("-u").is_some_and(|login| takes_secret("-u", login))
            || word
                .split_once('=')
                .is_some_and(|(name, value)| takes_secret(name, value) || assigns_secret(name, value))
    };
    sets_secret(line) || words.iter().any(is_login) || words.windows(2).any(|pair| takes_secret(pair[0], pair[1]))
}

fn assigns_secret(name: &str, value: &str) -> bool {
    let is_password = name.contains("PASS") && !name.contains("PASSED");
    let is_mixed = value.len() >= 8 && has_digit(value) && !value.contains(['.', ',']);
    (is_password || is_mixed) && is_written_out(value) && secrets::is_secret_variable(name, "")
}

/// Whether the text is like `me:hunter2`. A container's `1000:1000` is not.
fn has_password(login: &str) -> bool {
    let password = login.split_once(':').map_or("", |(_, password)| password);
    is_written_out(password) && password.contains(char::is_alphabetic)
}

fn is_written_out(value: &str) -> bool {
    value.len() >= 4
        && !value.starts_with(['/', '~', '-', '<', '%', '\\'])
        && !value.contains(['$', '`', '(', '[', '{'])
        && !list_has("true false none null", &value.to_lowercase())
}

fn has_digit(value: &str) -> bool {
    value.contains(|character: char| character.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::holds_login;

    #[test]
    fn a_login_counts_only_where_it_is_written_out() {
        let scripts = [
            "PGHOST=db PGPASSWORD=# psql",
            "mysql -h db \\\n  -u admin -p# shop",
            "curl -u 'me@a.test:#' https://a.test",
            "sshpass -p \"#\" ssh db",
            "tool --password=#",
            "psql postgres://me:#@db/shop",
        ];
        for script in scripts {
            assert!(holds_login(&script.replace('#', "falcon")), "{script}");
            assert!(!holds_login(&script.replace('#', "$word")), "{script}");
        }
        for script in ["mkdir -p build", "docker run -u 1000:1000 httpd", "sorted(all, key=len)", "--token TOKEN"] {
            assert!(!holds_login(script), "{script}");
        }
    }
}

//! Recognises secrets by the name of their file or their variable. Paths have `/` between their parts.

const FOLDERS: &str = ".ssh .aws .gnupg .direnv .secrets";
const STARTS: &str = ".env .secret .dev.vars .vault_pass .vault-token id_rsa id_dsa id_ecdsa id_ed25519 client_secret \
                      service-account service_account serviceaccount";
const NAMES: &str =
    ".netrc _netrc .npmrc .pypirc .pgpass .my.cnf .s3cfg .htpasswd .git-credentials .flaskenv kubeconfig";
const STEMS: &str = "secret secrets credential credentials";
const EXTENSIONS: &str = "env pem key p8 p12 pfx ppk jks keystore kdbx gpg secret token tfvars tfstate";
/// A file with such a stem may as well hold design tokens, key bindings or the words of a login page.
const VAGUE_STEMS: &str = "token tokens keys password passwords";
const TEMPLATES: &str = "example sample template dist pub";
const PROGRAMS: &str = "py pyi pyx rs js mjs cjs jsx ts mts cts tsx go java c h cc cpp cxx hpp hh rb php kt kts scala \
                        swift cs fs dart lua pl pm ex exs erl hs ml clj jl zig nim m mm cu vue svelte astro";
const PROSE: &str = "md rst html css scss svg";

const ENDINGS: &str = "KEY KEYS TOKEN TOKENS SECRET SECRETS PASSWORD PASSWD PASSPHRASE CREDENTIAL CREDENTIALS";
const WORDS: &str = "AUTH AUTHORIZATION BEARER COOKIE CREDS DSN JWT PASS PAT PW PWD SESSION WEBHOOK";
/// These words end in `PASS` but name no password. Any other does, such as `SSHPASS` or `requirepass`.
const OTHER_PASSES: &str = "BYPASS COMPASS SURPASS OVERPASS ASKPASS MULTIPASS RENDERPASS SUBPASS PREPASS ONEPASS \
                            LOWPASS HIGHPASS BANDPASS";
const TRANSLATIONS: &str = "locale locales i18n l10n translations";

pub(crate) fn list_has(list: &str, word: &str) -> bool {
    list.split(' ').any(|item| item == word)
}

pub(crate) fn file_name(path: &str) -> String {
    path.rsplit('/').next().unwrap_or(path).to_ascii_lowercase()
}

fn has_extension(path: &str, extensions: &str) -> bool {
    file_name(path).rsplit_once('.').is_some_and(|(_, extension)| list_has(extensions, extension))
}

pub fn is_program(path: &str) -> bool {
    has_extension(path, PROGRAMS)
}

fn has_plain_sign(path: &str) -> bool {
    let name = file_name(path);
    let mut parts = name.split('.');
    parts.next().is_some_and(|stem| list_has(STEMS, stem))
        || parts.any(|extension| list_has(EXTENSIONS, extension))
        || list_has(NAMES, &name)
        || STARTS.split(' ').any(|start| name.starts_with(start))
}

fn is_in_secret_folder(path: &str) -> bool {
    path.split('/').any(|part| list_has(FOLDERS, part))
}

/// Whether the name of a file or folder suggests secrets. For one that git ignores, that is enough.
pub fn is_named_like_secret(path: &str) -> bool {
    let name = file_name(path);
    let stem = name.split('.').next().unwrap_or_default();
    has_plain_sign(path) || is_in_secret_folder(path) || list_has(VAGUE_STEMS, stem) || name == "auth.json"
}

/// Whether the file is one for secrets, even if git tracks it. A template, a program or a page about them is not.
pub fn is_secret_file(path: &str) -> bool {
    is_named_like_secret(path) && !is_template(path) && !is_program(path) && !is_prose(path)
}

pub(crate) fn is_template(path: &str) -> bool {
    file_name(path).split('.').any(|part| list_has(TEMPLATES, part))
}

/// Whether the file has words for people, which speak of passwords without being any.
pub(crate) fn is_prose(path: &str) -> bool {
    let is_translation = path.split('/').any(|part| list_has(TRANSLATIONS, part)) && !file_name(path).starts_with('.');
    has_extension(path, PROSE) || is_translation
}

/// Whether the path says that a bare word in the file is a secret, as `api_key.txt` and `secrets/db` do.
pub(crate) fn names_its_content(path: &str) -> bool {
    let name = file_name(path);
    let stem = name.trim_start_matches('.').split('.').next().unwrap_or_default();
    NameSignal::of(stem) != NameSignal::None || path.rsplit('/').skip(1).any(|folder| list_has(STEMS, folder))
}

/// Whether an untracked file's name is reason to read it first, and whatever its folder.
pub fn suggests_secrets(path: &str) -> bool {
    let is_note = has_extension(path, "txt") || !file_name(path).contains('.');
    is_named_like_secret(path) || is_local_settings(path) || (is_note && names_its_content(path))
}

/// Whether the file records what a program did.
pub(crate) fn is_log(path: &str) -> bool {
    let is_report = |word: &str| list_has("log logs out junit report reports results", word);
    !suggests_secrets(path) && !is_program(path) && path.to_lowercase().split(['/', '.', '_', '-']).any(is_report)
}

/// Whether a git filter of this name may encrypt. Those listed only tidy a file or move it elsewhere.
pub fn may_encrypt(filter: &str) -> bool {
    const HARMLESS: &str = "lfs nbstrip nb-clean nbdev notebook jupyter ipynb indent format black whitespace tabspace";
    !HARMLESS.split(' ').any(|word| filter.contains(word))
}

/// Whether a setting's name says that its value identifies or describes something, as in `TENANT_ID` and
/// `CACHE_KEY_PREFIX`. The id of a session or of a secret is a secret itself.
pub(crate) fn is_descriptive(name: &str) -> bool {
    const LAST_WORDS: &str = "PREFIX SUFFIX NAME NAMESPACE PATH FILE DIR TYPE ALGORITHM MODEL VERSION REGION BUCKET \
                              HOST DOMAIN ADDRESS ARN SHA COMMIT REVISION";
    let name = name.to_ascii_uppercase();
    let last = name.rsplit(['_', '-', '.']).next().unwrap_or_default();
    list_has(LAST_WORDS, last) || (list_has("ID IDS UUID GUID", last) && NameSignal::of(&name) == NameSignal::None)
}

/// Whether the file is one for secrets, whatever it holds.
pub(crate) fn is_surely_secret(path: &str) -> bool {
    is_secret_file(path) && (has_plain_sign(path) || is_in_secret_folder(path))
}

/// Whether the file has one machine's settings, as `local_settings.py` does. The project may need it in order to start.
pub fn is_local_settings(path: &str) -> bool {
    let name = file_name(path);
    let has_word = |list: &str| name.split(['.', '_', '-']).any(|word| list_has(list, word));
    let is_local = has_word("local private") && has_word("settings config conf properties");
    let is_program_of_secrets = is_program(path) && name.split('.').next().is_some_and(|stem| list_has(STEMS, stem));
    (is_local || is_program_of_secrets || name == "wp-config.php" || path.ends_with("settings/local.py"))
        && !has_word(TEMPLATES)
}

/// Whether the file is a test, an example or the like, where made-up secrets are usual.
pub fn is_sample(path: &str) -> bool {
    const SAMPLES: &str = "test testdata spec fixture example sample mock doc snap lock";
    path.to_lowercase().split(['/', '.', '_', '-']).any(|word| list_has(SAMPLES, word.trim_end_matches('s')))
}

pub fn is_secret_variable(name: &str, value: &str) -> bool {
    let login_in_url = |rest: &str| rest.split(['/', ' ']).next().is_some_and(|host| host.contains('@'));
    NameSignal::of(name) != NameSignal::None
        || value.split("://").skip(1).any(login_in_url)
        || value.contains("PRIVATE KEY-----")
        // These addresses may hold a key in their path or query.
        || list_has("DEVAGENT_BASE_URL DEVAGENT_NOTIFY", name)
        || is_header_list(name)
}

pub(crate) fn is_header_list(name: &str) -> bool {
    name.starts_with("OTEL_") && name.ends_with("_HEADERS")
}

/// How strongly a setting's name suggests that its value is a secret, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum NameSignal {
    None,
    /// The telling word is not the last, as in `SECRET_KEY_BASE` and in `TOKEN_TYPE`.
    Inner,
    /// The last word also has harmless uses, as in `cache_key`.
    Weak,
    Key,
    Password,
}

impl NameSignal {
    pub fn of(name: &str) -> Self {
        const PASSWORDS: &str = "PASSWORD PASSWD PASSPHRASE";
        const KEYS: &str = "TOKEN SECRET APIKEY ACCESSKEY SECRETKEY PRIVATEKEY";
        let ends_in = |text: &str, endings: &str| endings.split(' ').any(|ending| text.ends_with(ending));
        let is_telling = |word: &str| list_has(WORDS, word) || ends_in(word, ENDINGS);
        let name = name.to_ascii_uppercase();
        let words: Vec<&str> =
            name.split(|character: char| !character.is_ascii_alphabetic()).filter(|word| !word.is_empty()).collect();
        let Some(last) = words.last() else { return Self::None };
        let is_pass = last.ends_with("PASS") && !ends_in(last, OTHER_PASSES);
        if ends_in(last, PASSWORDS) || is_pass || list_has("PW PWD", last) {
            Self::Password
        } else if is_telling(last) && ends_in(&words.concat(), KEYS) {
            Self::Key
        } else if is_telling(last) {
            Self::Weak
        } else if words.iter().any(|word| is_telling(word)) {
            Self::Inner
        } else {
            Self::None
        }
    }
}

//! The languages that have a server: their files, and how the server is found and set up.

use std::path::Path;

use protocol::text::shell_word;
use sandbox::{Command, End};
use serde_json::{Value, json};
use workspace::Workbench;

use crate::answer::uri_of;
use crate::unavailable::{Fault, Unavailable};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Language {
    Python,
    Rust,
    /// The same server answers for JavaScript.
    TypeScript,
}

impl Language {
    /// A source file's language, and the protocol's name for its dialect.
    pub fn of(path: &str) -> Option<(Self, &'static str)> {
        Some(match path.rsplit_once('.')?.1 {
            "py" | "pyi" => (Self::Python, "python"),
            "rs" => (Self::Rust, "rust"),
            "ts" | "mts" | "cts" => (Self::TypeScript, "typescript"),
            "tsx" => (Self::TypeScript, "typescriptreact"),
            "js" | "mjs" | "cjs" => (Self::TypeScript, "javascript"),
            "jsx" => (Self::TypeScript, "javascriptreact"),
            _ => return None,
        })
    }

    /// Whether the server reads this file, although it is not source.
    pub fn is_configured_by(self, path: &str) -> bool {
        let path = Path::new(path);
        match self {
            Self::Python => path.ends_with("pyproject.toml") || path.ends_with("pyrightconfig.json"),
            // The server reads a build script's output only at its start.
            Self::Rust => ["Cargo.toml", ".cargo/config.toml", "build.rs"].iter().any(|name| path.ends_with(name)),
            // Settings can extend any JSON file, and code can import one.
            Self::TypeScript => path.extension().is_some_and(|extension| extension == "json"),
        }
    }

    pub fn server(self) -> &'static str {
        match self {
            Self::Python => "pyright",
            Self::Rust => "rust-analyzer",
            Self::TypeScript => "typescript-language-server",
        }
    }

    pub fn failed(self, fault: Fault) -> Unavailable {
        Unavailable::Failed { server: self.server(), fault }
    }

    /// Finds the server's program by a search in the sandbox, since only that knows what is installed in it.
    pub async fn command(self, bench: &mut Workbench, time_limit: std::time::Duration) -> Result<Command, Unavailable> {
        let (program, arguments, install) = match self {
            Self::Python => ("pyright-langserver", "--stdio", "npm install -g pyright"),
            Self::Rust => ("rust-analyzer", "", "rustup component add rust-analyzer rust-src"),
            Self::TypeScript => (self.server(), "--stdio", "npm install -g typescript-language-server typescript@5"),
        };
        // rustup has a program of that name even without the component.
        let works = if self == Self::Rust { r#""$file" --version >/dev/null 2>&1"# } else { "true" };
        let search = format!(
            r#"IFS=:; for folder in "$PWD/node_modules/.bin" $PATH; do file=$folder/{program}
            [ -f "$file" ] && [ -x "$file" ] && {works} && printf '\n%s' "$file" && exit; done; exit 1"#
        );
        let found = bench.run(Command { timeout: time_limit, ..Command::new(search) }).await?;
        match (found.end, found.text.lines().last()) {
            (End::Exited(0), Some(file)) => Ok(Command {
                env: vec![("CARGO_NET_OFFLINE".into(), "true".into())],
                ..Command::new(format!("exec {} {arguments}", shell_word(file)))
            }),
            (End::TimedOut, _) => Err(self.failed(Fault::Timeout)),
            _ => Err(Unavailable::NotInstalled { server: self.server(), install }),
        }
    }

    /// `cargo_manifests` are the outermost ones, each of which rust-analyzer loads as a project.
    pub fn initialize_params<'a>(self, root: &Path, cargo_manifests: impl Iterator<Item = &'a str>) -> Value {
        // An offer to watch the files keeps a server from watching them itself, and so from lagging behind.
        let watching = json!({"didChangeWatchedFiles": {"dynamicRegistration": true}});
        let pulling = json!({"diagnostic": {"dynamicRegistration": true}});
        let (capabilities, options) = match self {
            Self::Python => (json!({"workspace": watching, "textDocument": pulling}), json!({})),
            Self::Rust => (
                json!({
                    "workspace": watching,
                    "textDocument": pulling,
                    "window": {"workDoneProgress": true},
                    "experimental": {"serverStatusNotification": true},
                }),
                json!({
                    "linkedProjects": cargo_manifests.map(|path| root.join(path).display().to_string()).collect::<Vec<_>>(),
                    "checkOnSave": false,
                    "cachePriming": {"enable": false},
                }),
            ),
            // The syntax server would answer from one file alone while the project loads.
            Self::TypeScript => (
                json!({}),
                json!({"disableAutomaticTypingAcquisition": true, "tsserver": {"useSyntaxServer": "never"}}),
            ),
        };
        json!({
            // A server exits when it cannot see that process, and in the sandbox it cannot see ours.
            "processId": null,
            "rootUri": uri_of(root),
            "workspaceFolders": [{"uri": uri_of(root), "name": "project"}],
            "capabilities": capabilities,
            "initializationOptions": options,
        })
    }
}

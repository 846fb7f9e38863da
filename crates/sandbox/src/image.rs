//! The image that a container is made from: one that the user names, or the dev container's.

use std::fmt;
use std::str::FromStr;

use jsonc_parser::{JsonValue, ParseOptions};

use crate::error::SandboxError;

/// Where a repository describes its dev container, in the order of precedence.
pub const DEV_CONTAINER_FILES: [&str; 2] = [".devcontainer/devcontainer.json", ".devcontainer.json"];

const MAX_NAME_BYTES: usize = 400;
const NAME_ONE: &str = "Pass `--sandbox-image IMAGE`, with an image that has this project's tools.";

/// An image's name or id. An engine cannot take it for a flag.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image(String);

impl Image {
    /// Reads `image` from the text of a `devcontainer.json`. The rest is ignored, as it could give away the host.
    pub fn of_dev_container(text: &str) -> Result<Self, SandboxError> {
        let refuse = |why: &str, remedy: &str| SandboxError::unavailable(format!("devcontainer.json {why}"), remedy);
        let settings = match jsonc_parser::parse_to_value(text.trim_start_matches('\u{feff}'), &ParseOptions::default())
        {
            Ok(Some(JsonValue::Object(settings))) => settings,
            Ok(_) => return Err(refuse("does not hold a JSON object", NAME_ONE)),
            Err(error) => return Err(refuse(&format!("cannot be read: {error}"), NAME_ONE)),
        };
        if let Some(name) = settings.get_string("image") {
            name.parse().map_err(|_| refuse(&format!("has {name:?} as its image, which is no image's name"), NAME_ONE))
        } else if settings.get("dockerComposeFile").is_some() {
            Err(refuse(
                "uses Compose, which devagent does not run",
                "Build it with `docker compose -f FILE build`, then pass its service's image as `--sandbox-image IMAGE`.",
            ))
        } else if settings.get("build").or(settings.get("dockerFile")).is_some() {
            Err(refuse(
                "builds its image from a Dockerfile, which devagent does not run",
                "Build it with `docker build -t NAME -f DOCKERFILE CONTEXT` (or `podman build`), then pass \
                 `--sandbox-image NAME`.",
            ))
        } else {
            Err(refuse("names no image", NAME_ONE))
        }
    }

    pub(crate) fn unnamed() -> SandboxError {
        SandboxError::unavailable("no image is named, and the repository has no dev container", NAME_ONE)
    }
}

impl FromStr for Image {
    type Err = SandboxError;

    fn from_str(name: &str) -> Result<Self, SandboxError> {
        let is_name = name.len() <= MAX_NAME_BYTES
            && name.starts_with(|character: char| character.is_ascii_alphanumeric())
            && name.chars().all(|character| character.is_ascii_alphanumeric() || "._-/:@".contains(character));
        if !is_name {
            let problem = format!("{name:?} is not an image's name");
            return Err(SandboxError::unavailable(problem, "Write it like `python:3.12` or `ghcr.io/owner/name:tag`."));
        }
        Ok(Self(name.to_owned()))
    }
}

impl fmt::Display for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dev_container_gives_its_image_however_it_was_saved() {
        for text in [
            r#"{"image": "host:5000/a/b:1"}"#,
            "\u{feff}// \"image\": \"no\"\r\n{ /* , */ \"image\": \"host:5000/a/b:1\",\r\n}\r\n",
            r#"{"name": "http://x", "runArgs": ["--privileged",], "x": {"image": "no"}, "image": "host:5000/a/b:1"}"#,
        ] {
            assert_eq!(Image::of_dev_container(text).unwrap().to_string(), "host:5000/a/b:1", "{text}");
        }
    }

    #[test]
    fn any_other_dev_container_is_refused_with_a_way_on() {
        for (text, cause, advice) in [
            (r#"{"build": {"dockerfile": "Dockerfile"}}"#, "Dockerfile", "docker build"),
            (r#"{"dockerFile": "Dockerfile"}"#, "Dockerfile", "docker build"),
            (r#"{"dockerComposeFile": ["a.yml"], "service": "app"}"#, "Compose", "docker compose"),
            (r#"{"image": "--privileged"}"#, "no image's name", "Pass"),
            (r#"{"image": "a -v /:/host"}"#, "no image's name", "Pass"),
            (r#"{"image": "${localEnv:IMAGE}"}"#, "no image's name", "Pass"),
            (r#"{"image": ""}"#, "no image's name", "Pass"),
            (r#"{"image": 3}"#, "names no image", "Pass"),
            ("{\n\"image\": ", "line 2", "Pass"),
            (&"[".repeat(100_000), "cannot be read", "Pass"),
            ("", "JSON object", "Pass"),
        ] {
            let error = Image::of_dev_container(text).unwrap_err();
            let remedy = error.remedy().unwrap();
            assert!(error.to_string().contains(cause), "{error}");
            assert!(remedy.contains(advice) && remedy.contains("--sandbox-image"), "{remedy}");
        }
    }
}

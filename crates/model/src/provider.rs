//! The kinds of server, and what is usual for each.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Provider {
    Anthropic,
    OpenAi,
    OpenRouter,
    LmStudio,
    Ollama,
    /// Any other server that speaks Chat Completions.
    Compat,
}

impl Provider {
    /// In the order in which they are tried when no model is named.
    pub const ALL: [Self; 6] =
        [Self::Anthropic, Self::OpenAi, Self::OpenRouter, Self::LmStudio, Self::Ollama, Self::Compat];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|provider| provider.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Anthropic => "anthropic",
            Self::OpenAi => "openai",
            Self::OpenRouter => "openrouter",
            Self::LmStudio => "lmstudio",
            Self::Ollama => "ollama",
            Self::Compat => "compat",
        }
    }

    pub fn usual_url(self) -> Option<&'static str> {
        match self {
            Self::Anthropic => Some("https://api.anthropic.com/v1"),
            Self::OpenAi => Some("https://api.openai.com/v1"),
            Self::OpenRouter => Some("https://openrouter.ai/api/v1"),
            Self::LmStudio => Some("http://127.0.0.1:1234/v1"),
            Self::Ollama => Some("http://127.0.0.1:11434/v1"),
            Self::Compat => None,
        }
    }

    pub fn key_variable(self) -> &'static str {
        match self {
            Self::Anthropic => "ANTHROPIC_API_KEY",
            Self::OpenAi => "OPENAI_API_KEY",
            Self::OpenRouter => "OPENROUTER_API_KEY",
            Self::LmStudio | Self::Ollama | Self::Compat => "DEVAGENT_API_KEY",
        }
    }

    /// The variable in which the vendor's own client looks for another address.
    pub fn address_variable(self) -> Option<&'static str> {
        match self {
            Self::Anthropic => Some("ANTHROPIC_BASE_URL"),
            Self::OpenAi => Some("OPENAI_BASE_URL"),
            Self::Ollama => Some("OLLAMA_HOST"),
            Self::OpenRouter | Self::LmStudio | Self::Compat => None,
        }
    }

    /// A local server has none: it is asked what it has loaded.
    pub fn default_model(self) -> Option<&'static str> {
        match self {
            Self::Anthropic => Some("claude-sonnet-5-5"),
            Self::OpenAi => Some("gpt-6.2-sol"),
            Self::OpenRouter => Some("openrouter/auto"),
            Self::LmStudio | Self::Ollama | Self::Compat => None,
        }
    }

    pub fn is_paid(self) -> bool {
        !matches!(self, Self::LmStudio | Self::Ollama | Self::Compat)
    }

    pub(crate) fn route(self) -> &'static str {
        match self {
            Self::Anthropic => "/messages",
            Self::OpenAi => "/responses",
            _ => "/chat/completions",
        }
    }
}

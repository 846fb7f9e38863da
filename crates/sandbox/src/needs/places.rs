//! Where toolchains and their packages are installed, and the variables that say so.

/// Where version and package managers install, each as the variable that moves the folder, or "", and its usual place
/// in the home.
pub(crate) const INSTALLED: &[(&str, &str)] = &[
    ("RUSTUP_HOME", ".rustup"),
    ("PYENV_ROOT", ".pyenv"),
    ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python"),
    ("UV_TOOL_DIR", ".local/share/uv/tools"),
    ("WORKON_HOME", ".local/share/virtualenvs"),
    ("", ".local/share/hatch/env"),
    ("", ".local/share/pdm/venvs"),
    ("CONDA_ENVS_PATH", ".conda/envs"),
    ("NVM_DIR", ".nvm"),
    ("VOLTA_HOME", ".volta"),
    ("", ".local/share/pnpm/store"),
    ("", ".yarn/berry/cache"),
    ("ASDF_DATA_DIR", ".asdf"),
    ("MISE_DATA_DIR", ".local/share/mise"),
    ("MISE_STATE_DIR", ".local/state/mise"),
    ("SDKMAN_DIR", ".sdkman"),
    ("RBENV_ROOT", ".rbenv"),
    ("rvm_path", ".rvm"),
    ("", ".rubies"),
    ("", ".bundle/ruby"),
    ("", ".gem/ruby"),
    ("", ".local/share/gem/ruby"),
    ("", ".composer/vendor"),
    ("", ".config/composer/vendor"),
    ("", "perl5"),
    ("JENV_ROOT", ".jenv"),
    ("NUGET_PACKAGES", ".nuget/packages"),
    ("", ".ivy2/cache"),
    ("", ".sbt/boot"),
    ("", ".pub-cache/hosted"),
    ("", ".ghcup"),
    ("", ".cabal/store"),
    ("OPAMROOT", ".opam"),
    ("ELAN_HOME", ".elan"),
    ("MIX_ARCHIVES", ".mix/archives"),
    ("", ".hex/packages"),
    ("", ".julia/packages"),
    ("", ".julia/artifacts"),
    ("", ".nix-defexpr/channels"),
];
/// More variables that name the top of a toolchain.
pub(super) const TOPS: &str = "VIRTUAL_ENV CONDA_PREFIX UV_PROJECT_ENVIRONMENT POETRY_VIRTUALENVS_PATH ASDF_DIR JAVA_HOME GOROOT \
                    GOMODCACHE M2_HOME MAVEN_HOME GRADLE_HOME ANDROID_HOME ANDROID_SDK_ROOT ANDROID_NDK_HOME \
                    DOTNET_ROOT FLUTTER_ROOT CUDA_HOME HOMEBREW_PREFIX VCPKG_ROOT EMSDK GEM_HOME PYTHONHOME \
                    COREPACK_HOME PLAYWRIGHT_BROWSERS_PATH PUPPETEER_CACHE_DIR CYPRESS_CACHE_FOLDER HF_HUB_CACHE \
                    NIX_STORE_DIR NIX_STATE_DIR BUNDLE_PATH PERL_LOCAL_LIB_ROOT PRE_COMMIT_HOME";
/// Variables that list what a toolchain reads: libraries, local registries, helper programs and certificates.
pub(super) const INPUTS: &str = "NODE_PATH CLASSPATH PERL5LIB GEM_PATH RUBYLIB LD_LIBRARY_PATH DYLD_LIBRARY_PATH LIBRARY_PATH \
                      CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH OPENSSL_DIR \
                      LIBCLANG_PATH RUST_SRC_PATH GIT_EXEC_PATH LOCALE_ARCHIVE TZDIR \
                      PIP_FIND_LINKS PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_CONSTRAINT UV_FIND_LINKS UV_INDEX_URL \
                      UV_DEFAULT_INDEX GOPROXY \
                      CC CXX RUSTC RUSTC_WRAPPER PROTOC UV_PYTHON CONDA_EXE CHROME_BIN CHROME_PATH \
                      PUPPETEER_EXECUTABLE_PATH \
                      SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS PIP_CERT \
                      GIT_SSL_CAINFO GIT_SSL_CAPATH CARGO_HTTP_CAINFO NIX_SSL_CERT_FILE NPM_CONFIG_CAFILE \
                      npm_config_cafile AWS_CA_BUNDLE";

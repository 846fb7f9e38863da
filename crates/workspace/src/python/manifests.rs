//! The files that make a folder a Python project. Each purpose has its own list, as a file may serve only some.

/// The files that declare packages to install. Lists of requirements are found apart, since their names vary.
pub const FOR_INSTALLS: &[&str] = &["pyproject.toml", "setup.py", "setup.cfg", "Pipfile"];
/// The files beside which a person would make an environment.
pub const FOR_ENVIRONMENTS: &[&str] =
    &["pyproject.toml", "setup.py", "requirements.txt", "Pipfile", "environment.yml", "manage.py"];
/// The files beside which a project's tests are started.
pub const FOR_TESTS: &[&str] = &["pyproject.toml", "setup.py", "requirements.txt", "pytest.ini", "tox.ini"];
/// The globs for the files of a project whose environment may have linters of its own.
pub const FOR_LINTERS: &[&str] = &["pyproject.toml", "setup.py", "setup.cfg", "requirements*.txt"];

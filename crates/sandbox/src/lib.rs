//! Runs commands under a policy, for as long as a worktree lives.

//! Snapshots, worktrees, merges and byte-exact edits.

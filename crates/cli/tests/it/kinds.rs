//! Code checks that a diff fits its kind of task.

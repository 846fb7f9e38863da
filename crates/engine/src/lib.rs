//! Carries out the jobs of a run.

//! Only a test that started, and failed on its own terms, is excused.

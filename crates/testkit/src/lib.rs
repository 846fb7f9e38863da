//! A scripted model server and temporary repositories, for tests.

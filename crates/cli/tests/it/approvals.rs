//! An approval covers only the text that was shown.

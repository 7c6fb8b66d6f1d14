//! The ranges of code in other languages.

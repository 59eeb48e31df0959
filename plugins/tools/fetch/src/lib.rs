//! A tool that reads a web page as text.

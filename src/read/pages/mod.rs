//! Crawls and documents to captures.

//! HTTP with retries, polling and shared reads, for any cloud API.

//! Requests and statuses.

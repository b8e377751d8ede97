//! Communicators, groups, attributes and info objects.

//! Communicators, and the attributes, info and error handlers that objects carry.

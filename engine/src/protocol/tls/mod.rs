//! TLS on rustls, server and client.

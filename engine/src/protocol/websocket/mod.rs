//! WebSocket, server and client.

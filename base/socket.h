#pragma once

/* Load balancers and NAT gateways forget a connection after a few idle minutes, so none may be silent for longer. */
enum { KEEPALIVE_MS = 20000 };

/* For a connected TCP socket: sends small writes at once, and turns on TCP keepalives. */
void socket_tune(int fd);
